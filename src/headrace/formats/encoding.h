#pragma once

#include <string_view>

namespace headrace {

// How a message is written: in the wire format, or in the text format.
enum class Encoding { kBinary, kText };

// What a file's name says it holds.
Encoding EncodingOf(std::string_view path);

}  // namespace headrace
