#pragma once

#include <string_view>

#include "headrace/formats/graph_io.h"
#include "headrace/formats/proto_io.h"
#include "headrace/graph/graph_def.h"

namespace headrace {

namespace proto {
class AttrValue;
class GraphDef;
class OpDef;
}  // namespace proto

// These read what a run needs. Unlike ParseGraphDef, they spend nothing on what only saving the graph again would.
AttrValue AttrFromProto(const proto::AttrValue& value);
GraphDef GraphFromProto(const proto::GraphDef& graph);
GraphDef ParseGraphDefToRun(std::string_view bytes, Encoding encoding);

// Each fills an empty message.
void AttrToProto(const AttrValue& value, proto::AttrValue& out);
void SignatureToProto(const Signature& signature, proto::OpDef& out);
void GraphToProto(const GraphDef& graph, proto::GraphDef& out);

}  // namespace headrace
