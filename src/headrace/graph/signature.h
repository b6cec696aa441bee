#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/graph/attr_value.h"

namespace headrace {

// A named input or output, which may stand for a list of tensors. One of type, type_attr and type_list_attr is set.
struct ArgDef {
  std::string name;
  DataType type = DataType::kInvalid;
  std::string type_attr = {};
  std::string type_list_attr = {};
  std::string number_attr = {};
  // A TensorFlow 1 reference. At run time it is a resource tensor that holds the variable or table.
  bool is_ref = false;

  bool is_list() const { return !type_list_attr.empty() || !number_attr.empty(); }
  bool operator==(const ArgDef&) const = default;
};

struct AttrDef {
  std::string name;
  AttrValue::Kind kind = AttrValue::Kind::kNone;  // Of the elements, if it is a list.
  bool is_list = false;
  AttrValue default_value = {};  // None if the attribute is required.
  AttrList allowed = {};         // Types or strings. Empty allows any.
  bool has_minimum = false;      // Of an int, or of a list's length.
  int64_t minimum = 0;

  bool operator==(const AttrDef&) const = default;
};

// What an op or a function takes and gives.
struct HEADRACE_API Signature {
  std::vector<ArgDef> inputs;
  std::vector<ArgDef> outputs;
  std::vector<AttrDef> attrs;

  const AttrDef* FindAttr(std::string_view name) const;
  bool operator==(const Signature&) const = default;
};

// Reads the notation of OpDef::signature and OpDef::attrs.
Signature ParseSignature(std::string_view arguments, std::string_view attrs);

// An attribute's kind as TensorFlow names it, such as "list(int)", and the reverse.
HEADRACE_API std::string KindName(const AttrDef& attr);
void SetKind(AttrDef& attr, std::string_view name);

// One tensor among a node's inputs or outputs.
struct ArgType {
  DataType dtype = DataType::kInvalid;
  bool is_ref = false;

  // The dtype of the tensor that is passed at run time.
  DataType carried() const { return is_ref ? DataType::kResource : dtype; }
};

// How many tensors an argument stands for, and the types of all that the arguments do.
int ArgLength(const ArgDef& arg, const Attrs& attrs);
std::vector<ArgType> ExpandArgs(std::span<const ArgDef> args, const Attrs& attrs);

// `attrs` with defaults filled in and annotations (names that start with `_`) dropped. Throws if one is missing or
// invalid. An attribute that the signature lacks is dropped if it is zero, false or empty, which is how newer versions
// of TensorFlow keep the old behaviour, and is an error otherwise.
Attrs CompleteAttrs(const Signature& signature, const Attrs& attrs);

// `attrs` with the types and list lengths that follow from the inputs. Lists whose length the attributes do not give
// share the inputs that are left equally.
Attrs InferAttrs(const Signature& signature, Attrs attrs, std::span<const DataType> inputs);

}  // namespace headrace
