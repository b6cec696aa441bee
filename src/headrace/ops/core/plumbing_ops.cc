#include "headrace/graph/rewriter.h"
#include "headrace/graph/watcher.h"
#include "headrace/ops/op.h"

namespace headrace {
namespace {

void ConstShape(ShapeContext& c) { c.SetOutput(0, c.attrs().Get("value").AsTensor().shape()); }

Kernel MakeConst(const KernelSetup& setup) {
  return [value = setup.attrs().Get("value").AsTensor()](RunContext& run) { run.SetOutput(0, value); };
}

void PlaceholderShape(ShapeContext& c) { c.SetOutput(0, c.attrs().ShapeOf("shape")); }

void RunPlaceholder(RunContext& run) { throw InvalidArgument("it must be fed a tensor of ", run.output_type(0)); }

void IdentityShape(ShapeContext& c) {
  for (int i = 0; i < c.num_inputs(); ++i) c.SetOutput(i, c.Input(i));
  if (c.num_inputs() > 0 && c.TracksDims(0)) c.SetOutputDims(c.InputDims(0).value());
}

void RunIdentityN(RunContext& run) {
  for (int i = 0; i < run.num_inputs(); ++i) run.SetOutput(i, run.TakeInput(i));
}

Kernel MakeFail(const KernelSetup& setup) {
  return [error = *static_cast<const Error*>(setup.detail())](RunContext& /*run*/) { throw Error(error); };
}

Kernel MakeWatch(const KernelSetup& setup) {
  return [probe = *static_cast<const Watcher::Probe*>(setup.detail())](RunContext& run) { probe(run.Input(0)); };
}

constexpr OpDef PassThrough(std::string_view name, std::string_view summary, std::string_view attrs = "T: type",
                            std::string_view signature = "(input: T) -> (output: T)") {
  return {.name = name,
          .summary = summary,
          .signature = signature,
          .attrs = attrs,
          .traits = Trait::kPure | Trait::kView | Trait::kIdentity,
          .shape = IdentityShape};
}

constexpr OpDef Placeholder(std::string_view name, std::string_view attrs) {
  return {.name = name,
          .summary = "A tensor that the caller feeds.",
          .signature = "() -> (output: dtype)",
          .attrs = attrs,
          .traits = Trait::kReadsState | Trait::kPassesTensors,
          .shape = PlaceholderShape,
          .kernel = Plain<RunPlaceholder>};
}

constexpr std::array kOps = {
    OpDef{.name = "Const",
          .summary = "A constant tensor.",
          .signature = "() -> (output: dtype)",
          .attrs = "value: tensor; dtype: type",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .shape = ConstShape,
          .kernel = MakeConst},
    Placeholder("Placeholder", "dtype: type; shape: shape = ?"),
    Placeholder("PlaceholderV2", "dtype: type; shape: shape"),
    PassThrough("PlaceholderWithDefault", "Its input, unless the caller feeds it.", "dtype: type; shape: shape",
                "(input: dtype) -> (output: dtype)"),
    PassThrough("Identity", "Its input."),
    PassThrough("RefIdentity", "The reference that it is given.", "T: type", "(input: Ref(T)) -> (output: Ref(T))"),
    PassThrough("Snapshot", "Its input."),
    PassThrough("StopGradient", "Its input."),
    PassThrough("PreventGradient", "Its input.", "T: type; message: string = ''"),
    OpDef{.name = "IdentityN",
          .summary = "Its inputs.",
          .signature = "(input: T) -> (output: T)",
          .attrs = "T: list(type) >= 1",
          .traits = Trait::kPure | Trait::kPassesTensors | Trait::kIdentity,
          .shape = IdentityShape,
          .kernel = Plain<RunIdentityN>},
    OpDef{.name = "NoOp",
          .summary = "Nothing: a place for control edges to meet.",
          .signature = "() -> ()",
          .traits = Trait::kPure | Trait::kIdentity,
          .kernel = Plain<RunIdentityN>},
    OpDef{.name = "_Fail",
          .summary = "Throws the Error that is the node's detail.",
          .signature = "(inputs: Tin) -> (outputs: Tout)",
          .attrs = "Tin: list(type); Tout: list(type)",
          .traits = Trait::kReadsState | Trait::kPassesTensors,
          .kernel = MakeFail},
    OpDef{.name = "_Watch",
          .summary = "Shows its input to the Watcher::Probe that is the node's detail.",
          .signature = "(input: T) -> ()",
          .attrs = "T: type",
          .kernel = MakeWatch},
};

}  // namespace

OpTable PlumbingOps() { return kOps; }

}  // namespace headrace
