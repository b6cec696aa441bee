#pragma once

#include <span>

#include "headrace/api/input.h"

namespace headrace {

// The type for inputs that must share one: that of the first which is no literal, or else the widest of the literals'.
DataType CommonType(std::span<const Input* const> inputs);

}  // namespace headrace
