#include "headrace/ops/containers/elements.h"

#include <cstring>

#include "headrace/base/arithmetic.h"
#include "headrace/base/parallel.h"

namespace headrace {
namespace {

constexpr double kBytesPerCycle = 8;

// `starts` has the offset in the output of each element, and then the output's size.
void CopyElements(const ElementPointers& elements, std::span<const int64_t> starts, Tensor& output) {
  if (output.size() == 0) return;
  const double cycles = static_cast<double>(output.byte_size()) / static_cast<double>(elements.size()) / kBytesPerCycle;
  ParallelFor(std::ssize(elements), cycles, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      if (elements[i]->valid()) {
        output.CopyFrom(*elements[i], starts[i]);
      } else {
        const int64_t size = output.element_size();
        std::memset(output.bytes() + starts[i] * size, 0, (starts[i + 1] - starts[i]) * size);
      }
    }
  });
  output.Keep(elements);
}

}  // namespace

void CheckElementCount(int64_t count, int64_t bytes_each) {
  if (count < 0) throw InvalidArgument("the number of elements is ", count, ", but must not be negative");
  if (count > MaxTensorBytes() / bytes_each) throw ResourceExhausted(count, " elements do not fit in memory");
}

void CheckElementType(DataType held, DataType given) {
  if (held != given) throw InvalidArgument("the elements are ", held, ", but are used as ", given);
}

void CheckElementShape(const PartialShape& held, const PartialShape& given) {
  if (!held.Admits(given)) throw InvalidArgument("an element has the shape ", given, ", but must fit ", held);
}

Shape ShapeOfUnsetElement(const PartialShape& shape) {
  if (!shape.known()) throw InvalidArgument("no element is set, and their shape ", shape, " is not fully known");
  return shape.ToShape();
}

void StackElements(RunContext& run, const ElementPointers& elements, PartialShape shape) {
  for (const Tensor* element : elements) {
    if (!element->valid()) continue;
    CheckElementShape(shape, element->shape());
    shape = element->shape();
  }
  const Shape each = ShapeOfUnsetElement(shape);
  Tensor& output = run.AllocateOutput(0, Shape{std::ssize(elements)} + each);
  std::vector<int64_t> starts(elements.size() + 1);
  for (int64_t i = 0; i < std::ssize(starts); ++i) starts[i] = i * each.num_elements();
  CopyElements(elements, starts, output);
}

void ConcatElements(RunContext& run, const ElementPointers& elements, PartialShape rest,
                    std::span<const int64_t> lengths) {
  int64_t rows = 0;
  for (size_t i = 0; i < elements.size(); ++i) {
    if (lengths[i] < 0) throw InvalidArgument("element ", i, " cannot have ", lengths[i], " rows");
    rows = CheckedAdd(rows, lengths[i]);
    if (!elements[i]->valid()) continue;
    CheckElementShape(PartialShape{Dim()} + rest, elements[i]->shape());
    rest = elements[i]->shape().From(1);
  }
  const Shape row = ShapeOfUnsetElement(rest);
  Tensor& output = run.AllocateOutput(0, Shape{rows} + row);
  std::vector<int64_t> starts(elements.size() + 1);
  for (size_t i = 0; i < elements.size(); ++i) starts[i + 1] = starts[i] + lengths[i] * row.num_elements();
  CopyElements(elements, starts, output);
  run.SetOutput(1, Tensor::Vector(lengths));
}

int64_t LengthOf(const Tensor& element) {
  if (element.rank() == 0) throw InvalidArgument("an element is a scalar, but must have an axis to be joined along");
  return element.dim(0);
}

std::vector<Tensor> SplitRows(const Tensor& tensor, std::span<const int64_t> lengths) {
  std::vector<Tensor> parts;
  parts.reserve(lengths.size());
  int64_t row = 0;
  for (const int64_t length : lengths) {
    if (length < 0 || length > tensor.dim(0) - row) {
      throw InvalidArgument("lengths[", parts.size(), "] is ", length, ", but ", tensor.dim(0) - row, " rows are left");
    }
    parts.push_back(tensor.Rows(row, row + length));
    row += length;
  }
  if (row != tensor.dim(0))
    throw InvalidArgument("the lengths add up to ", row, ", but there are ", tensor.dim(0), " rows");
  return parts;
}

void CheckIndexPerRow(const ShapeContext& c, int indices, int rows) {
  ShapeContext::SameDim(c.InputOfRank(indices, 1)[0], c.InputOfMinRank(rows, 1)[0], "number of indices and of rows");
}

}  // namespace headrace
