#include <algorithm>
#include <map>

#include "headrace/api/op_catalog.h"
#include "headrace/api/session.h"
#include "headrace/graph/attr_list.h"

namespace headrace {
namespace {

using Kind = AttrValue::Kind;
using Type = ArgDescriptor::Type;
using Values = std::vector<AttrValue>;
// By the name of their argument.
using NamedValues = std::map<std::string, Values>;

// ND4J has one list for the integers of both sizes, and one for the floats.
Type ListOf(Type type) { return type == Type::kInt32 ? Type::kInt64 : type == Type::kFloat ? Type::kDouble : type; }

Values ElementsOf(const Tensor& tensor) {
  Values values;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (tensor.dtype() == DataType::kString) {
      values.emplace_back(tensor.values<std::string_view>()[i]);
    } else if (tensor.dtype() == DataType::kDouble) {
      values.emplace_back(tensor.values<double>()[i]);
    } else if (tensor.dtype() == DataType::kFloat) {
      values.emplace_back(tensor.values<float>()[i]);
    } else if (tensor.dtype() == DataType::kBool) {
      values.emplace_back(tensor.values<bool>()[i]);
    } else {
      values.emplace_back(tensor.IntAt(i));
    }
  }
  return values;
}

// Empty if the descriptor has none, which leaves the op's own.
Values DefaultOf(const ArgDescriptor& arg) {
  if (arg.type == Type::kInputTensor) return arg.input_value ? Values{arg.input_value->ToTensor()} : Values();
  if (arg.is_array) return arg.input_value ? ElementsOf(arg.input_value->ToTensor()) : Values();
  switch (ListOf(arg.type)) {
    case Type::kInt64:
      return {arg.int64_value};
    case Type::kDouble:
      return {arg.double_value};
    case Type::kBool:
      return {arg.bool_value};
    case Type::kString:
      return {arg.string_value};
    default:
      return arg.data_type_value == Nd4jDataType::kUndefined ? Values() : Values{FromNd4j(arg.data_type_value)};
  }
}

// Shares out the values of one list among the arguments of its type.
void Assign(const OpDescriptor& descriptor, Type type, const Values& given, NamedValues& named) {
  std::vector<const ArgDescriptor*> args;
  std::vector<std::string_view> names;
  std::vector<std::string_view> arrays;
  for (const ArgDescriptor& arg : descriptor.args) {
    if (ListOf(arg.type) == type) args.push_back(&arg);
  }
  std::ranges::stable_sort(args, {}, &ArgDescriptor::index);
  for (const ArgDescriptor* arg : args) {
    names.push_back(arg->name);
    if (arg->is_array) arrays.push_back(arg->name);
  }
  if (arrays.size() > 1) {
    throw Unimplemented("positions cannot tell apart its ", type, " arrays (", StrJoin(arrays),
                        "); remove the optional ones from the descriptor, or build the node in a Scope");
  }
  const int64_t spare = std::ssize(given) - (std::ssize(args) - std::ssize(arrays));
  if (spare > 0 && arrays.empty()) {
    throw InvalidArgument("got ", given.size(), " ", type, " arguments, but it takes (", StrJoin(names), ")");
  }
  auto next = given.begin();
  for (const ArgDescriptor* arg : args) {
    const int64_t count = arg->is_array ? std::max<int64_t>(spare, 0) : std::min<int64_t>(given.end() - next, 1);
    if (count > 0 || (arg->is_array && !arg->is_optional)) {
      named[arg->name].assign(next, next + count);
      next += count;
    } else if (!arg->is_optional) {
      throw InvalidArgument("the ", type, " argument at the index ", arg->index, ", ", Quote(arg->name),
                            ", is missing");
    } else if (Values values = DefaultOf(*arg); !values.empty()) {
      named[arg->name] = std::move(values);
    }
  }
}

template <class T>
Values AsValues(const std::vector<T>& list) {
  return {list.begin(), list.end()};
}

AttrValue AsAttr(const AttrDef& def, const Values& values) {
  if (def.kind == Kind::kShape && def.is_list) {
    throw Unimplemented("positions cannot express ", Quote(def.name), ", a list of shapes; build the node in a Scope");
  }
  if (def.kind != Kind::kShape && !def.is_list && values.size() == 1) return values.front();
  AttrList list;
  for (const AttrValue& value : values) AppendTo(list, value);
  return def.kind == Kind::kShape ? AttrValue(PartialShape::FromSizes(list.ints)) : AttrValue(std::move(list));
}

std::vector<Tensor> Call(const OpDescriptor& descriptor, const Signature& signature, const OpArguments& arguments) {
  for (const AttrDef& attr : signature.attrs) {
    if (attr.kind != Kind::kFunction || attr.default_value.kind() != Kind::kNone) continue;
    throw Unimplemented("positions cannot express ", Quote(attr.name), ", a function; build the node in a Scope");
  }
  NamedValues named;
  Assign(descriptor, Type::kInputTensor, AsValues(arguments.inputs), named);
  Assign(descriptor, Type::kInt64, AsValues(arguments.ints), named);
  Assign(descriptor, Type::kDouble, AsValues(arguments.floats), named);
  Assign(descriptor, Type::kBool, AsValues(arguments.bools), named);
  Assign(descriptor, Type::kDataType, AsValues(arguments.types), named);
  Assign(descriptor, Type::kString, AsValues(arguments.strings), named);

  const Scope scope = Scope::NewRootScope();
  std::vector<InputList> args;
  FeedList feeds;
  for (const ArgDef& arg : signature.inputs) {
    InputList& list = args.emplace_back();
    for (const AttrValue& value : named[arg.name]) {
      const Tensor& tensor = value.AsTensor();
      const Attrs attrs = {{"dtype", tensor.dtype()}, {"shape", PartialShape(tensor.shape())}};
      list.emplace_back(
          feeds.emplace_back(scope.WithOpName(arg.name).Add("Placeholder", {}, attrs).output(0), tensor).output);
    }
    named.erase(arg.name);
  }
  Attrs attrs;
  for (const auto& [name, values] : named) {
    const AttrDef* def = signature.FindAttr(name);
    if (def == nullptr) throw InvalidArgument("the op has no input or attribute named ", Quote(name));
    if (def->kind != Kind::kFunction) attrs.Set(name, AsAttr(*def, values));
  }
  const Operation operation = scope.Add(descriptor.name, args, attrs);
  return Session(scope).Run(feeds, operation.outputs(), {operation});
}

}  // namespace

std::vector<Tensor> CallOp(const OpDescriptor& descriptor, const OpArguments& arguments) {
  const Signature& signature = *GetOp(descriptor.name).signature;
  try {
    return Call(descriptor, signature, arguments);
  } catch (const Error& error) {
    throw error.In(StrCat("calling ", descriptor.name));
  }
}

}  // namespace headrace
