#include "headrace/graph/signature.h"

#include <algorithm>

#include "headrace/base/limits.h"

namespace headrace {
namespace {

using Kind = AttrValue::Kind;

bool IsZeroOrEmpty(const AttrValue& value) {
  switch (value.kind()) {
    case Kind::kNone:
    case Kind::kList:
      return value.AsList().size() == 0;
    case Kind::kString:
      return value.AsString().empty();
    case Kind::kInt:
      return value.AsInt() == 0;
    case Kind::kFloat:
      return value.AsFloat() == 0;
    case Kind::kBool:
      return !value.AsBool();
    default:
      return false;
  }
}

template <class T>
void CheckAllowed(const T& value, const std::vector<T>& allowed) {
  if (allowed.empty() || std::ranges::find(allowed, value) != allowed.end()) return;
  throw InvalidArgument(AttrValue(value), " is not one of ", AttrValue(allowed));
}

void CheckValue(const AttrDef& def, const AttrValue& value) {
  if (def.is_list) {
    const AttrList& list = value.AsList();
    if (list.count(def.kind) != list.size()) throw InvalidArgument("expected a ", KindName(def), ", but got ", value);
    if (def.has_minimum && std::ssize(list) < def.minimum) {
      throw InvalidArgument("the list has ", list.size(), " elements, but needs at least ", def.minimum);
    }
    for (const DataType type : list.types) CheckAllowed(type, def.allowed.types);
    for (const std::string& text : list.strings) CheckAllowed(text, def.allowed.strings);
    return;
  }
  if (value.kind() == Kind::kUnreadable) value.AsTensor();  // Throws the reason.
  if (value.kind() != def.kind) throw InvalidArgument("expected a value of kind ", def.kind, ", but got ", value);
  if (def.kind == Kind::kType) CheckAllowed(value.AsType(), def.allowed.types);
  if (def.kind == Kind::kString) CheckAllowed(value.AsString(), def.allowed.strings);
  if (def.kind == Kind::kInt && def.has_minimum && value.AsInt() < def.minimum) {
    throw InvalidArgument(value, " is below the minimum, ", def.minimum);
  }
}

bool HasLength(const ArgDef& arg, const Attrs& attrs) {
  return !arg.is_list() || attrs.Has(arg.number_attr.empty() ? arg.type_list_attr : arg.number_attr);
}

}  // namespace

const AttrDef* Signature::FindAttr(std::string_view name) const {
  const auto found = std::ranges::find(attrs, name, &AttrDef::name);
  return found == attrs.end() ? nullptr : &*found;
}

std::string KindName(const AttrDef& attr) { return attr.is_list ? StrCat("list(", attr.kind, ")") : StrCat(attr.kind); }

void SetKind(AttrDef& attr, std::string_view name) {
  attr.is_list = name.starts_with("list(") && name.ends_with(')');
  if (attr.is_list) name = name.substr(5, name.size() - 6);
  attr.kind = Kind::kNone;
  for (int kind = static_cast<int>(Kind::kString); kind <= static_cast<int>(Kind::kFunction); ++kind) {
    if (ToString(static_cast<Kind>(kind)) == name) attr.kind = static_cast<Kind>(kind);
  }
}

int ArgLength(const ArgDef& arg, const Attrs& attrs) {
  if (!arg.is_list()) return 1;
  const int64_t length =
      arg.number_attr.empty() ? std::ssize(attrs.Types(arg.type_list_attr)) : attrs.Int(arg.number_attr);
  if (length < 0 || length > kMaxNodeArity) {
    throw InvalidArgument(Quote(arg.name), " has ", length, " tensors, which is not in [0, ", kMaxNodeArity, "]");
  }
  return static_cast<int>(length);
}

std::vector<ArgType> ExpandArgs(std::span<const ArgDef> args, const Attrs& attrs) {
  std::vector<ArgType> types;
  for (const ArgDef& arg : args) {
    if (arg.type_list_attr.empty()) {
      const DataType type = arg.type_attr.empty() ? arg.type : attrs.Type(arg.type_attr);
      types.insert(types.end(), ArgLength(arg, attrs), {type, arg.is_ref});
    } else {
      for (const DataType type : attrs.Types(arg.type_list_attr)) types.push_back({type, arg.is_ref});
    }
  }
  return types;
}

Attrs CompleteAttrs(const Signature& signature, const Attrs& attrs) {
  Attrs complete;
  for (const auto& [name, value] : attrs) {
    if (name.starts_with('_') || signature.FindAttr(name) != nullptr || IsZeroOrEmpty(value)) continue;
    throw InvalidArgument("the attribute ", Quote(name), " = ", value, " is not one that headrace knows for this op");
  }
  for (const AttrDef& def : signature.attrs) {
    const AttrValue* given = attrs.Find(def.name);
    if (given == nullptr && def.default_value.kind() != Kind::kNone) {
      complete.Set(def.name, def.default_value);
      continue;
    }
    const AttrValue& value = attrs.Get(def.name);
    try {
      CheckValue(def, value);
    } catch (const Error& error) {
      throw error.In(StrCat("attribute ", Quote(def.name)));
    }
    complete.Set(def.name, value);
  }
  return complete;
}

Attrs InferAttrs(const Signature& signature, Attrs attrs, std::span<const DataType> inputs) {
  int64_t left = std::ssize(inputs);
  int open_lists = 0;
  for (const ArgDef& arg : signature.inputs) {
    if (HasLength(arg, attrs)) {
      left -= ArgLength(arg, attrs);
    } else {
      ++open_lists;
    }
  }
  if (left < 0 || (open_lists == 0 ? left != 0 : left % open_lists != 0)) {
    throw InvalidArgument(inputs.size(), " inputs do not fit the op's signature");
  }
  for (const ArgDef& arg : signature.inputs) {
    const int64_t length = HasLength(arg, attrs) ? ArgLength(arg, attrs) : left / open_lists;
    const std::span<const DataType> types = inputs.first(length);
    inputs = inputs.subspan(length);
    if (!arg.number_attr.empty()) attrs.Set(arg.number_attr, length);
    if (!HasLength(arg, attrs)) attrs.Set(arg.type_list_attr, std::vector(types.begin(), types.end()));
    if (!arg.type_attr.empty() && length > 0 && !attrs.Has(arg.type_attr)) attrs.Set(arg.type_attr, types[0]);
  }
  return attrs;
}

}  // namespace headrace
