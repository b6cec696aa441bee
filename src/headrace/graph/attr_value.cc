#include "headrace/graph/attr_value.h"

#include <algorithm>
#include <array>
#include <bit>
#include <variant>

#include "headrace/tensor/tensor_text.h"

namespace headrace {
namespace {

using Kind = AttrValue::Kind;

bool SameBits(float a, float b) { return std::bit_cast<uint32_t>(a) == std::bit_cast<uint32_t>(b); }

std::string ListToString(const AttrList& list) {
  std::vector<std::string> items;
  const auto add = [&](const auto& values) {
    for (const auto& value : values) items.push_back(ToString(AttrValue(value)));
  };
  add(list.strings);
  add(list.ints);
  add(list.floats);
  add(list.bools);
  add(list.types);
  add(list.shapes);
  add(list.tensors);
  add(list.functions);
  return StrCat("[", StrJoin(items), "]");
}

AttrValue Substitute(const AttrValue& value, const Attrs& caller) {
  if (value.kind() == Kind::kPlaceholder) return caller.Get(value.AsPlaceholder().name);
  if (value.kind() == Kind::kFunction) {
    return FunctionName{value.AsFunction().name, Substitute(value.AsFunction().attrs, caller)};
  }
  if (value.kind() != Kind::kList || value.AsList().functions.empty()) return value;
  AttrList list = value.AsList();
  for (FunctionName& function : list.functions) function.attrs = Substitute(function.attrs, caller);
  return list;
}

}  // namespace

// The alternatives are in the order of Kind.
struct AttrValue::Storage {
  template <class T>
  explicit Storage(T initial) : value(std::in_place_type<T>, std::move(initial)) {}

  std::variant<std::monostate, std::string, int64_t, float, bool, DataType, PartialShape, Tensor, FunctionName,
               AttrPlaceholder, AttrList, Error>
      value;
  std::string source;
};

AttrValue::AttrValue(std::string value) : storage_(std::make_shared<Storage>(std::move(value))) {}
AttrValue::AttrValue(int64_t value) : storage_(std::make_shared<Storage>(value)) {}
AttrValue::AttrValue(float value) : storage_(std::make_shared<Storage>(value)) {}
AttrValue::AttrValue(bool value) : storage_(std::make_shared<Storage>(value)) {}
AttrValue::AttrValue(DataType value) : storage_(std::make_shared<Storage>(value)) {}
AttrValue::AttrValue(const PartialShape& value) : storage_(std::make_shared<Storage>(value)) {}
AttrValue::AttrValue(const Tensor& value) : storage_(std::make_shared<Storage>(value)) {}
AttrValue::AttrValue(FunctionName value) : storage_(std::make_shared<Storage>(std::move(value))) {}
AttrValue::AttrValue(AttrPlaceholder value) : storage_(std::make_shared<Storage>(std::move(value))) {}
AttrValue::AttrValue(AttrList value) : storage_(std::make_shared<Storage>(std::move(value))) {}
AttrValue::AttrValue(std::vector<std::string> values) : AttrValue(AttrList{.strings = std::move(values)}) {}
AttrValue::AttrValue(std::vector<int64_t> values) : AttrValue(AttrList{.ints = std::move(values)}) {}
AttrValue::AttrValue(std::vector<float> values) : AttrValue(AttrList{.floats = std::move(values)}) {}
AttrValue::AttrValue(std::vector<bool> values) : AttrValue(AttrList{.bools = std::move(values)}) {}
AttrValue::AttrValue(std::vector<DataType> values) : AttrValue(AttrList{.types = std::move(values)}) {}
AttrValue::AttrValue(std::vector<PartialShape> values) : AttrValue(AttrList{.shapes = std::move(values)}) {}
AttrValue::AttrValue(std::vector<Tensor> values) : AttrValue(AttrList{.tensors = std::move(values)}) {}
AttrValue::AttrValue(std::vector<FunctionName> values) : AttrValue(AttrList{.functions = std::move(values)}) {}

AttrValue AttrValue::Unreadable(Error why) {
  AttrValue value;
  value.storage_ = std::make_shared<Storage>(std::move(why));
  return value;
}

Kind AttrValue::kind() const { return storage_ ? static_cast<Kind>(storage_->value.index()) : Kind::kNone; }

template <class T>
const T& AttrValue::Get(Kind wanted) const {
  if (kind() == wanted) return std::get<T>(storage_->value);
  if (kind() == Kind::kUnreadable) throw Error(std::get<Error>(storage_->value));
  throw InvalidArgument("expected a value of kind ", wanted, ", but got ", kind());
}

const std::string& AttrValue::AsString() const { return Get<std::string>(Kind::kString); }
int64_t AttrValue::AsInt() const { return Get<int64_t>(Kind::kInt); }
float AttrValue::AsFloat() const { return Get<float>(Kind::kFloat); }
bool AttrValue::AsBool() const { return Get<bool>(Kind::kBool); }
DataType AttrValue::AsType() const { return Get<DataType>(Kind::kType); }
const PartialShape& AttrValue::AsShape() const { return Get<PartialShape>(Kind::kShape); }
const Tensor& AttrValue::AsTensor() const { return Get<Tensor>(Kind::kTensor); }
const FunctionName& AttrValue::AsFunction() const { return Get<FunctionName>(Kind::kFunction); }
const AttrPlaceholder& AttrValue::AsPlaceholder() const { return Get<AttrPlaceholder>(Kind::kPlaceholder); }

const AttrList& AttrValue::AsList() const {
  static const AttrList empty;
  return kind() == Kind::kNone ? empty : Get<AttrList>(Kind::kList);
}

std::string_view AttrValue::source() const { return storage_ ? storage_->source : std::string_view(); }

AttrValue AttrValue::WithSource(std::string message) const {
  auto storage = storage_ ? std::make_shared<Storage>(*storage_) : std::make_shared<Storage>(std::monostate());
  storage->source = std::move(message);
  AttrValue value;
  value.storage_ = std::move(storage);
  return value;
}

bool AttrValue::operator==(const AttrValue& other) const {
  if (storage_ == other.storage_) return true;
  if (kind() != other.kind()) return false;
  if (kind() == Kind::kNone) return true;
  return std::visit(
      [&]<class T>(const T& mine) {
        const T& theirs = std::get<T>(other.storage_->value);
        if constexpr (std::is_same_v<T, Error>) {
          return !source().empty() && source() == other.source();
        } else if constexpr (std::is_same_v<T, Tensor>) {
          return Identical(mine, theirs);
        } else if constexpr (std::is_same_v<T, float>) {
          return SameBits(mine, theirs);
        } else {
          return mine == theirs;
        }
      },
      storage_->value);
}

std::string_view ToString(Kind kind) {
  constexpr auto kNames = std::to_array<std::string_view>({"none", "string", "int", "float", "bool", "type", "shape",
                                                           "tensor", "func", "placeholder", "list", "unreadable"});
  return kNames.at(static_cast<size_t>(kind));
}

std::string ToString(const AttrValue& value) {
  switch (value.kind()) {
    case Kind::kString:
      return Quote(value.AsString());
    case Kind::kInt:
      return StrCat(value.AsInt());
    case Kind::kFloat:
      return StrCat(value.AsFloat());
    case Kind::kBool:
      return StrCat(value.AsBool());
    case Kind::kType:
      return ToString(value.AsType());
    case Kind::kShape:
      return ToString(value.AsShape());
    case Kind::kTensor:
      return ToString(value.AsTensor());
    case Kind::kFunction:
      return value.AsFunction().name;
    case Kind::kPlaceholder:
      return "$" + value.AsPlaceholder().name;
    case Kind::kList:
      return ListToString(value.AsList());
    default:
      return StrCat("<", value.kind(), ">");
  }
}

Attrs::Attrs(std::initializer_list<Entry> entries) {
  for (const auto& [name, value] : entries) Set(name, value);
}

const AttrValue* Attrs::Find(std::string_view name) const {
  const auto found = std::ranges::find(entries_, name, &Entry::first);
  return found == entries_.end() ? nullptr : &found->second;
}

const AttrValue& Attrs::Get(std::string_view name) const {
  const AttrValue* value = Find(name);
  if (value == nullptr) throw InvalidArgument("the attribute ", Quote(name), " is missing");
  return *value;
}

void Attrs::Set(std::string_view name, AttrValue value) {
  const auto place = std::ranges::lower_bound(entries_, name, {}, &Entry::first);
  if (place != entries_.end() && place->first == name) {
    place->second = std::move(value);
  } else {
    entries_.emplace(place, name, std::move(value));
  }
}

void Attrs::Erase(std::string_view name) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.first == name; });
}

