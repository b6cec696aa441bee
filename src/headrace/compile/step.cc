#include "headrace/compile/step.h"

#include <algorithm>

namespace headrace {

// The shape rule's view of a run, in which everything is known.
class Step::Shapes final : public ShapeContext {
 public:
  Shapes(const Step& step, std::span<PartialShape> outputs)
      : ShapeContext(step.instruction_->attrs, step.num_inputs(), outputs), step_(step) {}

  DataType input_type(int i) const override { return step_.Input(i).dtype(); }
  PartialShape Input(int i) const override { return step_.Input(i).shape(); }
  const Tensor* InputValue(int i) override {
    read_varying_value_ |= !step_.input_plans_[i].is_fixed;
    return &step_.Input(i);
  }

  bool read_varying_value() const { return read_varying_value_; }

 private:
  const Step& step_;
  bool read_varying_value_ = false;
};

Step::Step(const Instruction& instruction, Tensor* const* inputs, Tensor* outputs, std::vector<InputPlan> input_plans)
    : instruction_(&instruction), output_plans_(instruction.num_outputs()) {
  inputs_ = inputs;
  input_plans_ = std::move(input_plans);
  num_inputs_ = static_cast<int>(input_plans_.size());
  outputs_ = outputs;
  num_outputs_ = instruction.num_outputs();
  output_types_ = instruction.output_types.data();
  if (instruction.Has(Trait::kMerge)) checks_shapes_ = false;
}

void Step::Place(int output, Placement placement) {
  output_plans_[output] = {placement, placement != Placement::kFree, outputs_[output].shape()};
}

void Step::TrustShapes() {
  checks_shapes_ = false;
  is_direct_ = instruction_->kernel && std::ranges::all_of(output_plans_, [](const OutputPlan& plan) {
                 return plan.placement == Placement::kArena;
               });
}

void Step::RunGeneral() {
  if (checks_shapes_ && !SeenShapes()) CheckShapes();
  if (!instruction_->kernel) {
    HEADRACE_CHECK(output_plans_[0].has_shape && output_plans_[0].shape.num_elements() == Input(0).size());
    outputs_[0] = Input(0).View(output_plans_[0].shape);
    return;
  }
  for (int i = 0; i < num_outputs_; ++i) PrepareOutput(i);
  instruction_->kernel(*this);
  for (int i = 0; i < num_outputs_; ++i) FinishOutput(i);
}

bool Step::SeenShapes() const {
  if (!seen_is_valid_) return false;
  for (int i = 0; i < num_inputs_; ++i) {
    if (seen_[i] != Input(i).shape()) return false;
  }
  return true;
}

void Step::CheckShapes() {
  seen_is_valid_ = false;
  memo_.reset();
  absl::InlinedVector<PartialShape, 2> shapes(num_outputs_);
  Shapes context(*this, std::span(shapes.data(), shapes.size()));
  if (instruction_->op->shape != nullptr) instruction_->op->shape(context);
  for (int i = 0; i < num_outputs_; ++i) {
    OutputPlan& plan = output_plans_[i];
    if (plan.placement != Placement::kFree) {
      HEADRACE_CHECK(shapes[i].Admits(plan.shape));
      continue;
    }
    plan.has_shape = shapes[i].known();
    if (plan.has_shape) plan.shape = shapes[i].ToShape();
  }
  if (context.read_varying_value()) return;
  seen_.resize(num_inputs_);
  for (int i = 0; i < num_inputs_; ++i) seen_[i] = Input(i).shape();
  seen_is_valid_ = true;
}

void Step::PrepareOutput(int i) {
  const OutputPlan& plan = output_plans_[i];
  if (plan.placement == Placement::kArena) return;
  Tensor& output = outputs_[i];
  if (!plan.has_shape || instruction_->Has(Trait::kPassesTensors)) {
    output = Tensor();
    return;
  }
  if (SizeOf(output_types_[i]) == 0) throw Unimplemented("tensors of ", output_types_[i], " are not supported");
  output = Tensor::Borrow(output_types_[i], plan.shape, nullptr);
  if (i != 0 || !ReuseInput(output)) output.Allocate();
}

bool Step::ReuseInput(Tensor& output) {
  const bool allowed = instruction_->op->is_elementwise() || instruction_->Has(Trait::kInPlace);
  if (!allowed || HoldsPointers(output.dtype())) return false;
  for (int i = 0; i < num_inputs_; ++i) {
    const Tensor& input = Input(i);
    if (input_plans_[i].may_take && input.unique() && input.size() == output.size() &&
        input.element_size() == output.element_size() && !HoldsPointers(input.dtype())) {
      output.ShareElementsOf(input);
      return true;
    }
  }
  return false;
}

void Step::FinishOutput(int i) {
  Tensor& output = outputs_[i];
  if (!output.valid() && instruction_->Has(Trait::kSwitch)) return;
  HEADRACE_CHECK(output.dtype() == output_types_[i]);
  const OutputPlan& plan = output_plans_[i];
  if (plan.has_shape && output.shape() != plan.shape) {
    throw InvalidArgument("output ", i, " has the shape ", output.shape(), ", but the graph says ", plan.shape);
  }
  // An output that the kernel built from its inputs' elements has no owners yet. One that it passed on is shared or
  // has.
  if (HoldsPointers(output.dtype()) && output.unique() && !output.has_owners()) output.Keep(inputs());
}

std::vector<Tensor> Evaluate(const Instruction& instruction, std::span<const Tensor* const> inputs,
                             const RunState& state) {
  std::vector<Tensor> outputs(instruction.num_outputs());
  // A step that may not take its inputs only reads them.
  Step step(instruction, const_cast<Tensor* const*>(inputs.data()), outputs.data(),
            std::vector<Step::InputPlan>(inputs.size()));
  step.Run(state);
  for (Tensor& output : outputs) {
    if (output.valid() && output.borrowed()) output = output.Clone();
  }
  return outputs;
}

}  // namespace headrace
