#pragma once

#include <string_view>
#include <vector>

#include "headrace/tensor/tensor.h"

namespace headrace {

// A ragged tensor in a variant. Its splits are valid and cover the values exactly.
struct RaggedVariant final : Object {
  static constexpr std::string_view kKind = "a ragged tensor";
  std::string_view kind() const override { return kKind; }

  // How many rows there are at a level, the last of which is that of the values.
  int64_t rows(size_t level) const { return level < splits.size() ? splits[level].size() - 1 : values.dim(0); }

  std::vector<Tensor> splits;
  Tensor values;
};

}  // namespace headrace
