#include "headrace/ops/parsing/example_spec.h"
#include "headrace/ops/parsing/parse_kernel.h"
#include "headrace/ops/sparse/sparse_tensor.h"

namespace headrace {
namespace {

using Kind = FeatureSpec::Kind;
using Inputs = std::span<const Tensor* const>;

// A feature that has a value at each step of a sequence.
struct ListSpec : FeatureSpec {
  bool may_be_missing = true;
  int lengths_output = -1;
  int inner_splits_output = -1;
};

// What attributes alone say. Only the op for a single record has no outputs for lengths.
struct Layout {
  Layout(const Attrs& attrs, bool has_lengths)
      : context(DescribeFeatures(attrs, {"context_sparse_types", "Tcontext_dense", "context_dense_shapes",
                                         "context_ragged_value_types", "context_ragged_split_types"})) {
    CheckCount(attrs, "Ncontext_sparse", "context_sparse_types");
    CheckCount(attrs, "Nfeature_list_sparse", "feature_list_sparse_types");
    CheckCount(attrs, "Nfeature_list_dense", "feature_list_dense_types");
    lists =
        DescribeFeatures(attrs, {"feature_list_sparse_types", "feature_list_dense_types", "feature_list_dense_shapes",
                                 "feature_list_ragged_value_types", "feature_list_ragged_split_types"});
    num_lengths = has_lengths ? static_cast<int>(attrs.Int("Nfeature_list_dense")) : 0;
  }

  // The lists, with their outputs numbered after the context's.
  std::vector<ListSpec> NumberedLists() const {
    const int first = NumOutputs(context);
    const auto ragged = static_cast<int>(std::ranges::count(lists, Kind::kRagged, &FeatureSpec::kind));
    std::vector<ListSpec> numbered;
    for (const FeatureSpec& feature : lists) {
      ListSpec& list = numbered.emplace_back(ListSpec{feature});
      if (list.is_padded()) throw InvalidArgument("each step of a dense list needs a full shape, not ", list.shape);
      for (int* output : {&list.values_output, &list.indices_output, &list.shape_output, &list.splits_output}) {
        if (*output >= 0) *output += first + (list.kind == Kind::kRagged ? num_lengths : 0);
      }
      if (list.kind == Kind::kDense && num_lengths > 0) list.lengths_output = list.values_output + num_lengths;
      if (list.kind == Kind::kRagged) list.inner_splits_output = list.splits_output + ragged;
    }
    return numbered;
  }

  std::vector<FeatureSpec> context;
  std::vector<FeatureSpec> lists;
  int num_lengths = 0;
};

// The steps of one list in all the records.
struct Steps {
  std::vector<EncodedFeature> all;
  RowSplits records;
};

Steps ReadSteps(const ListSpec& list, std::span<const std::string_view> messages) {
  std::vector<EncodedFeature> all;
  RowSplits records = RowSplits::OfLengths(std::ssize(messages), [&](std::span<int64_t> lengths) {
    for (size_t i = 0; i < messages.size(); ++i) {
      if (messages[i].data() == nullptr && !list.may_be_missing) {
        throw InvalidArgument("example ", i, ": the feature list ", Quote(list.key),
                              " is missing, and is not declared with allow_missing");
      }
      const int64_t before = std::ssize(all);
      ReadFeatureList(messages[i], all);
      lengths[i] = std::ssize(all) - before;
    }
  });
  for (const EncodedFeature& step : all) list.CheckType(step);
  return {std::move(all), std::move(records)};
}

void MakeDense(const ListSpec& list, const Steps& steps, const Shape& batch, std::span<Tensor> outputs) {
  const int64_t longest = steps.records.Longest();
  const int64_t stride = list.stride();
  Tensor values = Tensor::Zeros(list.dtype, batch + Shape{longest} + list.shape.ToShape());
  Tensor lengths(DataType::kInt64, batch);
  for (int64_t i = 0; i < steps.records.rows(); ++i) {
    lengths.values<int64_t>()[i] = steps.records.length(i);
    for (int64_t t = 0; t < steps.records.length(i); ++t) {
      const EncodedFeature& step = steps.all[steps.records[i] + t];
      if (step.size() != stride) {
        throw InvalidArgument("example ", i, ": step ", t, " of the feature list ", Quote(list.key), " has ",
                              step.size(), " values, but its shape is ", list.shape);
      }
      step.ReadInto(values.bytes() + (i * longest + t) * stride * values.element_size());
    }
  }
  outputs[list.values_output] = std::move(values);
  if (list.lengths_output >= 0) outputs[list.lengths_output] = std::move(lengths);
}

void MakeNested(const ListSpec& list, const Steps& steps, bool batched, std::span<Tensor> outputs) {
  const RowSplits items = RowsOf(steps.all);
  outputs[list.values_output] = JoinValues(list.dtype, steps.all, items);
  if (list.kind == Kind::kRagged) {
    outputs[list.splits_output] = steps.records.ToTensor(list.splits_dtype);
    outputs[list.inner_splits_output] = items.ToTensor(list.splits_dtype);
    return;
  }
  const std::array shape = {steps.records.rows(), steps.records.Longest(), items.Longest()};
  const int rank = batched ? 3 : 2;
  outputs[list.shape_output] = Tensor::Vector<int64_t>(std::span(shape).last(rank));
  outputs[list.indices_output] = Tensor(DataType::kInt64, {items.total(), rank});
  int64_t* index = outputs[list.indices_output].values<int64_t>().data();
  for (int64_t i = 0; i < steps.records.rows(); ++i) {
    for (int64_t t = 0; t < steps.records.length(i); ++t) {
      for (int64_t k = 0; k < items.length(steps.records[i] + t); ++k) {
        if (batched) *index++ = i;
        *index++ = t;
        *index++ = k;
      }
    }
  }
}

class SequenceSpec {
 public:
  // `optional` names the dense lists that a record may lack.
  SequenceSpec(const Layout& layout, std::span<const std::string_view> optional)
      : context_(layout.context), lists_(layout.NumberedLists()) {
    num_outputs_ = context_.num_outputs();
    for (ListSpec& list : lists_) {
      list.may_be_missing = list.kind != Kind::kDense || std::ranges::count(optional, list.key) > 0;
      slots_.try_emplace(list.key, static_cast<int>(slots_.size()));
      num_outputs_ = std::max({num_outputs_, list.values_output + 1, list.shape_output + 1, list.lengths_output + 1,
                               list.inner_splits_output + 1});
    }
  }

