#include "headrace/ops/data/dataset_op.h"
#include "headrace/ops/lookup/table.h"

// Ops that make tensors of a dataset without an iterator of the caller's.
namespace headrace {
namespace {

Element Reduce(const DatasetNode& node) {
  const int width = node.Length("Tstate");
  const BoundFunction function = node.Bind("f", 1 + width);
  Element total = node.Inputs(1, width);
  const IteratorPtr input = node.Source()->Iterate(node.state());
  for (Element element; input->Next(node.state(), element);) {
    std::ranges::move(element, std::back_inserter(total));
    total = function(node.state(), std::move(total));
    if (std::ssize(total) != width) {
      throw InvalidArgument("the state has ", width, " components, but the function gives ", total.size());
    }
  }
  return total;
}

Element SingleElement(const DatasetNode& node) {
  std::vector<Element> elements = node.Source()->Iterate(node.state())->NextFew(node.state(), 2);
  if (elements.size() == 1) return std::move(elements[0]);
  throw InvalidArgument("the dataset must have one element, but has ", elements.empty() ? "none" : "more");
}

Element ElementAtIndex(const DatasetNode& node) { return node.Source()->At(node.state(), node.Int(1)); }

void ElementAtIndexShape(ShapeContext& c) {
  c.InputOfRank(1, 0);
  ElementShapes(c);
}

Kernel MakeCardinality(const KernelSetup& setup) {
  // A CardinalityOptions message whose one field, compute_level, is CARDINALITY_COMPUTE_MODERATE.
  const AttrValue* options = setup.attrs().Find("cardinality_options");
  const bool tries_harder = options != nullptr && options->AsString() == "\x08\x02";
  return [effort = tries_harder ? Dataset::Effort::kModerate : Dataset::Effort::kLow](RunContext& run) {
    run.Output<int64_t>(0)[0] = DatasetIn(run.Input(0))->Cardinality(run.state(), effort);
  };
}

Element InitializeTable(const DatasetNode& node) {
  auto& table = node.Input(0).object<Table>();
  const DatasetPtr pairs = node.Source(1);
  const std::vector<DataType>& types = pairs->spec().types;
  if (types.size() != 2) throw InvalidArgument("a table needs keys and values, but got ", types.size(), " components");
  table.CheckTypes(types[0], types[1]);
  ElementSpec{types, {PartialShape::Scalar(), PartialShape::Scalar()}}.Check(pairs->spec());
  Element columns = {Tensor(types[0], {0}), Tensor(types[1], {0})};
  pairs->Iterate(node.state())->NextBatch(node.state(), INT64_MAX, columns);
  ElementSpec{types, {{Dim()}, {Dim()}}}.Check(columns);
  table.Import(columns[0], columns[1]);
  return {};
}

constexpr OpDef kCardinality = {.name = "DatasetCardinality",
                                .summary = "The number of elements in a dataset: -1 if endless, and -2 if unknown.",
                                .signature = "(input_dataset: variant) -> (cardinality: int64)",
                                .attrs = "cardinality_options: string = ''",
                                .traits = Trait::kReadsState,
                                .shape = AllAreScalars,
                                .kernel = MakeCardinality};

constexpr std::array kOps = {
    OpDef{.name = "ReduceDataset",
          .summary = "Folds the elements of a dataset into one.",
          .signature = "(input_dataset: variant, initial_state: Tstate, other_arguments: Targuments) -> (components: "
                       "output_types)",
          .attrs = "f: func; Tstate: list(type) >= 1; Targuments: list(type) >= 0; " HEADRACE_SPEC_ATTRS
                   "; use_inter_op_parallelism: bool = true" HEADRACE_METADATA_ATTR,
          .traits = kRunsDataset,
          .shape = ElementShapes,
          .kernel = Reads<Reduce>},
    OpDef{.name = "DatasetToSingleElement",
          .summary = "The only element of a dataset.",
          .signature = "(dataset: variant) -> (components: output_types)",
          .attrs = HEADRACE_SPEC_ATTRS HEADRACE_METADATA_ATTR,
          .traits = kRunsDataset,
          .shape = ElementShapes,
          .kernel = Reads<SingleElement>},
    OpDef{.name = "GetElementAtIndex",
          .summary = "The element of a dataset at an index.",
          .signature = "(dataset: variant, index: int64) -> (components: output_types)",
          .attrs = HEADRACE_SPEC_ATTRS,
          .traits = kRunsDataset,
          .shape = ElementAtIndexShape,
          .kernel = Reads<ElementAtIndex>},
    kCardinality,
    Earlier(kCardinality, "ExperimentalDatasetCardinality", "cardinality_options"),
    OpDef{.name = "InitializeTableFromDataset",
          .summary = "Fills a lookup table from a dataset of keys and values.",
          .signature = "(table_handle: resource, dataset: variant) -> ()",
          .traits = kRunsDataset,
          .shape = [](ShapeContext& c) { c.InputOfRank(1, 0); },
          .kernel = Reads<InitializeTable>},
};

}  // namespace

OpTable ReduceDatasetOps() { return kOps; }

}  // namespace headrace
