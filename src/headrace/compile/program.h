#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "headrace/compile/instruction.h"
#include "headrace/compile/row_analysis.h"

namespace headrace {

// A graph compiled for given feeds, fetches and watched tensors: pruned, inlined, folded and fused, with its weights
// packed. It never changes, and serves all shapes that its feeds' shapes admit.
struct Program {
  struct Slot {
    DataType dtype = DataType::kInvalid;
    PartialShape shape;
    Tensor constant;
    int producer = -1;     // An instruction.
    int root = 0;          // The value whose memory this one is a view of, or itself.
    int last_use = -1;     // For a root: the last instruction that needs it or a view of it.
    int uses = 0;          // For a root: how many inputs read it or a view of it, the views' own left out.
    bool escapes = false;  // For a root: it is a result, or a kernel may keep it.
  };

  // Whether a variable that was taken as a constant has been written since.
  bool IsStale() const { return epoch != nullptr && epoch->load(std::memory_order_acquire) != compiled_at; }

  std::vector<Slot> values;  // The feeds come first.
  int num_feeds = 0;
  std::vector<Instruction> instructions;
  std::vector<int> results;
  RowUse rows;
  std::shared_ptr<const Epoch> epoch;  // Null if no variable was frozen.
  uint64_t compiled_at = 0;
};

// Compiles an imported graph whose feeds have their types and the shapes to assume.
std::shared_ptr<const Program> Compile(const Environment& environment, Graph graph);

}  // namespace headrace
