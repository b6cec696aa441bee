#include "headrace/ops/sparse/sparse_tensor.h"

#include <algorithm>
#include <numeric>

#include "headrace/tensor/strided_copy.h"

namespace headrace {

SparseDims SparseInput(ShapeContext& c, int indices, int values, int shape) {
  const PartialShape matrix = c.InputOfRank(indices, 2);
  SparseDims dims = {matrix[0], matrix[1]};
  if (values >= 0) dims.count = c.SameDim(dims.count, c.InputOfRank(values, 1)[0], "number of indices and of values");
  if (shape >= 0) dims.rank = c.SameDim(dims.rank, c.InputOfRank(shape, 1)[0], "rank of the indices and of the shape");
  return dims;
}

void SetSparseOutput(ShapeContext& c, SparseDims dims, int indices, int values, int shape) {
  c.SetOutput(indices, {dims.count, dims.rank});
  if (values >= 0) c.SetOutput(values, {dims.count});
  if (shape >= 0) c.SetOutput(shape, {dims.rank});
}

void CheckMinRank(SparseDims dims, int rank) {
  if (dims.rank.known() && dims.rank.value() < rank) {
    throw InvalidArgument("the sparse tensor has rank ", dims.rank, ", but must have at least rank ", rank);
  }
}

void SparseIndices::CheckBounds(std::span<const int64_t> shape) const {
  for (int64_t axis = 0; axis < rank_; ++axis) {
    const auto size = static_cast<uint64_t>(std::max<int64_t>(shape[axis], 0));
    for (int64_t i = 0; i < count_; ++i) {
      if (static_cast<uint64_t>(data_[i * rank_ + axis]) < size) continue;
      throw InvalidArgument("indices[", i, "] is [", StrJoin((*this)[i]), "], which is outside the shape [",
                            StrJoin(shape), "]");
    }
  }
}

void SparseIndices::CheckOrder() const {
  for (int64_t i = 1; i < count_; ++i) {
    if (std::ranges::lexicographical_compare((*this)[i - 1], (*this)[i])) continue;
    throw InvalidArgument("indices[", i, "] is [", StrJoin((*this)[i]), "] and follows [", StrJoin((*this)[i - 1]),
                          "], but indices must be distinct and in order, as tf.sparse.reorder leaves them");
  }
}

std::vector<int64_t> SparseIndices::SortedOrder() const {
  std::vector<int64_t> order(count_);
  std::iota(order.begin(), order.end(), 0);
  const auto before = [&](int64_t a, int64_t b) {
    return std::ranges::lexicographical_compare((*this)[a], (*this)[b]);
  };
  if (!std::ranges::is_sorted(order, before)) std::ranges::stable_sort(order, before);
  return order;
}

Scratch<int64_t> SparseIndices::Offsets(const Shape& shape) const {
  Scratch<int64_t> offsets(count_);
  std::ranges::fill(offsets, 0);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t size = shape[axis];
    const int64_t stride = rank_;
    const int64_t* index = data_ + axis;
    for (int64_t& offset : offsets) {
      if (static_cast<uint64_t>(*index) >= static_cast<uint64_t>(size)) [[unlikely]]
        CheckBounds(shape.dims());
      offset = offset * size + *index;
      index += stride;
    }
  }
  return offsets;
}

RowSplits SparseIndices::Groups(int64_t axes) const {
  const Scratch<int64_t> ids(count_);
  int64_t groups = 0;
  for (int64_t i = 0; i < count_; ++i) {
    groups += i == 0 || !std::ranges::equal((*this)[i - 1].first(axes), (*this)[i].first(axes)) ? 1 : 0;
    ids[i] = groups - 1;
  }
  return RowSplits::OfRowIds(ids, 1, groups);
}

SparseTensor SparseTensor::Take(std::span<const int64_t> positions) const {
  return {TakeRows(indices, positions), TakeRows(values, positions), shape};
}

SparseTensor SparseTensor::Sorted() const {
  if (std::ranges::any_of(shape.values<int64_t>(), [](int64_t size) { return size < 0; })) {
    throw InvalidArgument("the shape [", StrJoin(shape.values<int64_t>()), "] has a negative size");
  }
  return Take(SparseIndices(indices).SortedOrder());
}

SparseTensor SparseInput(const RunContext& run, int first, int step) {
  const auto view = [&](int part) {
    const Tensor& input = run.Input(first + part * step);
    return input.View(input.shape());
  };
  return {view(0), view(1), view(2)};
}

void SetSparseOutput(RunContext& run, SparseTensor tensor, int first, int step) {
  run.SetOutput(first, std::move(tensor.indices));
  run.SetOutput(first + step, std::move(tensor.values));
  run.SetOutput(first + 2 * step, std::move(tensor.shape));
}

SparseTensor LeftAligned(const RowSplits& rows, Tensor values) {
  Tensor indices(DataType::kInt64, {rows.total(), 2});
  int64_t* index = indices.values<int64_t>().data();
  for (int64_t row = 0; row < rows.rows(); ++row) {
    for (int64_t column = 0, length = rows.length(row); column < length; ++column) {
      *index++ = row;
      *index++ = column;
    }
  }
  return {std::move(indices), std::move(values), Tensor::Vector<int64_t>(std::array{rows.rows(), rows.Longest()})};
}

Tensor TakeRows(const Tensor& tensor, std::span<const int64_t> positions) {
  Tensor taken = Tensor::Zeros(tensor.dtype(), tensor.shape().With(0, std::ssize(positions)));
  GatherRows(tensor.bytes(), positions, tensor.shape().ProductFrom(1) * tensor.element_size(), taken.bytes());
  taken.Keep(tensor);
  return taken;
}

}  // namespace headrace
