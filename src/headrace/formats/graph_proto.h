#pragma once

#include <string_view>

#include "headrace/formats/proto_io.h"
#include "headrace/graph/graph_def.h"

namespace headrace {

namespace proto {
class GraphDef;
}

GraphDef GraphFromProto(const proto::GraphDef& graph);

// Throws INVALID_ARGUMENT if the bytes are no GraphDef.
GraphDef ParseGraphDef(std::string_view bytes, Encoding encoding);

}  // namespace headrace
