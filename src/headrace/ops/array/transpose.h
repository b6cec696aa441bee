#pragma once

#include <span>

#include "headrace/tensor/strided_copy.h"
#include "headrace/tensor/tensor.h"

namespace headrace {

// Axis i of the result is axis permutation[i] of the input.
StridedCopy Transposer(const Shape& input, std::span<const int64_t> permutation, int64_t element_size);

// For a kernel that needs another layout on the way.
Tensor Transpose(const Tensor& input, std::span<const int64_t> permutation);

}  // namespace headrace
