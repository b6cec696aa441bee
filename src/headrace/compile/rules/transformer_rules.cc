// Rules that find layer normalization, GELU and attention in the ways that Keras, TensorFlow and hand-written models
// spell them.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "headrace/compile/rule.h"
#include "headrace/ops/matmul/equation.h"
#include "headrace/ops/nn/attention_labels.h"
#include "headrace/simd/transformer.h"

namespace headrace {
namespace {

std::optional<double> ScalarOf(const Value* value) {
  return value->shape.rank() == 0 ? Rewriter::KnownScalar(value) : std::nullopt;
}

// Input 0 of the value's producer, or null unless that is of this op.
Value* ArgumentOf(const Value* value, std::string_view op) {
  const Node* node = value != nullptr ? Rewriter::Producer(value, op) : nullptr;
  return node != nullptr ? node->input(0) : nullptr;
}

using Pair = std::pair<Value*, Value*>;

// The operands of a node, and for an op that commutes also the other way round. None unless it is of this op.
std::vector<Pair> OperandsOf(const Node* node, std::string_view op) {
  if (node == nullptr || node->op == nullptr || !(node->Is(op) || (op == "AddV2" && node->Is("Add")))) return {};
  if (op == "Sub" || op == "RealDiv") return {{node->input(0), node->input(1)}};
  return {{node->input(0), node->input(1)}, {node->input(1), node->input(0)}};
}

std::vector<Pair> OperandsOf(const Value* value, std::string_view op) {
  const Node* node = value != nullptr ? value->producer : nullptr;
  const bool is_open = node != nullptr && node->op != nullptr && Rewriter::Producer(value, node->op->name) != nullptr;
  return OperandsOf(is_open ? node : nullptr, op);
}

// The x of which the value is the mean along the last axis, with that axis kept.
Value* AveragedBy(const Value* value) {
  Value* x = ArgumentOf(value, "Mean");
  if (x == nullptr || x->shape.rank() < 1 || !value->producer->attrs.Bool("keep_dims")) return nullptr;
  const std::optional<Ints> axes = Rewriter::KnownInts(value->producer->input(1));
  return axes == Ints{-1} || axes == Ints{x->shape.rank() - 1} ? x : nullptr;
}

// The x of which the value is x - mean(x).
Value* CentredBy(const Value* value) {
  const std::vector<Pair> difference = OperandsOf(value, "Sub");
  return !difference.empty() && AveragedBy(difference[0].second) == difference[0].first ? difference[0].first : nullptr;
}

bool IsVarianceOf(const Value* value, const Value* x) {
  for (const auto& [variance, floor] : OperandsOf(value, "Maximum")) {
    if (ScalarOf(floor) == 0.0) value = variance;
  }
  // The mean square less the squared mean, of x or of its deviations.
  for (const auto& [first, second] : OperandsOf(value, "Sub")) {
    const Value* shifted = ArgumentOf(AveragedBy(first), "Square");
    return shifted != nullptr && AveragedBy(ArgumentOf(second, "Square")) == shifted &&
           (shifted == x || CentredBy(shifted) == x);
  }
  for (const auto& [first, second] : OperandsOf(AveragedBy(value), "SquaredDifference")) {
    if (first == x && AveragedBy(second) == x) return true;
  }
  return CentredBy(ArgumentOf(AveragedBy(value), "Square")) == x;
}

// The epsilon, if the value is variance(x) + epsilon.
std::optional<double> EpsilonIn(const Value* value, const Value* x) {
  for (const auto& [variance, epsilon] : OperandsOf(value, "AddV2")) {
    if (IsVarianceOf(variance, x)) return ScalarOf(epsilon);
  }
  return std::nullopt;
}

// Whether it is a constant with one element for each of x's last axis.
bool IsByFeature(const Value* value, const Value* x) {
  return value->is_constant() && value->shape.rank() >= 1 && value->shape.rank() <= x->shape.rank() &&
         x->shape.back().Is(value->constant.size()) && x->shape.back().Is(value->shape.back());
}

Value* Flat(Rewriter& rw, const Value* constant) {
  return rw.Constant(constant->constant.View({constant->constant.size()}));
}

// Ends the edit. A scale or an offset that is null changes nothing.
bool ReplaceByLayerNorm(Rewriter& rw, Value* x, std::optional<double> epsilon, const Value* scale,
                        const Value* offset) {
  if (!epsilon || x->dtype != DataType::kFloat || !x->shape.back().known()) return false;
  const auto given_or = [&](const Value* given, float idle) {
    return given != nullptr ? Flat(rw, given)
                            : rw.Constant(Tensor::Vector<float>(std::vector(x->shape.back().value(), idle)));
  };
  rw.Replace("_LayerNorm", {x, given_or(scale, 1), given_or(offset, 0)}, {{"epsilon", static_cast<float>(*epsilon)}});
  return true;
}

// `factor` is Rsqrt(variance(x) + epsilon), perhaps times a scale.
bool ReplaceIfNormalizing(Rewriter& rw, Value* x, const Value* factor, const Value* offset) {
  const Value* scale = nullptr;
  for (const auto& [first, second] : OperandsOf(factor, "Mul")) {
    if (IsByFeature(second, x)) std::tie(factor, scale) = Pair(first, second);
  }
  return ReplaceByLayerNorm(rw, x, EpsilonIn(ArgumentOf(factor, "Rsqrt"), x), scale, offset);
}

// (x - mean) * factor, or (x - mean) / Sqrt(variance + epsilon)
void LayerNormOfDeviations(Rewriter& rw, const Node& node, const Environment& /*environment*/) {
  for (const auto& [deviations, other] : OperandsOf(&node, node.op->name)) {
    Value* x = CentredBy(deviations);
    if (x == nullptr) continue;
    if (node.Is("Mul") ? ReplaceIfNormalizing(rw, x, other, nullptr)
                       : ReplaceByLayerNorm(rw, x, EpsilonIn(ArgumentOf(other, "Sqrt"), x), nullptr, nullptr)) {
      return;
    }
  }
}

// x * factor + (offset - mean * factor), or x * factor + (-mean * factor + offset)
void LayerNormOfProducts(Rewriter& rw, const Node& add, const Environment& /*environment*/) {
  for (const auto& [scaled, shift] : OperandsOf(&add, "AddV2")) {
    const bool subtracts = ArgumentOf(shift, "Sub") != nullptr;
    for (const auto& [offset, scaled_mean] : OperandsOf(shift, subtracts ? "Sub" : "AddV2")) {
      for (const auto& [mean, factor] : OperandsOf(scaled_mean, "Mul")) {
        Value* x = AveragedBy(subtracts ? mean : ArgumentOf(mean, "Neg"));
        if (x == nullptr || !IsByFeature(offset, x)) continue;
        if (std::ranges::count(OperandsOf(scaled, "Mul"), Pair(x, factor)) == 0) continue;
        if (ReplaceIfNormalizing(rw, x, factor, offset)) return;
      }
    }
  }
}

// A product or a sum of a layer normalization and a constant changes its scale and its offset.
void FoldIntoLayerNorm(Rewriter& rw, const Node& node, const Environment& /*environment*/) {
  for (const auto& [normalized, constant] : OperandsOf(&node, node.op->name)) {
    const Node* norm = rw.SoleProducer(normalized, "_LayerNorm");
    if (norm == nullptr || !IsByFeature(constant, normalized)) continue;
    std::vector<Value*> inputs = norm->inputs;
    for (int i = node.Is("Mul") ? 1 : 2; i < 3; ++i) inputs[i] = rw.Add(node.op->name, {inputs[i], Flat(rw, constant)});
    rw.Replace("_LayerNorm", std::move(inputs), norm->attrs);
    return;
  }
}

// A number times some values. It looks through the products that nothing else uses.
struct Monomial {
  explicit Monomial(Value* value) { Include(value); }
  explicit Monomial(const Node& mul) {
    for (Value* input : mul.inputs) Include(input);
  }

