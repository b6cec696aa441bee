#pragma once

#include <string_view>

namespace google::protobuf {
class Message;
}

namespace headrace {

enum class Encoding { kBinary, kText };

// Throws INVALID_ARGUMENT that says the bytes are not `what`, such as "a GraphDef", and for text where they go wrong.
// Fields that our schemas lack are no fault.
void ParseProto(std::string_view bytes, Encoding encoding, std::string_view what, google::protobuf::Message& message);

}  // namespace headrace
