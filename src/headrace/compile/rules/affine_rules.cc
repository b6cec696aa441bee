// Rules that move the arithmetic after a convolution or a dense layer into its weights and its tail. Together they
// fold a batch normalization away, however it is spelled.

#include <algorithm>
#include <cmath>

#include "headrace/compile/rule.h"
#include "headrace/ops/matmul/fused_tail.h"

namespace headrace {
namespace {

bool IsLayer(const Node* node) {
  return node != nullptr && (node->Is("_Conv") || node->Is("_Dense")) && node->output()->dtype == DataType::kFloat;
}

// A layer, and a finite constant for each of its channels.
struct ChannelOperation {
  const Node* layer;
  FusedTail tail;
  std::vector<float> operand;
};

// Matches a node of two inputs. Unless it `commutes`, the layer must be the first.
std::optional<ChannelOperation> MatchChannelOperation(const Node& node, bool commutes) {
  const int side = commutes && node.input(0)->is_constant() ? 1 : 0;
  const Node* layer = Rewriter::SoleProducer(node.input(side));
  const Tensor& constant = node.input(1 - side)->constant;
  if (!IsLayer(layer) || !constant.valid()) return std::nullopt;
  const PartialShape& shape = layer->output()->shape;
  if (!shape.back().known() || constant.rank() > shape.rank() || constant.size() == 0) return std::nullopt;
  const std::span<const float> values = constant.values<float>();
  const bool is_by_channel =
      constant.size() == 1 || (shape.back().Is(constant.size()) && constant.shape().back() == constant.size());
  FusedTail tail = FusedTail::From(layer->detail.get());
  if (!is_by_channel || !tail.is_linear() || !std::ranges::all_of(values, [](float x) { return std::isfinite(x); })) {
    return std::nullopt;
  }
  std::vector operand(values.begin(), values.end());
  operand.resize(shape.back().value(), values[0]);
  return ChannelOperation{layer, std::move(tail), std::move(operand)};
}

void ReplaceByLayer(Rewriter& rw, const Node& layer, std::vector<Value*> inputs, Attrs attrs, FusedTail tail) {
  rw.NameAfter(layer);
  rw.Replace(layer.op->name, std::move(inputs), std::move(attrs), std::make_shared<FusedTail>(std::move(tail)));
}

// `values` times `factors`, or the factors if there are no values.
std::vector<float> Scaled(std::span<const float> values, std::vector<float> factors) {
  for (size_t i = 0; i < values.size(); ++i) factors[i] *= values[i];
  return factors;
}

void FoldFactorIntoWeights(Rewriter& rw, const Node& node, const Environment& /*environment*/) {
  std::optional<ChannelOperation> match = MatchChannelOperation(node, node.Is("Mul"));
  if (!match || match->tail.has_residual) return;
  auto& [layer, tail, factors] = *match;
  for (float& factor : factors) {
    if (!node.Is("Mul")) factor = 1 / factor;
    if (!std::isfinite(factor)) return;
  }
  if (tail.bias.valid()) tail.bias = Tensor::Vector<float>(Scaled(tail.bias.values<float>(), factors));
  std::vector<Value*> inputs = layer->inputs;
  Attrs attrs = layer->attrs;
  if (layer->Is("_Conv")) {
    // It scales the weights as it packs them, which saves a copy of each filter.
    attrs.Set("scale", Scaled(attrs.Floats("scale"), factors));
  } else {
    const auto count = std::ssize(factors);
    const Shape shape = attrs.Bool("transpose_b") ? Shape{count, 1} : Shape{count};
    inputs[1] = rw.Add("Mul", {inputs[1], rw.Constant(Tensor::Of<float>(shape, factors))});
  }
  ReplaceByLayer(rw, *layer, std::move(inputs), std::move(attrs), std::move(tail));
}

void FoldShiftIntoBias(Rewriter& rw, const Node& node, const Environment& /*environment*/) {
  std::optional<ChannelOperation> match = MatchChannelOperation(node, !node.Is("Sub"));
  if (!match) return;
  auto& [layer, tail, shifts] = *match;
  for (size_t i = 0; i < shifts.size(); ++i) {
    shifts[i] = (tail.bias.valid() ? tail.bias.values<float>()[i] : 0) + (node.Is("Sub") ? -shifts[i] : shifts[i]);
  }
  tail.bias = Tensor::Vector<float>(shifts);
  ReplaceByLayer(rw, *layer, layer->inputs, layer->attrs, std::move(tail));
}

// tf.nn.silu multiplies by its beta even when that is 1.
void DropFactorOfOne(Rewriter& rw, const Node& mul, const Environment& /*environment*/) {
  for (int i = 0; i < 2; ++i) {
    if (mul.input(i)->shape.rank() != 0 || rw.KnownScalar(mul.input(i)) != 1.0) continue;
    rw.Forward({mul.input(1 - i)});
    return;
  }
}

// Up to the few digits with which models write a sixth.
bool IsScalar(const Value* value, double wanted) {
  const std::optional<double> scalar = Rewriter::KnownScalar(value);
  return scalar && value->shape.rank() == 0 && std::abs(*scalar - wanted) <= 1e-6 * wanted;
}

// x in `value` = op(x, scalar), or null. Null gives null.
const Value* OperandOf(const Value* value, std::string_view op, double scalar) {
  const Node* node = value != nullptr ? Rewriter::SoleProducer(value, op) : nullptr;
  return node != nullptr && IsScalar(node->input(1), scalar) ? node->input(0) : nullptr;
}

// x in relu6(x + 3).
const Value* InsideHardGate(const Value* gate) {
  const Value* sum = OperandOf(OperandOf(gate, "Minimum", 6), "Maximum", 0);
  const Value* x = OperandOf(sum, "AddV2", 3);
  return x != nullptr ? x : OperandOf(sum, "Add", 3);
}

const Value* InsideHardSigmoid(const Value* gate) {
  const Value* relu = OperandOf(gate, "RealDiv", 6);
  return InsideHardGate(relu != nullptr ? relu : OperandOf(gate, "Mul", 1.0 / 6));
}

const Value* InsideSigmoid(const Value* gate) {
  const Node* sigmoid = Rewriter::SoleProducer(gate, "Sigmoid");
  return sigmoid != nullptr ? sigmoid->input(0) : nullptr;
}

// Ends the edit if `mul` is layer * gate(layer), where `inside` undoes the gate.
bool GateIntoTail(Rewriter& rw, const Node& mul, const Value* (*inside)(const Value*), simd::Activation activation) {
  for (int i = 0; i < 2; ++i) {
    const Value* x = mul.input(i);
    if (x->uses != 2 || !IsLayer(x->producer) || inside(mul.input(1 - i)) != x) continue;
    const Node* layer = rw.Producer(x, x->producer->op->name);
    if (layer == nullptr || layer->pinned) continue;
    FusedTail tail = FusedTail::From(layer->detail.get());
    if (!tail.is_open()) continue;
    tail.activation = activation;
    ReplaceByLayer(rw, *layer, layer->inputs, layer->attrs, std::move(tail));
    return true;
  }
  return false;
}

// A hard swish divides by 6 either its gate or its result.
void SwishIntoTail(Rewriter& rw, const Node& node, const Environment& /*environment*/) {
  if (node.Is("Mul") && (GateIntoTail(rw, node, InsideSigmoid, simd::Activation::kSwish) ||
                         GateIntoTail(rw, node, InsideHardSigmoid, simd::Activation::kHardSwish))) {
    return;
  }
  const Node* mul = rw.SoleProducer(node.input(0), "Mul");
  if (mul != nullptr && IsScalar(node.input(1), node.Is("Mul") ? 1.0 / 6 : 6)) {
    GateIntoTail(rw, *mul, InsideHardGate, simd::Activation::kHardSwish);
  }
}

constexpr std::array kRules = {
    Rule{"drop-factor-of-one", Rule::Phase::kSimplify, "Mul", DropFactorOfOne},
    Rule{"fold-factor-into-weights", Rule::Phase::kFuse, "Mul", FoldFactorIntoWeights},
    Rule{"fold-divisor-into-weights", Rule::Phase::kFuse, "RealDiv", FoldFactorIntoWeights},
    Rule{"fold-sum-into-bias", Rule::Phase::kFuse, "AddV2", FoldShiftIntoBias},
    Rule{"fold-old-sum-into-bias", Rule::Phase::kFuse, "Add", FoldShiftIntoBias},
    Rule{"fold-difference-into-bias", Rule::Phase::kFuse, "Sub", FoldShiftIntoBias},
    Rule{"swish-into-tail", Rule::Phase::kFuse, "Mul", SwishIntoTail},
    Rule{"divided-swish-into-tail", Rule::Phase::kFuse, "RealDiv", SwishIntoTail},
};

}  // namespace

RuleTable AffineRules() { return kRules; }

}  // namespace headrace
