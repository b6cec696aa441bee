#include <algorithm>

#include "headrace/api/attr_inference.h"
#include "headrace/api/literal_type.h"

namespace headrace {
namespace {

void CheckLength(const ArgDef& arg, const InputList& inputs, Attrs& attrs) {
  if (!arg.number_attr.empty() && !attrs.Has(arg.number_attr)) attrs.Set(arg.number_attr, std::ssize(inputs));
  if (!arg.type_list_attr.empty() && !attrs.Has(arg.type_list_attr)) {
    std::vector<DataType> types;
    for (const Input& input : inputs) types.push_back(input.dtype());
    attrs.Set(arg.type_list_attr, std::move(types));
  }
  if (const int length = ArgLength(arg, attrs); length != std::ssize(inputs)) {
    throw InvalidArgument("got ", inputs.size(), " tensors, but expected ", length);
  }
}

// Where only literals say what a type is, and the op does not take theirs, it is one that the op does take: the 4 of
// Sqrt(4) is a float, and the {} of Reshape(x, {}) is int32.
DataType TypeFor(const AttrDef& attr, std::span<const Input* const> inputs) {
  const DataType common = CommonType(inputs);
  const std::vector<DataType>& allowed = attr.allowed.types;
  const auto is_literal = [](const Input* input) { return input->is_literal(); };
  if (allowed.empty() || std::ranges::count(allowed, common) > 0 || !std::ranges::all_of(inputs, is_literal)) {
    return common;
  }
  if (attr.default_value.kind() == AttrValue::Kind::kType) return attr.default_value.AsType();
  for (const DataType usual : {DataType::kInt32, DataType::kInt64, DataType::kFloat}) {
    if (std::ranges::count(allowed, usual) > 0) return usual;
  }
  return common;
}

void BindTypes(const Signature& signature, std::span<const InputList> args, Attrs& attrs) {
  for (const AttrDef& attr : signature.attrs) {
    if (attrs.Has(attr.name)) continue;
    std::vector<const Input*> inputs;
    for (size_t i = 0; i < args.size(); ++i) {
      if (signature.inputs[i].type_attr != attr.name) continue;
      for (const Input& input : args[i]) inputs.push_back(&input);
    }
    if (!inputs.empty()) attrs.Set(attr.name, TypeFor(attr, inputs));
  }
}

Input Typed(const Input& input, DataType dtype) {
  if (input.output() == nullptr) return input.ToTensor(dtype);
  if (input.dtype() != dtype) throw InvalidArgument("expected ", dtype, ", but got ", *input.output());
  return input;
}

}  // namespace

bool DescribesInput(const Signature& signature, const AttrDef& attr) {
  return std::ranges::any_of(signature.inputs, [&](const ArgDef& arg) {
    return arg.type_attr == attr.name || arg.type_list_attr == attr.name || arg.number_attr == attr.name;
  });
}

std::vector<Input> BindInputs(const Signature& signature, std::span<const InputList> args, Attrs& attrs) {
  if (args.size() != signature.inputs.size()) {
    std::vector<std::string_view> names;
    for (const ArgDef& arg : signature.inputs) names.push_back(arg.name);
    throw InvalidArgument("got ", args.size(), " arguments, but the op takes (", StrJoin(names), ")");
  }
  BindTypes(signature, args, attrs);
  std::vector<Input> inputs;
  for (size_t i = 0; i < args.size(); ++i) {
    const ArgDef& arg = signature.inputs[i];
    try {
      CheckLength(arg, args[i], attrs);
      if (args[i].empty()) continue;
      const std::vector<ArgType> types = ExpandArgs({&arg, 1}, attrs);
      for (size_t k = 0; k < types.size(); ++k) inputs.push_back(Typed(args[i][k], types[k].dtype));
    } catch (const Error& error) {
      throw error.In(StrCat("input ", Quote(arg.name)));
    }
  }
  return inputs;
}

}  // namespace headrace
