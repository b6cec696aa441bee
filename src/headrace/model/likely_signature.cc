#include "headrace/model/likely_signature.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "headrace/ops/registry.h"

namespace headrace {
namespace {

using Names = std::unordered_set<std::string_view>;
using Edges = std::unordered_map<std::string_view, std::vector<std::string_view>>;

Names Reachable(std::vector<std::string_view> pending, const Edges& edges) {
  Names reached(pending.begin(), pending.end());
  while (!pending.empty()) {
    const auto next = edges.find(pending.back());
    pending.pop_back();
    if (next == edges.end()) continue;
    for (const std::string_view name : next->second) {
      if (reached.insert(name).second) pending.push_back(name);
    }
  }
  return reached;
}

bool IsPlaceholder(const NodeDef& node) { return node.op == "Placeholder" || node.op == "PlaceholderV2"; }

// What training and control flow leave behind ends in a write, a summary or a spare branch.
bool MayBeOutput(const NodeDef& node) {
  const OpDef* op = FindOp(node.op);
  if (op == nullptr)
    return !node.op.ends_with("Summary") && !node.op.ends_with("Grad") && !node.op.starts_with("Apply");
  return !op->Has(Trait::kWritesState | Trait::kSwitch) && !SignatureOf(*op).outputs.empty() && !IsPlaceholder(node) &&
         !node.op.ends_with("Summary") && !node.op.ends_with("Exit");
}

// What cannot be typed is still listed, and a run that needs it says why.
std::vector<ArgType> TypesOrNone(const IndexedGraph& graph, const NodeDef& node) {
  try {
    return OutputTypes(graph, node);
  } catch (const Error&) {
    return {};
  }
}

void InferOutputShapes(const Environment& environment, ModelSignature& signature) try {
  const Graph graph = ImportRequest(environment, RequestOf(signature));
  for (Node* node : graph.nodes) {
    if (node->Is("Const")) node->output()->constant = node->attrs.Get("value").AsTensor();
    InferShapes(*node);
  }
  for (size_t i = 0; i < signature.outputs.size(); ++i) signature.outputs[i].shape = graph.results[i]->shape;
} catch (const Error&) {
  return;  // The shapes stay unknown.
}

}  // namespace

std::vector<TensorSpec> Placeholders(const IndexedGraph& graph) {
  std::vector<TensorSpec> specs;
  for (const NodeDef& node : graph.def().nodes) {
    if (IsPlaceholder(node)) specs.push_back(SpecOfTensor(graph, node.name));
  }
  return specs;
}

Request RequestOf(const ModelSignature& signature) {
  Request request;
  for (const TensorSpec& input : signature.inputs) request.feeds.push_back(input.tensor);
  for (const TensorSpec& output : signature.outputs) request.fetches.push_back(output.tensor);
  return request;
}

TensorSpec SpecOfTensor(const IndexedGraph& graph, const std::string& name) {
  const TensorName tensor = TensorName::Parse(name);
  const NodeDef* node = graph.FindNode(tensor.node);
  if (node == nullptr) throw NotFound("the graph has no tensor ", Quote(name));
  const std::vector<ArgType> types = TypesOrNone(graph, *node);
  return {name, ToString(tensor), tensor.index < std::ssize(types) ? types[tensor.index].dtype : DataType::kInvalid,
          DeclaredShape(graph, *node)};
}

ModelSignature LikelySignature(const Environment& environment) {
  const IndexedGraph& graph = *environment.graph;
  Edges consumers;
  Edges producers;
  std::vector<std::string_view> placeholders;
  for (const NodeDef& node : graph.def().nodes) {
    if (IsPlaceholder(node)) placeholders.push_back(node.name);
    for (const std::string_view input : node.inputs) {
      const std::string_view source = TensorName::Parse(input.substr(input.starts_with('^') ? 1 : 0)).node;
      consumers[source].push_back(node.name);
      producers[node.name].push_back(source);
    }
  }
  const Names fed = Reachable(placeholders, consumers);
  ModelSignature signature;
  std::vector<std::string_view> ends;
  for (const NodeDef& node : graph.def().nodes) {
    if (consumers.contains(node.name) || !(placeholders.empty() || fed.contains(node.name)) || !MayBeOutput(node))
      continue;
    ends.push_back(node.name);
    const size_t count = std::max<size_t>(1, TypesOrNone(graph, node).size());
    for (size_t i = 0; i < count; ++i)
      signature.outputs.push_back(SpecOfTensor(graph, count == 1 ? node.name : StrCat(node.name, ":", i)));
  }
  const Names needed = Reachable(ends, producers);
  for (const std::string_view name : placeholders) {
    if (needed.contains(name)) signature.inputs.push_back(SpecOfTensor(graph, std::string(name)));
  }
  std::ranges::sort(signature.inputs, {}, &TensorSpec::name);
  std::ranges::sort(signature.outputs, {}, &TensorSpec::name);
  InferOutputShapes(environment, signature);
  return signature;
}

}  // namespace headrace
