#pragma once

#include <vector>

#include "headrace/compile/specializer.h"

namespace headrace {

// A While with its functions simplified. They know the inputs that do not vary, and the body's feeds have the shapes of
// the first iteration.
struct Loop {
  Node& node;
  Graph condition;
  Graph body;
  std::vector<bool> varies = {};
};

// If the loop only counts from 0 to some limits, ends the edit with a `_Scan` in its place and returns true. Lists and
// arrays that it reads or writes at the counter become plain tensors. That is what recurrent layers and map_fn make.
bool ReplaceCountedLoop(Rewriter& rw, Specializer& specializer, Loop& loop);

}  // namespace headrace
