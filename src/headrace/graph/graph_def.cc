#include "headrace/graph/graph_def.h"

#include <charconv>

namespace headrace {

TensorName TensorName::Parse(std::string_view name) {
  const size_t colon = name.rfind(':');
  if (colon == std::string_view::npos) return {name};
  int index = 0;
  const auto [end, error] = std::from_chars(name.data() + colon + 1, name.data() + name.size(), index);
  if (error != std::errc() || end != name.data() + name.size() || index < 0) return {name};
  return {name.substr(0, colon), index};
}

std::string ToString(TensorName name) { return StrCat(name.node, ":", name.index); }

IndexedGraph::IndexedGraph(GraphDef def) : def_(std::move(def)) {
  nodes_.reserve(def_.nodes.size());
  for (const NodeDef& node : def_.nodes) {
    if (!nodes_.emplace(node.name, &node).second) throw InvalidArgument("two nodes are named ", Quote(node.name));
  }
  for (const FunctionDef& function : def_.functions) functions_.emplace(function.name, &function);
}

const NodeDef* IndexedGraph::FindNode(std::string_view name) const {
  const auto found = nodes_.find(name);
  return found == nodes_.end() ? nullptr : found->second;
}

const FunctionDef* IndexedGraph::FindFunction(std::string_view name) const {
  const auto found = functions_.find(name);
  return found == functions_.end() ? nullptr : found->second;
}

}  // namespace headrace
