#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "headrace/compile/environment.h"
#include "headrace/graph/ir.h"

// Finds values that need not be computed on every run.
namespace headrace {

// The node's outputs as constants, if they are the same on every run and worth keeping.
std::optional<std::vector<Value*>> Fold(const Environment& environment, Graph& graph, const Node& node);

// Replaces reads of variables that the graph does not write by their values, and returns whether there were any.
bool FreezeVariables(Graph& graph);

// Remembers the pure nodes that it is shown.
class DuplicateFinder {
 public:
  // The outputs of an earlier node that computes the same.
  std::optional<std::vector<Value*>> Find(const Node& node);

 private:
  std::optional<std::vector<Value*>> FindSizes(Value& sizes);

  std::unordered_multimap<size_t, const Node*> seen_;
  std::unordered_map<std::string, Value*> sizes_;  // By what is known of them.
};

}  // namespace headrace