Attrs Attrs::With(std::string_view name, AttrValue value) const {
  Attrs attrs = *this;
  attrs.Set(name, std::move(value));
  return attrs;
}

const std::vector<std::string>& Attrs::Strings(std::string_view name) const { return List(name).strings; }
const std::vector<int64_t>& Attrs::Ints(std::string_view name) const { return List(name).ints; }
const std::vector<float>& Attrs::Floats(std::string_view name) const { return List(name).floats; }
const std::vector<DataType>& Attrs::Types(std::string_view name) const { return List(name).types; }
const std::vector<PartialShape>& Attrs::Shapes(std::string_view name) const { return List(name).shapes; }

size_t AttrList::count(Kind kind) const {
  const std::array<size_t, 9> counts = {0,
                                        strings.size(),
                                        ints.size(),
                                        floats.size(),
                                        bools.size(),
                                        types.size(),
                                        shapes.size(),
                                        tensors.size(),
                                        functions.size()};
  const auto index = static_cast<size_t>(kind);
  return index < counts.size() ? counts[index] : 0;
}

size_t AttrList::size() const {
  return strings.size() + ints.size() + floats.size() + bools.size() + types.size() + shapes.size() + tensors.size() +
         functions.size();
}

bool AttrList::operator==(const AttrList& other) const {
  return strings == other.strings && ints == other.ints && std::ranges::equal(floats, other.floats, SameBits) &&
         bools == other.bools && types == other.types && shapes == other.shapes &&
         std::ranges::equal(tensors, other.tensors, Identical) && functions == other.functions;
}

std::vector<const FunctionName*> FunctionsIn(const Attrs& attrs) {
  std::vector<const FunctionName*> functions;
  for (const auto& [name, value] : attrs) {
    if (value.kind() == Kind::kFunction) functions.push_back(&value.AsFunction());
    if (value.kind() != Kind::kList) continue;
    for (const FunctionName& function : value.AsList().functions) functions.push_back(&function);
  }
  // An optional function attribute is present with an empty name.
  std::erase_if(functions, [](const FunctionName* function) { return function->name.empty(); });
  return functions;
}

Attrs Substitute(const Attrs& attrs, const Attrs& caller) {
  Attrs result;
  for (const auto& [name, value] : attrs) result.Set(name, Substitute(value, caller));
  return result;
}

}  // namespace headrace
