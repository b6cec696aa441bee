#include <algorithm>
#include <cmath>

#include "headrace/compile/instruction.h"
#include "headrace/compile/rule.h"
#include "headrace/ops/matmul/fused_tail.h"

namespace headrace {
namespace {

// Nothing if the node is not elementwise, or has no kernel for its types, which it then reports under its own name.
std::optional<Chain> FindChain(const Environment& environment, const Node* node) {
  if (node == nullptr || !node->op->is_elementwise()) return std::nullopt;
  try {
    return ChainOf(environment, *node);
  } catch (const Error&) {
    return std::nullopt;
  }
}

// Whether `operand` surely broadcasts to `shape` and leaves it as it is.
bool FitsWithin(const PartialShape& operand, const PartialShape& shape) {
  if (operand.rank() == 0) return true;
  if (!operand.has_rank() || operand.rank() > shape.rank()) return false;
  for (int back = 1; back <= operand.rank(); ++back) {
    const Dim size = operand[operand.rank() - back];
    if (!size.Is(1) && !size.Is(shape[shape.rank() - back])) return false;
  }
  return true;
}

// The producer of input i if it takes a tail, and if the node's other inputs leave the shape of its result as it is.
const Node* TailHost(const Node& node, int i) {
  const Node* host = Rewriter::SoleProducer(node.input(i));
  if (host == nullptr || !host->Has(Trait::kTakesTail) || node.output()->dtype != DataType::kFloat) return nullptr;
  const auto fits = [&](const Value* other) {
    return other == node.input(i) || FitsWithin(other->shape, node.input(i)->shape);
  };
  return std::ranges::all_of(node.inputs, fits) ? host : nullptr;
}

void ReplaceByHost(Rewriter& rw, const Node& host, FusedTail tail, std::span<Value* const> more_inputs) {
  std::vector<Value*> inputs = host.inputs;
  inputs.insert(inputs.end(), more_inputs.begin(), more_inputs.end());
  Attrs attrs = host.attrs;
  attrs.Erase("Ttail");
  rw.NameAfter(host);
  rw.Replace(host.op->name, std::move(inputs), std::move(attrs), std::make_shared<FusedTail>(std::move(tail)));
}

// A sum with a constant vector or with a tensor of the same shape is done while the product is in registers.
void AddInRegisters(Rewriter& rw, const Node& add, const Environment& /*environment*/) {
  for (int i = 0; i < 2; ++i) {
    const Node* host = TailHost(add, i);
    if (host == nullptr) continue;
    FusedTail tail = FusedTail::From(host->detail.get());
    Value* other = add.input(1 - i);
    const PartialShape& shape = add.input(i)->shape;
    if (!tail.is_linear()) continue;
    if (!tail.bias.valid() && other->is_constant() && other->constant.rank() > 0 &&
        shape.back().Is(other->constant.size()) && shape.back().Is(other->constant.shape().back())) {
      tail.bias = other->constant;
      ReplaceByHost(rw, *host, std::move(tail), {});
      return;
    }
    if (!tail.has_residual && other->shape.Is(shape)) {
      tail.has_residual = true;
      ReplaceByHost(rw, *host, std::move(tail), std::span(&other, 1));
      return;
    }
  }
}

// So is a Maximum or Minimum with a scalar, which is what Relu and Relu6 lower to.
void ClampInRegisters(Rewriter& rw, const Node& limit, const Environment& /*environment*/) {
  const Node* host = TailHost(limit, 0);
  const std::optional<double> scalar = rw.KnownScalar(limit.input(1));
  if (host == nullptr || !scalar || std::isnan(*scalar)) return;
  FusedTail tail = FusedTail::From(host->detail.get());
  if (!tail.is_open()) return;
  const auto bound = static_cast<float>(*scalar);
  for (float* end : {&tail.lowest, &tail.highest})
    *end = limit.Is("Maximum") ? std::max(*end, bound) : std::min(*end, bound);
  ReplaceByHost(rw, *host, std::move(tail), {});
}

void MergeRepeatedInputs(Chain& chain, std::vector<Value*>& inputs) {
  for (size_t i = inputs.size(); i-- > 0;) {
    const auto first = std::ranges::find(inputs, inputs[i]) - inputs.begin();
    if (first == static_cast<int64_t>(i)) continue;
    chain = chain.Merge(static_cast<int>(first), static_cast<int>(i));
    inputs.erase(inputs.begin() + static_cast<int64_t>(i));
  }
}

// Whether a producer's result is surely smaller than its consumer's, so that fusing would compute it many times over.
bool IsBroadcast(const PartialShape& part, const PartialShape& whole) {
  if (!part.has_rank() || !whole.has_rank()) return part.rank() == 0;
  for (int back = 1; back <= whole.rank(); ++back) {
    const bool is_one = back > part.rank() || part[part.rank() - back].Is(1);
    if (is_one && !whole[whole.rank() - back].Is(1)) return true;
  }
  return false;
}

// An elementwise node takes in the elementwise producers that only it uses.
void FuseChains(Rewriter& rw, const Node& node, const Environment& environment) {
  std::optional<Chain> chain = FindChain(environment, &node);
  if (!chain) return;
  std::vector<Value*> inputs = node.inputs;
  MergeRepeatedInputs(*chain, inputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Node* producer = inputs[i]->producer;
    const bool is_private = producer != nullptr && !producer->pinned && producer->condition.empty() &&
                            !producer->fails && inputs[i]->uses == std::ranges::count(node.inputs, inputs[i]);
    if (!is_private || IsBroadcast(inputs[i]->shape, node.output()->shape)) continue;
    const std::optional<Chain> earlier = FindChain(environment, producer);
    if (!earlier || chain->num_values() + earlier->num_values() > Chain::kMostValues) continue;
    Chain joined = chain->Absorb(static_cast<int>(i), *earlier);
    inputs.erase(inputs.begin() + static_cast<int64_t>(i));
    inputs.insert(inputs.end(), producer->inputs.begin(), producer->inputs.end());
    MergeRepeatedInputs(joined, inputs);
    rw.Replace("_Chain", std::move(inputs), {{"T", node.output()->dtype}}, std::make_shared<Chain>(std::move(joined)));
    return;
  }
}

// What is left after a product runs on each band of its rows while that is in cache.
void ChainIntoTail(Rewriter& rw, const Node& node, const Environment& environment) {
  for (int i = 0; i < node.num_inputs() && node.op->is_elementwise(); ++i) {
    const Node* host = TailHost(node, i);
    if (host == nullptr) continue;
    FusedTail tail = FusedTail::From(host->detail.get());
    const std::optional<Chain> chain = FindChain(environment, &node);
    if (tail.chain || !chain) continue;
    tail.chain = chain->WithInputFirst(i);
    std::vector<Value*> others = node.inputs;
    others.erase(others.begin() + i);
    ReplaceByHost(rw, *host, std::move(tail), others);
    return;
  }
}

constexpr std::array kRules = {
    Rule{"add-in-registers", Rule::Phase::kFuse, "AddV2", AddInRegisters},
    Rule{"old-add-in-registers", Rule::Phase::kFuse, "Add", AddInRegisters},
    Rule{"maximum-in-registers", Rule::Phase::kFuse, "Maximum", ClampInRegisters},
    Rule{"minimum-in-registers", Rule::Phase::kFuse, "Minimum", ClampInRegisters},
    Rule{"fuse-chains", Rule::Phase::kFuseElementwise, "", FuseChains},
    Rule{"chain-into-tail", Rule::Phase::kFuseTails, "", ChainIntoTail},
};

}  // namespace

RuleTable ElementwiseRules() { return kRules; }

}  // namespace headrace
