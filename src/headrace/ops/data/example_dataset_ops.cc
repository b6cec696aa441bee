#include "headrace/ops/data/dataset_op.h"
#include "headrace/ops/parsing/example_spec.h"
#include "headrace/ops/ragged/ragged_variant.h"
#include "headrace/ops/sparse/serialized_sparse.h"

namespace headrace {
namespace {

// Each element is a batch of records, and gives a component for each feature, in the order of their keys.
class ParseExampleDataset final : public Transformation {
 public:
  explicit ParseExampleDataset(const DatasetNode& node)
      : Transformation(node), parser_(ExampleSpec::OfNode("ParseExampleDataset", node.attrs(), node.inputs())) {
    node.Tunable(1, 1, "num_parallel_calls");
    for (const FeatureSpec& feature : parser_.features()) {
      if (!by_key_.emplace(feature.key, &feature).second) {
        throw InvalidArgument("the key ", Quote(feature.key), " is asked for twice");
      }
    }
  }

  int64_t Cardinality(const RunState& state, Effort effort) const override {
    return input_->Cardinality(state, effort);
  }

 private:
  // The strings of all components, as one vector.
  static Tensor RecordsIn(const Element& element) {
    std::vector<std::string_view> records;
    for (const Tensor& part : element) {
      if (part.dtype() != DataType::kString) throw InvalidArgument("records must be strings, but are ", part.dtype());
      if (element.size() == 1) return part.View({part.size()});
      std::ranges::copy(part.values<std::string_view>(), std::back_inserter(records));
    }
    return Tensor::Vector<std::string_view>(records);
  }

  static Tensor ComponentOf(const FeatureSpec& feature, std::vector<Tensor>& parsed) {
    Tensor& values = parsed[feature.values_output];
    if (feature.kind == FeatureSpec::Kind::kDense) return std::move(values);
    if (feature.kind == FeatureSpec::Kind::kRagged) {
      const auto ragged = std::make_shared<RaggedVariant>();
      ragged->splits = {parsed[feature.splits_output]};
      ragged->values = std::move(values);
      return Tensor::OfObject(DataType::kVariant, ragged);
    }
    return SerializeSparse({parsed[feature.indices_output], values, parsed[feature.shape_output]}, DataType::kVariant);
  }

  IteratorPtr MakeIterator(const RunState& state) const override {
    return IteratorOf([this, input = input_->Iterate(state)](const RunState& state, Element& element) {
      if (!input->Next(state, element)) return false;
      std::vector<Tensor> parsed = parser_.Parse(RecordsIn(element));
      element.clear();
      for (const auto& [key, feature] : by_key_) element.push_back(ComponentOf(*feature, parsed));
      return true;
    });
  }

  ExampleSpec parser_;
  std::map<std::string_view, const FeatureSpec*> by_key_;
};

#define HEADRACE_EXAMPLE_ATTRS                                                                                       \
  "sparse_keys: list(string) >= 0; dense_keys: list(string) >= 0; sparse_types: list({float, int64, string}) >= 0; " \
  "Tdense: list({float, int64, string}) >= 0; dense_shapes: list(shape) >= 0; " HEADRACE_SPEC_ATTRS
#define HEADRACE_RAGGED_ATTRS                                                                           \
  "; ragged_keys: list(string) >= 0 = []; ragged_value_types: list({float, int64, string}) >= 0 = []; " \
  "ragged_split_types: list({int32, int64}) >= 0 = []"

void ParseExampleShape(ShapeContext& c) {
  CheckScalars(c, 0, 2);
  ScalarShape(c);
}

constexpr OpDef kParse = {
    .name = "ParseExampleDataset",
    .summary = "Parses the batches of tf.Example records in a dataset.",
    .signature = "(input_dataset: variant, num_parallel_calls: int64, dense_defaults: Tdense) -> (handle: variant)",
    .attrs = HEADRACE_EXAMPLE_ATTRS "; sloppy: bool = false" HEADRACE_RAGGED_ATTRS,
    .traits = kMakesDataset,
    .shape = ParseExampleShape,
    .kernel = Makes<ParseExampleDataset>};

constexpr std::array kOps = {
    kParse,
    Version(kParse, "ParseExampleDatasetV2",
            HEADRACE_EXAMPLE_ATTRS "; deterministic: string = 'default'" HEADRACE_RAGGED_ATTRS),
    Earlier(kParse, "ExperimentalParseExampleDataset", "ragged_keys"),
};

}  // namespace

OpTable ExampleDatasetOps() { return kOps; }

}  // namespace headrace
