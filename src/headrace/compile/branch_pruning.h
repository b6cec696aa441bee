#pragma once

#include "headrace/graph/graph_def.h"
#include "headrace/graph/ir.h"

namespace headrace {

// Whether TensorFlow spells the node out as Switch and Merge nodes before it prunes the graph for a run.
bool IsPrunedInside(const NodeDef& node);

// Leaves in the branches of such a node only the effects that its used outputs, or all of them if something waits for
// the node, depend on.
void PruneBranches(const IndexedGraph& graph, Node& node, bool is_awaited);

}  // namespace headrace
