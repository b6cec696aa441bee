#include "headrace/api/op_catalog.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "absl/strings/ascii.h"
#include "headrace/api/attr_inference.h"
#include "headrace/ops/registry.h"

namespace headrace {
namespace {

using Kind = AttrValue::Kind;
using Type = ArgDescriptor::Type;
using Declaration = OpDescriptor::Declaration;

// The others are those that only rewrites create.
bool IsPublic(const OpDef& op) { return !op.name.starts_with('_'); }

OpInfo InfoOf(const OpDef& op, std::string_view family) {
  return {op.name, op.summary, &SignatureOf(op), !op.Has(Trait::kPure), family};
}

std::string SimilarNames(std::string_view name) {
  constexpr size_t kMost = 8;
  const std::string wanted = absl::AsciiStrToLower(std::string(name));
  std::vector<std::string_view> names;
  for (const OpDef* op : AllOps()) {
    const bool similar = absl::AsciiStrToLower(std::string(op->name)).find(wanted) != std::string::npos;
    if (similar && IsPublic(*op) && names.size() < kMost) names.push_back(op->name);
  }
  return names.empty() ? "" : StrCat("; there is ", StrJoin(names));
}

Type TypeOf(const AttrDef& attr) {
  switch (attr.kind) {
    case Kind::kInt:
    case Kind::kShape:
      return Type::kInt64;
    case Kind::kFloat:
      return Type::kDouble;
    case Kind::kBool:
      return Type::kBool;
    case Kind::kType:
      return Type::kDataType;
    case Kind::kTensor:
      return Type::kInputTensor;
    default:
      return Type::kString;
  }
}

// Only lists of numbers and of strings have defaults that are not empty.
std::optional<Nd4jTensor> ListAsTensor(const AttrList& list) {
  if (!list.ints.empty()) return Nd4jTensor::Of(Input(list.ints).ToTensor());
  if (!list.floats.empty()) return Nd4jTensor::Of(Input(list.floats).ToTensor(DataType::kDouble));
  if (!list.strings.empty()) return Nd4jTensor::Of(Input(list.strings).ToTensor());
  return std::nullopt;
}

ArgDescriptor Describe(const OpDef& op, const AttrDef& attr) {
  const AttrValue& value = attr.default_value;
  ArgDescriptor arg{.name = attr.name,
                    .type = TypeOf(attr),
                    .is_optional = value.kind() != Kind::kNone || (attr.is_list && IsDeducible(op, attr)),
                    .is_array = attr.is_list || attr.kind == Kind::kShape};
  if (value.kind() == Kind::kInt) arg.int64_value = value.AsInt();
  if (value.kind() == Kind::kFloat) arg.double_value = value.AsFloat();
  if (value.kind() == Kind::kBool) arg.bool_value = value.AsBool();
  if (value.kind() == Kind::kType) arg.data_type_value = ToNd4j(value.AsType());
  if (value.kind() == Kind::kString) arg.string_value = value.AsString();
  if (value.kind() == Kind::kList) arg.input_value = ListAsTensor(value.AsList());
  return arg;
}

Declaration DeclarationOf(const OpDef& op, bool has_scalar_args) {
  const Signature& signature = SignatureOf(op);
  if (op.Has(Trait::kSwitch)) return Declaration::kDivergent;
  if (GetOp(op.name).family == "control") return Declaration::kLogic;
  if (op.name.find("TensorList") != std::string_view::npos || op.name.starts_with("TensorArray")) {
    return Declaration::kList;
  }
  if (signature.inputs.empty() || signature.outputs.size() != 1) return Declaration::kCustom;
  const ArgDef& in = signature.inputs.front();
  const ArgDef& out = signature.outputs.front();
  const bool broadcasts = op.is_elementwise() || op.shape == BroadcastShape;
  if (broadcasts && signature.inputs.size() == 2) {
    return out.type == DataType::kBool ? Declaration::kBroadcastableBool : Declaration::kBroadcastable;
  }
  const bool keeps_type = std::tie(in.type, in.type_attr, in.type_list_attr, in.number_attr) ==
                          std::tie(out.type, out.type_attr, out.type_list_attr, out.number_attr);
  const bool keeps_shape =
      op.shape == UnchangedShape || op.Has(Trait::kIdentity) || (broadcasts && signature.inputs.size() == 1);
  if (!keeps_type || !keeps_shape) return Declaration::kCustom;
  return has_scalar_args ? Declaration::kConfigurable : Declaration::kOp;
}

}  // namespace

std::vector<OpInfo> OpCatalog() {
  std::vector<OpInfo> ops;
  for (const OpSource& source : OpSources()) {
    for (const OpDef& op : source.table()) {
      if (IsPublic(op)) ops.push_back(InfoOf(op, source.family));
    }
  }
  std::ranges::sort(ops, {}, &OpInfo::name);
  return ops;
}

OpInfo GetOp(std::string_view name) {
  if (const OpDef* op = FindOp(name); op != nullptr && IsPublic(*op)) {
    for (const OpSource& source : OpSources()) {
      const OpTable table = source.table();
      if (std::less_equal()(table.data(), op) && std::less()(op, table.data() + table.size())) {
        return InfoOf(*op, source.family);
      }
    }
  }
  throw NotFound("headrace has no op named ", Quote(name), SimilarNames(name));
}

OpDescriptor DescribeOp(std::string_view name) {
  const OpDef& op = *FindOp(GetOp(name).name);
  const Signature& signature = SignatureOf(op);
  std::vector<ArgDescriptor> attrs;
  for (const AttrDef& attr : signature.attrs) {
    if (!DescribesInput(signature, attr)) attrs.push_back(Describe(op, attr));
  }
  // A call tells optional arguments by the length of their list, and an array takes all that is left of it.
  std::ranges::stable_sort(attrs, {},
                           [](const ArgDescriptor& arg) { return std::pair(arg.is_array, arg.is_optional); });

  OpDescriptor descriptor{.name = std::string(name), .declaration = DeclarationOf(op, !attrs.empty())};
  std::vector<ArgDescriptor>& args = descriptor.args;
  for (const ArgDef& in : signature.inputs) {
    args.push_back({.name = in.name, .type = Type::kInputTensor, .is_array = in.is_list()});
  }
  for (const ArgDef& out : signature.outputs) {
    args.push_back({.name = out.name, .type = Type::kOutputTensor, .is_array = out.is_list()});
  }
  args.insert(args.end(), attrs.begin(), attrs.end());
  std::map<Type, int> counts;
  for (ArgDescriptor& arg : args) arg.index = counts[arg.type]++;
  return descriptor;
}

OpDescriptorList DescribeOps() {
  OpDescriptorList list;
  for (const OpInfo& op : OpCatalog()) list.ops.push_back(DescribeOp(op.name));
  return list;
}

}  // namespace headrace
