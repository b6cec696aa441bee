#pragma once

#include <vector>

#include "headrace/tensor/tensor.h"

namespace headrace {

// For a container's destructor. A loop can nest containers deeper than the stack is, so those within are released one
// after another rather than within each other.
void ReleaseContents(std::vector<Tensor> contents) noexcept;

}  // namespace headrace
