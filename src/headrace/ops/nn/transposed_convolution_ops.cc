// The ops that TensorFlow names for gradients and that models use as transposed convolutions.
//
// With a stride of s, every s-th output meets the same taps of the filter. Each such phase is an ordinary convolution
// with a part of the filter, so that nothing is multiplied by the zeros between the inputs.

#include <cstring>
#include <numeric>

#include "headrace/base/small_copy.h"
#include "headrace/ops/nn/convolver.h"
#include "headrace/ops/op.h"
#include "headrace/tensor/strided_copy.h"

namespace headrace {
namespace {

// Input 0 gives the output's shape: by its own if `like_input`, and otherwise by its elements.
PartialShape RequestedShape(ShapeContext& c, const WindowSpec& spec, const PartialShape& filter,
                            const PartialShape& source, bool like_input) {
  if (like_input) return c.InputOfRank(0, spec.tensor_rank());
  c.InputOfRank(0, 1);
  PartialShape shape = c.InputAsShape(0);
  if (!shape.has_rank()) return PartialShape::OfRank(spec.tensor_rank());
  if (spec.rank == 2 && shape.rank() == 2) {
    shape.Insert(0, source[0]);
    shape.Insert(spec.channel_axis(), filter[spec.rank]);
  }
  if (shape.rank() != spec.tensor_rank()) {
    throw InvalidArgument("input_sizes has ", shape.rank(), " entries, but needs ", spec.tensor_rank());
  }
  return shape;
}

void SetTransposedShape(ShapeContext& c, int rank, bool depthwise, bool like_input) {
  const WindowSpec spec(c.attrs(), rank);
  const PartialShape filter = c.InputOfRank(1, rank + 2);
  const PartialShape source = c.InputOfRank(2, rank + 2);
  PartialShape output = RequestedShape(c, spec, filter, source, like_input);
  c.SameShape(ConvolvedShape(c, spec, output, filter, depthwise), source, "shape of out_backprop");
  for (const Dim size : source.From(1)) c.MixesAlong(size);
  output.Set(0, c.SameDim(source[0], output[0], "batch size"));
  c.SetOutput(0, output);
}

template <int kRank, bool kDepthwise, bool kLikeInput>
void BackpropShape(ShapeContext& c) {
  SetTransposedShape(c, kRank, kDepthwise, kLikeInput);
}

void TransposedShape(ShapeContext& c) {
  SetTransposedShape(c, SpatialRankOf(c.attrs()), c.attrs().Bool("depthwise"), false);
}

// Sizes for channels-first images as those for channels-last ones. Two sizes are the spatial ones in either layout.
Value* SizesForChannelsLast(Rewriter& rw, const WindowSpec& spec, Value* sizes) {
  if (!spec.channels_first || sizes->shape.num_elements().Is(2)) return sizes;
  Ints order = {0};
  for (int i = 0; i < spec.rank; ++i) order.push_back(spec.spatial_axis(i));
  order.push_back(spec.channel_axis());
  return rw.Add("GatherV2", {sizes, rw.IntVector(order), rw.Scalar(DataType::kInt32, 0)});
}

template <bool kDepthwise, bool kLikeInput>
void LowerBackprop(Rewriter& rw, const Node& node) {
  const WindowSpec spec(node.attrs, SpatialRankOf(node.attrs));
  Value* sizes = SizesForChannelsLast(rw, spec, kLikeInput ? rw.Add("Shape", {node.input(0)}) : node.input(0));
  Value* output = rw.Add("_TransposedConv", {sizes, node.input(1), spec.ToChannelsLast(rw, node.input(2))},
                         spec.ChannelsLastAttrs({{"depthwise", kDepthwise}}));
  rw.Forward({spec.FromChannelsLast(rw, output)});
}

// Along one axis, the taps first, first + step, ... of the filter, which all reach the same outputs.
struct PhaseAxis {
  int64_t first = 0;
  int64_t step = 1;
  int64_t taps = 1;
};

struct Phase {
  std::array<PhaseAxis, 3> axes;
  Convolver convolver;
};

// A phase's taps in reverse, with the inputs and outputs of each group swapped.
Tensor PhaseFilter(const Tensor& flat, const std::array<int64_t, 3>& sizes, const std::array<PhaseAxis, 3>& phase,
                   int64_t groups) {
  const int64_t inputs = flat.dim(1);
  const int64_t outputs = flat.dim(2);
  const int64_t per_group = outputs / groups;
  std::array<StridedCopy::Axis, 6> axes = {
      {{}, {}, {}, {per_group, 1, groups * inputs}, {groups, per_group, inputs}, {inputs, outputs, 1}}};
  int64_t from_stride = inputs * outputs;
  int64_t to_stride = from_stride;
  int64_t offset = 0;
  for (int i = 2; i >= 0; --i) {
    axes[i] = {phase[i].taps, -phase[i].step * from_stride, to_stride};
    offset += (phase[i].first + (phase[i].taps - 1) * phase[i].step) * from_stride;
    from_stride *= sizes[i];
    to_stride *= phase[i].taps;
  }
  Tensor filter(flat.dtype(), {to_stride / (inputs * outputs), per_group, groups * inputs});
  StridedCopy(axes, flat.element_size(), offset).Run(flat.bytes(), filter.bytes());
  return filter;
}

std::vector<Phase> SplitIntoPhases(const WindowSpec& spec, const Tensor& filter, bool depthwise, int64_t groups) {
  std::array<int64_t, 3> sizes = {1, 1, 1};
  std::array<std::vector<PhaseAxis>, 3> options = {{{{}}, {{}}, {{}}}};
  for (int i = 0; i < spec.rank; ++i) {
    const int axis = 3 - spec.rank + i;
    const int64_t size = sizes[axis] = filter.dim(i);
    const int64_t step = spec.strides[i] / std::gcd(spec.strides[i], spec.dilations[i]);
    options[axis].clear();
    for (int64_t first = 0; first < std::min(step, size); ++first) {
      options[axis].push_back({first, step, CeilDiv(size - first, step)});
    }
  }
  std::vector<Phase> phases;
  for (const PhaseAxis& z : options[0]) {
    for (const PhaseAxis& y : options[1]) {
      for (const PhaseAxis& x : options[2]) {
        phases.push_back({{z, y, x}, {PhaseFilter(FlatFilter(filter, depthwise), sizes, {z, y, x}, groups), groups}});
      }
    }
  }
  return phases;
}

// `forward` is the window of the convolution that is transposed, which goes from `output` to `source`.
void ApplyPhase(const Phase& phase, const simd::Window& forward, const Tensor& source, Tensor& output) {
  simd::Window window = {.batch = forward.batch, .axes = {}};
  // Windows of one tap, which are the phase's places in the output.
  simd::Window places = window;
  for (int i = 0; i < 3; ++i) {
    const simd::WindowAxis& axis = forward.axes[i];
    const PhaseAxis& part = phase.axes[i];
    const int64_t reach = axis.Place(0, part.first);
    const int64_t first = (reach % axis.stride + axis.stride) % axis.stride;
    if (first >= axis.input) return;
    const int64_t count = CeilDiv(axis.input - first, axis.stride);
    const int64_t dilation = part.step * axis.dilation / axis.stride;
    window.axes[i] = {.input = axis.output,
                      .output = count,
                      .size = part.taps,
                      .dilation = dilation,
                      .before = (part.taps - 1) * dilation - (first - reach) / axis.stride};
    places.axes[i] = {.input = axis.input, .output = count, .stride = axis.stride, .before = -first};
  }
  if (places.output_pixels() == places.input_pixels()) {
    phase.convolver.Apply(window, source, output, {}, [](int64_t /*first*/, int64_t /*last*/) {});
    return;
  }
  Tensor dense(output.dtype(), {window.output_pixels(), output.shape().back()});
  const int64_t bytes = output.shape().back() * output.element_size();
  const simd::WindowAxis& x = places.width();
  phase.convolver.Apply(window, source, dense, {}, [&](int64_t pixel, int64_t last) {
    while (pixel < last) {
      places.ForEachInputLine(pixel / x.output, [&](int64_t line, int64_t /*row*/) {
        for (int64_t at = pixel % x.output; at < x.output && pixel < last; ++at, ++pixel) {
          CopyBytes(dense.bytes() + pixel * bytes, output.bytes() + (line * x.input + x.Place(at)) * bytes, bytes);
        }
      });
    }
  });
}

Kernel MakeTransposed(const KernelSetup& setup) {
  const WindowSpec spec(setup.attrs(), SpatialRankOf(setup.attrs()));
  const bool depthwise = setup.attrs().Bool("depthwise");
  std::shared_ptr<const std::vector<Phase>> prepared;
  if (const Tensor* filter = setup.Constant(1); filter && filter->rank() == spec.rank + 2 && filter->size() > 0) {
    prepared = setup.Derived<std::vector<Phase>>(
        *filter, StrCat("phases ", depthwise, StrJoin(spec.strides), " ", StrJoin(spec.dilations)),
        [&] { return SplitIntoPhases(spec, *filter, depthwise, depthwise ? filter->dim(spec.rank) : 1); });
  }
  return [=](RunContext& run) {
    const Tensor& filter = run.Input(1);
    Tensor& output = run.Output(0);
    if (output.size() == 0) return;
    const int64_t groups = output.shape().back() / (depthwise ? 1 : filter.dim(spec.rank));
    const bool is_prepared = prepared && prepared->front().convolver.groups() == groups;
    const std::vector<Phase> fresh =
        is_prepared ? std::vector<Phase>() : SplitIntoPhases(spec, filter, depthwise, groups);
    const std::vector<Phase>& phases = is_prepared ? *prepared : fresh;
    const double strides = std::accumulate(spec.strides.begin(), spec.strides.end(), 1.0, std::multiplies());
    const bool leaves_gaps = static_cast<double>(phases.size()) < strides;
    if (leaves_gaps) std::memset(output.bytes(), 0, output.byte_size());
    const simd::Window forward = spec.Bind(output.shape(), filter.shape().dims());
    for (const Phase& phase : phases) ApplyPhase(phase, forward, run.Input(2), output);
  };
}

template <int kRank, bool kDepthwise, bool kLikeInput>
constexpr OpDef Backprop(std::string_view name, std::string_view summary, std::string_view signature,
                         std::string_view attrs) {
  return {.name = name,
          .summary = summary,
          .signature = signature,
          .attrs = attrs,
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = BackpropShape<kRank, kDepthwise, kLikeInput>,
          .lower = LowerBackprop<kDepthwise, kLikeInput>};
}

constexpr std::string_view kBySizes = "(input_sizes: int32, filter: T, out_backprop: T) -> (output: T)";
constexpr std::string_view kByAnySizes = "(input_sizes: Tshape, filter: T, out_backprop: T) -> (output: T)";
constexpr std::string_view kByExample = "(input: T, filter: T, out_backprop: T) -> (output: T)";
constexpr std::string_view kConv2DAttrs =
    "T: {half, bfloat16, float, double, int32}; strides: list(int); use_cudnn_on_gpu: bool = true; "
    "padding: {'SAME', 'VALID', 'EXPLICIT'}; explicit_paddings: list(int) = []; "
    "data_format: {'NHWC', 'NCHW'} = 'NHWC'; dilations: list(int) = [1, 1, 1, 1]";

constexpr std::array kOps = {
    Backprop<2, false, false>("Conv2DBackpropInput", "The transpose of Conv2D.", kBySizes, kConv2DAttrs),
    Backprop<2, false, true>("Conv2DBackpropInputV2", "The transpose of Conv2D, shaped as `input`.", kByExample,
                             kConv2DAttrs),
    Backprop<3, false, true>("Conv3DBackpropInput", "The transpose of Conv3D, shaped as `input`.", kByExample,
                             "T: {half, float, double}; strides: list(int) >= 5; padding: {'SAME', 'VALID'}; "
                             "dilations: list(int) = [1, 1, 1, 1, 1]"),
    Backprop<3, false, false>("Conv3DBackpropInputV2", "The transpose of Conv3D.", kByAnySizes,
                              "T: {half, bfloat16, float, double}; strides: list(int) >= 5; "
                              "padding: {'SAME', 'VALID'}; data_format: {'NDHWC', 'NCDHW'} = 'NDHWC'; "
                              "dilations: list(int) = [1, 1, 1, 1, 1]; Tshape: {int32, int64} = int32"),
    Backprop<2, true, false>("DepthwiseConv2dNativeBackpropInput", "The transpose of DepthwiseConv2dNative.", kBySizes,
                             "T: {half, bfloat16, float, double}; strides: list(int); "
                             "padding: {'SAME', 'VALID', 'EXPLICIT'}; explicit_paddings: list(int) = []; "
                             "data_format: {'NHWC', 'NCHW'} = 'NHWC'; dilations: list(int) = [1, 1, 1, 1]"),
    OpDef{.name = "_TransposedConv",
          .summary = "The transpose of any convolution of channels-last images.",
          .signature = kByAnySizes,
          .attrs = "T: {half, bfloat16, float, double, int32}; Tshape: {int32, int64}; strides: list(int); "
                   "dilations: list(int) = []; padding: string; explicit_paddings: list(int) = []; depthwise: bool",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = TransposedShape,
          .kernel = MakeTransposed,
          .lower = ComputeNarrowFloatsAsFloat},
};

}  // namespace

OpTable TransposedConvolutionOps() { return kOps; }

}  // namespace headrace
