#include "headrace/runtime/profile.h"

#include <unistd.h>

#include <algorithm>

namespace headrace {

void Profile::Run(Step& step, const RunState& state, double multiplies) {
  const Clock::time_point start = Clock::now();
  step.Run(state);
  const Clock::duration duration = Clock::now() - start;
  const Instruction& instruction = step.instruction();
  int64_t written = 0;
  for (int i = 0; i < step.num_outputs(); ++i) written += step.Output(i).byte_size();
  int64_t read = 0;
  for (const Tensor* input : step.inputs()) {
    // An op that can write rows apart without multiplying is a gather, which reads only what it picks.
    const bool picks = multiplies == 0 && instruction.Has(Trait::kStridedOutput);
    read += picks ? std::min(input->byte_size(), written) : input->byte_size();
  }
  const bool moves_data = !instruction.Has(Trait::kView | Trait::kPassesTensors | Trait::kShapeOnly);
  static thread_local const int thread = gettid();
  const Lock lock(mutex_);
  Label& label = labels_[&instruction];
  if (label.op.empty()) label = {instruction.op->name, instruction.origin.name};
  events_.push_back({&label, start, duration, thread, multiplies, moves_data ? read + written : 0});
}

}  // namespace headrace
