#pragma once

#include <string>

#include "headrace/graph/ir.h"

namespace headrace {

// How the rows of a batch, axis 0 of the feeds that have Dim::Batch(), bear on each other in a graph's results.
struct RowUse {
  enum class Kind {
    kIndependent,  // Proven: each result's row comes from the same row of the feeds alone.
    kUnknown,
    kMixed,     // Some result depends on other rows, or on how many there are.
    kStateful,  // A run leaves state behind that the next one may see.
  };

  Kind kind = Kind::kUnknown;
  std::string culprit;  // For the last two: the node that does so.
};

RowUse AnalyseRows(const Graph& graph);

}  // namespace headrace
