#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "headrace/graph/attr_value.h"
#include "headrace/graph/signature.h"

// A graph as its author wrote it, with nodes that refer to each other by name. Nothing here is checked against the ops'
// definitions until a run needs it. These are plain values.
//
// Each `other_fields` holds, serialized, what the message in a file had besides: debug information, and fields from a
// newer TensorFlow. Saving writes it back.
namespace headrace {

struct NodeDef {
  std::string name;
  std::string op;
  // In a graph: `node`, `node:3` or `^node`. In a function: `arg`, `node:output`, `node:output:3` or `^node`.
  std::vector<std::string> inputs = {};
  Attrs attrs = {};
  std::string device = {};
  std::string other_fields = {};

  bool operator==(const NodeDef&) const = default;
};

struct FunctionDef {
  std::string name;
  Signature signature = {};
  std::vector<NodeDef> nodes = {};
  // Each output's name, and the tensor that it returns.
  std::vector<std::pair<std::string, std::string>> results = {};
  // Each control output's name, and the node that every call runs for it.
  std::vector<std::pair<std::string, std::string>> control_results = {};
  // Whether two calls with the same arguments may differ. Only TensorFlow asks.
  bool is_stateful = false;
  std::string other_fields = {};

  bool operator==(const FunctionDef&) const = default;
};

struct GraphDef {
  std::vector<NodeDef> nodes;
  std::vector<FunctionDef> functions;
  // The GraphDef version of the TensorFlow that wrote it.
  int producer = 0;
  std::string other_fields = {};

  bool operator==(const GraphDef&) const = default;
};

// A tensor's name, `node` or `node:3`, taken apart.
struct TensorName {
  static TensorName Parse(std::string_view name);

  std::string_view node;
  int index = 0;
};

// Always with the index.
std::string ToString(TensorName name);

// A graph that no longer changes, with look-up by name.
class IndexedGraph {
 public:
  // Throws if two nodes have one name.
  explicit IndexedGraph(GraphDef def);
  IndexedGraph(const IndexedGraph&) = delete;
  IndexedGraph& operator=(const IndexedGraph&) = delete;

  const GraphDef& def() const { return def_; }
  const NodeDef* FindNode(std::string_view name) const;
  const FunctionDef* FindFunction(std::string_view name) const;

 private:
  GraphDef def_;
  std::unordered_map<std::string_view, const NodeDef*> nodes_;
  std::unordered_map<std::string_view, const FunctionDef*> functions_;
};

}  // namespace headrace
