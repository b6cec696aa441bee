#pragma once

#include <span>
#include <vector>

#include "headrace/graph/ir.h"

namespace headrace {

// Appends the nodes of `from` to `into`, with `args` in place of its feeds, and returns what stands for its results.
// Their shapes are yet to be inferred.
std::vector<Value*> CopyNodes(const Graph& from, std::span<Value* const> args, Graph& into);

// Whether a graph takes values of the types of `args`, and gives those of `results`.
bool Fits(const Graph& graph, std::span<Value* const> args, std::span<Value* const> results);

// A graph of the same nodes, and of feeds of which the same is known.
Graph CopyGraph(const Graph& from);

// Makes `results` the graph's, and drops whatever only the earlier ones needed.
void SetResults(Graph& graph, std::vector<Value*> results);

}  // namespace headrace
