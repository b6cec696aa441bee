#include <algorithm>

#include "headrace/base/arithmetic.h"
#include "headrace/compile/arena_layout.h"
#include "headrace/runtime/plan.h"

namespace headrace {
namespace {

// What follows from shapes alone is computed into the plan up to this many elements: shapes, ranges, small masks.
constexpr int64_t kLargestPlanConstant = 1024;

// Rough costs in cycles, good enough to tell a batch that is worth splitting from one that is not.
constexpr double kCyclesPerStep = 50;
constexpr double kCyclesPerElement = 0.5;
constexpr double kCyclesPerString = 40;
constexpr double kMultipliesPerCycle = 16;

}  // namespace

class Plan::Planner {
 public:
  explicit Planner(Plan& plan) : plan_(plan), program_(*plan.program_), values_(program_.values.size()) {}

  void Build(std::span<Tensor* const> feeds) {
    plan_.slots_.resize(values_.size());
    for (size_t id = 0; id < values_.size(); ++id) {
      const Tensor& constant = program_.values[id].constant;
      // Steps never write to an input that they may not take, and a constant is never a last use.
      plan_.tensors_.push_back(constant.valid() ? const_cast<Tensor*>(&constant) : &plan_.slots_[id]);
      values_[id].has_shape = values_[id].is_fixed = constant.valid();
    }
    for (size_t id = 0; id < feeds.size(); ++id) {
      plan_.feed_shapes_.push_back(feeds[id]->shape());
      plan_.slots_[id] = Tensor::Borrow(feeds[id]->dtype(), feeds[id]->shape(), nullptr);
      values_[id].has_shape = true;
    }
    steps_.resize(program_.instructions.size());
    for (size_t place = 0; place < steps_.size(); ++place) InferShapes(program_.instructions[place], steps_[place]);
    for (size_t place = steps_.size(); place-- > 0;) PlaceInsideJoin(static_cast<int>(place));
    LayOutMemory();
    MakeSteps();
    FindLeftovers();
  }

 private:
  struct ValuePlan {
    bool has_shape = false;
    bool is_fixed = false;  // Its elements are the same on every run of this plan.
    bool in_arena = false;
    int parent = -1;  // The value in whose memory it lives, if another's.
    int64_t offset = 0;
    int64_t row_stride = 0;
    int block = -1;
  };

  struct StepPlan {
    bool is_checked = false;  // The rule has passed with all that it asked for.
    bool is_needed = true;
    ShapeFacts facts;
  };

  class Shapes final : public ShapeContext {
   public:
    Shapes(const Planner& planner, const Instruction& instruction, std::span<PartialShape> outputs)
        : ShapeContext(instruction.attrs, static_cast<int>(instruction.inputs.size()), outputs),
          planner_(planner),
          inputs_(instruction.inputs) {}

    DataType input_type(int i) const override { return planner_.program_.values[inputs_[i]].dtype; }

    PartialShape Input(int i) const override {
      const int id = inputs_[i];
      return planner_.values_[id].has_shape ? planner_.TensorOf(id).shape() : planner_.program_.values[id].shape;
    }

    const Tensor* InputValue(int i) override {
      const bool is_fixed = planner_.values_[inputs_[i]].is_fixed;
      lacked_value_ |= !is_fixed;
      return is_fixed ? &planner_.TensorOf(inputs_[i]) : nullptr;
    }

    bool lacked_value() const { return lacked_value_; }

   private:
    const Planner& planner_;
    const std::vector<int>& inputs_;
    bool lacked_value_ = false;
  };

  Tensor& TensorOf(int id) const { return *plan_.tensors_[id]; }
  int RootOf(int id) const { return program_.values[id].root; }

  void InferShapes(const Instruction& instruction, StepPlan& step) {
    if (instruction.may_be_dead) return;
    absl::InlinedVector<PartialShape, 2> shapes(instruction.num_outputs());
    Shapes context(*this, instruction, std::span(shapes.data(), shapes.size()));
    try {
      if (instruction.op->shape != nullptr) instruction.op->shape(context);
      for (int i = 0; i < instruction.num_outputs(); ++i) {
        if (shapes[i].known()) CheckedMul(shapes[i].ToShape().num_elements(), SizeOf(instruction.output_types[i]));
      }
    } catch (const Error&) {
      return;  // The run throws it again, in its turn.
    }
    step.facts = context.facts();
    step.is_checked = !context.lacked_value() &&
                      std::ranges::all_of(instruction.inputs, [&](int id) { return values_[id].has_shape; });
    int64_t elements = 0;
    for (int i = 0; i < instruction.num_outputs(); ++i) {
      const int id = instruction.first_output + i;
      const DataType dtype = instruction.output_types[i];
      values_[id].has_shape = shapes[i].known();
      if (values_[id].has_shape) TensorOf(id) = Tensor::Borrow(dtype, shapes[i].ToShape(), nullptr);
      elements = std::max(elements, values_[id].has_shape ? TensorOf(id).size() : INT64_MAX);
      values_[id].in_arena = values_[id].has_shape && SizeOf(dtype) > 0 && !HoldsPointers(dtype) &&
                             !instruction.Has(Trait::kPassesTensors | Trait::kView) && !program_.values[id].escapes &&
                             TensorOf(id).byte_size() <= MaxTensorBytes();
    }
    if (!step.is_checked) return;
    if ((elements <= kLargestPlanConstant || instruction.Has(Trait::kView)) && ComputeAhead(instruction)) {
      step.is_needed = false;
    } else if (instruction.Has(Trait::kView)) {
      PlanView(instruction, step);
    } else {
      AddCost(instruction, step);
    }
  }

