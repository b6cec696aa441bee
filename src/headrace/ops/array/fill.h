#pragma once

#include "headrace/tensor/partial_shape.h"
#include "headrace/tensor/strided_copy.h"
#include "headrace/tensor/tensor.h"

namespace headrace {

// Enough bytes for the zero of any type: 0, false or the empty string.
inline constexpr std::array<std::byte, 16> kZeroElement{};

// Sets every element to the one at `value`, on as many threads as pay.
void FillWith(const std::byte* value, Tensor& tensor);

// Fills each axis of the output, which is not empty, with copies of the input's. The input may lack leading axes.
StridedCopy Repeater(const Tensor& input, const Shape& output);

// Throws if what is known of the shapes rules that out.
void CheckBroadcastsTo(const PartialShape& input, const PartialShape& output);
// For a kernel that needs that on the way. The result is valid only as long as the input.
Tensor BroadcastTo(const Tensor& input, const Shape& shape);

}  // namespace headrace
