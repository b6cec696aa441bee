// A pointwise convolution with a stride reads only some pixels of its input. These rules split that choice off as a
// pooling of single pixels, and push it upstream, so that the other pixels are never computed.

#include <algorithm>

#include "headrace/compile/rule.h"
#include "headrace/ops/nn/convolver.h"

namespace headrace {
namespace {

constexpr int kRank = 2;
constexpr int64_t kLongestStride = 1 << 10;

bool IsImageConv(const Node* conv) {
  return conv != nullptr && conv->input(0)->shape.rank() == kRank + 2 && conv->input(1)->shape.rank() == kRank + 2 &&
         conv->input(1)->shape.known() && conv->output()->dtype == DataType::kFloat && !conv->detail;
}

bool IsPointwise(const Node& conv) {
  return IsImageConv(&conv) && conv.input(1)->shape.Sub(0, kRank).Is({1, 1}) &&
         conv.attrs.String("padding") != "EXPLICIT";
}

bool IsSubsample(const Node& pool) {
  return std::ranges::max(pool.attrs.Ints("ksize")) == 1 && !IsChannelsFirst(pool.attrs) &&
         std::ranges::max(pool.attrs.Ints("strides")) <= kLongestStride && pool.output()->dtype == DataType::kFloat;
}

Value* AddSubsample(Rewriter& rw, Value* image, const AttrValue& strides) {
  return rw.Add("AvgPool", {image},
                {{"ksize", std::vector<int64_t>(kRank + 2, 1)}, {"strides", strides}, {"padding", "VALID"}});
}

void SplitStrideFromPointwise(Rewriter& rw, const Node& conv, const Environment& /*environment*/) {
  if (!IsPointwise(conv) || std::ranges::max(conv.attrs.Ints("strides")) == 1) return;
  rw.Replace("_Conv", {AddSubsample(rw, conv.input(0), conv.attrs.Get("strides")), conv.input(1)},
             conv.attrs.With("strides", std::vector<int64_t>(kRank + 2, 1)));
}

// Whether an operand of an elementwise op on images is the same for all their pixels.
bool IsUniform(const Value* operand) {
  const int rank = operand->shape.rank();
  return rank == 0 || (rank > 0 && operand->shape.Sub(std::max(0, rank - 1 - kRank), rank - 1).num_elements().Is(1));
}

// The producer of an image, if it can compute some of the pixels alone and nothing needs the others.
const Node* ThinnableProducer(const Value* image) {
  const Node* node = Rewriter::SoleProducer(image);
  if (node == nullptr) return nullptr;
  if (node->Is("_Conv")) {
    const int64_t longest = node->attrs.String("padding") == "SAME" ? 1 : kLongestStride;
    return IsImageConv(node) && std::ranges::max(node->attrs.Ints("strides")) <= longest ? node : nullptr;
  }
  const auto fits = [&](const Value* input) {
    return IsUniform(input) || (input->dtype == DataType::kFloat && input->shape.Is(image->shape));
  };
  return node->op->is_elementwise() && std::ranges::all_of(node->inputs, fits) ? node : nullptr;
}

// Some pixels of an image, computed as far upstream as possible, but no more than `reach` nodes away.
Value* AddThinned(Rewriter& rw, Value* image, const AttrValue& strides, int reach) {
  const Node* node = reach > 0 ? ThinnableProducer(image) : nullptr;
  if (node == nullptr) return AddSubsample(rw, image, strides);
  std::vector<Value*> inputs = node->inputs;
  Attrs attrs = node->attrs;
  if (node->Is("_Conv")) {
    WindowSpec spec(attrs, kRank);
    for (int i = 0; i < kRank; ++i) {
      spec.strides[i] *= strides.AsList().ints[i + 1];
      if (!spec.pads_to_same) continue;
      // With a stride of 1, the amounts do not depend on the image's size.
      const int64_t amount = (node->input(1)->shape[i].value() - 1) * spec.dilations[i];
      spec.before[i] = amount / 2;
      spec.after[i] = amount - amount / 2;
    }
    spec.pads_to_same = false;
    attrs = spec.ChannelsLastAttrs(attrs);
  } else {
    for (Value*& input : inputs) {
      if (!IsUniform(input)) input = AddThinned(rw, input, strides, reach - 1);
    }
  }
  rw.NameAfter(*node);
  return rw.AddNode(node->op->name, std::move(inputs), std::move(attrs), node->detail)[0];
}

void PushSubsample(Rewriter& rw, const Node& pool, const Environment& /*environment*/) {
  constexpr int kReach = 16;
  if (!IsSubsample(pool) || ThinnableProducer(pool.input(0)) == nullptr) return;
  rw.Forward({AddThinned(rw, pool.input(0), pool.attrs.Get("strides"), kReach)});
}

// Where it has got nowhere, the convolution reads those pixels in place again.
void JoinStrideToPointwise(Rewriter& rw, const Node& conv, const Environment& /*environment*/) {
  const Node* pool = rw.Producer(conv.input(0), "AvgPool");
  if (pool == nullptr || !IsSubsample(*pool) || !IsPointwise(conv) ||
      std::ranges::max(conv.attrs.Ints("strides")) > 1) {
    return;
  }
  rw.Replace("_Conv", {pool->input(0), conv.input(1)}, conv.attrs.With("strides", pool->attrs.Get("strides")));
}

constexpr std::array kRules = {
    Rule{"split-stride-from-pointwise", Rule::Phase::kSimplify, "_Conv", SplitStrideFromPointwise},
    Rule{"push-subsample", Rule::Phase::kSimplify, "AvgPool", PushSubsample},
    Rule{"push-max-subsample", Rule::Phase::kSimplify, "MaxPool", PushSubsample},
    Rule{"join-stride-to-pointwise", Rule::Phase::kFuse, "_Conv", JoinStrideToPointwise},
};

}  // namespace

RuleTable SubsampleRules() { return kRules; }

}  // namespace headrace
