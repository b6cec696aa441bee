#pragma once

#include <span>
#include <string>
#include <string_view>

#include "headrace/graph/signature.h"

namespace headrace {

struct OpListEntry {
  std::string_view name;
  std::string_view summary;
  const Signature* signature;
  bool is_stateful;
};

// TensorFlow's OpList message.
std::string SerializeOpList(std::span<const OpListEntry> ops);

}  // namespace headrace
