#pragma once

#include "headrace/simd/arithmetic.h"

namespace headrace::simd {

// Loops that combine many elements by kAdd, kMultiply, kMaximum or kMinimum, in no particular order. `length` is at
// least 1. A loop is null for a type that has none.
struct ReduceLoops {
  // out[r] combines the `length` elements from in[r * length] on.
  void (*rows)(const void* in, void* out, int64_t rows, int64_t length) = nullptr;
  // out[c] combines in[i * stride + c] for the i below `length`.
  void (*columns)(const void* in, void* out, int64_t length, int64_t width, int64_t stride) = nullptr;
  // out[c] combines in[rows[i] * width + c] for the i below `length`.
  void (*picked_rows)(const void* in, void* out, const int64_t* rows, int64_t length, int64_t width) = nullptr;
  // in[i] is combined into out[places[i]], unless that place is negative.
  void (*scatter)(const void* in, void* out, const int64_t* places, int64_t count) = nullptr;
};
ReduceLoops FindReduceLoops(Arithmetic op, DataType type);

// The first place of the largest, or smallest, of `length` floats. NaNs are passed over.
using FindExtreme = int64_t (*)(const float* values, int64_t length);
FindExtreme FindExtremeFinder(bool largest);

}  // namespace headrace::simd
