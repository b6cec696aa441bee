#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "headrace/tensor/shape.h"

namespace headrace {

// Moves a box of elements between two layouts: all of slicing, transposing, reversing, tiling and padding.
// Make one per shape, in a kernel's memo.
class StridedCopy {
 public:
  // One axis of the box. Strides are in elements; a source's may be zero or negative.
  struct Axis {
    int64_t size;
    int64_t from_stride;
    int64_t to_stride;
  };

  // The axes may come in any order, and there are at most 2 * kMaxRank. Offsets are in elements.
  StridedCopy(std::span<const Axis> axes, int64_t element_size, int64_t from_offset = 0, int64_t to_offset = 0);

  // On as many threads as pay. The two must not overlap.
  void Run(const std::byte* from, std::byte* to) const;

 private:
  void CopyPlanes(const std::byte* from, std::byte* to, int64_t begin, int64_t end) const;

  // In bytes, collapsed, the innermost first. The first two make a plane, which is copied in cache-sized tiles.
  std::array<Axis, size_t{2} * kMaxRank> axes_{};
  int rank_ = 0;
  int64_t unit_;  // Bytes that are contiguous on both sides.
  int64_t from_offset_;
  int64_t to_offset_;
  int64_t band_ = 1;   // Rows of a plane in one piece of work.
  int64_t bands_ = 0;  // In one plane.
  int64_t pieces_ = 0;
};

// Between a dense box and the place in a larger tensor where it starts at `corner`.
StridedCopy BoxExtractor(const Shape& box, const Shape& whole, std::span<const int64_t> corner, int64_t element_size);
StridedCopy BoxInserter(const Shape& box, const Shape& whole, std::span<const int64_t> corner, int64_t element_size);

// Copies rows of `width` bytes. Strides are in bytes; the source's may be zero or negative.
// Threads share a single long row, but several rows are the caller's to share out.
void CopyRows(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride, int64_t rows,
              int64_t width);

// Row i of `to` becomes row rows[i] of `from`, or stays as it is if that is negative. On as many threads as pay.
void GatherRows(const std::byte* from, std::span<const int64_t> rows, int64_t width, std::byte* to);

// The row-major strides of a shape, in elements.
std::array<int64_t, kMaxRank> StridesOf(const Shape& shape);

}  // namespace headrace
