#pragma once

#include "headrace/graph/attr_value.h"

namespace headrace {

// Adds a value to the list's elements of its kind. Throws if no list can hold that kind.
inline void AppendTo(AttrList& list, const AttrValue& item) {
  switch (item.kind()) {
    case AttrValue::Kind::kString:
      return list.strings.push_back(item.AsString());
    case AttrValue::Kind::kInt:
      return list.ints.push_back(item.AsInt());
    case AttrValue::Kind::kFloat:
      return list.floats.push_back(item.AsFloat());
    case AttrValue::Kind::kBool:
      return list.bools.push_back(item.AsBool());
    case AttrValue::Kind::kType:
      return list.types.push_back(item.AsType());
    case AttrValue::Kind::kShape:
      return list.shapes.push_back(item.AsShape());
    case AttrValue::Kind::kTensor:
      return list.tensors.push_back(item.AsTensor());
    default:
      return list.functions.push_back(item.AsFunction());
  }
}

}  // namespace headrace
