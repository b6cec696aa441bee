#include "headrace/cli/nd4j_report.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "headrace/base/file.h"
#include "headrace/formats/op_descriptor.h"

namespace headrace::cli {
namespace {

struct Verdict {
  std::string op;
  int nodes = 0;
  std::string nd4j_op = {};      // Empty if there is no rule.
  std::string declaration = {};  // Empty if ND4J has no such op.

  bool imports() const { return !declaration.empty(); }
};

// Parsers pass over fields that they do not know, so a file of another kind reads as an empty one.
template <class Parse>
auto ReadItems(const std::string& path, std::string_view what, const Parse& parse) {
  const std::string bytes = ReadFile(path);
  try {
    auto items = parse(bytes, EncodingOf(path));
    if (items.empty()) throw InvalidArgument("it holds no ", what);
    return items;
  } catch (const Error& error) {
    throw error.In(Quote(path));
  }
}

std::vector<Verdict> Judge(const ModelReport& model, const Nd4jFiles& files) {
  const OpDescriptorList descriptors{ReadItems(
      files.ops, "op descriptors",
      [](std::string_view bytes, Encoding encoding) { return OpDescriptorList::Parse(bytes, encoding).ops; })};
  const auto rules = ReadItems(files.rules, "rules for TensorFlow", [](std::string_view bytes, Encoding encoding) {
    std::vector<Nd4jMapping> all = ParseNd4jMappings(bytes, encoding);
    std::erase_if(all, [](const Nd4jMapping& rule) { return rule.framework != "tensorflow"; });
    return all;
  });
  std::vector<Verdict> verdicts;
  for (const auto& [op, nodes] : model.ops) {
    Verdict& verdict = verdicts.emplace_back(Verdict{op, nodes});
    const auto rule = std::ranges::find(rules, op, &Nd4jMapping::source_op);
    if (rule == rules.end()) continue;
    verdict.nd4j_op = rule->nd4j_op;
    if (const OpDescriptor* target = descriptors.Find(rule->nd4j_op))
      verdict.declaration = ToString(target->declaration);
  }
  return verdicts;
}

std::string Outcome(const Verdict& verdict) {
  if (verdict.nd4j_op.empty()) return "no: there is no rule for it";
  if (!verdict.imports()) return StrCat("no: its rule gives ", verdict.nd4j_op, ", which has no descriptor");
  return StrCat(verdict.nd4j_op, " (", verdict.declaration, ")");
}

std::string AsText(const std::vector<Verdict>& verdicts, bool is_saved_model) {
  constexpr const char* kRow = "%-32s %6s  %s\n";
  std::string text = absl::StrFormat(kRow, "TensorFlow op", "Nodes", "SameDiff imports it as");
  for (const Verdict& verdict : verdicts) {
    text += absl::StrFormat(kRow, absl::Utf8SafeCHexEscape(verdict.op), StrCat(verdict.nodes),
                            absl::Utf8SafeCHexEscape(Outcome(verdict)));
  }
  text += StrCat("\nSameDiff can import ", std::ranges::count_if(verdicts, &Verdict::imports), " of the model's ",
                 verdicts.size(), " ops.\n");
  if (is_saved_model)
    text += "It reads frozen graphs: freezing this model removes the ops that restore and read variables.\n";
  return text;
}

std::string AsJson(const std::vector<Verdict>& verdicts) {
  using Json = nlohmann::ordered_json;
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json ops = Json::object();
  for (const Verdict& verdict : verdicts) {
    ops[verdict.op] = {{"nodes", verdict.nodes},
                       {"imports", verdict.imports()},
                       {"nd4j_op", or_null(verdict.nd4j_op)},
                       {"declaration", or_null(verdict.declaration)}};
  }
  return ops.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace

std::string Nd4jReport(const ModelReport& model, const Nd4jFiles& files, bool as_json) {
  const std::vector<Verdict> verdicts = Judge(model, files);
  return as_json ? AsJson(verdicts) : AsText(verdicts, model.is_saved_model);
}

}  // namespace headrace::cli
