#include "headrace/formats/encoding.h"

#include <string>

#include "absl/strings/ascii.h"

namespace headrace {

Encoding EncodingOf(std::string_view path) {
  const std::string name = absl::AsciiStrToLower(std::string(path));
  const bool text = name.ends_with(".pbtxt") || name.ends_with(".txt") || name.ends_with(".textproto");
  return text ? Encoding::kText : Encoding::kBinary;
}

}  // namespace headrace
