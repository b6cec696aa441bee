#pragma once

#include <span>
#include <vector>

#include "headrace/compile/instruction.h"
#include "headrace/graph/run_context.h"

namespace headrace {

// An instruction bound to the tensors that it reads and writes. It belongs to one run at a time.
class Step : public RunContext {
 public:
  // What the planner has settled about one output.
  enum class Placement : uint8_t {
    kFree,    // The shape is found during the run.
    kShaped,  // The shape is in the slot, and memory is allocated during the run.
    kArena,   // The slot already points at its memory.
  };

  Step(const Instruction& instruction, Tensor* const* inputs, Tensor* outputs, std::vector<InputPlan> input_plans);

  const Instruction& instruction() const { return *instruction_; }

  // For the planner. A step starts with free outputs, and checks shapes whenever its inputs' change.
  void Place(int output, Placement placement);
  void SetRowStride(int64_t elements) { row_stride_ = elements; }
  // Says, once the outputs are placed, that the shape rule has passed for every run of this step.
  void TrustShapes();

  // Errors do not name the node yet.
  void Run(const RunState& state) {
    state_ = &state;
    if (is_direct_) {
      instruction_->kernel(*this);
    } else {
      RunGeneral();
    }
  }

 private:
  class Shapes;
  struct OutputPlan {
    Placement placement = Placement::kFree;
    bool has_shape = false;
    Shape shape;
  };

  void RunGeneral();
  bool SeenShapes() const;
  void CheckShapes();
  void PrepareOutput(int i);
  bool ReuseInput(Tensor& output);
  void FinishOutput(int i);

  const Instruction* instruction_;
  bool is_direct_ = false;  // Nothing is left to do but call the kernel.
  bool checks_shapes_ = true;
  bool seen_is_valid_ = false;
  std::vector<Shape> seen_;
  std::vector<OutputPlan> output_plans_;
};

// Runs an instruction once, outside any plan, and returns owned results.
std::vector<Tensor> Evaluate(const Instruction& instruction, std::span<const Tensor* const> inputs,
                             const RunState& state = {});

}  // namespace headrace
