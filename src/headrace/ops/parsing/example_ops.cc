#include "headrace/ops/parsing/example_spec.h"
#include "headrace/ops/parsing/parse_kernel.h"

namespace headrace {
namespace {

void ParseExampleV2Shape(ShapeContext& c) {
  CheckCount(c.attrs(), "num_sparse", "sparse_types");
  CheckNames(c, 1);
  SetFeatureShapes(c, DescribeFeatures(c.attrs()), c.Input(0));
}

void ParseExampleShape(ShapeContext& c) {
  CheckCount(c.attrs(), "Nsparse", "sparse_types");
  CheckNames(c, 1);
  SetFeatureShapes(c, DescribeFeatures(c.attrs()), c.InputOfRank(0, 1));
}

void ParseSingleExampleShape(ShapeContext& c) {
  CheckCount(c.attrs(), "num_sparse", "sparse_types");
  SetFeatureShapes(c, DescribeFeatures(c.attrs()), c.InputOfRank(0, 0));
}

Kernel MakeParse(const KernelSetup& setup, std::string_view op, int names_input) {
  return MakeParseKernel(setup, names_input, [op](const Attrs& attrs, std::span<const Tensor* const> inputs) {
    return ExampleSpec::OfNode(op, attrs, inputs);
  });
}

constexpr std::array kOps = {
    OpDef{.name = "ParseExampleV2",
          .summary = "Reads sparse, dense and ragged features from serialized tf.Example records.",
          .signature = "(serialized: string, names: string, sparse_keys: string, dense_keys: string, ragged_keys: "
                       "string, dense_defaults: Tdense) -> (sparse_indices: num_sparse*int64, sparse_values: "
                       "sparse_types, sparse_shapes: num_sparse*int64, dense_values: Tdense, ragged_values: "
                       "ragged_value_types, ragged_row_splits: ragged_split_types)",
          .attrs = "Tdense: list({float, int64, string}) >= 0; num_sparse: int >= 0; sparse_types: list({float, int64, "
                   "string}) >= 0; ragged_value_types: list({float, int64, string}) >= 0; ragged_split_types: "
                   "list({int32, int64}) >= 0; dense_shapes: list(shape) >= 0",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .shape = ParseExampleV2Shape,
          .kernel = [](const KernelSetup& setup) { return MakeParse(setup, "ParseExampleV2", 1); }},
    OpDef{.name = "ParseExample",
          .summary = "ParseExampleV2 with an input for each key, and no ragged features.",
          .signature = "(serialized: string, names: string, sparse_keys: Nsparse*string, dense_keys: Ndense*string, "
                       "dense_defaults: Tdense) -> (sparse_indices: Nsparse*int64, sparse_values: sparse_types, "
                       "sparse_shapes: Nsparse*int64, dense_values: Tdense)",
          .attrs = "Nsparse: int >= 0; Ndense: int >= 0; sparse_types: list({float, int64, string}) >= 0; Tdense: "
                   "list({float, int64, string}) >= 0; dense_shapes: list(shape) >= 0",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .shape = ParseExampleShape,
          .kernel = [](const KernelSetup& setup) { return MakeParse(setup, "ParseExample", 1); }},
    OpDef{.name = "ParseSingleExample",
          .summary = "ParseExample for one record, with the keys as attributes.",
          .signature = "(serialized: string, dense_defaults: Tdense) -> (sparse_indices: num_sparse*int64, "
                       "sparse_values: sparse_types, sparse_shapes: num_sparse*int64, dense_values: Tdense)",
          .attrs = "num_sparse: int >= 0; sparse_keys: list(string) >= 0; dense_keys: list(string) >= 0; sparse_types: "
                   "list({float, int64, string}) >= 0; Tdense: list({float, int64, string}) >= 0; dense_shapes: "
                   "list(shape) >= 0",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .shape = ParseSingleExampleShape,
          .kernel = [](const KernelSetup& setup) { return MakeParse(setup, "ParseSingleExample", -1); }},
};

}  // namespace

OpTable ExampleOps() { return kOps; }

}  // namespace headrace
