#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "headrace/graph/ir.h"
#include "headrace/graph/signature.h"

// Appends nodes to a graph, checked against their ops' signatures.
namespace headrace {

struct NodeSpec {
  const OpDef* op = nullptr;
  Origin origin = {};
  Attrs attrs = {};  // Complete.
  std::vector<Value*> inputs = {};
  std::vector<Node*> controls = {};
};

// A reference that is passed where a value is wanted is read just before the node runs.
Node* AddNode(Graph& graph, NodeSpec spec);

// A node that cannot run. It has no outputs until some are added.
Node* AddStuckNode(Graph& graph, const NodeSpec& spec);

// A node that passes `values` on, and is dead if any of them or of `controls` is.
Node* AddGate(Graph& graph, const Origin& origin, std::vector<Value*> values, std::vector<Node*> controls);

// The variable's value if `value` is a reference, and otherwise `value`.
Value* ReadIfReference(Graph& graph, Value* value, const Origin& origin, std::vector<Node*> controls);

// Throws unless the values have these types. `role` is what the message calls one.
void CheckTypes(std::span<Value* const> values, std::span<const ArgType> types, std::string_view role);

}  // namespace headrace
