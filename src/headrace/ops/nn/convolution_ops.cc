#include "headrace/ops/nn/conv_stage.h"
#include "headrace/ops/nn/convolver.h"
#include "headrace/ops/op.h"
#include "headrace/simd/winograd.h"

namespace headrace {
namespace {

void SetConvolvedShape(ShapeContext& c, int rank, bool depthwise) {
  const WindowSpec spec(c.attrs(), rank);
  c.SetOutput(0, ConvolvedShape(c, spec, c.InputOfRank(0, spec.tensor_rank()), c.InputOfRank(1, rank + 2), depthwise));
}

template <int kRank, bool kDepthwise = false>
void ConvShape(ShapeContext& c) {
  SetConvolvedShape(c, kRank, kDepthwise);
}

void AnyConvShape(ShapeContext& c) {
  SetConvolvedShape(c, SpatialRankOf(c.attrs()), c.attrs().Has("depthwise") && c.attrs().Bool("depthwise"));
}

template <bool kDepthwise = false>
void LowerConv(Rewriter& rw, const Node& node) {
  const WindowSpec spec(node.attrs, SpatialRankOf(node.attrs));
  const Attrs attrs = spec.ChannelsLastAttrs({{"batch_dims", spec.batch_axes}, {"depthwise", kDepthwise}});
  Value* output = rw.Add("_Conv", {spec.ToChannelsLast(rw, node.input(0)), node.input(1)}, attrs);
  rw.Forward({spec.FromChannelsLast(rw, output)});
}

class ConvKernel {
 public:
  explicit ConvKernel(const KernelSetup& setup)
      : spec_(setup.attrs(), SpatialRankOf(setup.attrs())),
        depthwise_(setup.attrs().Bool("depthwise")),
        scale_(setup.attrs().Floats("scale")),
        tail_(FusedTail::From(setup.detail())) {
    const Tensor* filter = setup.Constant(1);
    if (filter == nullptr || filter->rank() != spec_.rank + 2 || filter->size() == 0) return;
    const Tensor flat = FlatFilter(*filter, depthwise_);
    if (const auto tile = static_cast<int>(setup.attrs().Int("winograd_tile")); tile != 0) {
      winograd_ = PrepareFilter<simd::WinogradFilter>(setup, *filter, StrCat("winograd ", tile), scale_, [&] {
        return simd::WinogradFilter(FloatFilter(flat, 1, scale_), tile);
      });
      return;
    }
    const int64_t groups = depthwise_ ? filter->dim(spec_.rank) : setup.attrs().Int("groups");
    prepared_ = PrepareFilter<Convolver>(setup, *filter, StrCat("convolver ", depthwise_, groups, " "), scale_,
                                         [&] { return Convolver(flat, groups, scale_); });
  }

  void operator()(RunContext& run) const {
    const Tensor& input = run.Input(0);
    const Tensor& filter = run.Input(1);
    if (run.Output(0).size() == 0) return;
    Memo& memo = run.Memo([&] { return Memo{spec_.Bind(input.shape(), filter.shape().dims()), {}}; });
    const TailRun tail(tail_, run, memo.chain);
    const int64_t groups = input.shape().back() / (depthwise_ ? 1 : filter.dim(spec_.rank));
    if (winograd_ && groups == 1 &&
        winograd_->Apply({memo.window, run.Input<float>(0).data(), run.Output<float>(0).data(), tail.epilogue()})) {
      return tail.FinishAll();
    }
    std::optional<Convolver> fresh;
    const Convolver& convolver = prepared_ && prepared_->groups() == groups
                                     ? *prepared_
                                     : fresh.emplace(FlatFilter(filter, depthwise_), groups, scale_);
    convolver.Apply(memo.window, input, run.Output(0), tail.epilogue(),
                    [&](int64_t first, int64_t last) { tail.Finish(first, last); });
  }

 private:
  struct Memo {
    simd::Window window;
    std::optional<BoundChain> chain;
  };

