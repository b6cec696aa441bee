#include "headrace/ops/data/dataset_op.h"

// Ops that tell TensorFlow how to schedule or rewrite a dataset and leave its elements as they are. Our passes work on
// demand, so each of these gives its input, and what follows it sees the real source.
namespace headrace {
namespace {

void PassOn(RunContext& run) { run.SetOutput(0, TensorOf(DatasetIn(run.Input(0)))); }

template <int64_t kLeast>
void CheckAndPassOn(RunContext& run) {
  const auto value = run.Input(1).scalar<int64_t>();
  if (value < kLeast) throw InvalidArgument("input 1 is ", value, ", but must be at least ", kLeast);
  PassOn(run);
}

constexpr OpDef Hint(std::string_view name, std::string_view signature, std::string_view attrs = HEADRACE_SPEC_ATTRS) {
  return {.name = name,
          .summary = "A hint on how to run a dataset, whose elements stay as they are.",
          .signature = signature,
          .attrs = attrs,
          .traits = kMakesDataset,
          .shape = ScalarShape,
          .kernel = Plain<PassOn>};
}

// A hint whose second input is a number.
template <int64_t kLeast>
constexpr OpDef Amount(OpDef op) {
  op.shape = AllAreScalars;
  op.kernel = Plain<CheckAndPassOn<kLeast>>;
  return op;
}

constexpr std::string_view kUnary = "(input_dataset: variant) -> (handle: variant)";
constexpr std::string_view kWrapper = "(input_handle: variant) -> (output_handle: variant)";
constexpr std::string_view kOptimizeAttrs = HEADRACE_SPEC_ATTRS "; optimization_configs: list(string) = []";

constexpr OpDef kPrivatePool =
    Amount<0>(Hint("PrivateThreadPoolDataset", "(input_dataset: variant, num_threads: int64) -> (handle: variant)"));
constexpr OpDef kMaxParallelism = Amount<0>(Hint(
    "MaxIntraOpParallelismDataset", "(input_dataset: variant, max_intra_op_parallelism: int64) -> (handle: variant)"));
constexpr OpDef kNonSerializable = Hint("NonSerializableDataset", kUnary);
constexpr OpDef kChooseFastest = Hint("ChooseFastestDataset", "(input_datasets: N*variant) -> (handle: variant)",
                                      "N: int >= 2; num_experiments: int; " HEADRACE_SPEC_ATTRS);

constexpr std::array kOps = {
    Amount<kAutotune>(Hint("PrefetchDataset", "(input_dataset: variant, buffer_size: int64) -> (handle: variant)",
                           HEADRACE_SPEC_ATTRS "; slack_period: int = 0; legacy_autotune: bool = true; "
                                               "buffer_size_min: int = 0" HEADRACE_METADATA_ATTR)),
    Hint("OptionsDataset", kUnary, "serialized_options: string; " HEADRACE_SPEC_ATTRS HEADRACE_METADATA_ATTR),
    Hint("FinalizeDataset", kUnary, "has_captured_ref: bool = false; " HEADRACE_SPEC_ATTRS),
    Hint("ModelDataset", kUnary, "algorithm: int = 0; cpu_budget: int = 0; ram_budget: int = 0; " HEADRACE_SPEC_ATTRS),
    Hint("OptimizeDataset", "(input_dataset: variant, optimizations: string) -> (handle: variant)", kOptimizeAttrs),
    Hint("OptimizeDatasetV2",
         "(input_dataset: variant, optimizations_enabled: string, optimizations_disabled: string, "
         "optimizations_default: string) -> (handle: variant)",
         kOptimizeAttrs),
    Hint("RewriteDataset", "(input_dataset: variant, rewrite_name: string) -> (handle: variant)"),
    Hint("WrapDatasetVariant", kWrapper, ""),
    Hint("UnwrapDatasetVariant", kWrapper, ""),
    kPrivatePool,
    Earlier(kPrivatePool, "ExperimentalPrivateThreadPoolDataset"),
    kMaxParallelism,
    Earlier(kMaxParallelism, "ExperimentalMaxIntraOpParallelismDataset"),
    kNonSerializable,
    Earlier(kNonSerializable, "ExperimentalNonSerializableDataset"),
    kChooseFastest,
    Earlier(kChooseFastest, "ExperimentalChooseFastestDataset"),
};

}  // namespace

OpTable HintDatasetOps() { return kOps; }

}  // namespace headrace
