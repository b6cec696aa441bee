#include "headrace/graph/resources.h"
#include "headrace/graph/rewriter.h"
#include "headrace/ops/op.h"

namespace headrace {
namespace {

// A VarHandleOp of this name makes a new variable on every run.
constexpr std::string_view kAnonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

Kernel MakeHandle(const KernelSetup& setup) {
  const std::string& shared_name = setup.attrs().String("shared_name");
  const Tensor handle = Tensor::OfObject(
      DataType::kResource, setup.resources().FindOrMakeVariable(setup.attrs().String("container"),
                                                                shared_name.empty() ? setup.name() : shared_name));
  return [handle](RunContext& run) { run.SetOutput(0, handle); };
}

void LowerVarHandle(Rewriter& rw, const Node& node) {
  if (node.attrs.String("shared_name") == kAnonymous) rw.Replace("_NewVariable", {});
}

Kernel MakeNewVariable(const KernelSetup& setup) {
  return [name = std::string(setup.name()), epoch = setup.resources().epoch()](RunContext& run) {
    run.SetOutput(0, Tensor::OfObject(DataType::kResource, std::make_shared<Variable>(name, epoch)));
  };
}

void RunRead(RunContext& run) { run.SetOutput(0, run.Input(0).object<Variable>().Read()); }

void RunIsInitialized(RunContext& run) { run.Output<bool>(0)[0] = run.Input(0).object<Variable>().initialized(); }

Kernel MakeAssign(const KernelSetup& setup) {
  return [validate_shape = setup.attrs().Bool("validate_shape")](RunContext& run) {
    auto& variable = run.Input(0).object<Variable>();
    Tensor value = run.TakeInput(1);
    variable.Assign([&](Tensor& current) {
      if (current.valid() &&
          (current.dtype() != value.dtype() || (validate_shape && current.shape() != value.shape()))) {
        throw InvalidArgument("the variable ", Quote(variable.name()), " is ", current.dtype(), current.shape(),
                              ", but is assigned ", value.dtype(), value.shape());
      }
      current = std::move(value);
    });
    if (run.num_outputs() > 0) run.SetOutput(0, run.TakeInput(0));
  };
}

void LowerToNothing(Rewriter& rw, const Node& /*node*/) { rw.Forward({}); }

void LowerResourceGather(Rewriter& rw, const Node& node) {
  Value* params = rw.Add("ReadVariableOp", {node.input(0)}, {{"dtype", node.attrs.Get("dtype")}});
  const int64_t batch_dims = node.attrs.Int("batch_dims");
  rw.Replace("GatherV2", {params, node.input(1), rw.Scalar(DataType::kInt32, static_cast<double>(batch_dims))},
             {{"batch_dims", batch_dims}});
}

// A handle is the same on every run of a session, which is what purity asks.
constexpr Trait kHandle = Trait::kPure | Trait::kPassesTensors;
constexpr Trait kWrite = Trait::kWritesState | Trait::kPassesTensors;

constexpr OpDef ReferenceVariable(std::string_view name) {
  return {.name = name,
          .summary = "A TensorFlow 1 variable.",
          .signature = "() -> (ref: Ref(dtype))",
          .attrs = "shape: shape; dtype: type; container: string = ''; shared_name: string = ''",
          .traits = kHandle,
          .shape = ScalarShape,
          .kernel = MakeHandle};
}

constexpr std::array kOps = {
    OpDef{.name = "VarHandleOp",
          .summary = "A handle to the variable of a name.",
          .signature = "() -> (resource: resource)",
          .attrs =
              "container: string = ''; shared_name: string = ''; debug_name: string = ''; dtype: type; shape: shape; "
              "allowed_devices: list(string) = []",
          .traits = kHandle,
          .shape = ScalarShape,
          .kernel = MakeHandle,
          .lower = LowerVarHandle},
    OpDef{.name = "_NewVariable",
          .summary = "A handle to a variable that nothing else has.",
          .signature = "() -> (resource: resource)",
          .traits = Trait::kReadsState | Trait::kPassesTensors,
          .shape = ScalarShape,
          .kernel = MakeNewVariable},
    ReferenceVariable("VariableV2"),
    ReferenceVariable("Variable"),
    OpDef{.name = "ReadVariableOp",
          .summary = "A variable's value.",
          .signature = "(resource: resource) -> (value: dtype)",
          .attrs = "dtype: type",
          .traits = Trait::kReadsState | Trait::kPassesTensors,
          .kernel = Plain<RunRead>},
    OpDef{.name = "VarIsInitializedOp",
          .summary = "Whether a variable has a value.",
          .signature = "(resource: resource) -> (is_initialized: bool)",
          .traits = Trait::kReadsState,
          .shape = ScalarShape,
          .kernel = Plain<RunIsInitialized>},
    OpDef{.name = "AssignVariableOp",
          .summary = "Gives a variable a value.",
          .signature = "(resource: resource, value: dtype) -> ()",
          .attrs = "dtype: type; validate_shape: bool = false",
          .traits = kWrite,
          .kernel = MakeAssign},
    OpDef{.name = "Assign",
          .summary = "Gives a TensorFlow 1 variable a value.",
          .signature = "(ref: Ref(T), value: T) -> (output_ref: Ref(T))",
          .attrs = "T: type; validate_shape: bool = true; use_locking: bool = true",
          .traits = kWrite,
          .shape = ScalarShape,
          .kernel = MakeAssign},
    OpDef{.name = "DisableCopyOnRead",
          .summary = "Nothing: a read never copies a variable here.",
          .signature = "(resource: resource) -> ()",
          .traits = Trait::kReadsState,
          .lower = LowerToNothing},
    OpDef{.name = "ResourceGather",
          .summary = "GatherV2 of a variable's value.",
          .signature = "(resource: resource, indices: Tindices) -> (output: dtype)",
          .attrs = "batch_dims: int = 0; validate_indices: bool = true; dtype: type; Tindices: {int32, int64}",
          .traits = Trait::kReadsState,
          .lower = LowerResourceGather},
};

}  // namespace

OpTable VariableOps() { return kOps; }

}  // namespace headrace
