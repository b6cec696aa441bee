#include "headrace/compile/hoisting.h"

#include <algorithm>

#include "headrace/compile/instruction.h"
#include "headrace/compile/node_builder.h"
#include "headrace/ops/registry.h"

namespace headrace {
namespace {

using Source = ScanBody::Source;

// A product that is much wider than it is deep costs less to compute in each step than to keep for all of them.
constexpr int64_t kMostWidening = 32;

class Hoister {
 public:
  Hoister(Rewriter& rw, ScanBody& body) : rw_(rw), body_(body), graph_(body.graph) {}

  void Run(bool has_steps) {
    for (Node* node : std::exchange(graph_.nodes, {})) {
      if (node->removed) continue;
      for (Value*& input : node->inputs) input = Graph::Resolve(input);
      const bool may_move = IsFoldable(*node) && node->condition.empty() && !node->fails && !node->outputs.empty();
      if (may_move) rw_.NameAfter(*node);
      const bool moved =
          may_move && ((has_steps && HoistShared(*node)) || HoistProduct(*node) || HoistElementwise(*node));
      if (moved) {
        Graph::Remove(*node);
      } else {
        graph_.nodes.push_back(node);
      }
    }
    graph_.Prune();
  }

 private:
  bool IsSequence(const Value* value) const { return body_.SourceOf(value).kind == Source::kSequence; }

  std::vector<Value*> OuterInputs(const Node& node) {
    std::vector<Value*> inputs;
    for (const Value* input : node.inputs) {
      inputs.push_back(input->is_constant() ? rw_.Constant(input->constant) : body_.SourceOf(input).outer);
    }
    return inputs;
  }

  Value* Pass(Value* outer, Source::Kind kind) {
    Value* feed = body_.AddFeed({outer, kind}, outer->dtype, outer->shape.From(kind == Source::kSequence ? 1 : 0));
    if (kind == Source::kShared) feed->dims = outer->dims;
    return feed;
  }

  // A shape is left in the body, whose plan computes it once anyway and can then rely on it.
  bool HoistShared(const Node& node) {
    const auto is_shared = [&](const Value* input) { return body_.SourceOf(input).kind == Source::kShared; };
    const auto is_fixed = [&](const Value* input) { return input->is_constant() || is_shared(input); };
    if (node.Has(Trait::kShapeOnly) || !std::ranges::all_of(node.inputs, is_fixed) ||
        std::ranges::none_of(node.inputs, is_shared)) {
      return false;
    }
    if (std::ranges::any_of(node.outputs, [](const Value* output) { return HoldsObjects(output->dtype); }))
      return false;
    const std::vector<Value*> outputs = rw_.AddNode(node.op->name, OuterInputs(node), node.attrs, node.detail);
    for (Value* output : node.outputs) Graph::Redirect(output, Pass(outputs[output->index], Source::kShared));
    return true;
  }

  // The rows of a sequence times weights, as a feed. Null if that could fail or would not pay.
  Value* Projected(const Value* rows, const Tensor& weights, bool transposed) {
    const int64_t depth = weights.dim(transposed ? 1 : 0);
    if (!IsSequence(rows) || rows->shape.rank() < 2 || !rows->shape.back().Is(depth)) return nullptr;
    if (weights.dim(transposed ? 0 : 1) > kMostWidening * depth) return nullptr;
    Value* all = rw_.Add("BatchMatMulV2", {body_.SourceOf(rows).outer, rw_.Constant(weights)}, {{"adj_y", transposed}});
    return projections_.emplace_back(Pass(all, Source::kSequence));
  }

  bool HoistProduct(const Node& node) {
    if (!node.Is("MatMul") && !node.Is("BatchMatMulV2")) return false;
    const Tensor& weights = node.input(1)->constant;
    if (weights.dtype() != DataType::kFloat || weights.rank() != 2) return false;
    if (node.attrs.Bool(node.Is("MatMul") ? "transpose_a" : "adj_x")) return false;
    const bool transposed = node.attrs.Bool(node.Is("MatMul") ? "transpose_b" : "adj_y");
    Value* product = Projected(node.input(0), weights, transposed);
    if (product == nullptr && !transposed) product = SplitProduct(node, weights);
    if (product != nullptr) Graph::Redirect(node.output(), product);
    return product != nullptr;
  }

  // [x, h] @ W, as TensorFlow 1's cells have it, is x @ W[:k] + h @ W[k:].
  Value* SplitProduct(const Node& node, const Tensor& weights) {
    const Node* join = Rewriter::SoleProducer(node.input(0), "ConcatV2");
    if (join == nullptr || join->num_inputs() != 3) return nullptr;
    const PartialShape& x = join->input(0)->shape;
    const PartialShape& h = join->input(1)->shape;
    const std::optional<double> axis = Rewriter::KnownScalar(join->input(2));
    if (x.rank() != 2 || h.rank() != 2 || (axis != 1 && axis != -1) || !x[0].Is(h[0]) ||
        !(x[1] + h[1]).Is(weights.dim(0))) {
      return nullptr;
    }
    Value* projected = Projected(join->input(0), weights.Rows(0, x[1].value()), false);
    if (projected == nullptr) return nullptr;
    Value* rest = graph_.NewConstant(weights.Rows(x[1].value(), weights.dim(0)));
    Value* recurrent = AddToBody({node.op, node.origin, node.attrs, {join->input(1), rest}});
    return AddToBody({FindOp("AddV2"), node.origin, {{"T", DataType::kFloat}}, {recurrent, projected}});
  }

  Value* AddToBody(NodeSpec spec) {
    Node* node = AddNode(graph_, std::move(spec));
    InferShapes(*node);
    return node->output();
  }

  // What follows a hoisted product with constants, such as its bias, can join that product's tail.
  bool HoistElementwise(const Node& node) {
    if (node.op->tile == nullptr || node.output()->dtype != DataType::kFloat) return false;
    const auto is_computed = [](const Value* input) { return !input->is_constant(); };
    if (std::ranges::count_if(node.inputs, is_computed) != 1) return false;
    const Value* rows = *std::ranges::find_if(node.inputs, is_computed);
    if (rows->uses != 1 || std::ranges::count(projections_, rows) == 0 || !rows->shape.Is(node.output()->shape))
      return false;
    Value* all = rw_.Add(node.op->name, OuterInputs(node), node.attrs);
    Graph::Redirect(node.output(), projections_.emplace_back(Pass(all, Source::kSequence)));
    return true;
  }

  Rewriter& rw_;
  ScanBody& body_;
  Graph& graph_;
  std::vector<Value*> projections_;
};

}  // namespace

Value* ScanBody::AddFeed(Source source, DataType dtype, const PartialShape& shape) {
  Value* feed = graph.feeds.emplace_back(graph.NewValue(dtype));
  feed->shape = shape;
  sources.push_back(source);
  return feed;
}

Source ScanBody::SourceOf(const Value* value) const {
  if (value->producer != nullptr || value->is_constant()) return {};
  const auto found = std::ranges::find(graph.feeds, value);
  return found == graph.feeds.end() ? Source() : sources[found - graph.feeds.begin()];
}

void Hoist(Rewriter& rw, ScanBody& body, bool has_steps) { Hoister(rw, body).Run(has_steps); }

}  // namespace headrace
