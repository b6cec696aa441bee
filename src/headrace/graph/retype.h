#pragma once

#include "headrace/graph/rewriter.h"

namespace headrace {

// For a lowering: has a node computed in other types, with casts around it. `stand_in` gives the type that takes the
// place of each, and its own results must map to themselves. A node whose type attributes stay the same is left alone.
void ComputeInTypes(Rewriter& rw, const Node& node, DataType (*stand_in)(DataType));

}  // namespace headrace
