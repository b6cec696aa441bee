#include <algorithm>
#include <vector>

#include "headrace/ops/control/branches.h"
#include "headrace/ops/control/result_shapes.h"
#include "headrace/ops/op.h"

namespace headrace {
namespace {

using FunctionPtr = std::shared_ptr<const Function>;

void RunToBool(RunContext& run) { run.Output<bool>(0)[0] = IsTrue(run.Input(0)); }

// A function whose arguments are the node's inputs from `first` on.
FunctionPtr Prepare(const KernelSetup& setup, const FunctionName& function, int first) {
  std::vector<const Tensor*> constants;
  for (int i = first; i < setup.num_inputs(); ++i) constants.push_back(setup.Constant(i));
  return setup.PrepareFunction(function, constants);
}

std::vector<Tensor> TakeInputs(RunContext& run, int first) {
  std::vector<Tensor> tensors;
  tensors.reserve(run.num_inputs() - first);
  for (int i = first; i < run.num_inputs(); ++i) tensors.push_back(run.TakeInput(i));
  return tensors;
}

void SetOutputs(RunContext& run, std::vector<Tensor>& tensors) {
  for (int i = 0; i < run.num_outputs(); ++i) run.SetOutput(i, std::move(tensors[i]));
}

void Call(RunContext& run, const Function& function, int first) {
  std::vector<Tensor> args = TakeInputs(run, first);
  std::vector<Tensor> results(run.num_outputs());
  function.Call(run.state(), args, results);
  SetOutputs(run, results);
}

Kernel MakeCall(const KernelSetup& setup) {
  return [function = Prepare(setup, setup.attrs().Function("f"), 0)](RunContext& run) { Call(run, *function, 0); };
}

void ResultsShape(ShapeContext& c) {
  if (!ResultShapes::AreRecorded(c.attrs())) return;
  const ResultShapes shapes(c.attrs());
  for (int i = 0; i < c.num_outputs(); ++i) c.SetOutput(i, shapes.At(i, [&](int input) { return c.Input(input); }));
}

void CaseShape(ShapeContext& c) {
  c.InputOfRank(0, 0);
  ResultsShape(c);
}

Kernel MakeBranches(const KernelSetup& setup) {
  std::vector<FunctionPtr> branches;
  for (const FunctionName& branch : BranchesOf(setup.attrs())) branches.push_back(Prepare(setup, branch, 1));
  return [branches, choose = BranchChooser(setup.attrs())](RunContext& run) {
    Call(run, *branches[choose(run.Input(0))], 1);
  };
}

Kernel MakeWhile(const KernelSetup& setup) {
  return [condition = setup.PrepareFunction(setup.attrs().Function("cond"), {}),
          body = setup.PrepareFunction(setup.attrs().Function("body"), {})](RunContext& run) {
    std::vector<Tensor> state = TakeInputs(run, 0);
    std::vector<Tensor> next(state.size());
    while (true) {
      std::ranges::transform(state, next.begin(), [](const Tensor& value) { return value.View(value.shape()); });
      Tensor verdict;
      condition->Call(run.state(), next, std::span(&verdict, 1));
      if (!IsTrue(verdict)) break;
      body->Call(run.state(), state, next);
      state.swap(next);
    }
    SetOutputs(run, state);
  };
}

void ForShape(ShapeContext& c) {
  for (int i = 0; i < 3; ++i) c.InputOfRank(i, 0);
}

Kernel MakeFor(const KernelSetup& setup) {
  return [body = setup.PrepareFunction(setup.attrs().Function("body"), {})](RunContext& run) {
    const int64_t start = run.Input(0).scalar<int32_t>();
    const int64_t limit = run.Input(1).scalar<int32_t>();
    const int64_t delta = run.Input(2).scalar<int32_t>();
    if (start != limit && (limit - start) * delta <= 0) {
      throw InvalidArgument("steps of ", delta, " do not lead from ", start, " to ", limit);
    }
    std::vector<Tensor> state = TakeInputs(run, 3);
    std::vector<Tensor> args(1 + state.size());
    for (int64_t i = start; delta > 0 ? i < limit : i > limit; i += delta) {
      args[0] = Tensor::Scalar(static_cast<int32_t>(i));
      std::ranges::move(state, args.begin() + 1);
      body->Call(run.state(), args, state);
    }
    SetOutputs(run, state);
  };
}

// It stands for a value that only the other branch of a conditional has, so nothing reads its elements.
Kernel MakeFakeParam(const KernelSetup& setup) {
  PartialShape shape = setup.attrs().ShapeOf("shape");
  if (!shape.has_rank()) shape = PartialShape::Scalar();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (!shape[axis].known()) shape.Set(axis, 0);
  }
  return [shape = shape.ToShape()](RunContext& run) { run.SetOutput(0, Tensor::Zeros(run.output_type(0), shape)); };
}

// A name that is not in the list has the index of its end, where the default branch of a Case is.
Kernel MakeDeviceIndex(const KernelSetup& setup) {
  const std::vector<std::string>& names = setup.attrs().Strings("device_names");
  const auto index = static_cast<int32_t>(std::ranges::find(names, "CPU") - names.begin());
  return [index](RunContext& run) { run.Output<int32_t>(0)[0] = index; };
}

constexpr OpDef Caller(std::string_view name, Trait purity) {
  return {.name = name,
          .summary = "Calls a function.",
          .signature = "(args: Tin) -> (output: Tout)",
          .attrs =
              "Tin: list(type) >= 0; Tout: list(type) >= 0; f: func; config: string = ''; config_proto: string = ''; "
              "executor_type: string = ''",
          .traits = purity | Trait::kPassesTensors,
          .kernel = MakeCall};
}

constexpr OpDef If(std::string_view name, Trait purity) {
  return {.name = name,
          .summary = "Calls one of two functions.",
          .signature = "(cond: Tcond, input: Tin) -> (output: Tout)",
          .attrs =
              "Tcond: type; Tin: list(type) >= 0; Tout: list(type) >= 0; then_branch: func; else_branch: func; "
              "output_shapes: list(shape) = []",
          .traits = purity | Trait::kPassesTensors,
          .shape = ResultsShape,
          .kernel = MakeBranches};
}

constexpr OpDef Case(std::string_view name, Trait purity) {
  return {.name = name,
          .summary = "Calls the function at an index, or the last one if the index is out of range.",
          .signature = "(branch_index: int32, input: Tin) -> (output: Tout)",
          .attrs =
              "Tin: list(type) >= 0; Tout: list(type) >= 0; branches: list(func) >= 1; output_shapes: list(shape) = []",
          .traits = purity | Trait::kPassesTensors,
          .shape = CaseShape,
          .kernel = MakeBranches};
}

constexpr OpDef While(std::string_view name, Trait purity) {
  return {
      .name = name,
      .summary = "Applies a body to its inputs for as long as a condition on them holds.",
      .signature = "(input: T) -> (output: T)",
      .attrs =
          "T: list(type) >= 0; cond: func; body: func; output_shapes: list(shape) = []; parallel_iterations: int = 10",
      .traits = purity | Trait::kPassesTensors,
      .shape = ResultsShape,
      .kernel = MakeWhile};
}

constexpr std::array kOps = {
    Caller("PartitionedCall", Trait::kPure),
    Caller("StatefulPartitionedCall", Trait::kNone),
    If("StatelessIf", Trait::kPure),
    If("If", Trait::kNone),
    Case("StatelessCase", Trait::kPure),
    Case("Case", Trait::kNone),
    While("StatelessWhile", Trait::kPure),
    While("While", Trait::kNone),
    OpDef{.name = "For",
          .summary = "Applies a body to its inputs once for each number of a range.",
          .signature = "(start: int32, limit: int32, delta: int32, input: T) -> (output: T)",
          .attrs = "T: list(type) >= 0; body: func",
          .traits = Trait::kPassesTensors,
          .shape = ForShape,
          .kernel = MakeFor},
    OpDef{.name = "ToBool",
          .summary = "Whether If would take a tensor as true.",
          .signature = "(input: T) -> (output: bool)",
          .attrs = "T: type",
          .traits = Trait::kPure,
          .shape = ScalarShape,
          .kernel = Plain<RunToBool>},
    OpDef{.name = "FakeParam",
          .summary = "A stand-in for a tensor that is never read.",
          .signature = "() -> (output: dtype)",
          .attrs = "dtype: type; shape: shape",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .kernel = MakeFakeParam},
    OpDef{.name = "DeviceIndex",
          .summary = "The position of the CPU in a list of device types.",
          .signature = "() -> (index: int32)",
          .attrs = "device_names: list(string)",
          .traits = Trait::kPure,
          .shape = ScalarShape,
          .kernel = MakeDeviceIndex},
};

}  // namespace

OpTable FunctionOps() { return kOps; }

}  // namespace headrace
