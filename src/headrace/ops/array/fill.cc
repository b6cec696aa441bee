#include "headrace/ops/array/fill.h"

#include <algorithm>

#include "headrace/base/parallel.h"
#include "headrace/base/small_copy.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {

void FillWith(const std::byte* value, Tensor& tensor) {
  const int64_t size = tensor.element_size();
  const bool is_one_byte = std::all_of(value, value + size, [&](std::byte byte) { return byte == *value; });
  ParallelFor(tensor.size(), static_cast<double>(size) / 16, [&](int64_t begin, int64_t end) {
    std::byte* to = tensor.bytes() + begin * size;
    if (is_one_byte) {
      std::memset(to, static_cast<int>(*value), (end - begin) * size);
    } else {
      DispatchSize(
          size, [&]<class T>() { Repeat(*reinterpret_cast<const T*>(value), end - begin, reinterpret_cast<T*>(to)); });
    }
  });
}

StridedCopy Repeater(const Tensor& input, const Shape& output) {
  std::array<StridedCopy::Axis, size_t{2} * kMaxRank> axes{};
  const int added = output.rank() - input.rank();
  for (int axis = 0; axis < output.rank(); ++axis) {
    const int64_t size = axis < added ? 1 : input.dim(axis - added);
    const int64_t stride = output.ProductFrom(axis + 1);
    axes[size_t{2} * axis] = {output[axis] / size, 0, size * stride};
    axes[size_t{2} * axis + 1] = {size, input.shape().ProductFrom(std::max(axis - added + 1, 0)), stride};
  }
  return {std::span(axes).first(size_t{2} * output.rank()), input.element_size()};
}

void CheckBroadcastsTo(const PartialShape& input, const PartialShape& output) {
  if (!input.has_rank() || !output.has_rank()) return;
  const int added = output.rank() - input.rank();
  bool fits = added >= 0;
  for (int axis = 0; fits && axis < input.rank(); ++axis) {
    fits = input[axis].Is(1) || !input[axis].Differs(output[added + axis]);
  }
  if (!fits) throw InvalidArgument("the shape ", input, " does not broadcast to ", output);
}

Tensor BroadcastTo(const Tensor& input, const Shape& shape) {
  CheckBroadcastsTo(input.shape(), shape);
  if (input.size() == shape.num_elements()) return input.View(shape);
  Tensor output(input.dtype(), shape);
  if (output.size() > 0) Repeater(input, shape).Run(input.bytes(), output.bytes());
  output.Keep(input);
  return output;
}

}  // namespace headrace
