#pragma once

#include <map>

#include "headrace/graph/ir.h"

namespace headrace {

// Works out, node by node in order, under which branches of Switch nodes each value is live.
class DeadnessAnalysis {
 public:
  // Sets `condition` and `is_dead` on the node and its outputs, and drops the control edges that cannot be dead.
  void Visit(Node& node);

 private:
  void VisitMerge(Node& node);
  // Branches are numbered in pairs, so that `branch ^ 1` is the opposite one.
  int FalseBranchOf(const Value* predicate);

  std::map<const void*, int> branches_;
};

}  // namespace headrace
