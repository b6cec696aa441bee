#pragma once

#include <span>

#include "headrace/graph/run_context.h"
#include "headrace/ops/array/slice_indices.h"
#include "headrace/tensor/tensor.h"

// What the ops that change a part of a tensor share with those that change a part of a variable.
// Each target is owned, and nothing else shares its elements.
namespace headrace {

// How an update and the element that it lands on give the new element. Strings can be assigned and added.
enum class Combine { kAssign, kAdd, kSubtract, kMultiply, kDivide, kMinimum, kMaximum };

// Combines row i of `updates` into row rows[i] of `target`, in order, or skips it if that is negative. A row has
// `width` elements. The result does not depend on the number of threads.
void ScatterRows(Combine combine, std::span<const int64_t> rows, int64_t width, const Tensor& updates, Tensor& target);

// Throws unless ScatterTuples can take these shapes.
void CheckScatterTuples(const PartialShape& indices, const PartialShape& updates, const PartialShape& target);
// The last axis of the indices holds coordinates in the target's first axes; a vector holds one coordinate each.
void ScatterTuples(Combine combine, const Tensor& indices, BadIndices bad, const Tensor& updates, Tensor& target);

// Input i as a target. It is copied only if something else needs it.
Tensor TakeAsTarget(RunContext& run, int i);

}  // namespace headrace
