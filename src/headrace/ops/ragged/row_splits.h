#pragma once

#include <cstdint>
#include <span>

#include "headrace/tensor/tensor.h"

namespace headrace {

// Divides a list of values into rows. The splits never decrease and stay within the values, so kernels may trust them.
class RowSplits {
 public:
  enum class Cover { kAllValues, kSomeValues };

  // Checks a tensor of int32 or int64 splits, which must outlive this object.
  RowSplits(const Tensor& splits, int64_t num_values, Cover cover = Cover::kAllValues);
  // `fill` sets the length of each row, and none is negative.
  template <class Fill>
  static RowSplits OfLengths(int64_t rows, const Fill& fill) {
    RowSplits splits(rows);
    fill(splits.lengths());
    splits.Accumulate();
    return splits;
  }
  static RowSplits Uniform(int64_t rows, int64_t length);
  // From the row of each value, which is every `stride`th element of `ids`. Throws if one is out of range. Rows out of
  // order throw too, unless there is a `sorted` to say so in.
  static RowSplits OfRowIds(std::span<const int64_t> ids, int64_t stride, int64_t rows, bool* sorted = nullptr);

  int64_t rows() const { return std::ssize(splits_) - 1; }
  // Where a row starts. Row rows() starts where the last one ends.
  int64_t operator[](int64_t row) const { return splits_[row]; }
  int64_t length(int64_t row) const { return splits_[row + 1] - splits_[row]; }
  int64_t total() const { return splits_.back(); }
  std::span<const int64_t> starts() const { return splits_.first(rows()); }
  int64_t Longest() const;
  double MeanLength() const { return rows() == 0 ? 0 : static_cast<double>(total()) / static_cast<double>(rows()); }

  // Throws if int32 is asked for and too small.
  Tensor ToTensor(DataType dtype) const;
  // For splits made OfRowIds with the same arguments: the place of each value once the rows are in order.
  void PlaceByRow(std::span<const int64_t> ids, int64_t stride, std::span<int64_t> places) const;

 private:
  explicit RowSplits(int64_t rows);
  std::span<int64_t> lengths() { return storage_.values<int64_t>().subspan(1); }
  void Accumulate();

  Tensor storage_;  // Not valid if the splits are read in place.
  std::span<const int64_t> splits_;
};

}  // namespace headrace
