#pragma once

#include <optional>
#include <string_view>

#include "headrace/graph/graph_def.h"
#include "headrace/graph/ir.h"

namespace headrace {

// A function that the compiler has made. It is in no library: it travels with its name, in an attribute, and so lasts
// as long as some node calls it.
struct CarriedFunction final : Object {
  static constexpr std::string_view kKind = "a function";

  // Null for a function of the library.
  static const CarriedFunction* In(const FunctionName& function);
  // The name that carries it.
  static FunctionName Name(std::shared_ptr<CarriedFunction> function);

  std::string_view kind() const override { return kKind; }

  FunctionDef def;
  std::string prefix;         // What the names of its nodes follow, in place of the caller's name.
  std::optional<Graph> body;  // If there is one, it takes the place of the definition's nodes.
};

}  // namespace headrace
