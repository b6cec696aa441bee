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

// The text format has no way to say a field by its number alone, so those that our schemas lack go into a comment at
// the start of their message. ParseProto reads them back, and other parsers pass over them. Throws RESOURCE_EXHAUSTED
// if the message is past the format's limit of 2 GiB.
std::string SerializeProto(const google::protobuf::Message& message, Encoding encoding);

// The message's own fields that our schemas lack, serialized.
std::string UnknownFieldsOf(const google::protobuf::Message& message);

}  // namespace headrace
