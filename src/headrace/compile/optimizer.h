#pragma once

#include "headrace/compile/environment.h"
#include "headrace/compile/rule.h"
#include "headrace/graph/ir.h"

namespace headrace {

class Specializer;

// Sweeps over a graph in order. At each node it infers shapes, resolves deadness, folds constants, lowers, shares
// duplicates and tries the rules. On the plain path it only infers and lowers.
class Optimizer {
 public:
  Optimizer(const Environment& environment, Graph& graph) : environment_(environment), graph_(graph) {}

  // Repeats sweeps with the rules of one phase until they change nothing. With a specializer, they also go into the
  // functions of conditionals and loops.
  void Run(Rule::Phase phase, Specializer* specializer = nullptr);

 private:
  class Sweep;

  const Environment& environment_;
  Graph& graph_;
  int64_t rewrites_ = 0;
  int64_t inlined_ = 0;
};

}  // namespace headrace
