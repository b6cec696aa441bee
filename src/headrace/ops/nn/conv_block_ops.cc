// Convolutions that rewrites have fused with their neighbours.

#include "headrace/ops/nn/conv_stage.h"
#include "headrace/ops/nn/convolver.h"
#include "headrace/ops/op.h"
#include "headrace/simd/separable.h"

namespace headrace {
namespace {

template <class T>
std::shared_ptr<const T> PrepareStage(const KernelSetup& setup, const std::optional<ConvStage>& stage) {
  constexpr bool kDepthwise = std::is_same_v<T, simd::DepthwiseFilter>;
  if (!stage) return nullptr;
  return PrepareFilter<T>(setup, stage->filter, StrCat("stage ", kDepthwise), stage->scale,
                          [&] { return T(FloatFilter(FlatFilter(stage->filter, kDepthwise), 1, stage->scale)); });
}

void SeparableShape(ShapeContext& c) {
  const Attrs& attrs = c.attrs();
  const PartialShape input = c.InputOfRank(0, 4);
  c.SameDim(input[3], attrs.Int("inputs"), "number of channels");
  const PartialShape output = WindowSpec(attrs, 2).OutputShape(c, input, attrs.ShapeOf("window"));
  c.SetOutput(0, output.With(3, attrs.Int("outputs")));
  if (!input.known()) return;
  const auto multiplies = [&](const PartialShape& image, std::string_view each) {
    return static_cast<double>(image.Sub(0, 3).num_elements().value()) * static_cast<double>(attrs.Int(each));
  };
  c.SetMultiplies(multiplies(input, "input_multiplies") + multiplies(output, "output_multiplies"));
}

class SeparableKernel {
 public:
  explicit SeparableKernel(const KernelSetup& setup)
      : spec_(setup.attrs(), 2),
        stages_(*static_cast<const SeparableStages*>(setup.detail())),
        expansion_(PrepareStage<simd::DirectFilter>(setup, stages_.expansion)),
        depthwise_(PrepareStage<simd::DepthwiseFilter>(setup, stages_.depthwise)),
        projection_(PrepareStage<simd::DirectFilter>(setup, stages_.projection)) {}

  void operator()(RunContext& run) const {
    if (run.Output(0).size() == 0) return;
    std::optional<BoundChain> no_chain;
    const TailRun tail(stages_.projection ? stages_.projection->tail : stages_.depthwise.tail, run, no_chain);
    const simd::SeparableFilter filter = {expansion_.get(), depthwise_.get(), projection_.get(),
                                          expansion_ ? stages_.expansion->tail.epilogue() : simd::Epilogue(),
                                          stages_.depthwise.tail.epilogue()};
    filter.Apply({spec_.Bind(run.Input(0).shape(), stages_.depthwise.filter.shape().dims()), run.Input<float>(0).data(),
                  run.Output<float>(0).data(), tail.epilogue()});
  }

 private:
  WindowSpec spec_;
  SeparableStages stages_;
  std::shared_ptr<const simd::DirectFilter> expansion_;
  std::shared_ptr<const simd::DepthwiseFilter> depthwise_;
  std::shared_ptr<const simd::DirectFilter> projection_;
};

Kernel MakeSeparable(const KernelSetup& setup) { return SeparableKernel(setup); }

void GatedShape(ShapeContext& c) {
  const PartialShape input = c.InputOfRank(0, 4);
  const PartialShape filter = c.InputOfRank(1, 4);
  c.SameShape(c.Input(2), {input[0], 1, 1, c.SameDim(input[3], filter[2], "number of channels")}, "shape of the gate");
  c.SetOutput(0, input.With(3, filter[3]));
  if (!input.known()) return;
  c.SetMultiplies(static_cast<double>(input.num_elements().value()) * static_cast<double>(filter[3].value()));
}

Kernel MakeGated(const KernelSetup& setup) {
  const ConvStage stage = {*setup.Constant(1), setup.attrs().Floats("scale"), FusedTail::From(setup.detail())};
  return [filter = PrepareStage<simd::DirectFilter>(setup, stage), tail = stage.tail](RunContext& run) {
    const Tensor& input = run.Input(0);
    const TailRun tail_run(tail, run, run.Memo([] { return std::optional<BoundChain>(); }));
    const int64_t pixels = input.dim(1) * input.dim(2);
    const simd::Window window = {.batch = input.dim(0), .axes = {{{}, {}, {.input = pixels, .output = pixels}}}};
    filter->ApplyGated({window, input.values<float>().data(), run.Output<float>(0).data(), tail_run.epilogue()},
                       run.Input<float>(2).data(), [&](int64_t first, int64_t last) { tail_run.Finish(first, last); });
  };
}

constexpr std::array kOps = {
    OpDef{.name = "_SeparableConv",
          .summary = "A depthwise convolution with the pointwise ones around it, a few lines at a time.",
          .signature = "(input: float, residual: Ttail) -> (output: float)",
          .attrs = "window: shape; strides: list(int); dilations: list(int) = []; padding: string; "
                   "explicit_paddings: list(int) = []; inputs: int; outputs: int; input_multiplies: int; "
                   "output_multiplies: int; Ttail: list(type)",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = SeparableShape,
          .kernel = MakeSeparable},
    OpDef{.name = "_GatedConv",
          .summary = "A pointwise convolution of images times a factor for each of their channels, with a fused tail.",
          .signature = "(input: float, filter: float, gate: float, tail: Ttail) -> (output: float)",
          .attrs = "scale: list(float); Ttail: list(type)",
          .traits = Trait::kPure | Trait::kRowWise | Trait::kTakesTail,
          .shape = GatedShape,
          .kernel = MakeGated},
};

}  // namespace

OpTable ConvBlockOps() { return kOps; }

}  // namespace headrace
