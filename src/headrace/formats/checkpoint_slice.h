#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "headrace/tensor/tensor.h"

namespace headrace {

// A box within a partitioned variable.
class CheckpointSlice {
 public:
  static constexpr int64_t kWhole = -1;
  struct Extent {
    int64_t start = 0;
    int64_t length = kWhole;
  };

  // Throws if the box is not within the shape.
  CheckpointSlice(const Shape& full, std::vector<Extent> extents);
  static CheckpointSlice Whole(const Shape& full) { return {full, std::vector<Extent>(full.rank())}; }
  // As in "200 2 100,100:-".
  static CheckpointSlice Parse(std::string_view text);

  const Shape& full() const { return full_; }
  const Shape& shape() const { return shape_; }
  const std::vector<Extent>& extents() const { return extents_; }

  // The index key under which this slice of a variable is stored.
  std::string Key(std::string_view name) const;

  bool Overlaps(const CheckpointSlice& other) const;
  // Copies what `source`, which holds this box, has of the box `to` into `target`. Returns how many elements that is.
  int64_t CopyOverlap(const Tensor& source, const CheckpointSlice& to, Tensor& target) const;

 private:
  // Empty if they do not meet.
  Extent Overlap(const CheckpointSlice& other, int axis) const;

  Shape full_;
  Shape shape_;
  std::vector<Extent> extents_;
};

}  // namespace headrace
