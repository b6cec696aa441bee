#pragma once

#include <string_view>
#include <vector>

#include "headrace/compile/environment.h"
#include "headrace/graph/ir.h"
#include "headrace/graph/rewriter.h"

namespace headrace {

// Brings what is known at an If, a Case or a While into its functions, and what then follows of their results back out:
// constants and frozen variables go in, so that weights are packed once, and shapes come out.
class Specializer {
 public:
  // Variables are frozen only if nothing in the whole program writes state.
  Specializer(const Environment& environment, bool may_freeze) : environment_(environment), may_freeze_(may_freeze) {}

  // Whether the node is one of those, and has not been specialized yet.
  static bool Wants(const Node& node);

  // Gives the node functions of its own, or ends the edit with other nodes in its place.
  void Specialize(Rewriter& rw, Node& node);
  bool froze() const { return froze_; }

  // A copy of a loop's body with the shapes that hold in every iteration. Its feeds have those of the first, and result
  // i becomes feed i wherever varies[i].
  Graph WithLoopShapes(Graph& body, const std::vector<bool>& varies);

  // A function that is this graph.
  static FunctionName Carry(std::string_view name, Graph graph);

 private:
  void Simplify(Graph& graph);
  void SimplifyNested(Graph& graph);
  void SpecializeBranches(Node& node);
  void SpecializeLoop(Rewriter& rw, Node& node);

  const Environment& environment_;
  bool may_freeze_;
  bool froze_ = false;
  int depth_ = 0;
};

}  // namespace headrace
