#pragma once

#include <string>
#include <string_view>

namespace headrace {

// Appends the binary form of a tf.Example that is written in protobuf's JSON. Throws INVALID_ARGUMENT if it is none.
void AppendExampleFromJson(std::string_view json, std::string& binary);

}  // namespace headrace
