#include <algorithm>

#include "headrace/compile/rule.h"
#include "headrace/ops/matmul/fused_tail.h"
#include "headrace/ops/nn/convolver.h"
#include "headrace/simd/winograd.h"

namespace headrace {
namespace {

WindowSpec SpecOf(const Node& node) { return {node.attrs, SpatialRankOf(node.attrs)}; }

bool AllOnes(const Ints& values) { return std::ranges::max(values) == 1; }

// What feeds a convolution. TensorFlow runs one of a single axis on an image of height 1, behind an ExpandDims.
struct Source {
  Source(const Node& conv, std::string_view op) : node(Rewriter::Producer(conv.input(0), op)) {
    const Node* expand = Rewriter::Producer(conv.input(0), "ExpandDims");
    const std::optional<double> axis = expand != nullptr ? Rewriter::KnownScalar(expand->input(1)) : std::nullopt;
    if (conv.input(0)->shape.rank() != 4 || (axis != 1 && axis != -3)) return;
    node = Rewriter::Producer(expand->input(0), op);
    new_axis = expand->input(1);
  }

  // The source's own input, with the axes that the convolution takes.
  Value* Bypass(Rewriter& rw) const {
    return new_axis == nullptr ? node->input(0) : rw.Add("ExpandDims", {node->input(0), new_axis});
  }
  // The first spatial axis of the convolution that the source has too.
  int first_axis() const { return new_axis == nullptr ? 0 : 1; }

