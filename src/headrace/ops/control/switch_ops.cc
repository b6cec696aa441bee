#include <algorithm>

#include "headrace/ops/control/result_shapes.h"
#include "headrace/ops/op.h"

namespace headrace {
namespace {

void SwitchShape(ShapeContext& c) {
  c.InputOfRank(1, 0);
  c.SetOutputs(c.Input(0));
}

void RunSwitch(RunContext& run) {
  const int taken = run.Input(1).scalar<bool>() ? 1 : 0;
  run.SetOutput(taken, run.TakeInput(0));
}

// Only what all inputs agree on.
void MergeShape(ShapeContext& c) {
  PartialShape shape = c.Input(0);
  for (int i = 1; i < c.num_inputs(); ++i) shape = CommonShape(shape, c.Input(i));
  c.SetOutput(0, shape);
  c.SetOutput(1, PartialShape::Scalar());
}

void RunMerge(RunContext& run) {
  const auto live = static_cast<int32_t>(std::ranges::find_if(run.inputs(), &Tensor::valid) - run.inputs().begin());
  run.SetOutput(0, run.TakeInput(live));
  run.SetOutput(1, Tensor::Scalar(live));
}

void RefSelectShape(ShapeContext& c) {
  c.InputOfRank(0, 0);
  ScalarShape(c);
}

void RunRefSelect(RunContext& run) {
  const int32_t index = run.Input(0).scalar<int32_t>();
  if (index < 0 || index >= run.num_inputs() - 1) {
    throw InvalidArgument("the index is ", index, ", but there are ", run.num_inputs() - 1, " inputs");
  }
  run.SetOutput(0, run.TakeInput(1 + index));
}

void RunNothing(RunContext& /*run*/) {}

// A part of a TensorFlow 1 loop. The import raises the loop to a While, and what is left of it passes values on.
constexpr OpDef LoopPart(std::string_view name, std::string_view summary, std::string_view attrs = "T: type") {
  return {.name = name,
          .summary = summary,
          .signature = name.starts_with("Ref") ? "(data: Ref(T)) -> (output: Ref(T))" : "(data: T) -> (output: T)",
          .attrs = attrs,
          .traits = Trait::kPure | Trait::kView | Trait::kIdentity,
          .shape = UnchangedShape};
}

constexpr std::string_view kEnterAttrs =
    "T: type; frame_name: string; is_constant: bool = false; parallel_iterations: int = 10";

constexpr OpDef Switch(std::string_view name, std::string_view signature) {
  return {.name = name,
          .summary = "Sends data to the output that pred picks, and leaves the other dead.",
          .signature = signature,
          .attrs = "T: type",
          .traits = Trait::kPure | Trait::kPassesTensors | Trait::kSwitch,
          .shape = SwitchShape,
          .kernel = Plain<RunSwitch>};
}

constexpr OpDef Merge(std::string_view name, std::string_view signature) {
  return {.name = name,
          .summary = "The first input that is not dead, and its position.",
          .signature = signature,
          .attrs = "T: type; N: int >= 1",
          .traits = Trait::kPure | Trait::kPassesTensors | Trait::kMerge,
          .shape = MergeShape,
          .kernel = Plain<RunMerge>};
}

constexpr std::array kOps = {
    Switch("Switch", "(data: T, pred: bool) -> (output_false: T, output_true: T)"),
    Switch("RefSwitch", "(data: Ref(T), pred: bool) -> (output_false: Ref(T), output_true: Ref(T))"),
    Merge("Merge", "(inputs: N*T) -> (output: T, value_index: int32)"),
    Merge("RefMerge", "(inputs: Ref(N*T)) -> (output: Ref(T), value_index: int32)"),
    LoopPart("Enter", "Brings a value into a loop.", kEnterAttrs),
    LoopPart("RefEnter", "Brings a reference into a loop.", kEnterAttrs),
    LoopPart("NextIteration", "Passes a value to a loop's next iteration."),
    LoopPart("RefNextIteration", "Passes a reference to a loop's next iteration."),
    LoopPart("Exit", "Brings a value out of a loop."),
    LoopPart("RefExit", "Brings a reference out of a loop."),
    OpDef{.name = "LoopCond",
          .summary = "Marks whether a loop goes on.",
          .signature = "(input: bool) -> (output: bool)",
          .traits = Trait::kPure | Trait::kView | Trait::kIdentity,
          .shape = UnchangedShape},
    OpDef{.name = "RefSelect",
          .summary = "The reference at an index.",
          .signature = "(index: int32, inputs: Ref(N*T)) -> (output: Ref(T))",
          .attrs = "T: type; N: int >= 1",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .shape = RefSelectShape,
          .kernel = Plain<RunRefSelect>},
    OpDef{.name = "ControlTrigger",
          .summary = "A place for control edges to meet that is live even if they are dead.",
          .signature = "() -> ()",
          .traits = Trait::kPure | Trait::kIdentity,
          .kernel = Plain<RunNothing>},
};

}  // namespace

OpTable SwitchOps() { return kOps; }

}  // namespace headrace
