#include <map>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "headrace/api/op_catalog.h"
#include "headrace/cli/commands.h"

namespace headrace::cli {
namespace {

using Ops = std::vector<OpInfo>;

// Such as "values: N*T".
std::string Describe(const ArgDef& arg) {
  const std::string attr = arg.type_attr + arg.type_list_attr;
  const std::string type =
      StrCat(arg.number_attr, arg.number_attr.empty() ? "" : "*", attr.empty() ? ToString(arg.type) : attr);
  return StrCat(arg.name, ": ", arg.is_ref ? StrCat("Ref(", type, ")") : type);
}

// Such as "out_idx: type in [int32, int64] = int32".
std::string Describe(const AttrDef& attr) {
  std::string text = StrCat(attr.name, ": ", KindName(attr));
  if (attr.allowed.size() > 0) text += StrCat(" in ", AttrValue(attr.allowed));
  if (attr.has_minimum) text += StrCat(attr.is_list ? " of length >= " : " >= ", attr.minimum);
  if (attr.default_value.kind() != AttrValue::Kind::kNone) text += StrCat(" = ", attr.default_value);
  return text;
}

template <class Item>
std::vector<std::string> DescribeAll(const std::vector<Item>& items) {
  std::vector<std::string> lines;
  for (const Item& item : items) lines.push_back(Describe(item));
  return lines;
}

std::string Explanation(const OpInfo& op) {
  std::string text = StrCat(op.name, " (", op.family, op.is_stateful ? ", stateful" : "", ")\n", op.summary, "\n");
  const auto add = [&](std::string_view title, const std::vector<std::string>& lines) {
    if (!lines.empty()) text += StrCat("\n", title, "\n  ", StrJoin(lines, "\n  "), "\n");
  };
  add("Inputs", DescribeAll(op.signature->inputs));
  add("Outputs", DescribeAll(op.signature->outputs));
  add("Attributes", DescribeAll(op.signature->attrs));
  return text;
}

std::string Listing(const Ops& ops) {
  std::string text;
  for (const OpInfo& op : ops) text += absl::StrFormat("%-32s %s\n", std::string(op.name), std::string(op.summary));
  return text;
}

std::string Markdown(const Ops& ops) {
  std::map<std::string_view, std::string> tables;
  for (const OpInfo& op : ops) {
    const std::string summary =
        absl::StrReplaceAll(std::string(op.summary), {{"|", "\\|"}, {"*", "\\*"}, {"<", "\\<"}});
    tables[op.family] += StrCat("| ", op.name, " | `(", StrJoin(DescribeAll(op.signature->inputs)), ") -> (",
                                StrJoin(DescribeAll(op.signature->outputs)), ")` | ", summary, " |\n");
  }
  std::string text = StrCat("# Ops\n\nheadrace runs these ", ops.size(),
                            " ops, under TensorFlow's names and signatures. `headrace ops NAME` also shows an op's\n"
                            "attributes and types. This page is the output of `headrace ops --format markdown`.\n");
  for (const auto& [family, rows] : tables) {
    text += StrCat("\n## ", family, "\n\n| Op | Signature | What it gives or does |\n|---|---|---|\n", rows);
  }
  return text;
}

template <Encoding kEncoding>
std::string AsOpList(const Ops& ops) {
  return SerializeOpList(ops, kEncoding);
}

template <Encoding kEncoding>
std::string AsDescriptors(const Ops& ops) {
  OpDescriptorList list;
  for (const OpInfo& op : ops) list.ops.push_back(DescribeOp(op.name));
  return list.Serialize(kEncoding);
}

std::string Text(const Ops& ops) { return ops.size() == 1 ? Explanation(ops.front()) : Listing(ops); }

std::map<std::string, std::string (*)(const Ops&)> Formats() {
  return {
      {"text", Text},
      {"markdown", Markdown},
      {"opdef", AsOpList<Encoding::kBinary>},
      {"opdef-text", AsOpList<Encoding::kText>},
      {"nd4j", AsDescriptors<Encoding::kBinary>},
      {"nd4j-text", AsDescriptors<Encoding::kText>},
  };
}

}  // namespace

std::vector<std::string> OpsFormats() {
  std::vector<std::string> names;
  for (const auto& [name, write] : Formats()) names.push_back(name);
  return names;
}

void ShowOps(const OpsArguments& arguments) {
  Print(Formats().at(arguments.format)(arguments.name.empty() ? OpCatalog() : Ops{GetOp(arguments.name)}));
}

}  // namespace headrace::cli
