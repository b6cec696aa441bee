#pragma once

#include <vector>

#include "headrace/compile/environment.h"
#include "headrace/graph/ir.h"
#include "headrace/ops/elementwise/chain.h"

namespace headrace {

// A node with its kernel made. It never changes, and serves every plan of its program.
struct Instruction {
  // Throws, naming the node, if there is no kernel for it.
  Instruction(const Environment& environment, const Node& node);

  bool Has(Trait trait) const { return op->Has(trait); }
  int num_outputs() const { return static_cast<int>(output_types.size()); }

  const OpDef* op;
  Origin origin;
  Attrs attrs;
  std::shared_ptr<const void> detail;
  Kernel kernel;  // Empty for a view.
  std::vector<DataType> output_types;
  bool is_foldable;  // It is pure and calls no function, so that it can be computed ahead in bounded time.
  bool may_be_dead;

  // Where it stands in its program. Values are numbered, and an instruction's outputs are consecutive.
  std::vector<int> inputs;
  int first_output = 0;
  std::vector<uint8_t> is_last_use;  // By input: nothing else, not even another input of this one, needs it.
  std::vector<int> releases;         // The values that no later instruction needs.
  std::vector<int> controls;         // Instructions whose being dead makes this one dead.
};

bool IsFoldable(const Node& node);

// What an elementwise node or a `_Chain` computes. Throws if it has no kernel for its types.
Chain ChainOf(const Environment& environment, const Node& node);

}  // namespace headrace
