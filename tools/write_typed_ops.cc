// Writes headrace/ops.h, which has a class for each op of the registry: write_typed_ops FILE

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>
#include <set>

#include "absl/strings/ascii.h"
#include "headrace/api/attr_inference.h"
#include "headrace/api/op_catalog.h"
#include "headrace/base/file.h"
#include "headrace/ops/registry.h"

namespace headrace {
namespace {

using Kind = AttrValue::Kind;

// What TensorFlow's C++ and Java APIs call some ops.
constexpr auto kAliases = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"CsvDataset", "CSVDataset"},
    {"CsvDatasetV2", "CSVDatasetV2"},
    {"DecodeCsv", "DecodeCSV"},
    {"ExperimentalCsvDataset", "ExperimentalCSVDataset"},
    {"Multiply", "Mul"},
    {"Negate", "Neg"},
    {"ReduceAll", "All"},
    {"ReduceAny", "Any"},
    {"ReduceMax", "Max"},
    {"ReduceMean", "Mean"},
    {"ReduceMin", "Min"},
    {"ReduceProd", "Prod"},
    {"ReduceSum", "Sum"},
    {"SetDiff1D", "ListDiff"},
    {"SetDiff1d", "ListDiff"},
    {"Subtract", "Sub"},
    {"TfRecordDataset", "TFRecordDataset"},
    {"Unstack", "Unpack"},
    {"Where3", "Select"},
});

// out_idx gives OutIdx.
std::string CamelCase(std::string_view name) {
  std::string camel;
  for (size_t i = 0; i < name.size(); ++i) {
    if (name[i] != '_') camel += i == 0 || name[i - 1] == '_' ? absl::ascii_toupper(name[i]) : name[i];
  }
  return camel;
}

std::string ParameterType(const AttrDef& attr) {
  // In the order of Kind, from kString on.
  constexpr auto kSingles =
      std::to_array<std::string_view>({"std::string_view", "int64_t", "float", "bool", "DataType",
                                       "const ShapeLiteral&", "const Tensor&", "const FunctionName&"});
  constexpr auto kElements = std::to_array<std::string_view>(
      {"std::string", "int64_t", "float", "bool", "DataType", "PartialShape", "Tensor", "FunctionName"});
  const size_t index = static_cast<size_t>(attr.kind) - static_cast<size_t>(Kind::kString);
  if (!attr.is_list) return std::string(kSingles.at(index));
  return attr.kind == Kind::kShape ? "const ShapeList&" : StrCat("const std::vector<", kElements.at(index), ">&");
}

std::string_view BaseOf(const Signature& signature) {
  if (signature.outputs.empty()) return "TypedOp";
  if (!signature.outputs.front().is_list()) return "TensorOp";
  return signature.outputs.size() == 1 ? "ListOp" : "TypedOp";
}

std::string Constructor(const OpInfo& op, const std::vector<const AttrDef*>& required, bool has_options) {
  std::string params = "const Scope& scope";
  std::vector<std::string_view> args;
  for (const ArgDef& arg : op.signature->inputs) {
    params += StrCat(arg.is_list() ? ", const InputList& " : ", const Input& ", arg.name);
    args.push_back(arg.name);
  }
  std::string attrs = has_options ? "attrs.values" : "headrace::Attrs()";
  for (const AttrDef* attr : required) {
    params += StrCat(", ", ParameterType(*attr), " ", attr->name);
    attrs += StrCat(".With(\"", attr->name, "\", ", attr->name, ")");
  }
  if (has_options) params += ", const Attrs& attrs = {}";
  return StrCat("  explicit ", op.name, "(", params, ")\n      : ", BaseOf(*op.signature), "(scope.Add(\"", op.name,
                "\", {", StrJoin(args), "}, ", attrs, ")) {}\n");
}

std::string Options(const std::vector<const AttrDef*>& optional) {
  std::string chained;
  std::string first;
  for (const AttrDef* attr : optional) {
    const std::string name = CamelCase(attr->name);
    const std::string head = StrCat("Attrs ", name, "(", ParameterType(*attr), " value)");
    chained += StrCat("    // Default: ", attr->default_value, "\n    ", head, " const { return {values.With(\"",
                      attr->name, "\", value)}; }\n");
    first += StrCat("  static ", head, " { return Attrs().", name, "(value); }\n");
  }
  return StrCat("  struct Attrs {\n", chained, "    headrace::Attrs values;\n  };\n", first);
}

std::string ClassOf(const OpInfo& op) {
  std::vector<const AttrDef*> optional;
  std::vector<const AttrDef*> required;
  std::vector<const AttrDef*> undeducible;
  for (const AttrDef& attr : op.signature->attrs) {
    if (DescribesInput(*op.signature, attr)) continue;
    if (attr.default_value.kind() != Kind::kNone) {
      optional.push_back(&attr);
      continue;
    }
    required.push_back(&attr);
    if (!IsDeducible(*FindOp(op.name), attr)) undeducible.push_back(&attr);
  }
  std::string text = StrCat("\n// ", op.summary, "\nstruct ", op.name, " : ", BaseOf(*op.signature), " {\n");
  if (!optional.empty()) text += Options(optional);
  text += Constructor(op, required, !optional.empty());
  if (undeducible != required) text += Constructor(op, undeducible, !optional.empty());
  for (const ArgDef& arg : op.signature->outputs) {
    text += StrCat(arg.is_list() ? "  OutputList " : "  Output ", arg.name,
                   arg.is_list() ? " = operation.output_list(\"" : " = operation.output(\"", arg.name, "\");\n");
  }
  return text + "};\n";
}

std::string Header() {
  std::string text =
      "// Generated from the op registry. Do not edit.\n#pragma once\n\n#include \"headrace/api/typed_op.h\"\n\n"
      "namespace headrace::ops {\n";
  std::set<std::string_view> written = {"Const"};  // It is in typed_op.h.
  for (const OpInfo& op : OpCatalog()) {
    if (written.insert(op.name).second) text += ClassOf(op);
  }
  text += "\n";
  for (const auto& [alias, name] : kAliases) {
    if (FindOp(name) != nullptr) text += StrCat("using ", alias, " = ", name, ";\n");
  }
  return text + "\n}  // namespace headrace::ops\n";
}

}  // namespace
}  // namespace headrace

int main(int argc, char** argv) try {
  if (argc != 2) throw headrace::InvalidArgument("give the file to write");
  const std::string text = headrace::Header();
  // Most changes to the engine leave the header as it is, and then nothing that includes it is compiled again.
  if (!std::filesystem::exists(argv[1]) || headrace::ReadFile(argv[1]) != text) headrace::WriteFile(argv[1], text);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "write_typed_ops: %s\n", error.what());
  return 1;
}