  std::vector<Tensor> Parse(const Tensor& serialized) const {
    std::vector<Tensor> outputs = context_.Parse(serialized);
    outputs.resize(num_outputs_);
    const std::span<const std::string_view> records = serialized.values<std::string_view>();
    std::vector<std::vector<std::string_view>> messages(slots_.size());
    FeatureFinder finder(slots_, ExamplePart::kFeatureLists);
    int64_t bytes = 0;
    for (const std::string_view record : records) {
      const std::span<const std::string_view> found = finder.Find(record);
      for (size_t slot = 0; slot < found.size(); ++slot) messages[slot].push_back(found[slot]);
      bytes += std::ssize(record);
    }
    ParallelFor(std::ssize(lists_), 4.0 * bytes / (lists_.size() + 1), [&](int64_t begin, int64_t end) {
      for (const ListSpec& list : std::span(lists_).subspan(begin, end - begin)) {
        const Steps steps = ReadSteps(list, messages[slots_.at(list.key)]);
        if (list.kind == Kind::kDense) {
          MakeDense(list, steps, serialized.shape(), outputs);
        } else {
          MakeNested(list, steps, serialized.rank() == 1, outputs);
        }
        outputs[list.values_output].Keep(serialized);
      }
    });
    return outputs;
  }

 private:
  ExampleSpec context_;
  std::vector<ListSpec> lists_;
  FeatureSlots slots_;
  int num_outputs_ = 0;
};

void SetSequenceShapes(ShapeContext& c, const PartialShape& batch, bool has_lengths) {
  const Layout layout(c.attrs(), has_lengths);
  SetFeatureShapes(c, layout.context, batch);
  const Dim rank = batch.has_rank() ? Dim(batch.rank() + 2) : Dim();
  for (const ListSpec& list : layout.NumberedLists()) {
    const PartialShape vector = {Dim()};
    c.SetOutput(list.values_output, list.kind == Kind::kDense ? batch + vector + list.shape : vector);
    if (list.lengths_output >= 0) c.SetOutput(list.lengths_output, batch);
    if (list.kind == Kind::kSparse) SetSparseOutput(c, {Dim(), rank}, list.indices_output, -1, list.shape_output);
    if (list.kind == Kind::kRagged) {
      c.SetOutput(list.splits_output, {batch.num_elements() + 1});
      c.SetOutput(list.inner_splits_output, vector);
    }
  }
}

void SequenceV2Shape(ShapeContext& c) {
  CheckNames(c, 1);
  SetSequenceShapes(c, c.Input(0), true);
}

void SequenceShape(ShapeContext& c) {
  CheckNames(c, 1);
  SetSequenceShapes(c, c.InputOfRank(0, 1), true);
}

void SingleSequenceShape(ShapeContext& c) { SetSequenceShapes(c, c.InputOfRank(0, 0), false); }

SequenceSpec DescribeV2(const Attrs& attrs, Inputs inputs) {
  Layout layout(attrs, true);
  int next = 2;
  for (std::vector<FeatureSpec>* features : {&layout.context, &layout.lists}) {
    for (const Kind kind : {Kind::kSparse, Kind::kDense, Kind::kRagged}) {
      SetKeys(*features, kind, inputs[next++]->values<std::string_view>());
    }
  }
  const std::span<const std::string_view> dense_keys = inputs[next - 2]->values<std::string_view>();
  const std::span<const bool> is_optional = inputs[next]->values<bool>();
  ShapeContext::SameDim(std::ssize(dense_keys), std::ssize(is_optional), "number of dense lists and of their flags");
  std::vector<std::string_view> optional;
  for (size_t i = 0; i < dense_keys.size(); ++i) {
    if (is_optional[i]) optional.push_back(dense_keys[i]);
  }
  SetDefaults(layout.context, inputs.subspan(next + 1));
  return {layout, optional};
}

SequenceSpec DescribeV1(const Attrs& attrs, Inputs inputs) {
  Layout layout(attrs, true);
  SetKeys(layout.context, Kind::kSparse, KeysIn(attrs, "context_sparse_keys"));
  SetKeys(layout.context, Kind::kDense, KeysIn(attrs, "context_dense_keys"));
  SetKeys(layout.lists, Kind::kSparse, KeysIn(attrs, "feature_list_sparse_keys"));
  SetKeys(layout.lists, Kind::kDense, KeysIn(attrs, "feature_list_dense_keys"));
  SetDefaults(layout.context, inputs.subspan(2));
  return {layout, KeysIn(attrs, "feature_list_dense_missing_assumed_empty")};
}

SequenceSpec DescribeSingle(const Attrs& attrs, Inputs inputs) {
  Layout layout(attrs, false);
  Inputs rest = inputs.subspan(2, inputs.size() - 3);
  SetKeys(layout.context, Kind::kSparse, TakeKeys(rest, attrs.Int("Ncontext_sparse")));
  SetKeys(layout.context, Kind::kDense, TakeKeys(rest, attrs.Int("Ncontext_dense")));
  SetKeys(layout.lists, Kind::kSparse, TakeKeys(rest, attrs.Int("Nfeature_list_sparse")));
  SetKeys(layout.lists, Kind::kDense, TakeKeys(rest, attrs.Int("Nfeature_list_dense")));
  SetDefaults(layout.context, rest);
  return {layout, inputs[1]->values<std::string_view>()};
}

constexpr std::array kOps = {
    OpDef{
        .name = "ParseSequenceExampleV2",
        .summary = "Reads the context and the feature lists of serialized tf.SequenceExample records.",
        .signature =
            "(serialized: string, debug_name: string, context_sparse_keys: string, context_dense_keys: string, "
            "context_ragged_keys: string, feature_list_sparse_keys: string, feature_list_dense_keys: string, "
            "feature_list_ragged_keys: string, feature_list_dense_missing_assumed_empty: bool, context_dense_defaults: "
            "Tcontext_dense) -> (context_sparse_indices: Ncontext_sparse*int64, context_sparse_values: "
            "context_sparse_types, context_sparse_shapes: Ncontext_sparse*int64, context_dense_values: Tcontext_dense, "
            "context_ragged_values: context_ragged_value_types, context_ragged_row_splits: context_ragged_split_types, "
            "feature_list_sparse_indices: Nfeature_list_sparse*int64, feature_list_sparse_values: "
            "feature_list_sparse_types, feature_list_sparse_shapes: Nfeature_list_sparse*int64, "
            "feature_list_dense_values: feature_list_dense_types, feature_list_dense_lengths: "
            "Nfeature_list_dense*int64, feature_list_ragged_values: feature_list_ragged_value_types, "
            "feature_list_ragged_outer_splits: feature_list_ragged_split_types, feature_list_ragged_inner_splits: "
            "feature_list_ragged_split_types)",
        .attrs = "Ncontext_sparse: int >= 0 = 0; Tcontext_dense: list({float, int64, string}) >= 0 = []; "
                 "context_sparse_types: list({float, int64, string}) >= 0 = []; context_ragged_value_types: "
                 "list({float, int64, string}) >= 0 = []; context_ragged_split_types: list({int32, int64}) >= 0 = []; "
                 "context_dense_shapes: list(shape) >= 0 = []; Nfeature_list_sparse: int >= 0 = 0; "
                 "Nfeature_list_dense: int >= 0 = 0; feature_list_dense_types: list({float, int64, string}) >= 0 = []; "
                 "feature_list_sparse_types: list({float, int64, string}) >= 0 = []; feature_list_ragged_value_types: "
                 "list({float, int64, string}) >= 0 = []; feature_list_ragged_split_types: list({int32, int64}) >= 0 = "
                 "[]; feature_list_dense_shapes: list(shape) >= 0 = []",
        .traits = Trait::kPure | Trait::kPassesTensors,
        .shape = SequenceV2Shape,
        .kernel = [](const KernelSetup& setup) { return MakeParseKernel(setup, 1, DescribeV2); }},
    OpDef{.name = "ParseSequenceExample",
          .summary = "ParseSequenceExampleV2 with the keys as attributes, and no ragged features.",
          .signature = "(serialized: string, debug_name: string, context_dense_defaults: Tcontext_dense) -> "
                       "(context_sparse_indices: Ncontext_sparse*int64, context_sparse_values: context_sparse_types, "
                       "context_sparse_shapes: Ncontext_sparse*int64, context_dense_values: Tcontext_dense, "
                       "feature_list_sparse_indices: Nfeature_list_sparse*int64, feature_list_sparse_values: "
                       "feature_list_sparse_types, feature_list_sparse_shapes: Nfeature_list_sparse*int64, "
                       "feature_list_dense_values: feature_list_dense_types, feature_list_dense_lengths: "
                       "Nfeature_list_dense*int64)",
          .attrs = "feature_list_dense_missing_assumed_empty: list(string) >= 0; context_sparse_keys: list(string) >= "
                   "0; context_dense_keys: list(string) >= 0; feature_list_sparse_keys: list(string) >= 0; "
                   "feature_list_dense_keys: list(string) >= 0; Ncontext_sparse: int >= 0 = 0; Ncontext_dense: int >= "
                   "0 = 0; Nfeature_list_sparse: int >= 0 = 0; Nfeature_list_dense: int >= 0 = 0; "
                   "context_sparse_types: list({float, int64, string}) >= 0 = []; Tcontext_dense: list({float, int64, "
                   "string}) >= 0 = []; feature_list_dense_types: list({float, int64, string}) >= 0 = []; "
                   "context_dense_shapes: list(shape) >= 0 = []; feature_list_sparse_types: list({float, int64, "
                   "string}) >= 0 = []; feature_list_dense_shapes: list(shape) >= 0 = []",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .shape = SequenceShape,
          .kernel = [](const KernelSetup& setup) { return MakeParseKernel(setup, 1, DescribeV1); }},
    OpDef{
        .name = "ParseSingleSequenceExample",
        .summary = "ParseSequenceExample for one record, with an input for each key.",
        .signature =
            "(serialized: string, feature_list_dense_missing_assumed_empty: string, context_sparse_keys: "
            "Ncontext_sparse*string, context_dense_keys: Ncontext_dense*string, feature_list_sparse_keys: "
            "Nfeature_list_sparse*string, feature_list_dense_keys: Nfeature_list_dense*string, context_dense_defaults: "
            "Tcontext_dense, debug_name: string) -> (context_sparse_indices: Ncontext_sparse*int64, "
            "context_sparse_values: context_sparse_types, context_sparse_shapes: Ncontext_sparse*int64, "
            "context_dense_values: Tcontext_dense, feature_list_sparse_indices: Nfeature_list_sparse*int64, "
            "feature_list_sparse_values: feature_list_sparse_types, feature_list_sparse_shapes: "
            "Nfeature_list_sparse*int64, feature_list_dense_values: feature_list_dense_types)",
        .attrs = "Ncontext_sparse: int >= 0 = 0; Ncontext_dense: int >= 0 = 0; Nfeature_list_sparse: int >= 0 = 0; "
                 "Nfeature_list_dense: int >= 0 = 0; context_sparse_types: list({float, int64, string}) >= 0 = []; "
                 "Tcontext_dense: list({float, int64, string}) >= 0 = []; feature_list_dense_types: list({float, "
                 "int64, string}) >= 0 = []; context_dense_shapes: list(shape) >= 0 = []; feature_list_sparse_types: "
                 "list({float, int64, string}) >= 0 = []; feature_list_dense_shapes: list(shape) >= 0 = []",
        .traits = Trait::kPure | Trait::kPassesTensors,
        .shape = SingleSequenceShape,
        .kernel =
            [](const KernelSetup& setup) { return MakeParseKernel(setup, setup.num_inputs() - 1, DescribeSingle); }},
};

}  // namespace

OpTable SequenceExampleOps() { return kOps; }

}  // namespace headrace
