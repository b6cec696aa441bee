#pragma once

#include <span>
#include <string>
#include <vector>

#include "headrace/compile/environment.h"
#include "headrace/graph/ir.h"

namespace headrace {

// What a run of a graph gives and wants, by name. A tensor inside an inlined function is named after the calling node:
// `call/node:0`. Such a tensor can be fed.
struct Request {
  std::vector<std::string> feeds = {};
  std::vector<std::string> fetches = {};
  std::vector<std::string> targets = {};

  auto operator<=>(const Request&) const = default;
};

// The nodes that a request needs, in an order that honours every edge, with function calls inlined and attributes
// complete. A node that cannot run is kept with its fault, since it may yet turn out not to be needed.
// A feed has the shape that its placeholder declares.
Graph ImportRequest(const Environment& environment, const Request& request);

// The same for a function's body, with its arguments as feeds and `caller/` before the names of its nodes.
Graph ImportFunction(const Environment& environment, std::string_view caller, const FunctionName& function);

// A function's definition, and the call's attributes with defaults filled in. Throws NOT_FOUND if there is none.
std::pair<const FunctionDef*, Attrs> ResolveFunction(const IndexedGraph& graph, const FunctionName& function);

// The types of a node's outputs, whether its op is a built-in or a function. Empty if the op is unknown.
std::vector<ArgType> OutputTypes(const IndexedGraph& graph, const NodeDef& node);

// The shape that a placeholder declares; unknown for any other node.
PartialShape DeclaredShape(const IndexedGraph& graph, const NodeDef& node);

}  // namespace headrace
