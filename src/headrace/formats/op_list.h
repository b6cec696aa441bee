#pragma once

#include <span>
#include <string>
#include <string_view>

#include "headrace/formats/encoding.h"
#include "headrace/graph/signature.h"

namespace headrace {

// One op of the catalog. What it points at lasts as long as the process.
struct OpInfo {
  std::string_view name;
  std::string_view summary;
  const Signature* signature = nullptr;
  // Whether its outputs may depend on more than its inputs and attributes.
  bool is_stateful = false;
  // Such as `array` or `strings`.
  std::string_view family = {};
};

// TensorFlow's OpList message.
HEADRACE_API std::string SerializeOpList(std::span<const OpInfo> ops, Encoding encoding);

}  // namespace headrace
