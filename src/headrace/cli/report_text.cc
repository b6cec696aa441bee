#include "headrace/cli/report_text.h"

#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"

namespace headrace::cli {
namespace {

using Json = nlohmann::ordered_json;

// A model's names must not reach a terminal as control codes.
std::string Shown(const std::string& name) { return absl::Utf8SafeCHexEscape(name); }

std::string Size(int64_t bytes) {
  if (bytes < 1000) return StrCat(bytes, " bytes");
  const auto size = static_cast<double>(bytes);
  return bytes < 1'000'000 ? absl::StrFormat("%.1f kB", size / 1e3) : absl::StrFormat("%.1f MB", size / 1e6);
}

PartialShape FeatureShape(const Field& feature) {
  return feature.form == Field::Form::kDense ? feature.row_shape : PartialShape::OfRank(1);
}

std::string SignatureAsText(const ModelReport::Entry& entry) {
  int width = 0;
  for (const auto* specs : {&entry.signature.inputs, &entry.signature.outputs}) {
    for (const TensorSpec& spec : *specs) width = std::max(width, static_cast<int>(spec.name.size()));
  }
  std::string text;
  const auto add = [&](const char* role, const TensorSpec& spec) {
    text += absl::StrFormat("  %-7s %-*s  %-18s %s\n", role, width, Shown(spec.name), StrCat(spec.dtype, spec.shape),
                            Shown(spec.tensor));
  };
  for (const TensorSpec& input : entry.signature.inputs) {
    add("input", input);
    const auto features = entry.features.find(input.name);
    if (features == entry.features.end()) continue;
    for (const Field& feature : features->second) {
      text += StrCat("          tf.Example feature ", Shown(feature.name), ": ", feature.dtype, FeatureShape(feature),
                     feature.is_optional() ? ", optional\n" : "\n");
    }
  }
  for (const TensorSpec& output : entry.signature.outputs) add("output", output);
  if (!entry.unsupported.empty()) text += StrCat("  cannot run without ", Shown(StrJoin(entry.unsupported)), "\n");
  if (!entry.fault.empty()) text += StrCat("  cannot run: ", entry.fault, "\n");
  return text;
}

// Null for what is unknown.
Json ShapeAsJson(const PartialShape& shape) {
  Json sizes = shape.has_rank() ? Json::array() : Json();
  for (const Dim dim : shape) sizes.push_back(dim.known() ? Json(dim.value()) : Json());
  return sizes;
}

Json SpecsAsJson(const std::vector<TensorSpec>& specs) {
  Json object = Json::object();
  for (const TensorSpec& spec : specs)
    object[spec.name] = {{"dtype", ToString(spec.dtype)}, {"shape", ShapeAsJson(spec.shape)}, {"tensor", spec.tensor}};
  return object;
}

}  // namespace

std::string ReportAsText(const ModelReport& report) {
  constexpr size_t kLineWidth = 100;
  std::string text =
      report.is_saved_model ? StrCat("SavedModel, tags {", Shown(StrJoin(report.tags)), "}") : "Frozen graph";
  if (!report.tensorflow_version.empty()) text += ", written by TensorFlow " + Shown(report.tensorflow_version);
  text +=
      StrCat("\n", report.num_nodes, " nodes, ", report.num_functions, " functions; graph ", Size(report.graph_bytes),
             ", checkpoint ", Size(report.checkpoint_bytes), ", assets ", Size(report.asset_bytes), "\n");
  for (const auto& [name, entry] : report.signatures) {
    text += StrCat("\n", report.is_saved_model ? "Signature " + Shown(name) : "Likely inputs and outputs", "\n",
                   SignatureAsText(entry));
  }
  text += "\nOps that loading and running need\n";
  std::string line = " ";
  for (const auto& [op, count] : report.ops) {
    const std::string item = StrCat(" ", Shown(op), " (", count, ")");
    if (line.size() + item.size() > kLineWidth) text += std::exchange(line, " ") + "\n";
    line += item;
  }
  return StrCat(text, line,
                "\n\nUnsupported: ", report.unsupported.empty() ? "none" : Shown(StrJoin(report.unsupported)), "\n");
}

std::string ReportAsJson(const ModelReport& report) {
  Json signatures = Json::object();
  for (const auto& [name, entry] : report.signatures) {
    Json& signature = signatures[name] = {{"inputs", SpecsAsJson(entry.signature.inputs)},
                                          {"outputs", SpecsAsJson(entry.signature.outputs)},
                                          {"unsupported", entry.unsupported}};
    if (!entry.fault.empty()) signature["fault"] = entry.fault;
    for (const auto& [input, features] : entry.features) {
      for (const Field& feature : features) {
        signature["inputs"][input]["features"][feature.name] = {{"dtype", ToString(feature.dtype)},
                                                                {"shape", ShapeAsJson(FeatureShape(feature))},
                                                                {"optional", feature.is_optional()}};
      }
    }
  }
  const Json json = {
      {"format", report.is_saved_model ? "SavedModel" : "GraphDef"},
      {"tags", report.tags},
      {"tensorflow_version", report.tensorflow_version},
      {"nodes", report.num_nodes},
      {"functions", report.num_functions},
      {"bytes",
       {{"graph", report.graph_bytes}, {"checkpoint", report.checkpoint_bytes}, {"assets", report.asset_bytes}}},
      {"signatures", signatures},
      {"ops", report.ops},
      {"unsupported", report.unsupported}};
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace headrace::cli
