#pragma once

#include <string>
#include <string_view>

#include "headrace/formats/encoding.h"

namespace google::protobuf {
class Message;
}

namespace headrace {

// Throws INVALID_ARGUMENT that says the bytes are not `what`, such as "a GraphDef", and for text where they go wrong.
// Fields that our schemas lack are no fault.
void ParseProto(std::string_view bytes, Encoding encoding, std::string_view what, google::protobuf::Message& message);

// Text leaves out the fields that our schemas lack, since no parser reads a field by its number.
// Throws RESOURCE_EXHAUSTED if the message is past the format's limit of 2 GiB.
std::string SerializeProto(const google::protobuf::Message& message, Encoding encoding);

}  // namespace headrace
