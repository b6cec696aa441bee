#include "headrace/ops/matmul/fused_tail.h"

namespace headrace {

simd::Epilogue FusedTail::epilogue() const {
  return {.bias = bias.valid() ? bias.values<float>().data() : nullptr,
          .lowest = lowest,
          .highest = highest,
          .activation = activation};
}

TailRun::TailRun(const FusedTail& tail, const RunContext& run, std::optional<BoundChain>& bound)
    : epilogue_(tail.epilogue()), output_(&run.Output(0)) {
  std::span<const Tensor* const> inputs = run.inputs().last(tail.num_inputs());
  if (tail.has_residual) {
    HEADRACE_CHECK(inputs[0]->shape() == output_->shape());
    epilogue_.residual = inputs[0]->values<float>().data();
    epilogue_.residual_stride = output_->shape().back();
    inputs = inputs.subspan(1);
  }
  if (!tail.chain) return;
  operands_.push_back(output_);
  operands_.insert(operands_.end(), inputs.begin(), inputs.end());
  if (!bound) bound.emplace(*tail.chain, operands_, output_->shape());
  chain_ = &*bound;
}

void TailRun::Finish(int64_t first_row, int64_t last_row) const {
  const int64_t width = output_->shape().back();
  if (chain_ != nullptr) chain_->Run(operands_, *output_, first_row * width, last_row * width);
}

void TailRun::FinishAll() const {
  if (chain_ != nullptr) chain_->Run(operands_, *output_);
}

}  // namespace headrace
