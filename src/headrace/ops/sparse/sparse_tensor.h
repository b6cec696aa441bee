#pragma once

#include <span>
#include <vector>

#include "headrace/graph/run_context.h"
#include "headrace/graph/shape_context.h"
#include "headrace/ops/ragged/row_splits.h"

// A sparse tensor is three dense ones: indices [count, rank], values [count] and a shape [rank].
namespace headrace {

struct SparseDims {
  Dim count;
  Dim rank;
};

// For shape rules: checks that the inputs at these positions make a sparse tensor. A part at -1 is absent.
SparseDims SparseInput(ShapeContext& c, int indices = 0, int values = 1, int shape = 2);
void SetSparseOutput(ShapeContext& c, SparseDims dims, int indices = 0, int values = 1, int shape = 2);
// Throws if the rank is known to be lower.
void CheckMinRank(SparseDims dims, int rank);

// Where the values of a sparse tensor are. It borrows the elements.
class SparseIndices {
 public:
  using Index = std::span<const int64_t>;

  SparseIndices(const int64_t* data, int64_t count, int64_t rank) : data_(data), count_(count), rank_(rank) {}
  explicit SparseIndices(const Tensor& matrix)
      : SparseIndices(matrix.values<int64_t>().data(), matrix.dim(0), matrix.dim(1)) {}

  int64_t count() const { return count_; }
  int64_t rank() const { return rank_; }
  Index operator[](int64_t i) const { return {data_ + i * rank_, static_cast<size_t>(rank_)}; }

  void CheckBounds(std::span<const int64_t> shape) const;
  // Throws unless the indices are in row-major order, with none repeated.
  void CheckOrder() const;
  // The positions of the indices in row-major order. Equal ones keep theirs.
  std::vector<int64_t> SortedOrder() const;
  // Where index i lies in a row-major array of this shape, which may have just the first axes. Check the bounds first.
  int64_t Offset(int64_t i, std::span<const int64_t> shape) const {
    int64_t offset = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis) offset = offset * shape[axis] + data_[i * rank_ + axis];
    return offset;
  }
  // The same for every index, in a shape that has all the axes. This checks the bounds.
  Scratch<int64_t> Offsets(const Shape& shape) const;
  // The runs of indices that agree on their first `axes` axes.
  RowSplits Groups(int64_t axes) const;

 private:
  const int64_t* data_;
  int64_t count_;
  int64_t rank_;
};

struct SparseTensor {
  // The entries at these positions, under the same shape.
  SparseTensor Take(std::span<const int64_t> positions) const;
  // In row-major order. Throws if a size is negative.
  SparseTensor Sorted() const;

  Tensor indices;
  Tensor values;
  Tensor shape;
};

// Three inputs from `first` on. They are only viewed, and must not outlive the kernel's call.
SparseTensor SparseInput(const RunContext& run, int first = 0, int step = 1);
void SetSparseOutput(RunContext& run, SparseTensor tensor, int first = 0, int step = 1);
// The matrix whose rows hold these values, each from its first column on.
SparseTensor LeftAligned(const RowSplits& rows, Tensor values);

// The rows (along axis 0) at these positions, which are in range, or -1 for a row of zeros.
Tensor TakeRows(const Tensor& tensor, std::span<const int64_t> positions);

}  // namespace headrace
