#include "headrace/ops/array/slice_spec.h"

#include <algorithm>
#include <bit>

#include "headrace/ops/array/fill.h"

namespace headrace {
namespace {

using Range = SliceSpec::Range;

uint32_t Mask(const Attrs& attrs, std::string_view name) { return static_cast<uint32_t>(attrs.Int(name)); }

Dims DimsOf(const Tensor& tensor) {
  Dims dims(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i) dims[i] = tensor.IntAt(i);
  return dims;
}

Range SingleIndex(Dim size, Dim index, Dim step, int axis) {
  if (step.known() && step.value() < 0) throw InvalidArgument("a single index cannot have the stride ", step);
  if (!index.known()) return {.first = {}, .count = 1};
  const Dim first = index.value() < 0 ? size + index : index;
  if (size.known() && (first.value() < 0 || first.value() >= size.value())) {
    throw InvalidArgument("index ", index, " is out of range for axis ", axis, ", which has size ", size);
  }
  return {.first = first, .count = 1};
}

// An absent end of the range is its furthest.
Range Interval(Dim size, std::optional<Dim> begin, std::optional<Dim> end, Dim step) {
  if (step.Is(1) && (!begin || begin->Is(0)) && (!end || end->Is(size))) return {.count = size, .is_whole = true};
  if (step.Is(-1) && !begin && !end) return {.first = size - 1, .count = size, .step = step};
  if (!size.known() || !step.known() || !begin.value_or(0).known() || !end.value_or(0).known()) {
    return {.first = {}, .count = {}, .step = step};
  }
  const int64_t n = size.value();
  const bool forward = step.value() > 0;
  const int64_t lowest = forward ? 0 : -1;
  const int64_t highest = lowest + n;
  const auto place = [&](Dim at) { return std::clamp(at.value() < 0 ? at.value() + n : at.value(), lowest, highest); };
  const int64_t first = begin ? place(*begin) : (forward ? lowest : highest);
  const int64_t last = end ? place(*end) : (forward ? highest : lowest);
  const int64_t distance = forward ? last - first : first - last;
  const int64_t count = distance <= 0 ? 0 : 1 + (distance - 1) / std::abs(step.value());
  // With one element or none the step is never taken, and it may be too large to multiply.
  return {.first = count > 0 ? first : 0, .count = count, .step = count > 1 ? step : 1};
}

}  // namespace

SliceMasks::SliceMasks(const Attrs& attrs)
    : begin(Mask(attrs, "begin_mask")),
      end(Mask(attrs, "end_mask")),
      ellipsis(Mask(attrs, "ellipsis_mask")),
      new_axis(Mask(attrs, "new_axis_mask")),
      shrink(Mask(attrs, "shrink_axis_mask")) {}

SliceSpec::SliceSpec(const Shape& input, const Tensor& begin, const Tensor& end, const Tensor& strides,
                     const SliceMasks& masks)
    : SliceSpec(input, DimsOf(begin), DimsOf(end), DimsOf(strides), masks) {}

SliceSpec::SliceSpec(const PartialShape& input, const Dims& begin, const Dims& end, const Dims& strides,
                     const SliceMasks& masks) {
  const auto entries = static_cast<int>(begin.size());
  if (entries >= 32) throw InvalidArgument("the slice has ", entries, " entries, but its masks have room for 31");
  if (std::popcount(masks.ellipsis) > 1) throw InvalidArgument("a slice may have only one ellipsis");
  const uint32_t present = (1U << entries) - 1;
  const int indexed = entries - std::popcount((masks.ellipsis | masks.new_axis) & present);
  if (indexed > input.rank()) throw InvalidArgument("the slice has ", indexed, " indices, but the shape is ", input);
  const auto take_whole = [&](int count) {
    for (; count > 0; --count) {
      const Dim size = input[static_cast<int>(ranges.size())];
      ranges.push_back({.count = size, .is_whole = true});
      output.Append(size);
    }
  };
  for (int i = 0; i < entries; ++i) {
    const auto has = [i](uint32_t mask) { return (mask >> i & 1) != 0; };
    const auto axis = static_cast<int>(ranges.size());
    if (has(masks.ellipsis)) {
      take_whole(input.rank() - indexed);
    } else if (has(masks.new_axis)) {
      output.Append(1);
    } else if (strides[i].Is(0)) {
      throw InvalidArgument("strides[", i, "] is zero");
    } else if (has(masks.shrink)) {
      ranges.push_back(SingleIndex(input[axis], begin[i], strides[i], axis));
    } else {
      ranges.push_back(Interval(input[axis], has(masks.begin) ? std::nullopt : std::optional(begin[i]),
                                has(masks.end) ? std::nullopt : std::optional(end[i]), strides[i]));
      output.Append(ranges.back().count);
    }
  }
  take_whole(input.rank() - static_cast<int>(ranges.size()));
}

StridedCopy SliceSpec::Copier(const Shape& input, int64_t element_size, bool into_slice) const {
  const std::array<int64_t, kMaxRank> strides = StridesOf(input);
  absl::InlinedVector<StridedCopy::Axis, kMaxRank> axes(ranges.size());
  int64_t offset = 0;
  int64_t dense = 1;
  for (size_t axis = ranges.size(); axis-- > 0;) {
    const Range& range = ranges[axis];
    axes[axis] = {range.count.value(), range.step.value() * strides[axis], dense};
    if (into_slice) std::swap(axes[axis].from_stride, axes[axis].to_stride);
    offset += range.first.value() * strides[axis];
    dense *= range.count.value();
  }
  return {axes, element_size, into_slice ? 0 : offset, into_slice ? offset : 0};
}

void SliceSpec::Assign(const Tensor& value, Tensor& target) const {
  const Shape shape = output.ToShape();
  if (shape.num_elements() == 0) return;
  // As in NumPy, the value may have more axes than the slice if they are of size 1.
  int spare = 0;
  while (value.rank() - spare > shape.rank() && value.dim(spare) == 1) ++spare;
  const Tensor dense = BroadcastTo(value.View(value.shape().From(spare)), shape);
  Copier(target.shape(), target.element_size(), /*into_slice=*/true).Run(dense.bytes(), target.bytes());
  target.Keep(value);
}

std::optional<SliceSpec> SliceSpecOf(ShapeContext& c, const PartialShape& input, int first) {
  Dim entries;
  for (int i = first; i < first + 3; ++i)
    entries = c.SameDim(entries, c.InputOfRank(i, 1)[0], "length of begin, end and strides");
  const std::optional<Dims> begin = c.InputDims(first);
  const std::optional<Dims> end = c.InputDims(first + 1);
  const std::optional<Dims> strides = c.InputDims(first + 2);
  if (!input.has_rank() || !begin || !end || !strides) return std::nullopt;
  return SliceSpec(input, *begin, *end, *strides, SliceMasks(c.attrs()));
}

}  // namespace headrace
