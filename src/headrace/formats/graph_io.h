#pragma once

#include <string>
#include <string_view>

#include "headrace/formats/encoding.h"
#include "headrace/graph/graph_def.h"

// Graphs and attributes in TensorFlow's formats. What is read and written again is the same message, ops, fields and
// enum numbers that headrace does not know included. Safe from many threads.
namespace headrace {

// Parsing throws INVALID_ARGUMENT if the bytes are no such message, and checks nothing else.
// Serializing throws RESOURCE_EXHAUSTED past the format's limit of 2 GiB.
HEADRACE_API GraphDef ParseGraphDef(std::string_view bytes, Encoding encoding);
HEADRACE_API std::string SerializeGraphDef(const GraphDef& graph, Encoding encoding);
HEADRACE_API AttrValue ParseAttrValue(std::string_view bytes, Encoding encoding);
HEADRACE_API std::string SerializeAttrValue(const AttrValue& value, Encoding encoding);

// The same for a file, in the encoding that its name says. It is written whole or not at all.
HEADRACE_API GraphDef ReadGraphDef(const std::string& path);
HEADRACE_API void WriteGraphDef(const GraphDef& graph, const std::string& path);

}  // namespace headrace
