#include "headrace/ops/array/pad.h"

#include <algorithm>

#include "headrace/base/arithmetic.h"
#include "headrace/ops/array/fill.h"

namespace headrace {

std::array<int64_t, kMaxRank> AmountsBefore(std::span<const int64_t> paddings) {
  std::array<int64_t, kMaxRank> before{};
  for (size_t axis = 0; axis < paddings.size() / 2; ++axis) before[axis] = paddings[2 * axis];
  return before;
}

Padder::Padder(const Shape& input, std::span<const int64_t> paddings, int64_t element_size, Border border)
    : interior_(BoxInserter(input, PaddedShape(input, paddings), AmountsBefore(paddings), element_size)),
      mirrors_(border != Border::kConstant) {
  const Shape output = PaddedShape(input, paddings);
  if (output.num_elements() == 0) return;
  const std::array<int64_t, kMaxRank> strides = StridesOf(output);
  // A side spans the interior along the axes outside its own, and everything along those inside.
  std::array<StridedCopy::Axis, kMaxRank> axes{};
  int64_t corner = 0;
  for (int axis = 0; axis < input.rank(); ++axis) {
    axes[axis] = {input[axis], mirrors_ ? strides[axis] : 0, strides[axis]};
    corner += paddings[size_t{2} * axis] * strides[axis];
  }
  const int64_t gap = border == Border::kReflect ? 1 : 0;
  for (size_t axis = input.rank(); axis-- > 0;) {
    const StridedCopy::Axis inside = axes[axis];
    const int64_t before = paddings[2 * axis];
    const int64_t end = before + inside.size;
    corner -= before * inside.to_stride;
    const auto add_side = [&](int64_t first, int64_t count, int64_t mirrored) {
      if (count == 0) return;
      axes[axis] = {count, -inside.from_stride, inside.to_stride};
      sides_.emplace_back(std::span(axes).first(input.rank()), element_size,
                          mirrors_ ? corner + mirrored * inside.to_stride : 0, corner + first * inside.to_stride);
    };
    add_side(0, before, 2 * before - 1 + gap);
    add_side(end, paddings[2 * axis + 1], end - 1 - gap);
    axes[axis] = {end + paddings[2 * axis + 1], inside.from_stride, inside.to_stride};
  }
}

void Padder::Run(const std::byte* from, const std::byte* value, std::byte* to) const {
  interior_.Run(from, to);
  for (const StridedCopy& side : sides_) side.Run(mirrors_ ? to : value, to);
}

Shape PaddedShape(const Shape& input, std::span<const int64_t> paddings) {
  Ints sizes(input.begin(), input.end());
  for (size_t i = 0; i < paddings.size(); ++i) sizes[i / 2] = CheckedAdd(sizes[i / 2], paddings[i]);
  return Shape(sizes);
}

Tensor PadWithZeros(const Tensor& input, std::span<const int64_t> paddings) {
  const Shape shape = PaddedShape(input.shape(), paddings);
  if (shape == input.shape()) return input.View(shape);
  Tensor output(input.dtype(), shape);
  Padder(input.shape(), paddings, input.element_size(), Padder::Border::kConstant)
      .Run(input.bytes(), kZeroElement.data(), output.bytes());
  return output;
}

std::optional<Dims> InputPaddings(ShapeContext& c, int i, Dim axes) {
  if (!c.Input(i).Admits({axes, 2})) {
    throw InvalidArgument("input ", i, " has the shape ", c.Input(i), ", but must be [", axes, ",2]");
  }
  std::optional<Dims> amounts = c.InputDims(i);
  if (amounts && std::ranges::any_of(*amounts, [](Dim amount) { return amount.known() && amount.value() < 0; })) {
    throw InvalidArgument("input ", i, " is [", StrJoin(*amounts), "], but no amount may be negative");
  }
  return amounts;
}

}  // namespace headrace