  bool ComputeAhead(const Instruction& instruction) {
    const bool known = instruction.Has(Trait::kShapeOnly) ||
                       std::ranges::all_of(instruction.inputs, [&](int id) { return values_[id].is_fixed; });
    if (!instruction.is_foldable || !known) return false;
    std::vector<const Tensor*> inputs;
    for (const int id : instruction.inputs) inputs.push_back(&TensorOf(id));
    try {
      int id = instruction.first_output;
      for (Tensor& output : Evaluate(instruction, inputs)) {
        TensorOf(id) = std::move(output);
        values_[id++] = {.has_shape = true, .is_fixed = true};
      }
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  // A view of arena memory is only an address, and needs no step.
  void PlanView(const Instruction& instruction, StepPlan& step) {
    ValuePlan& view = values_[instruction.first_output];
    if (!view.has_shape || !values_[instruction.inputs[0]].in_arena) return;
    view.in_arena = true;
    view.parent = instruction.inputs[0];
    step.is_needed = false;
  }

  void AddCost(const Instruction& instruction, const StepPlan& step) {
    plan_.cycles_ += kCyclesPerStep + step.facts.multiplies / kMultipliesPerCycle;
    plan_.multiplies_ += step.facts.multiplies;
    for (int i = 0; i < instruction.num_outputs(); ++i) {
      const int id = instruction.first_output + i;
      if (values_[id].has_shape) plan_.cycles_ += kCyclesPerElement * static_cast<double>(TensorOf(id).size());
    }
    for (const int id : instruction.inputs) {
      const Tensor& input = TensorOf(id);
      if (values_[id].is_fixed && step.facts.multiplies > 0) plan_.weight_bytes_ += input.byte_size();
      if (!values_[id].is_fixed && input.dtype() == DataType::kString) {
        plan_.cycles_ += kCyclesPerString * static_cast<double>(input.size());
      }
    }
  }

  // Has the producers of a concatenation's inputs write straight into it. Outer joins go first.
  void PlaceInsideJoin(int place) {
    const Instruction& instruction = program_.instructions[place];
    StepPlan& step = steps_[place];
    const int joined = instruction.first_output;
    if (!step.is_checked || !step.is_needed || step.facts.join_axis < 0 || !values_[joined].in_arena) return;
    const Tensor& output = TensorOf(joined);
    if (output.size() == 0) return;
    const int64_t rows = output.shape().Product(0, step.facts.join_axis);
    int64_t column = 0;
    int placed = 0;
    for (int i = 0; i < step.facts.join_count; ++i) {
      const int input = instruction.inputs[step.facts.join_first + i];
      const int root = RootOf(input);
      if (values_[input].in_arena && program_.values[root].uses == 1 && (rows == 1 || WritesRows(root, rows))) {
        values_[root].parent = joined;
        values_[root].offset = column * output.element_size();
        values_[root].row_stride = rows == 1 ? 0 : output.size() / rows;
        ++placed;
      }
      column += TensorOf(input).size() / rows;
    }
    step.is_needed = placed < step.facts.join_count;
  }

  bool WritesRows(int id, int64_t rows) const {
    const Instruction& producer = program_.instructions[program_.values[id].producer];
    return producer.Has(Trait::kStridedOutput) && producer.first_output == id && TensorOf(id).rank() > 0 &&
           TensorOf(id).dim(0) == rows;
  }

  // An input whose memory the instruction's first output may take over, or -1.
  int InputToOverwrite(int place) const {
    const Instruction& instruction = program_.instructions[place];
    if (!instruction.op->is_elementwise() && !instruction.Has(Trait::kInPlace)) return -1;
    const Tensor& output = TensorOf(instruction.first_output);
    for (const int id : instruction.inputs) {
      const int root = RootOf(id);
      if (values_[id].in_arena && program_.values[root].last_use == place && TensorOf(id).size() == output.size() &&
          TensorOf(id).element_size() == output.element_size()) {
        return root;
      }
    }
    return -1;
  }

  void LayOutMemory() {
    std::vector<ArenaBlock> blocks;
    for (int id = 0; id < std::ssize(values_); ++id) {
      ValuePlan& value = values_[id];
      if (!value.in_arena || value.parent >= 0) continue;
      const int place = program_.values[id].producer;
      const bool is_first = program_.instructions[place].first_output == id;
      if (is_first && steps_[place].is_checked) value.parent = InputToOverwrite(place);
      if (value.parent >= 0) continue;
      value.block = static_cast<int>(blocks.size());
      blocks.push_back({.bytes = TensorOf(id).byte_size(), .first = place, .last = place});
    }
    for (int id = 0; id < std::ssize(values_); ++id) {
      if (!values_[id].in_arena) continue;
      ArenaBlock& block = blocks[FindBlock(id)];
      block.first = std::min(block.first, program_.values[id].producer);
      block.last = std::max(block.last, program_.values[id].last_use);
    }
    plan_.arena_bytes_ = LayOutArena(blocks);
    for (int id = 0; id < std::ssize(values_); ++id) {
      const ValuePlan& value = values_[id];
      if (value.in_arena) plan_.arena_slots_.push_back({&TensorOf(id), blocks[value.block].offset + value.offset});
    }
  }

  // Follows parents to the block, and makes the offsets on the way relative to it.
  int FindBlock(int id) {
    absl::InlinedVector<int, 8> path;
    for (int at = id; values_[at].block < 0; at = values_[at].parent) path.push_back(at);
    for (auto at = path.rbegin(); at != path.rend(); ++at) {
      ValuePlan& value = values_[*at];
      value.block = values_[value.parent].block;
      value.offset += values_[value.parent].offset;
    }
    return values_[id].block;
  }

  void MakeSteps() {
    for (const ValuePlan& value : values_) plan_.is_transient_.push_back(!value.is_fixed && !value.in_arena);
    size_t operands = 0;
    for (const Instruction& instruction : program_.instructions) operands += instruction.inputs.size();
    plan_.operands_.reserve(operands);
    plan_.entries_.reserve(steps_.size());
    plan_.entry_of_.resize(steps_.size());
    for (size_t place = 0; place < steps_.size(); ++place) {
      const Instruction& instruction = program_.instructions[place];
      if (steps_[place].is_needed) {
        plan_.entry_of_[place] = static_cast<int>(plan_.entries_.size());
        plan_.entries_.push_back({MakeStep(instruction, steps_[place]), steps_[place].facts.multiplies});
      }
      for (const int id : instruction.releases) {
        if (!plan_.is_transient_[id]) continue;
        (plan_.entries_.empty() ? plan_.leftovers_ : plan_.entries_.back().releases).push_back(&TensorOf(id));
      }
    }
  }

  Step MakeStep(const Instruction& instruction, const StepPlan& planned) {
    Tensor* const* inputs = plan_.operands_.data() + plan_.operands_.size();
    std::vector<Step::InputPlan> input_plans;
    for (size_t i = 0; i < instruction.inputs.size(); ++i) {
      const int id = instruction.inputs[i];
      plan_.operands_.push_back(&TensorOf(id));
      input_plans.push_back(
          {.is_fixed = values_[id].is_fixed, .may_take = instruction.is_last_use[i] != 0 && plan_.is_transient_[id]});
    }
    Step step(instruction, inputs, plan_.slots_.data() + instruction.first_output, std::move(input_plans));
    for (int i = 0; i < instruction.num_outputs(); ++i) {
      const ValuePlan& value = values_[instruction.first_output + i];
      if (value.has_shape) step.Place(i, value.in_arena ? Step::Placement::kArena : Step::Placement::kShaped);
      if (i == 0) step.SetRowStride(value.row_stride);
    }
    if (planned.is_checked) step.TrustShapes();
    return step;
  }

  void FindLeftovers() {
    std::vector<bool> seen(values_.size());
    plan_.moves_result_.resize(program_.results.size());
    for (size_t i = program_.results.size(); i-- > 0;) {
      const int id = program_.results[i];
      plan_.moves_result_[i] = plan_.is_transient_[id] && !seen[id];
      if (plan_.moves_result_[i]) plan_.leftovers_.push_back(&TensorOf(id));
      seen[id] = true;
    }
    for (int id = 0; id < program_.num_feeds; ++id) {
      if (program_.values[id].last_use < 0) plan_.leftovers_.push_back(&TensorOf(id));
    }
  }

  Plan& plan_;
  const Program& program_;
  std::vector<ValuePlan> values_;
  std::vector<StepPlan> steps_;
};

Plan::Plan(std::shared_ptr<const Program> program, std::span<Tensor* const> feeds) : program_(std::move(program)) {
  Planner(*this).Build(feeds);
}

}  // namespace headrace
