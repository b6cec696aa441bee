#include "headrace/ops/nn/window_spec.h"

#include <algorithm>
#include <limits>
#include <numeric>

namespace headrace {
namespace {

// TensorFlow's limit, which also keeps the arithmetic on places in an image within 64 bits.
constexpr int64_t kLargest = std::numeric_limits<int32_t>::max();

// Transposes so that axis `from` becomes axis `to`.
Value* MoveAxis(Rewriter& rw, Value* value, int rank, int from, int to) {
  if (from == to) return value;
  Ints permutation(rank);
  std::iota(permutation.begin(), permutation.end(), 0);
  permutation.erase(permutation.begin() + from);
  permutation.insert(permutation.begin() + to, from);
  return rw.Add("Transpose", {value, rw.IntVector(permutation)});
}

void ReadExplicitPadding(std::span<const int64_t> amounts, WindowSpec& spec) {
  if (std::ssize(amounts) != 2 * (spec.rank + 2)) {
    throw InvalidArgument("explicit_paddings has ", amounts.size(), " entries, but needs ", 2 * (spec.rank + 2));
  }
  for (int axis = 0; axis < spec.rank + 2; ++axis) {
    const int i = axis - (spec.channels_first ? 2 : 1);
    const bool is_spatial = i >= 0 && i < spec.rank;
    const auto [least, most] = std::minmax(amounts[2 * axis], amounts[2 * axis + 1]);
    if (least < 0 || most > (is_spatial ? kLargest : 0)) {
      throw InvalidArgument("explicit_paddings is [", StrJoin(amounts),
                            "], but must be 0 for the batch and the channels, and elsewhere in [0, 2^31)");
    }
    if (!is_spatial) continue;
    spec.before[i] = amounts[2 * axis];
    spec.after[i] = amounts[2 * axis + 1];
  }
}

}  // namespace

bool IsChannelsFirst(const Attrs& attrs) {
  if (!attrs.Has("data_format")) return false;
  const std::string& format = attrs.String("data_format");
  if (format == "NCHW_VECT_C") throw Unimplemented("the data format NCHW_VECT_C is for GPUs; use NHWC or NCHW");
  return format.starts_with("NC") || format == "CHANNELS_FIRST";
}

WindowSpec::WindowSpec(const Attrs& attrs, int rank, std::span<const int64_t> all_strides)
    : rank(rank),
      channels_first(IsChannelsFirst(attrs)),
      pads_to_same(attrs.String("padding") == "SAME"),
      strides(Spatial(all_strides, "strides")),
      dilations(rank, 1),
      before(rank, 0),
      after(rank, 0) {
  for (const std::string_view name : {"dilations", "rates"}) {
    if (attrs.Has(name) && !attrs.Ints(name).empty()) dilations = Spatial(attrs.Ints(name), name);
  }
  if (attrs.Has("batch_dims")) {
    const int64_t count = attrs.Int("batch_dims");
    if (count < 0 || count > kMaxRank - rank - 1) {
      throw InvalidArgument("batch_dims is ", count, ", but must be in [0, ", kMaxRank - rank - 1, "]");
    }
    batch_axes = static_cast<int>(count);
  }
  if (attrs.String("padding") == "EXPLICIT") {
    ReadExplicitPadding(attrs.Ints("explicit_paddings"), *this);
  } else if (attrs.Has("explicit_paddings") && !attrs.Ints("explicit_paddings").empty()) {
    throw InvalidArgument("explicit_paddings must be empty unless padding is EXPLICIT");
  }
}

Ints WindowSpec::Spatial(std::span<const int64_t> list, std::string_view name) const {
  if (std::ssize(list) != rank + 2) throw InvalidArgument(name, " has ", list.size(), " entries, but needs ", rank + 2);
  if (std::ranges::any_of(list, [](int64_t entry) { return entry < 1 || entry > kLargest; })) {
    throw InvalidArgument(name, " is [", StrJoin(list), "], but each entry must be in [1, 2^31)");
  }
  if (list[0] != 1 || list[channels_first ? 1 : rank + 1] != 1) {
    throw InvalidArgument(name, " is [", StrJoin(list), "], but must be 1 for the batch and the channels");
  }
  const auto spatial = list.subspan(channels_first ? 2 : 1, rank);
  return {spatial.begin(), spatial.end()};
}

simd::WindowAxis WindowSpec::BindAxis(int i, int64_t input, int64_t size) const {
  if (std::max(input, size) > kLargest) {
    throw InvalidArgument("a window of ", size, " over ", input, " is too large; both must be under 2^31");
  }
  simd::WindowAxis axis = {.input = input, .size = size, .stride = strides[i], .dilation = dilations[i]};
  const int64_t extent = (size - 1) * axis.dilation + 1;
  if (pads_to_same) {
    axis.output = CeilDiv(input, axis.stride);
    axis.before = std::max<int64_t>(0, (axis.output - 1) * axis.stride + extent - input) / 2;
    return axis;
  }
  const int64_t padded = before[i] + input + after[i];
  // The division rounds towards zero, so that a window which is a little too large gives an empty output.
  axis.output = (padded - extent + axis.stride) / axis.stride;
  axis.before = before[i];
  if (axis.output < 0) throw InvalidArgument("a window that spans ", extent, " does not fit in a size of ", padded);
  return axis;
}

PartialShape WindowSpec::OutputShape(ShapeContext& c, const PartialShape& input, const PartialShape& sizes) const {
  PartialShape output = input;
  for (int i = 0; i < rank; ++i) {
    const Dim length = input[spatial_axis(i)];
    const Dim size = pads_to_same && !sizes[i].known() ? 1 : sizes[i];
    c.MixesAlong(length);
    output.Set(spatial_axis(i),
               length.known() && size.known() ? BindAxis(i, length.value(), size.value()).output : Dim());
  }
  return output;
}

simd::Window WindowSpec::Bind(const Shape& input, std::span<const int64_t> sizes) const {
  simd::Window window;
  window.batch = input.Product(0, spatial_axis(0));
  for (int i = 0; i < rank; ++i) window.axes[3 - rank + i] = BindAxis(i, input[spatial_axis(i)], sizes[i]);
  return window;
}

Attrs WindowSpec::ChannelsLastAttrs(Attrs attrs) const {
  std::vector<int64_t> amounts(2 * (size_t{2} + rank));
  for (int i = 0; i < rank; ++i) {
    amounts[2 * i + 2] = before[i];
    amounts[2 * i + 3] = after[i];
  }
  const bool is_explicit = std::ranges::max(amounts) > 0;
  for (const std::string_view name : {"data_format", "explicit_paddings", "dilations"}) attrs.Erase(name);
  attrs.Set("strides", WithBatchAndChannels(strides));
  attrs.Set("padding", is_explicit ? "EXPLICIT" : pads_to_same ? "SAME" : "VALID");
  if (is_explicit) attrs.Set("explicit_paddings", std::move(amounts));
  if (std::ranges::max(dilations) > 1) attrs.Set("dilations", WithBatchAndChannels(dilations));
  return attrs;
}

Value* WindowSpec::ToChannelsLast(Rewriter& rw, Value* value) const {
  return MoveAxis(rw, value, tensor_rank(), channel_axis(), tensor_rank() - 1);
}

Value* WindowSpec::FromChannelsLast(Rewriter& rw, Value* value) const {
  return MoveAxis(rw, value, tensor_rank(), tensor_rank() - 1, channel_axis());
}

std::vector<int64_t> WithBatchAndChannels(std::span<const int64_t> spatial) {
  std::vector<int64_t> list(spatial.size() + 2, 1);
  std::ranges::copy(spatial, list.begin() + 1);
  return list;
}

}  // namespace headrace