  void Include(Value* value, int depth = 0) {
    constexpr int kDeepest = 4;
    const Node* node = depth < kDeepest ? Rewriter::SoleProducer(value) : nullptr;
    if (const std::optional<double> scalar = ScalarOf(value)) {
      coefficient *= *scalar;
    } else if (node != nullptr && (node->Is("Mul") || node->Is("Square"))) {
      for (Value* input : {node->inputs.front(), node->inputs.back()}) Include(input, depth + 1);
    } else if (node != nullptr && (node->Is("Neg") || (node->Is("RealDiv") && ScalarOf(node->input(1))))) {
      coefficient /= node->Is("Neg") ? -1 : *ScalarOf(node->input(1));
      Include(node->input(0), depth + 1);
    } else {
      factors.push_back(value);
    }
  }

  // Up to the rounding of constants.
  bool Has(double number, size_t count) const {
    return factors.size() == count && std::abs(coefficient / number - 1) < 1e-6;
  }
  bool IsPowerOf(const Value* x, double number, size_t count) const {
    return Has(number, count) && std::ranges::count(factors, x) == std::ssize(factors);
  }

  double coefficient = 1;
  std::vector<Value*> factors;
};

// If the value is twice the normal distribution function of x: whether that is approximated by tanh.
std::optional<bool> MatchTwiceDistribution(const Value* value, const Value* x) {
  constexpr double kRootOfHalf = std::numbers::sqrt2 / 2;
  if (Value* z = ArgumentOf(value, "Erfc"); z != nullptr && Monomial(z).IsPowerOf(x, -kRootOfHalf, 1)) return false;
  for (const auto& [one, odd] : OperandsOf(value, "AddV2")) {
    if (ScalarOf(one) != 1.0) continue;
    if (Value* z = ArgumentOf(odd, "Erf"); z != nullptr && Monomial(z).IsPowerOf(x, kRootOfHalf, 1)) return false;
    Value* u = ArgumentOf(odd, "Tanh");
    if (u == nullptr || !Monomial(u).Has(simd::kGeluSlope, 1)) continue;
    for (const auto& [linear, cubic] : OperandsOf(Monomial(u).factors[0], "AddV2")) {
      if (linear == x && Monomial(cubic).IsPowerOf(x, simd::kGeluCubic, 3)) return true;
    }
  }
  return std::nullopt;
}

void FindGelu(Rewriter& rw, const Node& mul, const Environment& /*environment*/) {
  const Monomial product(mul);
  if (mul.output()->dtype != DataType::kFloat || !product.Has(0.5, 2)) return;
  for (int i = 0; i < 2; ++i) {
    if (const std::optional<bool> approximate = MatchTwiceDistribution(product.factors[1 - i], product.factors[i])) {
      rw.Replace("_Gelu", {product.factors[i]}, {{"approximate", *approximate}});
      return;
    }
  }
}

// The equation of a product of two operands of one rank, if no label is repeated or broadcast.
std::optional<Equation> EquationOf(const Node* product) {
  if (product == nullptr || product->num_inputs() != 2 || product->output()->dtype != DataType::kFloat)
    return std::nullopt;
  const PartialShape& left = product->input(0)->shape;
  const PartialShape& right = product->input(1)->shape;
  const int rank = left.rank();
  if (rank < 2 || right.rank() != rank) return std::nullopt;
  if (product->Is("Einsum")) {
    const Equation equation = Equation::Parse(product->attrs.String("equation"), 2);
    const auto is_plain = [&](const std::string& labels) {
      return std::ssize(labels) == rank && !HasRepeats(labels) && !HasLabel(labels, Equation::kEllipsis);
    };
    return std::ranges::all_of(equation.inputs, is_plain) && is_plain(equation.output) ? std::optional(equation)
                                                                                       : std::nullopt;
  }
  if (!product->Is("BatchMatMulV2") || !left.Sub(0, rank - 2).Is(right.Sub(0, rank - 2))) return std::nullopt;
  const std::string batch("ABCDEFGHIJKL", rank - 2);
  return Equation{
      {batch + (product->attrs.Bool("adj_x") ? "ji" : "ij"), batch + (product->attrs.Bool("adj_y") ? "kj" : "jk")},
      batch + "ik"};
}

// `labels` with each one of `from` replaced by its peer in `to`, and any other by `other`.
std::string Relabel(std::string labels, std::string_view from, std::string_view to, char other) {
  for (char& label : labels) label = HasLabel(from, label) ? to[from.find(label)] : other;
  return labels;
}

// The labels of a mask that is added to scores of these labels. Nothing unless it surely leaves their shape as it is.
std::optional<std::string> MaskLabels(const PartialShape& mask, const PartialShape& scores, std::string labels) {
  if (mask.rank() < 1 || mask.rank() > scores.rank() || !mask.back().Is(scores.back())) return std::nullopt;
  labels.erase(0, scores.rank() - mask.rank());
  for (int axis = 0; axis + 1 < mask.rank(); ++axis) {
    if (mask[axis].Is(scores[scores.rank() - mask.rank() + axis])) continue;
    if (!mask[axis].Is(1)) return std::nullopt;
    labels[axis] = attention::kBroadcast;
  }
  return labels;
}

// `second` multiplies the softmax of scores + mask by the values. The mask may be null.
bool ReplaceIfAttention(Rewriter& rw, const Node& second, const Equation& mixing, Value* scores, Value* mask) {
  using namespace attention;
  const Monomial scaled(scores);
  const Node* first = scaled.factors.size() == 1 ? rw.SoleProducer(scaled.factors[0]) : nullptr;
  const std::optional<Equation> scoring = EquationOf(first);
  if (!scoring) return false;
  const int query_side = HasLabel(scoring->inputs[0], scoring->output.back()) ? 1 : 0;
  std::string axes;
  for (const char label : scoring->output) {
    const bool is_in_keys = HasLabel(scoring->inputs[1 - query_side], label);
    const auto letter = static_cast<char>('A' + axes.size());
    axes += !is_in_keys ? kQuery : HasLabel(scoring->inputs[query_side], label) ? letter : kKey;
  }
  std::vector<Value*> inputs = {first->input(query_side), first->input(1 - query_side), second.input(1)};
  std::vector<std::string> labels = {Relabel(scoring->inputs[query_side], scoring->output, axes, kDepth),
                                     Relabel(scoring->inputs[1 - query_side], scoring->output, axes, kDepth),
                                     Relabel(mixing.inputs[1], mixing.inputs[0], axes, kWidth),
                                     Relabel(mixing.output, mixing.inputs[0], axes, kWidth)};
  // Each operand has the scores' axes, but for one that it has in place of another.
  const auto fits = [&](const std::string& operand, char lacks, char has) {
    std::string wanted = axes;
    std::ranges::replace(wanted, lacks, has);
    return std::ranges::is_permutation(operand, wanted) &&
           (operand.back() == has || (has == kDepth && operand.back() == kKey));
  };
  const bool share_depth = HasLabel(scoring->inputs[1 - query_side], scoring->inputs[query_side].back());
  const bool share_width = mixing.inputs[1].back() == mixing.output.back();
  if (HasRepeats(axes) || axes.back() != kKey || !HasLabel(axes, kQuery) || !share_depth || !share_width ||
      !fits(labels[0], kKey, kDepth) || !fits(labels[1], kQuery, kDepth) || !fits(labels[2], kQuery, kWidth) ||
      !fits(labels[3], kKey, kWidth)) {
    return false;
  }
  if (mask != nullptr) {
    const std::optional<std::string> mask_labels = MaskLabels(mask->shape, scores->shape, axes);
    if (!mask_labels) return false;
    inputs.push_back(mask);
    labels.insert(labels.end() - 1, *mask_labels);
  }
  rw.Replace("_Attention", std::move(inputs), {{"labels", labels}, {"scale", static_cast<float>(scaled.coefficient)}});
  return true;
}

void FindAttention(Rewriter& rw, const Node& product, const Environment& /*environment*/) {
  const Node* softmax = rw.SoleProducer(product.input(0), "Softmax");
  const std::optional<Equation> mixing = softmax != nullptr ? EquationOf(&product) : std::nullopt;
  if (!mixing || ReplaceIfAttention(rw, product, *mixing, softmax->input(0), nullptr)) return;
  for (const auto& [scores, mask] : OperandsOf(rw.SoleProducer(softmax->input(0)), "AddV2")) {
    if (ReplaceIfAttention(rw, product, *mixing, scores, mask)) return;
  }
}

constexpr std::array kRules = {
    Rule{"layer-norm-of-product", Rule::Phase::kSimplify, "Mul", LayerNormOfDeviations},
    Rule{"layer-norm-of-quotient", Rule::Phase::kSimplify, "RealDiv", LayerNormOfDeviations},
    Rule{"layer-norm-of-sum", Rule::Phase::kSimplify, "AddV2", LayerNormOfProducts},
    Rule{"layer-norm-of-old-sum", Rule::Phase::kSimplify, "Add", LayerNormOfProducts},
    Rule{"fold-factor-into-layer-norm", Rule::Phase::kSimplify, "Mul", FoldIntoLayerNorm},
    Rule{"fold-sum-into-layer-norm", Rule::Phase::kSimplify, "AddV2", FoldIntoLayerNorm},
    Rule{"fold-old-sum-into-layer-norm", Rule::Phase::kSimplify, "Add", FoldIntoLayerNorm},
    Rule{"find-gelu", Rule::Phase::kSimplify, "Mul", FindGelu},
    Rule{"attention-of-einsum", Rule::Phase::kFuse, "Einsum", FindAttention},
    Rule{"attention-of-batch-matmul", Rule::Phase::kFuse, "BatchMatMulV2", FindAttention},
};

}  // namespace

RuleTable TransformerRules() { return kRules; }

}  // namespace headrace
