#include "headrace/ops/array/transpose.h"

namespace headrace {

StridedCopy Transposer(const Shape& input, std::span<const int64_t> permutation, int64_t element_size) {
  const std::array<int64_t, kMaxRank> strides = StridesOf(input);
  std::array<StridedCopy::Axis, kMaxRank> axes{};
  int64_t dense = 1;
  for (int axis = input.rank(); axis-- > 0;) {
    const int source = NormalizeAxis(permutation[axis], input.rank());
    axes[axis] = {input[source], strides[source], dense};
    dense *= input[source];
  }
  return {std::span(axes).first(input.rank()), element_size};
}

Tensor Transpose(const Tensor& input, std::span<const int64_t> permutation) {
  Shape shape;
  for (const int64_t source : permutation) shape = shape + Shape{input.dim(NormalizeAxis(source, input.rank()))};
  Tensor output(input.dtype(), shape);
  Transposer(input.shape(), permutation, input.element_size()).Run(input.bytes(), output.bytes());
  output.Keep(input);
  return output;
}

}  // namespace headrace
