// Running a model by the names of its signatures.
#include <algorithm>

#include "headrace/model/likely_signature.h"
#include "headrace/model/model.h"
#include "headrace/runtime/runtime.h"

namespace headrace {
namespace {

std::string NamesOf(const std::vector<TensorSpec>& specs) {
  std::vector<std::string> names;
  for (const TensorSpec& spec : specs) names.push_back(Quote(spec.name));
  return names.empty() ? "none" : StrJoin(names);
}

// One of `specs` by its own name or its tensor's, or else any tensor of the graph. It goes by the name given.
TensorSpec FindSpec(const IndexedGraph& graph, const std::vector<TensorSpec>& specs, const std::string& name,
                    std::string_view role) {
  auto found = std::ranges::find(specs, name, &TensorSpec::name);
  if (found == specs.end()) found = std::ranges::find(specs, ToString(TensorName::Parse(name)), &TensorSpec::tensor);
  if (found == specs.end() && graph.FindNode(TensorName::Parse(name).node) == nullptr) {
    throw NotFound("the model has no ", role, " or tensor ", Quote(name), "; its ", role, "s are ", NamesOf(specs));
  }
  TensorSpec spec = found != specs.end() ? *found : SpecOfTensor(graph, name);
  spec.name = name;
  return spec;
}

}  // namespace

const ModelSignature& Model::SignatureOrNone(const std::string& name) const {
  static const ModelSignature none;
  return name.empty() && signatures_.empty() ? none : signature(name);
}

TensorSpec Model::FindInput(const std::string& signature_name, const std::string& name) const {
  return FindSpec(*runtime_->environment().graph, SignatureOrNone(signature_name).inputs, name, "input");
}

ModelSignature Model::Select(const std::string& signature_name, const std::vector<std::string>& inputs,
                             const std::vector<std::string>& outputs) const {
  const Environment environment = runtime_->environment();
  const ModelSignature& whole = outputs.empty() ? signature(signature_name) : SignatureOrNone(signature_name);
  ModelSignature selected{.inputs = {}, .outputs = outputs.empty() ? whole.outputs : std::vector<TensorSpec>()};
  for (const std::string& name : outputs)
    selected.outputs.push_back(FindSpec(*environment.graph, whole.outputs, name, "output"));
  for (const std::string& name : inputs)
    selected.inputs.push_back(FindSpec(*environment.graph, whole.inputs, name, "input"));
  const bool is_cut = !outputs.empty() || std::ranges::any_of(selected.inputs, [&](const TensorSpec& input) {
    return std::ranges::find(whole.inputs, input.tensor, &TensorSpec::tensor) == whole.inputs.end();
  });
  const auto add_others = [&](const std::vector<TensorSpec>& candidates) {
    for (const TensorSpec& input : candidates) {
      if (std::ranges::find(selected.inputs, input.tensor, &TensorSpec::tensor) == selected.inputs.end())
        selected.inputs.push_back(input);
    }
  };
  add_others(whole.inputs);
  if (!is_cut) return selected;

  // Another part of the graph may need fewer of the signature's inputs, or placeholders that it lacks.
  add_others(Placeholders(*environment.graph));
  const Graph graph = ImportRequest(environment, RequestOf(selected));
  for (size_t i = selected.inputs.size(); i-- > inputs.size();) {
    if (graph.feeds[i]->uses == 0) selected.inputs.erase(selected.inputs.begin() + static_cast<int64_t>(i));
  }
  return selected;
}

NamedTensors Model::Run(const NamedTensors& inputs, const std::string& signature_name,
                        const std::vector<std::string>& outputs) const {
  std::vector<std::string> names;
  for (const auto& [name, tensor] : inputs) names.push_back(name);
  const ModelSignature selected = Select(signature_name, names, outputs);
  std::vector<const Tensor*> feeds;
  std::vector<TensorSpec> missing;
  for (const TensorSpec& input : selected.inputs) {
    const auto given = inputs.find(input.name);
    const Tensor& feed = *feeds.emplace_back(given != inputs.end() ? &given->second : &input.default_value);
    if (!feed.valid()) {
      missing.push_back(input);
    } else if ((input.dtype != DataType::kInvalid && feed.dtype() != input.dtype) ||
               !input.shape.Admits(feed.shape())) {
      throw InvalidArgument("the input ", Quote(input.name), " must be ", input.dtype, input.shape, ", but is ",
                            feed.dtype(), feed.shape());
    }
  }
  if (!missing.empty())
    throw InvalidArgument("no value is given for the input", missing.size() > 1 ? "s " : " ", NamesOf(missing));
  std::vector<Tensor> results(selected.outputs.size());
  runtime_->Prepare(RequestOf(selected))->Run(feeds, results);
  NamedTensors named;
  for (size_t i = 0; i < results.size(); ++i) named.emplace(selected.outputs[i].name, std::move(results[i]));
  return named;
}

}  // namespace headrace
