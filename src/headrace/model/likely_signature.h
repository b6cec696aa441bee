#pragma once

#include "headrace/compile/import.h"
#include "headrace/formats/model_file.h"

namespace headrace {

// A guess at what a graph without signatures is for. The outputs are the tensors that depend on a placeholder and that
// nothing consumes; the inputs are the placeholders that they need.
ModelSignature LikelySignature(const Environment& environment);

// Those that have no default.
std::vector<TensorSpec> Placeholders(const IndexedGraph& graph);

// Feeds the inputs and fetches the outputs, in their order.
Request RequestOf(const ModelSignature& signature);

// A spec for any tensor of the graph, under the name given. Throws NOT_FOUND if there is no such tensor.
TensorSpec SpecOfTensor(const IndexedGraph& graph, const std::string& name);

}  // namespace headrace
