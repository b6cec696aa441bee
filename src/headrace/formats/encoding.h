#pragma once

#include <string_view>

namespace headrace {

// How a message is written: in the wire format, or in the text format.
enum class Encoding { kBinary, kText };

// What a file's name says it holds.
constexpr Encoding EncodingOf(std::string_view path) {
  const bool text = path.ends_with(".pbtxt") || path.ends_with(".txt") || path.ends_with(".textproto");
  return text ? Encoding::kText : Encoding::kBinary;
}

}  // namespace headrace
