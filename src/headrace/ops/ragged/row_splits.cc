#include "headrace/ops/ragged/row_splits.h"

#include <algorithm>

#include "headrace/base/arithmetic.h"
#include "headrace/tensor/index_view.h"

namespace headrace {

RowSplits::RowSplits(int64_t rows) {
  if (rows < 0) throw InvalidArgument("the number of rows is ", rows, ", but must not be negative");
  storage_ = Tensor::Zeros(DataType::kInt64, {CheckedAdd(rows, 1)});
  splits_ = storage_.values<int64_t>();
}

RowSplits::RowSplits(const Tensor& splits, int64_t num_values, Cover cover) {
  if (splits.rank() != 1 || splits.size() == 0) {
    throw InvalidArgument("row splits have the shape ", splits.shape(), ", but must be a vector that is not empty");
  }
  if (splits.dtype() != DataType::kInt64) storage_ = Tensor::Vector(IndexView(splits).span());
  splits_ = (storage_.valid() ? storage_ : splits).values<int64_t>();
  const bool exact = cover == Cover::kAllValues;
  if (exact ? splits_[0] != 0 || total() != num_values : splits_[0] < 0 || total() > num_values) {
    throw InvalidArgument("row splits go from ", splits_[0], " to ", total(), ", but the values from 0 to ",
                          num_values);
  }
  if (const auto fall = std::ranges::is_sorted_until(splits_); fall != splits_.end()) {
    throw InvalidArgument("row splits must not decrease, but ", *fall, " follows ", fall[-1]);
  }
}

RowSplits RowSplits::Uniform(int64_t rows, int64_t length) {
  return OfLengths(rows, [&](std::span<int64_t> lengths) { std::ranges::fill(lengths, length); });
}

RowSplits RowSplits::OfRowIds(std::span<const int64_t> ids, int64_t stride, int64_t rows, bool* sorted) {
  if (sorted != nullptr) *sorted = true;
  return OfLengths(rows, [&](std::span<int64_t> lengths) {
    for (int64_t at = 0, previous = 0; at < std::ssize(ids); at += stride) {
      const int64_t row = ids[at];
      if (row < previous || row >= rows) [[unlikely]] {
        if (row < 0 || row >= rows) {
          throw InvalidArgument("value ", at / stride, " is in row ", row, ", but there are ", rows, " rows");
        }
        if (sorted == nullptr) throw InvalidArgument("rows must be in order, but ", row, " follows ", previous);
        *sorted = false;
      }
      ++lengths[row];
      previous = row;
    }
  });
}

void RowSplits::Accumulate() {
  int64_t total = 0;
  for (int64_t& length : lengths()) length = total = CheckedAdd(total, length);
}

int64_t RowSplits::Longest() const {
  int64_t longest = 0;
  for (int64_t row = 0; row < rows(); ++row) longest = std::max(longest, length(row));
  return longest;
}

Tensor RowSplits::ToTensor(DataType dtype) const {
  if (dtype == storage_.dtype()) return storage_;
  if (dtype == DataType::kInt32 && total() > INT32_MAX) {
    throw InvalidArgument("there are ", total(), " values, which is too many for row splits of int32");
  }
  Tensor splits(dtype, {rows() + 1});
  StoreIndices(splits_, splits);
  return splits;
}

void RowSplits::PlaceByRow(std::span<const int64_t> ids, int64_t stride, std::span<int64_t> places) const {
  const Scratch<int64_t> next(rows() + 1);
  std::ranges::copy(splits_, next.begin());
  for (size_t i = 0; i < places.size(); ++i) places[i] = next[ids[i * stride]]++;
}

}  // namespace headrace
