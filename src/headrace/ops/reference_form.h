#pragma once

#include <string_view>

#include "headrace/graph/op_def.h"

namespace headrace {

// The first version of an op whose handle has since become a resource. A reference is a resource at run time, so only
// the name and the signature differ.
constexpr OpDef WithReference(OpDef op, std::string_view name, std::string_view signature) {
  op.name = name;
  op.signature = signature;
  return op;
}

}  // namespace headrace
