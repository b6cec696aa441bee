#include "headrace/graph/rewriter.h"
#include "headrace/ops/op.h"

namespace headrace {
namespace {

// A wider type takes up the last axis, and a narrower one adds it.
void BitcastShape(ShapeContext& c) {
  PartialShape shape = c.Input(0);
  const DataType type = c.attrs().Type("type");
  const int64_t from = SizeOf(c.input_type(0));
  const int64_t to = SizeOf(type);
  if (from > to) shape.Append(from / to);
  if (from < to && shape.has_rank()) {
    if (shape.rank() == 0 || shape.back().Differs(to / from)) {
      throw InvalidArgument("the shape is ", shape, ", but must end in ", to / from, " to go from ", c.input_type(0),
                            " to ", type);
    }
    c.MixesAlong(shape.back());
    shape.Erase(shape.rank() - 1);
  }
  c.SetOutput(0, shape);
}

void RunBitcast(RunContext& run) { std::copy_n(run.Input(0).bytes(), run.Input(0).byte_size(), run.Output(0).bytes()); }

void LowerToInput(Rewriter& rw, const Node& node) { rw.Forward({node.input(0)}); }

void GuaranteeConstShape(ShapeContext& c) {
  if (c.input_type(0) == DataType::kResource) throw InvalidArgument("the input is a resource, but must be a value");
  UnchangedShape(c);
}

// No op changes a tensor that another can see, so a copy is as good as the original.
constexpr OpDef SameTensor(std::string_view name, std::string_view attrs,
                           std::string_view signature = "(input: T) -> (output: T)") {
  return {.name = name,
          .summary = "Its input.",
          .signature = signature,
          .attrs = attrs,
          .traits = Trait::kPure,
          .shape = UnchangedShape,
          .lower = LowerToInput};
}

constexpr std::string_view kCopyAttrs = "T: type; tensor_name: string = ''; debug_ops_spec: list(string) = []";

constexpr std::array kOps = {
    OpDef{.name = "Bitcast",
          .summary = "The same bytes as another type.",
          .signature = "(input: T) -> (output: type)",
          .attrs = "T: {numbertype}; type: {numbertype}",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = BitcastShape,
          .kernel = Plain<RunBitcast>},
    SameTensor("DeepCopy", "T: type", "(x: T) -> (y: T)"),
    OpDef{.name = "GuaranteeConst",
          .summary = "Its input, which is not a resource.",
          .signature = "(input: T) -> (output: T)",
          .attrs = "T: type",
          .traits = Trait::kPure,
          .shape = GuaranteeConstShape,
          .lower = LowerToInput},
    SameTensor("Copy", kCopyAttrs),
    SameTensor("CopyHost", kCopyAttrs),
    // These send nothing to their debug_urls.
    SameTensor("DebugGradientIdentity", "T: type"),
    SameTensor("DebugIdentity",
               "T: type; device_name: string = ''; tensor_name: string = ''; debug_urls: list(string) = []; "
               "gated_grpc: bool = false"),
    SameTensor("DebugIdentityV2",
               "T: type; tfdbg_context_id: string = ''; op_name: string = ''; output_slot: int = -1; "
               "tensor_debug_mode: int = -1; debug_urls: list(string) = []; circular_buffer_size: int = 1000; "
               "tfdbg_run_id: string = ''"),
    SameTensor("DebugIdentityV3",
               "T: type; device_name: string = ''; tensor_name: string = ''; io_of_node: string = ''; "
               "is_input: bool = false; io_index: int = -1; debug_urls: list(string) = []; gated_grpc: bool = false"),
};

}  // namespace

OpTable CopyOps() { return kOps; }

}  // namespace headrace
