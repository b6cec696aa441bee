#include <algorithm>

#include "headrace/compile/rule.h"
#include "headrace/ops/nn/conv_stage.h"
#include "headrace/ops/nn/convolver.h"
#include "headrace/simd/winograd.h"

namespace headrace {
namespace {

// Larger paddings and dilations are left to the ops that spell them, which may reject them.
constexpr int64_t kLargestFolded = 1 << 20;

WindowSpec SpecOf(const Node& node) { return {node.attrs, SpatialRankOf(node.attrs)}; }

bool AllOnes(const Ints& values) { return std::ranges::max(values) == 1; }

// TensorFlow convolves a sequence as an image of height 1. Without the two views, its neighbours can fuse with it.
void ConvolveSequenceDirectly(Rewriter& rw, const Node& squeeze, const Environment& /*environment*/) {
  const Node* conv = rw.SoleProducer(squeeze.input(0), "_Conv");
  const Node* expand = conv != nullptr ? rw.Producer(conv->input(0), "ExpandDims") : nullptr;
  if (expand == nullptr || conv->detail || conv->attrs.Int("batch_dims") != 1 || expand->input(0)->shape.rank() != 3)
    return;
  const auto is_height = [](double axis) { return axis == 1 || axis == -3; };
  const std::vector<int64_t>& dropped = squeeze.attrs.Ints("squeeze_dims");
  if (dropped.size() != 1 || !is_height(static_cast<double>(dropped[0])) ||
      !is_height(rw.KnownScalar(expand->input(1)).value_or(0))) {
    return;
  }
  WindowSpec spec = SpecOf(*conv);
  if (conv->input(1)->shape.rank() != 4 || !conv->input(1)->shape[0].Is(1) || spec.before[0] + spec.after[0] != 0)
    return;
  spec.rank = 1;
  for (Ints* list : {&spec.strides, &spec.dilations, &spec.before, &spec.after}) list->erase(list->begin());
  rw.NameAfter(*conv);
  Value* filter = rw.Add("Squeeze", {conv->input(1)}, {{"squeeze_dims", std::vector<int64_t>{0}}});
  rw.Replace("_Conv", {expand->input(0), filter}, spec.ChannelsLastAttrs(conv->attrs));
}

// Adds a Pad's amounts to the window's own. False unless they are known and grow only its spatial axes.
bool TakeOverPadding(const Node* pad, WindowSpec& spec) {
  if (pad == nullptr || spec.pads_to_same || spec.channels_first || spec.batch_axes != 1) return false;
  const std::optional<Ints> amounts = Rewriter::KnownInts(pad->input(1));
  if (!amounts || std::ssize(*amounts) != 2 * spec.tensor_rank() || std::ranges::max(*amounts) > kLargestFolded)
    return false;
  if ((*amounts)[0] + (*amounts)[1] + amounts->end()[-2] + amounts->back() != 0) return false;
  for (int i = 0; i < spec.rank; ++i) {
    spec.before[i] += (*amounts)[2 * i + 2];
    spec.after[i] += (*amounts)[2 * i + 3];
  }
  return true;
}

// _Conv(Pad(x)) -> _Conv(x) with explicit padding, which saves a copy of the image.
void FoldPadIntoConv(Rewriter& rw, const Node& conv, const Environment& /*environment*/) {
  const Node* pad = rw.Producer(conv.input(0), "Pad");
  WindowSpec spec = SpecOf(conv);
  if (conv.detail || !TakeOverPadding(pad, spec)) return;
  rw.Replace("_Conv", {pad->input(0), conv.input(1)}, spec.ChannelsLastAttrs(conv.attrs));
}

// A pooling ignores its own padding. After a ReLU, that is the same as taking the maximum with zeros.
void FoldPadIntoMaxPool(Rewriter& rw, const Node& pool, const Environment& /*environment*/) {
  const Node* pad = rw.Producer(pool.input(0), "Pad");
  const std::vector<int64_t>& sizes = pool.attrs.Ints("ksize");
  if (pad == nullptr || sizes[3] != 1) return;
  const Node* relu = rw.Producer(pad->input(0), "Maximum");
  WindowSpec spec = SpecOf(pool);
  if (relu == nullptr || rw.KnownScalar(relu->input(1)) != 0.0 || !TakeOverPadding(pad, spec)) return;
  for (int i = 0; i < spec.rank; ++i) {
    if (std::max(spec.before[i], spec.after[i]) >= sizes[i + 1]) return;
  }
  const PartialShape& image = pad->input(0)->shape;
  if (!image.From(1).known() || image.From(1).num_elements().Is(0)) return;
  rw.Replace("MaxPool", {pad->input(0)}, spec.ChannelsLastAttrs(pool.attrs));
}

// BatchToSpaceND(_Conv(SpaceToBatchND(x))), which is how TensorFlow's Python spells a dilated convolution.
void FoldSpaceToBatchIntoConv(Rewriter& rw, const Node& join, const Environment& /*environment*/) {
  const Node* conv = rw.SoleProducer(join.input(0), "_Conv");
  const Node* split = conv != nullptr && !conv->detail ? rw.Producer(conv->input(0), "SpaceToBatchND") : nullptr;
  if (split == nullptr) return;
  WindowSpec spec = SpecOf(*conv);
  if (conv->attrs.String("padding") != "VALID" || spec.batch_axes != 1 || !AllOnes(spec.strides)) return;
  const std::optional<Ints> block = rw.KnownInts(split->input(1));
  const std::optional<Ints> paddings = rw.KnownInts(split->input(2));
  const std::optional<Ints> crops = rw.KnownInts(join.input(2));
  if (!block || !paddings || !crops || block != rw.KnownInts(join.input(1)) || !AllOnes(spec.dilations) ||
      std::ssize(*block) != spec.rank) {
    return;
  }
  for (int i = 0; i < std::ssize(*block); ++i) {
    spec.dilations[i] = (*block)[i];
    spec.before[i] = (*paddings)[2 * i] - (*crops)[2 * i];
    spec.after[i] = (*paddings)[2 * i + 1] - (*crops)[2 * i + 1];
    const auto [least, most] = std::minmax({spec.before[i], spec.after[i], spec.dilations[i]});
    if (least < 0 || most > kLargestFolded) return;
  }
  rw.NameAfter(*conv);
  rw.Replace("_Conv", {split->input(0), conv->input(1)}, spec.ChannelsLastAttrs(conv->attrs));
}

// The number of groups of a float convolution whose filter is constant, or 0.
int64_t KnownGroups(const Node& conv) {
  const Tensor& filter = conv.input(1)->constant;
  const Dim channels = conv.input(0)->shape.back();
  if (filter.dtype() != DataType::kFloat) return 0;
  if (conv.attrs.Bool("depthwise")) return filter.dim(filter.rank() - 2);
  return channels.known() ? channels.value() / filter.dim(filter.rank() - 2) : 0;
}

// The kernel packs its filter before it has seen an image, so this tells it what the shapes say.
void ChooseConvMethod(Rewriter& rw, const Node& conv, const Environment& /*environment*/) {
  // For images whose size is left open, which are seldom small.
  constexpr int64_t kLikelySize = 64;
  const int64_t groups = KnownGroups(conv);
  if (groups == 0 || conv.attrs.Bool("depthwise")) return;
  Attrs attrs = conv.attrs.With("groups", groups);
  const WindowSpec spec = SpecOf(conv);
  const Tensor& filter = conv.input(1)->constant;
  if (groups == 1 && spec.rank == 2 && filter.shape().Sub(0, 2) == Shape{3, 3} && AllOnes(spec.strides)) {
    simd::Window window;
    for (int i = 0; i < 2; ++i) {
      const Dim size = conv.output()->shape[spec.spatial_axis(i)];
      window.axes[i + 1] = {.output = size.known() ? size.value() : kLikelySize, .dilation = spec.dilations[i]};
    }
    attrs.Set("winograd_tile", simd::ChooseWinogradTile(filter.dim(2), filter.dim(3), window));
  }
  if (attrs != conv.attrs) rw.Replace("_Conv", conv.inputs, std::move(attrs), conv.detail);
}

// A convolution of a batch of images by a constant filter, with no chain in its tail.
std::optional<ConvStage> StageOf(const Node* conv) {
  if (conv == nullptr || !conv->Is("_Conv") || KnownGroups(*conv) == 0) return std::nullopt;
  ConvStage stage = {conv->input(1)->constant, conv->attrs.Floats("scale"), FusedTail::From(conv->detail.get())};
  if (stage.filter.rank() != 4 || conv->attrs.Int("batch_dims") != 1 || stage.tail.chain) return std::nullopt;
  return stage;
}

std::optional<ConvStage> PointwiseStage(const Node* conv) {
  const std::optional<ConvStage> stage = StageOf(conv);
  const bool is_pointwise = stage && KnownGroups(*conv) == 1 && !conv->attrs.Bool("depthwise") &&
                            stage->filter.shape().Product(0, 2) == 1 && AllOnes(SpecOf(*conv).strides) &&
                            conv->attrs.String("padding") != "EXPLICIT";
  return is_pointwise ? stage : std::nullopt;
}

std::optional<ConvStage> DepthwiseStage(const Node* conv) {
  const std::optional<ConvStage> stage = StageOf(conv);
  const bool is_depthwise = stage && stage->filter.size() == stage->filter.shape().Product(0, 2) * KnownGroups(*conv);
  return is_depthwise ? stage : std::nullopt;
}

// `first` and `last` are the nodes of the first and the last stage, and `middle` has the depthwise one's window.
void ReplaceBySeparable(Rewriter& rw, SeparableStages stages, const Node& first, const Node& middle, const Node& last) {
  std::vector<Value*> inputs = {first.input(0)};
  inputs.insert(inputs.end(), last.inputs.begin() + 2, last.inputs.end());
  const Tensor& depthwise = stages.depthwise.filter;
  const int64_t channels = depthwise.shape().ProductFrom(2);
  const int64_t before = stages.expansion ? stages.expansion->filter.size() : 0;
  const int64_t after = stages.projection ? stages.projection->filter.size() : 0;
  const Attrs attrs = SpecOf(middle).ChannelsLastAttrs({{"window", PartialShape(depthwise.shape().Sub(0, 2))},
                                                        {"inputs", stages.expansion ? before / channels : channels},
                                                        {"outputs", stages.projection ? after / channels : channels},
                                                        {"input_multiplies", before},
                                                        {"output_multiplies", depthwise.size() + after}});
  rw.NameAfter(middle);
  rw.Replace("_SeparableConv", std::move(inputs), attrs, std::make_shared<SeparableStages>(std::move(stages)));
}

// The wide image between a pointwise and a depthwise convolution need never leave the cache.
void FuseExpansionIntoDepthwise(Rewriter& rw, const Node& conv, const Environment& /*environment*/) {
  const Node* producer = rw.SoleProducer(conv.input(0));
  const std::optional<ConvStage> expansion = PointwiseStage(producer);
  const std::optional<ConvStage> depthwise = DepthwiseStage(&conv);
  if (!expansion || !depthwise || expansion->tail.has_residual) return;
  ReplaceBySeparable(rw, {expansion, *depthwise, std::nullopt}, *producer, conv, conv);
}

// Nor need the one between a depthwise and a pointwise one.
void FuseProjectionIntoDepthwise(Rewriter& rw, const Node& conv, const Environment& /*environment*/) {
  const Node* producer = rw.SoleProducer(conv.input(0));
  const std::optional<ConvStage> projection = PointwiseStage(&conv);
  if (producer == nullptr || !projection) return;
  SeparableStages stages;
  if (const std::optional<ConvStage> depthwise = DepthwiseStage(producer)) stages.depthwise = *depthwise;
  if (producer->Is("_SeparableConv")) stages = *static_cast<const SeparableStages*>(producer->detail.get());
  if (!stages.depthwise.filter.valid() || stages.projection || stages.depthwise.tail.has_residual) return;
  stages.projection = projection;
  ReplaceBySeparable(rw, std::move(stages), *producer, *producer, conv);
}

// Pointwise(x * gate), as after a squeeze-and-excitation, gates each band of x as it multiplies it.
void FuseGateIntoPointwise(Rewriter& rw, const Node& conv, const Environment& /*environment*/) {
  const Node* mul = rw.SoleProducer(conv.input(0), "Mul");
  if (mul == nullptr || !PointwiseStage(&conv)) return;
  const PartialShape& shape = mul->output()->shape;
  for (int i = 0; i < 2; ++i) {
    const PartialShape& image = mul->input(i)->shape;
    if (image.rank() != 4 || !image[0].Is(shape[0]) || !image[3].Is(shape[3])) continue;
    if (!mul->input(1 - i)->shape.Is({shape[0], 1, 1, shape[3]})) continue;
    std::vector<Value*> inputs = conv.inputs;
    inputs[0] = mul->input(i);
    inputs.insert(inputs.begin() + 2, mul->input(1 - i));
    rw.Replace("_GatedConv", std::move(inputs), {{"scale", conv.attrs.Get("scale")}}, conv.detail);
    return;
  }
}

constexpr std::array kRules = {
    Rule{"convolve-sequence-directly", Rule::Phase::kSimplify, "Squeeze", ConvolveSequenceDirectly},
    Rule{"fold-pad-into-conv", Rule::Phase::kSimplify, "_Conv", FoldPadIntoConv},
    Rule{"fold-pad-into-max-pool", Rule::Phase::kSimplify, "MaxPool", FoldPadIntoMaxPool},
    Rule{"fold-space-to-batch-into-conv", Rule::Phase::kSimplify, "BatchToSpaceND", FoldSpaceToBatchIntoConv},
    Rule{"fuse-expansion-into-depthwise", Rule::Phase::kFuseTails, "_Conv", FuseExpansionIntoDepthwise},
    Rule{"fuse-projection-into-depthwise", Rule::Phase::kFuseTails, "_Conv", FuseProjectionIntoDepthwise},
    Rule{"fuse-gate-into-pointwise", Rule::Phase::kFuseTails, "_Conv", FuseGateIntoPointwise},
    Rule{"choose-conv-method", Rule::Phase::kFuseTails, "_Conv", ChooseConvMethod},
};

}  // namespace

RuleTable ConvolutionRules() { return kRules; }

}  // namespace headrace
