#include "headrace/ops/linalg/matrix_batch.h"

#include <algorithm>

#include "headrace/tensor/convert_element.h"

namespace headrace {
namespace {

// Which of an input's matrices belongs to the place `index` of a batch that it broadcasts to.
int64_t MatrixIndex(const Shape& input, const Shape& batch, int64_t index) {
  int64_t found = 0;
  int64_t stride = 1;
  for (int back = 1; back <= input.rank() - 2; ++back) {
    const int64_t size = input[input.rank() - 2 - back];
    found += index % size * stride;
    index /= batch[batch.rank() - back];
    stride *= size;
  }
  return found;
}

}  // namespace

MatricesShape::MatricesShape(ShapeContext& c, int input) {
  const PartialShape shape = c.InputOfMinRank(input, 2);
  batch = shape.Sub(0, shape.rank() - 2);
  rows = shape[shape.rank() - 2];
  columns = shape.back();
  c.MixesAlong(rows);
  c.MixesAlong(columns);
}

Dim MatricesShape::Side() const {
  if (rows.Differs(columns)) throw InvalidArgument("the matrix is ", rows, " by ", columns, ", but must be square");
  return rows.known() ? rows : columns;
}

double BatchItem::epsilon() const {
  const DataType type = run_.Input(0).dtype();
  const bool is_single = type == DataType::kFloat || type == DataType::kComplex64;
  return is_single ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
}

template <class T>
Matrix<T> BatchItem::Read(int input) const {
  const Tensor& tensor = run_.Input(input);
  Matrix<T> matrix(tensor.dim(tensor.rank() - 2), tensor.shape().back());
  const size_t size = matrix.values.size();
  Dispatch(kFloats + kComplexes, tensor.dtype(), [&]<class From>() {
    std::ranges::transform(tensor.values<From>().subspan(MatrixIndex(tensor.shape(), batch_, index_) * size, size),
                           matrix.values.begin(), ConvertElement<T, From>);
  });
  return matrix;
}

template <class T>
void BatchItem::Write(int output, const Matrix<T>& matrix) const {
  Tensor& tensor = run_.Output(output);
  HEADRACE_CHECK(std::ssize(matrix.values) * batch_.num_elements() == tensor.size());
  Dispatch(kFloats + kComplexes + kIndexTypes, tensor.dtype(), [&]<class To>() {
    std::ranges::transform(matrix.values, tensor.values<To>().data() + index_ * matrix.values.size(),
                           ConvertElement<To, T>);
  });
}

template Matrix<double> BatchItem::Read(int) const;
template Matrix<Complex128> BatchItem::Read(int) const;
template void BatchItem::Write(int, const Matrix<double>&) const;
template void BatchItem::Write(int, const Matrix<Complex128>&) const;

void ForEachInBatch(RunContext& run, int results, FunctionRef<void(const BatchItem&)> work) {
  bool has_result = false;
  for (int i = 0; i < run.num_outputs(); ++i) {
    if (i >= results) std::fill_n(run.Output(i).bytes(), run.Output(i).byte_size(), std::byte{0});
    has_result |= i < results && run.Output(i).size() > 0;
  }
  if (!has_result) return;
  PartialShape broadcast = PartialShape::Scalar();
  double elements = 0;
  for (const Tensor* input : run.inputs()) {
    if (input->rank() < 2) continue;
    broadcast = ShapeContext::Broadcast(broadcast, input->shape().Sub(0, input->rank() - 2));
    elements += static_cast<double>(input->shape().ProductFrom(input->rank() - 2));
  }
  const Shape batch = broadcast.ToShape();
  ParallelFor(batch.num_elements(), 500 + elements * (10 + std::sqrt(elements)), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) work(BatchItem(run, batch, i));
  });
}

}  // namespace headrace
