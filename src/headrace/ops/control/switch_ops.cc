#include <algorithm>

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
  for (int i = 1; i < c.num_inputs(); ++i) {
    const PartialShape other = c.Input(i);
    if (other.rank() != shape.rank()) shape = PartialShape();
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] != other[axis]) shape.Set(axis, Dim());
    }
  }
  c.SetOutput(0, shape);
  c.SetOutput(1, PartialShape::Scalar());
}

void RunMerge(RunContext& run) {
  const auto live = static_cast<int32_t>(std::ranges::find_if(run.inputs(), &Tensor::valid) - run.inputs().begin());
  run.SetOutput(0, run.TakeInput(live));
  run.SetOutput(1, Tensor::Scalar(live));
}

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
};

}  // namespace

OpTable SwitchOps() { return kOps; }

}  // namespace headrace
