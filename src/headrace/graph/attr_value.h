#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "headrace/base/error.h"
#include "headrace/tensor/partial_shape.h"
#include "headrace/tensor/tensor.h"

namespace headrace {

class Attrs;
struct AttrList;
struct FunctionName;

// In a function's body, stands for the value that the caller gives the attribute of this name.
struct AttrPlaceholder {
  std::string name;
  bool operator==(const AttrPlaceholder&) const = default;
};

// The value of one attribute. It never changes, so copies are cheap and threads may share it.
class HEADRACE_API AttrValue {
 public:
  enum class Kind {
    kNone,
    kString,
    kInt,
    kFloat,
    kBool,
    kType,
    kShape,
    kTensor,
    kFunction,
    kPlaceholder,
    kList,
    kUnreadable
  };

  AttrValue() = default;
  AttrValue(std::string value);
  AttrValue(std::string_view value) : AttrValue(std::string(value)) {}
  AttrValue(const char* value) : AttrValue(std::string(value)) {}
  AttrValue(int64_t value);
  AttrValue(int value) : AttrValue(int64_t{value}) {}
  AttrValue(float value);
  AttrValue(double value) : AttrValue(static_cast<float>(value)) {}
  AttrValue(bool value);
  AttrValue(DataType value);
  AttrValue(const PartialShape& value);
  AttrValue(const Tensor& value);
  AttrValue(FunctionName value);
  AttrValue(AttrPlaceholder value);
  AttrValue(AttrList value);
  AttrValue(std::vector<std::string> values);
  AttrValue(std::vector<int64_t> values);
  AttrValue(std::vector<float> values);
  AttrValue(std::vector<bool> values);
  AttrValue(std::vector<DataType> values);
  AttrValue(std::vector<PartialShape> values);
  AttrValue(std::vector<Tensor> values);
  AttrValue(std::vector<FunctionName> values);
  // A value in a file that we cannot represent. Reading it throws `why`, so it blocks only a run that needs it.
  static AttrValue Unreadable(Error why);

  Kind kind() const;

  // Each throws INVALID_ARGUMENT if the value is of another kind.
  const std::string& AsString() const;
  int64_t AsInt() const;
  float AsFloat() const;
  bool AsBool() const;
  DataType AsType() const;
  const PartialShape& AsShape() const;
  const Tensor& AsTensor() const;
  const FunctionName& AsFunction() const;
  const AttrPlaceholder& AsPlaceholder() const;
  // No value at all reads as the empty list, as in TensorFlow.
  const AttrList& AsList() const;

  // A file may say more than the value does: that a type is a reference, the names of axes, how a tensor is encoded,
  // fields from a newer TensorFlow. Such a value keeps its serialized message, and is saved as that. Otherwise empty.
  std::string_view source() const;
  AttrValue WithSource(std::string message) const;

  // Floats compare by their bits. The source counts only for unreadable values.
  bool operator==(const AttrValue& other) const;

 private:
  struct Storage;
  template <class T>
  const T& Get(Kind wanted) const;

  std::shared_ptr<const Storage> storage_;
};

HEADRACE_API std::string_view ToString(AttrValue::Kind kind);
HEADRACE_API std::string ToString(const AttrValue& value);

// A node's attributes, sorted by name. The typed getters throw if the attribute is absent or of another kind.
// In shape rules and kernels, every attribute of the op's definition is present and valid.
class HEADRACE_API Attrs {
 public:
  using Entry = std::pair<std::string, AttrValue>;

  Attrs() = default;
  Attrs(std::initializer_list<Entry> entries);

  const AttrValue* Find(std::string_view name) const;
  bool Has(std::string_view name) const { return Find(name) != nullptr; }
  const AttrValue& Get(std::string_view name) const;
  void Set(std::string_view name, AttrValue value);
  void Erase(std::string_view name);
  Attrs With(std::string_view name, AttrValue value) const;

  const std::string& String(std::string_view name) const { return Get(name).AsString(); }
  int64_t Int(std::string_view name) const { return Get(name).AsInt(); }
  float Float(std::string_view name) const { return Get(name).AsFloat(); }
  bool Bool(std::string_view name) const { return Get(name).AsBool(); }
  DataType Type(std::string_view name) const { return Get(name).AsType(); }
  const PartialShape& ShapeOf(std::string_view name) const { return Get(name).AsShape(); }
  const FunctionName& Function(std::string_view name) const { return Get(name).AsFunction(); }
  const AttrList& List(std::string_view name) const { return Get(name).AsList(); }
  const std::vector<std::string>& Strings(std::string_view name) const;
  const std::vector<int64_t>& Ints(std::string_view name) const;
  const std::vector<float>& Floats(std::string_view name) const;
  const std::vector<DataType>& Types(std::string_view name) const;
  const std::vector<PartialShape>& Shapes(std::string_view name) const;

  std::vector<Entry>::const_iterator begin() const { return entries_.begin(); }
  std::vector<Entry>::const_iterator end() const { return entries_.end(); }
  size_t size() const { return entries_.size(); }
  bool operator==(const Attrs&) const = default;

 private:
  std::vector<Entry> entries_;
};

// A function of the graph's library, with values for its attributes.
struct FunctionName {
  std::string name;
  Attrs attrs = {};
  bool operator==(const FunctionName&) const = default;
};

// A valid list uses at most one of these.
struct HEADRACE_API AttrList {
  std::vector<std::string> strings = {};
  std::vector<int64_t> ints = {};
  std::vector<float> floats = {};
  std::vector<bool> bools = {};
  std::vector<DataType> types = {};
  std::vector<PartialShape> shapes = {};
  std::vector<Tensor> tensors = {};
  std::vector<FunctionName> functions = {};

  // How many elements are of this kind, and how many there are in all.
  size_t count(AttrValue::Kind kind) const;
  size_t size() const;
  bool operator==(const AttrList& other) const;
};

// The functions that the attributes name, lists included.
HEADRACE_API std::vector<const FunctionName*> FunctionsIn(const Attrs& attrs);

// `attrs` with each placeholder replaced by the caller's value, also inside function attributes.
HEADRACE_API Attrs Substitute(const Attrs& attrs, const Attrs& caller);

}  // namespace headrace
