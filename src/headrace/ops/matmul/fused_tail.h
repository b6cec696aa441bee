#pragma once

#include <limits>
#include <optional>

#include "headrace/graph/run_context.h"
#include "headrace/graph/shape_context.h"
#include "headrace/ops/elementwise/chain.h"
#include "headrace/simd/gemm.h"

namespace headrace {

// The elementwise work that an op with Trait::kTakesTail does on its float32 result: in order, each step optional, a
// bias along the last axis, a residual, a clamp, an activation, and a chain. It is the node's detail, and a node
// without one has none. The residual and the chain's other inputs are the node's last inputs, which its signature takes
// as `tail: Ttail`.
struct FusedTail {
  // The tail of a node or of a kernel's setup, from its detail.
  static FusedTail From(const void* detail) {
    return detail != nullptr ? *static_cast<const FusedTail*>(detail) : FusedTail();
  }

  // Whether it ends with the clamp or earlier.
  bool is_open() const { return activation == simd::Activation::kNone && !chain; }
  // Whether it only adds.
  bool is_linear() const { return lowest == -kInfinity && highest == kInfinity && is_open(); }
  // What is done in registers, but for the residual.
  simd::Epilogue epilogue() const;
  int num_inputs() const { return (has_residual ? 1 : 0) + (chain ? static_cast<int>(chain->inputs.size()) - 1 : 0); }

  static constexpr float kInfinity = std::numeric_limits<float>::infinity();
  Tensor bias;
  bool has_residual = false;  // It has the result's shape.
  float lowest = -kInfinity;
  float highest = kInfinity;
  simd::Activation activation = simd::Activation::kNone;
  std::optional<Chain> chain;  // Its input 0 is the result, and the others broadcast to that.
};

// A tail during one run of its kernel.
class TailRun {
 public:
  // `bound` is a part of the kernel's memo, which this fills when it is empty.
  TailRun(const FusedTail& tail, const RunContext& run, std::optional<BoundChain>& bound);

  // What is done in registers, for a product whose rows are the result's, from the first on.
  simd::Epilogue epilogue() const { return epilogue_; }
  // Runs the chain, if there is one, on these rows of the last axis.
  void Finish(int64_t first_row, int64_t last_row) const;
  // The same on all rows, on as many threads as pay.
  void FinishAll() const;

 private:
  simd::Epilogue epilogue_;
  const BoundChain* chain_ = nullptr;
  Tensor* output_;
  absl::InlinedVector<const Tensor*, 4> operands_;
};

}  // namespace headrace
