#pragma once

#include "headrace/graph/shape_context.h"

namespace headrace {

// The shape rule of a binary op that shapes are computed with. `combine` gives an element of the result.
void BroadcastShapeAndDims(ShapeContext& c, Dim (*combine)(Dim, Dim));

template <Dim (*kCombine)(Dim, Dim)>
void TrackingShape(ShapeContext& c) {
  BroadcastShapeAndDims(c, kCombine);
}

// A product that wraps around as the kernels' does, where Dim's own would throw.
Dim WrappingProduct(Dim a, Dim b);

// SetOutputDims for values that were computed in 64 bits, and are of input 0's type.
void SetWrappedDims(ShapeContext& c, Dims dims);

}  // namespace headrace
