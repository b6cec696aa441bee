#include "headrace/model/table/example_fields.h"

#include <algorithm>

#include "headrace/model/likely_signature.h"
#include "headrace/ops/parsing/example_spec.h"
#include "headrace/runtime/executable.h"

namespace headrace {
namespace {

bool IsParseNode(const Node& node) {
  return node.Is("ParseExampleV2") || node.Is("ParseExample") || node.Is("ParseSingleExample");
}

// What a value is, under identities and reshapes.
const Value* Underlying(const Value* value) {
  while (value->producer != nullptr && value->producer->Has(Trait::kView | Trait::kIdentity))
    value = value->producer->input(value->index);
  return value;
}

// The node's keys and defaults, which are constants or are computed from some. Its first inputs are left empty.
std::vector<Tensor> KeysAndDefaults(const Environment& environment, const Request& request, const Node& parse) {
  const int first = parse.Is("ParseSingleExample") ? 1 : 2;
  const auto import = [&] {
    Graph graph = ImportRequest(environment, request);
    const Node* same = *std::ranges::find(graph.nodes, parse.origin.name,
                                          [](const Node* node) { return IsParseNode(*node) ? node->origin.name : ""; });
    for (Value* result : graph.results) --result->uses;
    graph.results.assign(same->inputs.begin() + first, same->inputs.end());
    for (Value* result : graph.results) ++result->uses;
    for (Node* node : graph.nodes) {
      node->pinned = false;
      node->controls.clear();
    }
    graph.Prune();
    if (std::ranges::any_of(std::exchange(graph.feeds, {}), [](const Value* feed) { return feed->uses > 0; })) {
      throw Unimplemented("the features of ", parse.origin, " depend on the model's inputs");
    }
    return graph;
  };
  std::vector<Tensor> inputs(parse.num_inputs());
  Executable(environment, import, {}).Run({}, {}, std::span(inputs).subspan(first));
  return inputs;
}

std::optional<Field> FieldOfFeature(const FeatureSpec& feature, const Node& parse, bool has_row_axis) {
  Field field{.name = feature.key,
              .dtype = feature.dtype,
              .row_shape = feature.shape,
              .has_row_axis = has_row_axis,
              .is_feature = true,
              .splits_type = feature.splits_dtype};
  std::vector<int> outputs = {feature.values_output};
  if (feature.kind == FeatureSpec::Kind::kSparse) {
    field.form = Field::Form::kSparse;
    outputs = {feature.indices_output, feature.values_output, feature.shape_output};
  } else if (feature.kind == FeatureSpec::Kind::kRagged) {
    field.form = Field::Form::kRagged;
    outputs.push_back(feature.splits_output);
  } else if (feature.default_value.valid() && feature.default_value.size() > 0) {
    field.form = feature.is_padded() ? Field::Form::kPadded : Field::Form::kDense;
    field.fallback = feature.default_value;
  }
  if (std::ranges::none_of(outputs, [&](int output) { return parse.output(output)->uses > 0; })) return std::nullopt;
  for (const int output : outputs) field.tensors.push_back(ToString(TensorName{parse.origin.name, output}));
  return field;
}

bool IsScalar(const Value& value) {
  const Node* view = value.producer;
  if (view == nullptr) return value.shape.rank() == 0;
  return view->Has(Trait::kIdentity) && IsScalar(*view->input(value.index));
}

}  // namespace

std::vector<Field> ExampleFields(const Environment& environment, const ModelSignature& signature,
                                 const TensorSpec& input) {
  if (input.dtype != DataType::kString) return {};
  const Request request = RequestOf(signature);
  const Graph graph = ImportRequest(environment, request);
  const Value* serialized = graph.feeds[std::ranges::find(request.feeds, input.tensor) - request.feeds.begin()];
  std::vector<Field> fields;
  bool is_read_otherwise = std::ranges::find(graph.results, serialized, Underlying) != graph.results.end();
  for (const Node* node : graph.nodes) {
    if (node->Has(Trait::kView | Trait::kIdentity | Trait::kShapeOnly)) continue;
    if (!IsParseNode(*node) || Underlying(node->input(0)) != serialized) {
      is_read_otherwise |= std::ranges::find(node->inputs, serialized, Underlying) != node->inputs.end();
      continue;
    }
    const std::vector<Tensor> inputs = KeysAndDefaults(environment, request, *node);
    std::vector<const Tensor*> pointers;
    for (const Tensor& tensor : inputs) pointers.push_back(&tensor);
    const ExampleSpec spec = ExampleSpec::OfNode(node->op->name, node->attrs, pointers);
    const bool has_row_axis = !node->Is("ParseSingleExample") && !IsScalar(*node->input(0));
    for (const FeatureSpec& feature : spec.features()) {
      if (std::optional<Field> field = FieldOfFeature(feature, *node, has_row_axis))
        fields.push_back(std::move(*field));
    }
  }
  if (is_read_otherwise && !fields.empty()) {
    throw Unimplemented("the model uses the bytes of the tf.Example in ", Quote(input.name),
                        " besides parsing them, so columns cannot stand in for it");
  }
  return fields;
}

}  // namespace headrace
