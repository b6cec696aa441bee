#pragma once

#include "headrace/ops/op.h"

namespace headrace {

// In the quantizing ops an axis of -1 is no axis: the whole tensor has one range.
inline constexpr int64_t kWholeTensor = -1;

// The shape of the ranges: a scalar, or a vector as long as the axis.
inline PartialShape RangeShapeFor(const PartialShape& input, int64_t axis) {
  if (axis < kWholeTensor || axis >= (input.has_rank() && axis != kWholeTensor ? input.rank() : kMaxRank)) {
    throw InvalidArgument("the axis is ", axis, ", but must be -1 or an axis of the shape ", input);
  }
  return axis == kWholeTensor ? PartialShape::Scalar() : PartialShape{input[static_cast<int>(axis)]};
}

// Checks that inputs 1 and 2 hold the ends of each of input 0's ranges.
inline void CheckRangeInputs(ShapeContext& c, int64_t axis) {
  const Dim channels = RangeShapeFor(c.Input(0), axis).num_elements();
  for (const int i : {1, 2}) c.SameDim(channels, c.Input(i).num_elements(), "number of channels and of ranges");
}

}  // namespace headrace
