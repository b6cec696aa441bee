#pragma once

#include "headrace/graph/attr_value.h"
#include "headrace/tensor/buffer.h"
#include "headrace/tensor/tensor.h"

namespace headrace {

// What a gather or a scatter does with an index that is out of range.
enum class BadIndices { kReject, kIgnore };

// From the attribute bad_indices_policy, if the op has it.
BadIndices BadIndicesOf(const Attrs& attrs);

// Reads the indices as `count` tuples, each of which indexes the first `depth` axes of `shape`, and gives the number of
// the slice that each names. An ignored one gives -1.
Scratch<int64_t> SliceNumbers(const Tensor& indices, int64_t count, const Shape& shape, int depth, BadIndices bad);

}  // namespace headrace
