#pragma once

#include "headrace/compile/environment.h"
#include "headrace/compile/rule.h"
#include "headrace/graph/ir.h"

namespace headrace {

// Sweeps over a graph in order. At each node it infers shapes, resolves deadness, folds constants, lowers, shares
// duplicates and tries the rules. On the plain path it only infers and lowers.
class Optimizer {
 public:
  Optimizer(const Environment& environment, Graph& graph) : environment_(environment), graph_(graph) {}

  // Repeats sweeps with the rules of one phase until they change nothing.
  void Run(Rule::Phase phase);

 private:
  class Sweep;

  const Environment& environment_;
  Graph& graph_;
  int64_t rewrites_ = 0;
};

}  // namespace headrace