  WindowSpec spec_;
  bool depthwise_;
  std::vector<float> scale_;
  FusedTail tail_;
  std::shared_ptr<const Convolver> prepared_;
  std::shared_ptr<const simd::WinogradFilter> winograd_;
};

Kernel MakeConv(const KernelSetup& setup) { return ConvKernel(setup); }

void PadAndConvolve(Rewriter& rw, const Node& node, Value* image, Value* paddings, Value* filter) {
  Value* padded = rw.Add("MirrorPad", {image, paddings}, {{"mode", node.attrs.Get("mode")}});
  rw.Replace("Conv2D", {padded, filter},
             {{"strides", node.attrs.Get("strides")}, {"padding", node.attrs.Get("padding")}});
}

void LowerPadConv(Rewriter& rw, const Node& node) {
  PadAndConvolve(rw, node, node.input(0), node.input(1), node.input(2));
}

void LowerResizeAndPadConv(Rewriter& rw, const Node& node) {
  Value* resized = rw.Add("ResizeBilinear", {node.input(0), node.input(1)},
                          {{"align_corners", node.attrs.Get("resize_align_corners")}});
  PadAndConvolve(rw, node, rw.Add("Cast", {resized}, {{"DstT", node.input(0)->dtype}}), node.input(2), node.input(3));
}

constexpr OpDef Convolution(std::string_view name, std::string_view summary, std::string_view attrs,
                            void (*shape)(ShapeContext&), void (*lower)(Rewriter&, const Node&)) {
  return {.name = name,
          .summary = summary,
          .signature = "(input: T, filter: T) -> (output: T)",
          .attrs = attrs,
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = shape,
          .lower = lower};
}

constexpr std::array kOps = {
    Convolution("Conv2D", "A convolution of images, in groups if the filter has fewer channels than they do.",
                "T: {half, bfloat16, float, double, int32}; strides: list(int); use_cudnn_on_gpu: bool = true; "
                "padding: {'SAME', 'VALID', 'EXPLICIT'}; explicit_paddings: list(int) = []; "
                "data_format: {'NHWC', 'NCHW'} = 'NHWC'; dilations: list(int) = [1, 1, 1, 1]",
                ConvShape<2>, LowerConv),
    Convolution("Conv3D", "A convolution of volumes.",
                "T: {half, bfloat16, float, double}; strides: list(int) >= 5; padding: {'SAME', 'VALID'}; "
                "data_format: {'NDHWC', 'NCDHW'} = 'NDHWC'; dilations: list(int) = [1, 1, 1, 1, 1]",
                ConvShape<3>, LowerConv),
    Convolution("Conv", "A convolution of images or volumes with any number of batch axes.",
                "T: {half, bfloat16, float, double, int32}; strides: list(int); "
                "padding: {'SAME', 'VALID', 'EXPLICIT'}; explicit_paddings: list(int) = []; "
                "data_format: {'CHANNELS_FIRST', 'CHANNELS_LAST'} = 'CHANNELS_LAST'; dilations: list(int) = []; "
                "batch_dims: int = 1; groups: int = 1",
                AnyConvShape, LowerConv),
    Convolution("DepthwiseConv2dNative", "A convolution of each channel by itself.",
                "T: {half, bfloat16, float, double}; strides: list(int); padding: {'SAME', 'VALID', 'EXPLICIT'}; "
                "explicit_paddings: list(int) = []; data_format: {'NHWC', 'NCHW'} = 'NHWC'; "
                "dilations: list(int) = [1, 1, 1, 1]",
                ConvShape<2, true>, LowerConv<true>),
    OpDef{.name = "FusedPadConv2D",
          .summary = "MirrorPad and then Conv2D.",
          .signature = "(input: T, paddings: int32, filter: T) -> (output: T)",
          .attrs = "T: {half, bfloat16, float, double}; mode: {'REFLECT', 'SYMMETRIC'}; strides: list(int); "
                   "padding: {'SAME', 'VALID'}",
          .traits = Trait::kPure,
          .lower = LowerPadConv},
    OpDef{.name = "FusedResizeAndPadConv2D",
          .summary = "ResizeBilinear, MirrorPad and then Conv2D.",
          .signature = "(input: T, size: int32, paddings: int32, filter: T) -> (output: T)",
          .attrs = "T: {half, float, double}; resize_align_corners: bool = false; mode: {'REFLECT', 'SYMMETRIC'}; "
                   "strides: list(int); padding: {'SAME', 'VALID'}",
          .traits = Trait::kPure,
          .lower = LowerResizeAndPadConv},
    // `groups` and `winograd_tile` are what a constant filter is packed for, and `scale` multiplies each output's
    // weights.
    OpDef{.name = "_Conv",
          .summary = "Any convolution of channels-last images, with a fused tail.",
          .signature = "(input: T, filter: T, tail: Ttail) -> (output: T)",
          .attrs = "T: {half, bfloat16, float, double, int32}; strides: list(int); dilations: list(int) = []; "
                   "padding: string; explicit_paddings: list(int) = []; batch_dims: int; depthwise: bool; "
                   "groups: int = 1; winograd_tile: int = 0; scale: list(float) = []; Ttail: list(type)",
          .traits = Trait::kPure | Trait::kRowWise | Trait::kTakesTail,
          .shape = AnyConvShape,
          .kernel = MakeConv,
          .lower = ComputeNarrowFloatsAsFloat},
};

}  // namespace

OpTable ConvolutionOps() { return kOps; }

}  // namespace headrace
