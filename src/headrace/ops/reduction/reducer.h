#pragma once

#include <bitset>

#include "headrace/simd/reduce.h"
#include "headrace/tensor/tensor.h"

namespace headrace {

using AxisSet = std::bitset<kMaxRank>;

// A tensor seen as three axes, of which the middle one is worked along.
struct AxisSplit {
  static AxisSplit Of(const Shape& shape, int axis) {
    return {shape.Product(0, axis), shape[axis], shape.ProductFrom(axis + 1)};
  }

  int64_t outer;
  int64_t length;
  int64_t inner;
};

// Combines elements of one type by kAdd, kMultiply, kMaximum or kMinimum: all of reductions and segments.
// The type is a number, bool or quantized, but no 16-bit float. Results do not depend on the number of threads.
class Reducer {
 public:
  Reducer(simd::Arithmetic op, DataType type);

  int64_t element_size() const { return SizeOf(type_); }

  // `out` has as many elements as the axes that are left.
  void Reduce(const Tensor& in, AxisSet axes, Tensor& out) const;

  // out[c] combines in[i * stride + c] for the i below `length`, which is at least 1. It uses one thread.
  void Columns(const std::byte* in, std::byte* out, int64_t length, int64_t width, int64_t stride) const;

  // out[c] combines in[row * width + c] for the rows listed, of which there is at least one. It uses one thread.
  void PickedRows(const std::byte* in, std::byte* out, std::span<const int64_t> rows, int64_t width) const;

  // Combines row i of `in` into row places[i] of `out`, unless that is negative. No place is past the end.
  void Scatter(const Tensor& in, std::span<const int64_t> places, Tensor& out) const;

  // out[i] combines a[i] and b[i], and may be either.
  void Combine(const std::byte* a, const std::byte* b, std::byte* out, int64_t count) const {
    const std::array<const void*, 2> operands = {a, b};
    tile_.run(operands.data(), out, count, 0);
  }

  // Fills with what no elements combine to. For the extremes of floats that is an infinity, unless `finite`.
  void FillIdentity(std::byte* out, int64_t count, bool finite = false) const;

 private:
  void Pass(const std::byte* in, std::byte* out, AxisSplit split) const;
  void Rows(const std::byte* in, std::byte* out, int64_t rows, int64_t length) const;

  simd::Arithmetic op_;
  DataType type_;
  simd::Tile tile_;
  simd::ReduceLoops loops_;
};

// Divides numbers in place. Integers are rounded towards zero, and are left alone if the divisor is 0.
void DivideElements(DataType type, std::byte* elements, int64_t count, double divisor);

}  // namespace headrace
