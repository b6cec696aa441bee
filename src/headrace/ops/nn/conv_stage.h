#pragma once

#include <optional>
#include <string>
#include <vector>

#include "headrace/graph/kernel_setup.h"
#include "headrace/ops/matmul/fused_tail.h"

namespace headrace {

// What `make` derives from a constant filter, with `scale` multiplied into it.
template <class T>
std::shared_ptr<const T> PrepareFilter(const KernelSetup& setup, const Tensor& filter, std::string tag,
                                       std::span<const float> scale, FunctionRef<T()> make) {
  tag.append(reinterpret_cast<const char*>(scale.data()), scale.size_bytes());
  return setup.Derived<T>(filter, tag, make);
}

// A _Conv with a constant filter that has become a part of a larger op.
struct ConvStage {
  Tensor filter;
  std::vector<float> scale;
  FusedTail tail;
};

// The detail of a _SeparableConv. No tail has a chain, and only the last may have a residual.
struct SeparableStages {
  std::optional<ConvStage> expansion;
  ConvStage depthwise;
  std::optional<ConvStage> projection;
};

}  // namespace headrace
