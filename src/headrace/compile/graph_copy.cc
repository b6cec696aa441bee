#include "headrace/compile/graph_copy.h"

#include <algorithm>
#include <unordered_map>

namespace headrace {

std::vector<Value*> CopyNodes(const Graph& from, std::span<Value* const> args, Graph& into) {
  std::unordered_map<const Value*, Value*> values;
  std::unordered_map<const Node*, Node*> nodes;
  for (size_t i = 0; i < args.size(); ++i) values[from.feeds[i]] = args[i];
  const auto copies_of = [&](std::vector<Value*> originals) {
    for (Value*& value : originals) {
      const Value* original = Graph::Resolve(value);
      Value*& copy = values[original];
      if (copy == nullptr) {
        copy = original->is_constant() ? into.NewConstant(original->constant) : into.NewValue(original->dtype);
        copy->is_dead = original->is_dead;
      }
      value = copy;
    }
    return originals;
  };
  for (const Node* node : from.nodes) {
    Node* copy = nodes[node] = into.NewNode(node->op, node->origin, node->attrs, copies_of(node->inputs));
    copy->fault = node->fault;
    copy->detail = node->detail;
    copy->pinned = node->pinned;
    for (const Node* source : node->controls) {
      if (const auto found = nodes.find(source); found != nodes.end()) copy->controls.push_back(found->second);
    }
    for (const Value* output : node->outputs)
      (values[output] = into.AddOutput(*copy, output->dtype))->referent = output->referent;
    into.nodes.push_back(copy);
  }
  return copies_of(from.results);
}

bool Fits(const Graph& graph, std::span<Value* const> args, std::span<Value* const> results) {
  return std::ranges::equal(graph.feeds, args, {}, &Value::dtype, &Value::dtype) &&
         std::ranges::equal(graph.results, results, {}, &Value::dtype, &Value::dtype);
}

Graph CopyGraph(const Graph& from) {
  Graph graph;
  for (const Value* feed : from.feeds) {
    Value* copy = graph.feeds.emplace_back(graph.NewValue(feed->dtype));
    copy->referent = feed->referent;
    copy->shape = feed->shape;
    copy->dims = feed->dims;
  }
  SetResults(graph, CopyNodes(from, graph.feeds, graph));
  return graph;
}

void SetResults(Graph& graph, std::vector<Value*> results) {
  for (Value* result : results) ++Graph::Resolve(result)->uses;
  for (Value* result : graph.results) --Graph::Resolve(result)->uses;
  graph.results = std::move(results);
  graph.Prune();
}

}  // namespace headrace
