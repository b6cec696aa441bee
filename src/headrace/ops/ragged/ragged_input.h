#pragma once

#include <vector>

#include "headrace/ops/op.h"
#include "headrace/ops/ragged/row_splits.h"

// For ops whose first inputs are a ragged tensor: `ragged_rank` row splits, outermost first, and then the values.
namespace headrace {

// Checks the ranks, and gives the shape of the values.
inline PartialShape RaggedValues(ShapeContext& c, int ragged_rank) {
  for (int i = 0; i < ragged_rank; ++i) c.InputOfRank(i, 1);
  return c.InputOfMinRank(ragged_rank, 1);
}

inline std::vector<RowSplits> NestedSplits(const RunContext& run, int ragged_rank, RowSplits::Cover cover) {
  std::vector<RowSplits> levels;
  levels.reserve(ragged_rank);
  for (int i = 0; i < ragged_rank; ++i) {
    levels.emplace_back(run.Input(i), run.Input(i + 1).dim(0) - (i + 1 < ragged_rank ? 1 : 0), cover);
  }
  return levels;
}

}  // namespace headrace
