#pragma once

#include "headrace/tensor/tensor.h"

namespace headrace {

// Enough bytes for the zero of any type: 0, false or the empty string.
inline constexpr std::array<std::byte, 16> kZeroElement{};

// Sets every element to the one at `value`, on as many threads as pay.
void FillWith(const std::byte* value, Tensor& tensor);

}  // namespace headrace
