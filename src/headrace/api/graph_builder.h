#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "headrace/api/input.h"
#include "headrace/graph/ir.h"

namespace headrace {

struct BuiltOutput {
  ValueSpec spec;
  bool is_ref = false;
  std::string_view arg = {};  // The signature's output that it belongs to.
  std::string spelling = {};  // As another node's input names it.
  // For shape rules.
  Tensor constant = {};
  std::optional<Dims> dims = {};
};

// It never changes once it is in a graph.
struct BuiltNode {
  NodeDef def;
  const OpDef* op = nullptr;  // Null for a function's parameter, as is the signature.
  const Signature* signature = nullptr;
  size_t number = 0;
  std::vector<std::pair<const BuiltNode*, int>> inputs = {};
  std::vector<BuiltOutput> outputs = {};
};

struct BuiltFunction {
  FunctionDef def;
  std::vector<ValueSpec> params;
  std::vector<ValueSpec> results;
};

// A graph and the bodies of its functions share one.
using FunctionLibrary = std::map<std::string, BuiltFunction, std::less<>>;

// Where a node goes, and what it waits for.
struct Placement {
  std::string name;  // A suffix makes it unique.
  std::string device = {};
  std::span<const Operation> controls = {};
};

// A graph, or a function's body, that grows node by node.
class GraphBuilder : public std::enable_shared_from_this<GraphBuilder> {
 public:
  // With the library of an outer graph, it is the body of a function.
  explicit GraphBuilder(std::shared_ptr<FunctionLibrary> outer = nullptr);

  // Adds a constant for each input that is no node's output, and then the node. If it throws, it has added nothing.
  Operation Add(const Placement& placement, const OpDef& op, std::span<const InputList> args, Attrs attrs);
  Output AddParameter(const ValueSpec& spec);
  // Puts this body in the library under `name`, or under that with a suffix.
  FunctionName Define(std::string_view name, const InputList& results);

  // Throws unless the node is one of this graph.
  void CheckOwns(const Operation& operation) const;
  // `name`, or that with a suffix, which no later call will give.
  std::string TakeScopeName(const std::string& name);

  bool is_function() const { return is_function_; }
  const std::shared_ptr<FunctionLibrary>& library() const { return library_; }
  size_t size() const { return nodes_.size(); }
  GraphDef ToGraphDef() const;

 private:
  // For each name that is taken, the last suffix that was tried on it.
  using Names = std::unordered_map<std::string, int>;

  static std::string Take(Names& names, const std::string& name);
  const BuiltOutput& OutputOf(const Output& output) const;
  Output Materialize(const Input& input, std::string name);
  Operation Append(BuiltNode node, const std::string& name);

  bool is_function_;
  std::shared_ptr<FunctionLibrary> library_;
  std::deque<BuiltNode> nodes_;
  Names node_names_;
  Names scope_names_;
};

}  // namespace headrace
