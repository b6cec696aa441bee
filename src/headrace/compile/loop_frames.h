#pragma once

#include <span>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "headrace/graph/graph_def.h"

// TensorFlow 1 spells a loop as a cycle of nodes in a frame, which values enter through Enter nodes and leave through
// Exit nodes. We run it as a While.
namespace headrace {

// Whether any of the nodes enters a frame.
bool HasLoopFrames(std::span<const NodeDef> nodes);

// How to change some nodes so that they have no cycles.
struct RaisedLoops {
  std::vector<NodeDef> nodes;                    // New ones, and ones that replace those of their names.
  std::unordered_set<std::string_view> removed;  // The names of those that have moved into a While's functions.
};

// Raises the outermost loops among `nodes`; the others are raised when the function that holds them is imported. An
// input that names none of `nodes` comes from outside all loops. `prefix` and `attrs` are those of the function call
// that the nodes are in. Throws if a frame is not a loop of the usual form.
RaisedLoops RaiseLoops(std::span<const NodeDef* const> nodes, std::string_view prefix, const Attrs& attrs);

}  // namespace headrace