  const Node* node;
  Value* new_axis = nullptr;
};

// Adds a Pad's amounts to the window's own. False unless they are known and grow only its spatial axes.
bool TakeOverPadding(const Source& pad, WindowSpec& spec) {
  if (pad.node == nullptr || spec.pads_to_same || spec.channels_first || spec.batch_axes != 1) return false;
  const std::optional<Ints> amounts = Rewriter::KnownInts(pad.node->input(1));
  const int count = spec.rank - pad.first_axis();
  if (!amounts || std::ssize(*amounts) != 2 * (count + 2) || std::ranges::max(*amounts) > INT16_MAX) return false;
  if ((*amounts)[0] + (*amounts)[1] + amounts->end()[-2] + amounts->back() != 0) return false;
  for (int i = 0; i < count; ++i) {
    spec.before[pad.first_axis() + i] += (*amounts)[2 * i + 2];
    spec.after[pad.first_axis() + i] += (*amounts)[2 * i + 3];
  }
  return true;
}

// _Conv(Pad(x)) -> _Conv(x) with explicit padding, which saves a copy of the image.
void FoldPadIntoConv(Rewriter& rw, const Node& conv, const Environment& /*environment*/) {
  const Source pad(conv, "Pad");
  WindowSpec spec = SpecOf(conv);
  if (conv.detail || !TakeOverPadding(pad, spec)) return;
  rw.Replace("_Conv", {pad.Bypass(rw), conv.input(1)}, spec.ChannelsLastAttrs(conv.attrs));
}

// A pooling ignores its own padding. After a ReLU, that is the same as taking the maximum with zeros.
void FoldPadIntoMaxPool(Rewriter& rw, const Node& pool, const Environment& /*environment*/) {
  const Source pad(pool, "Pad");
  const std::vector<int64_t>& sizes = pool.attrs.Ints("ksize");
  if (pad.node == nullptr || sizes[3] != 1) return;
  const Node* relu = rw.Producer(pad.node->input(0), "Maximum");
  WindowSpec spec = SpecOf(pool);
  if (relu == nullptr || rw.KnownScalar(relu->input(1)) != 0.0 || !TakeOverPadding(pad, spec)) return;
  for (int i = 0; i < spec.rank; ++i) {
    if (std::max(spec.before[i], spec.after[i]) >= sizes[i + 1]) return;
  }
  const PartialShape& image = pad.node->input(0)->shape;
  if (!image.From(1).known() || image.From(1).num_elements().Is(0)) return;
  rw.Replace("MaxPool", {pad.Bypass(rw)}, spec.ChannelsLastAttrs(pool.attrs));
}

// BatchToSpaceND(_Conv(SpaceToBatchND(x))), which is how TensorFlow's Python spells a dilated convolution.
void FoldSpaceToBatchIntoConv(Rewriter& rw, const Node& join, const Environment& /*environment*/) {
  const Node* squeeze = rw.SoleProducer(join.input(0), "Squeeze");
  const Node* conv = rw.SoleProducer(squeeze != nullptr ? squeeze->input(0) : join.input(0), "_Conv");
  if (conv == nullptr || conv->detail) return;
  const Source split(*conv, "SpaceToBatchND");
  WindowSpec spec = SpecOf(*conv);
  if (split.node == nullptr || (squeeze != nullptr) != (split.new_axis != nullptr)) return;
  if (conv->attrs.String("padding") != "VALID" || spec.batch_axes != 1 || !AllOnes(spec.strides)) return;
  if (squeeze != nullptr && squeeze->attrs.Ints("squeeze_dims") != std::vector<int64_t>{-3} &&
      squeeze->attrs.Ints("squeeze_dims") != std::vector<int64_t>{1}) {
    return;
  }
  const std::optional<Ints> block = rw.KnownInts(split.node->input(1));
  const std::optional<Ints> paddings = rw.KnownInts(split.node->input(2));
  const std::optional<Ints> crops = rw.KnownInts(join.input(2));
  if (!block || !paddings || !crops || block != rw.KnownInts(join.input(1)) || !AllOnes(spec.dilations) ||
      std::ssize(*block) != spec.rank - split.first_axis()) {
    return;
  }
  for (int i = 0; i < std::ssize(*block); ++i) {
    const int axis = split.first_axis() + i;
    spec.dilations[axis] = (*block)[i];
    spec.before[axis] = (*paddings)[2 * i] - (*crops)[2 * i];
    spec.after[axis] = (*paddings)[2 * i + 1] - (*crops)[2 * i + 1];
    if (std::min(spec.before[axis], spec.after[axis]) < 0) return;
  }
  rw.NameAfter(*conv);
  Value* output = rw.Add("_Conv", {split.Bypass(rw), conv->input(1)}, spec.ChannelsLastAttrs(conv->attrs));
  rw.Forward({squeeze != nullptr ? rw.Add("Squeeze", {output}, squeeze->attrs) : output});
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
  if (groups == 1 && spec.rank == 2 && filter.shape().Sub(0, 2) == Shape{3, 3} && AllOnes(spec.strides) &&
      AllOnes(spec.dilations)) {
    const auto size = [&](int i) {
      const Dim known = conv.output()->shape[spec.spatial_axis(i)];
      return known.known() ? known.value() : kLikelySize;
    };
    attrs.Set("winograd_tile", simd::ChooseWinogradTile(filter.dim(2), filter.dim(3), size(0), size(1)));
  }
  if (attrs != conv.attrs) rw.Replace("_Conv", conv.inputs, std::move(attrs), conv.detail);
}

bool IsPointwise(const Node& conv) {
  return KnownGroups(conv) == 1 && conv.input(1)->constant.rank() == 4 && !conv.attrs.Bool("depthwise") &&
         conv.input(1)->constant.shape().Product(0, 2) == 1 && AllOnes(SpecOf(conv).strides) &&
         conv.attrs.String("padding") != "EXPLICIT";
}

// The wide image between a pointwise and a depthwise convolution need never leave the cache.
void FuseExpansionIntoDepthwise(Rewriter& rw, const Node& conv, const Environment& /*environment*/) {
  const Node* expand = rw.SoleProducer(conv.input(0), "_Conv");
  if (expand == nullptr || !IsPointwise(*expand) || conv.input(1)->shape.rank() != 4) return;
  const int64_t channels = expand->input(1)->constant.shape().back();
  const FusedTail tail = FusedTail::From(expand->detail.get());
  if (KnownGroups(conv) != channels || !conv.output()->shape.back().Is(channels) || tail.has_residual || tail.chain) {
    return;
  }
  std::vector<Value*> inputs = {expand->input(0), conv.input(1), expand->input(1)};
  inputs.insert(inputs.end(), conv.inputs.begin() + 2, conv.inputs.end());
  const Attrs attrs = SpecOf(conv).ChannelsLastAttrs(
      {{"batch_dims", conv.attrs.Get("batch_dims")},
       {"depthwise", conv.attrs.Get("depthwise")},
       {"scale", conv.attrs.Get("scale")},
       {"expansion_scale", expand->attrs.Get("scale")},
       {"expansion_bias", tail.bias.valid() ? tail.bias : Tensor::Zeros(DataType::kFloat, {channels})},
       {"expansion_lowest", tail.lowest},
       {"expansion_highest", tail.highest},
       {"expansion_swish", tail.swish}});
  rw.Replace("_ExpandedDepthwise", std::move(inputs), attrs, conv.detail);
}

constexpr std::array kRules = {
    Rule{"fold-pad-into-conv", Rule::Phase::kSimplify, "_Conv", FoldPadIntoConv},
    Rule{"fold-pad-into-max-pool", Rule::Phase::kSimplify, "MaxPool", FoldPadIntoMaxPool},
    Rule{"fold-space-to-batch-into-conv", Rule::Phase::kSimplify, "BatchToSpaceND", FoldSpaceToBatchIntoConv},
    Rule{"fuse-expansion-into-depthwise", Rule::Phase::kFuseTails, "_Conv", FuseExpansionIntoDepthwise},
    Rule{"choose-conv-method", Rule::Phase::kFuseTails, "_Conv", ChooseConvMethod},
};

}  // namespace

RuleTable ConvolutionRules() { return kRules; }

}  // namespace headrace
