#include "headrace/graph/resources.h"
#include "headrace/graph/rewriter.h"
#include "headrace/ops/op.h"
#include "headrace/ops/state/variable_input.h"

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

void VariableShapeShape(ShapeContext& c) { c.SetOutput(0, {Dim()}); }

void RunVariableShape(RunContext& run) {
  const Shape shape = ExistingResourceVariable(run).Read().shape();
  StoreIndices(shape.dims(), run.AllocateOutput(0, {shape.rank()}));
}

// Takes a variable's value, which leaves it as it was before its first assignment. Not valid() if it had none.
Tensor TakeValue(Variable& variable) {
  Tensor taken;
  variable.Assign([&](Tensor& value) { std::swap(value, taken); });
  return taken;
}

// Other resources have no state in which they do not exist, and last as long as their session.
Kernel MakeDestroy(const KernelSetup& setup) {
  return [must_exist = !setup.attrs().Bool("ignore_lookup_error")](RunContext& run) {
    if (dynamic_cast<Variable*>(run.Input(0).scalar<Object*>()) == nullptr) return;
    TakeValue(must_exist ? ExistingResourceVariable(run) : run.Input(0).object<Variable>());
  };
}

Kernel MakeTemporary(const KernelSetup& setup) {
  const PartialShape& shape = setup.attrs().ShapeOf("shape");
  if (!shape.known()) throw InvalidArgument("the shape is ", shape, ", but must be fully known");
  const std::string& name = setup.attrs().String("var_name");
  return [name = name.empty() ? std::string(setup.name()) : name, shape = shape.ToShape(),
          dtype = setup.attrs().Type("dtype"), epoch = setup.resources().epoch()](RunContext& run) {
    auto variable = std::make_shared<Variable>(name, epoch);
    variable->Assign([&](Tensor& value) { value = Tensor::Zeros(dtype, shape); });
    run.SetOutput(0, Tensor::OfObject(DataType::kResource, std::move(variable)));
  };
}

Kernel MakeDestroyTemporary(const KernelSetup& setup) {
  return [name = setup.attrs().String("var_name")](RunContext& run) {
    auto& variable = run.Input(0).object<Variable>();
    Tensor value = variable.name() == name ? TakeValue(variable) : Tensor();
    if (!value.valid()) throw NotFound("there is no temporary variable ", Quote(name));
    run.SetOutput(0, std::move(value));
  };
}

Value* ValueOf(Rewriter& rw, const Node& node) {
  return rw.Add("ReadVariableOp", {node.input(0)}, {{"dtype", node.attrs.Get("dtype")}});
}

void LowerResourceGatherNd(Rewriter& rw, const Node& node) {
  rw.Replace("GatherNd", {ValueOf(rw, node), node.input(1)});
}

void LowerResourceGather(Rewriter& rw, const Node& node) {
  Value* params = ValueOf(rw, node);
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
    OpDef{.name = "ResourceGatherNd",
          .summary = "GatherNd of a variable's value.",
          .signature = "(resource: resource, indices: Tindices) -> (output: dtype)",
          .attrs = "dtype: type; Tindices: {int32, int64}",
          .traits = Trait::kReadsState,
          .lower = LowerResourceGatherNd},
    OpDef{.name = "IsVariableInitialized",
          .summary = "Whether a TensorFlow 1 variable has a value.",
          .signature = "(ref: Ref(dtype)) -> (is_initialized: bool)",
          .attrs = "dtype: type",
          .traits = Trait::kReadsState,
          .shape = ScalarShape,
          .kernel = Plain<RunIsInitialized>},
    OpDef{.name = "VariableShape",
          .summary = "The shape of a variable's value.",
          .signature = "(input: resource) -> (output: out_type)",
          .attrs = "out_type: {int32, int64} = int32",
          .traits = Trait::kReadsState,
          .shape = VariableShapeShape,
          .kernel = Plain<RunVariableShape>},
    OpDef{.name = "DestroyResourceOp",
          .summary = "Frees a variable's value. Other resources last as long as the session.",
          .signature = "(resource: resource) -> ()",
          .attrs = "ignore_lookup_error: bool = true",
          .traits = Trait::kWritesState,
          .kernel = MakeDestroy},
    OpDef{.name = "TemporaryVariable",
          .summary = "A TensorFlow 1 variable that lasts for one run.",
          .signature = "() -> (ref: Ref(dtype))",
          .attrs = "shape: shape; dtype: type; var_name: string = ''",
          .traits = Trait::kReadsState | Trait::kPassesTensors,
          .shape = ScalarShape,
          .kernel = MakeTemporary},
    OpDef{.name = "DestroyTemporaryVariable",
          .summary = "The last value of a temporary variable.",
          .signature = "(ref: Ref(T)) -> (value: T)",
          .attrs = "T: type; var_name: string",
          .traits = kWrite,
          .kernel = MakeDestroyTemporary},
};

}  // namespace

OpTable VariableOps() { return kOps; }

}  // namespace headrace
