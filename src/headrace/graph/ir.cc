#include "headrace/graph/ir.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace headrace {
namespace {

class NodeShapeContext final : public ShapeContext {
 public:
  NodeShapeContext(const Node& node, std::span<PartialShape> outputs)
      : ShapeContext(node.attrs, node.num_inputs(), outputs), node_(node) {}

  DataType input_type(int i) const override { return node_.input(i)->dtype; }
  PartialShape Input(int i) const override { return node_.input(i)->shape; }
  const Tensor* InputValue(int i) override {
    return node_.input(i)->is_constant() ? &node_.input(i)->constant : nullptr;
  }

 private:
  bool tracks_dims() const override { return true; }
  const Dims* TrackedDims(int i) const override {
    const std::optional<Dims>& dims = node_.input(i)->dims;
    return dims ? &*dims : nullptr;
  }

  const Node& node_;
};

bool IsNeeded(const Node& node) {
  return node.pinned || std::ranges::any_of(node.outputs, [](const Value* output) { return output->uses > 0; });
}

}  // namespace

std::string ToString(const Origin& origin) { return StrCat("node ", Quote(origin.name), " (", origin.op, ")"); }

Value* Graph::NewValue(DataType dtype) {
  Value& value = *all_values_.emplace_back(std::make_unique<Value>());
  value.dtype = dtype;
  return &value;
}

Value* Graph::NewConstant(const Tensor& tensor) {
  Value* value = NewValue(tensor.dtype());
  value->constant = tensor;
  value->shape = tensor.shape();
  return value;
}

Node* Graph::NewNode(const OpDef* op, Origin origin, Attrs attrs, std::vector<Value*> inputs) {
  if (std::ssize(all_nodes_) >= kMaxProgramNodes) {
    throw ResourceExhausted("the graph has more than ", kMaxProgramNodes, " nodes once its functions are inlined");
  }
  Node& node = *all_nodes_.emplace_back(std::make_unique<Node>());
  node.op = op;
  node.origin = std::move(origin);
  node.attrs = std::move(attrs);
  node.inputs = std::move(inputs);
  node.pinned = op != nullptr && op->has_effects();
  for (Value*& input : node.inputs) {
    input = Resolve(input);
    ++input->uses;
  }
  return &node;
}

Value* Graph::AddOutput(Node& node, DataType dtype) {
  Value* value = NewValue(dtype);
  value->producer = &node;
  value->index = static_cast<int>(node.outputs.size());
  return node.outputs.emplace_back(value);
}

void Graph::Redirect(Value* from, Value* to) {
  to = Resolve(to);
  HEADRACE_CHECK(from != to && from->replacement == nullptr);
  to->uses += std::exchange(from->uses, 0);
  from->replacement = to;
}

Value* Graph::Resolve(Value* value) {
  while (value->replacement != nullptr) value = value->replacement;
  return value;
}

void Graph::Remove(Node& node) {
  if (node.removed) return;
  node.removed = true;
  std::vector<Node*> pending = {&node};
  while (!pending.empty()) {
    const Node* gone = pending.back();
    pending.pop_back();
    for (Value* stale : gone->inputs) {
      Value* input = Resolve(stale);
      --input->uses;
      Node* producer = input->producer;
      if (producer == nullptr || producer->removed || IsNeeded(*producer)) continue;
      producer->removed = true;
      pending.push_back(producer);
    }
  }
}

void Graph::Prune() {
  for (Value*& result : results) result = Resolve(result);
  for (Node* node : nodes) {
    for (Value*& input : node->inputs) input = Resolve(input);
    if (!IsNeeded(*node)) Remove(*node);
  }
  std::erase_if(nodes, [](const Node* node) { return node->removed; });
  // A constant that was folded into another would otherwise stay in memory until the whole graph goes.
  for (const std::unique_ptr<Value>& value : all_values_) {
    if (value->uses == 0 && value->producer == nullptr) value->constant = Tensor();
  }
}

void InferShapes(Node& node) {
  if (node.op == nullptr || node.op->shape == nullptr) return;
  std::vector<PartialShape> shapes(node.outputs.size());
  NodeShapeContext context(node, shapes);
  node.op->shape(context);
  for (Value* output : node.outputs) output->shape = shapes[output->index];
  node.mixes_rows = context.facts().mixes_rows;
  if (!node.outputs.empty()) node.output()->dims = context.facts().output_ints;
}

void Verify(const Graph& graph) {
  std::unordered_set<const Node*> earlier;
  std::unordered_map<const Value*, int> uses;
  const auto use = [&](const Value* value) {
    HEADRACE_CHECK(value->replacement == nullptr);
    HEADRACE_CHECK(value->producer == nullptr || earlier.contains(value->producer));
    ++uses[value];
  };
  for (const Node* node : graph.nodes) {
    HEADRACE_CHECK(!node->removed);
    std::ranges::for_each(node->inputs, use);
    for (const Value* output : node->outputs) HEADRACE_CHECK(output->producer == node);
    earlier.insert(node);
  }
  std::ranges::for_each(graph.results, use);
  for (const auto& [value, count] : uses) HEADRACE_CHECK(value->uses == count);
}

}  // namespace headrace
