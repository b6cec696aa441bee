#include "headrace/formats/op_list.h"

#include "headrace/formats/graph_proto.h"
#include "headrace/formats/proto/graph.pb.h"

namespace headrace {

std::string SerializeOpList(std::span<const OpInfo> ops, Encoding encoding) {
  proto::OpList list;
  for (const OpInfo& info : ops) {
    proto::OpDef& op = *list.add_op();
    op.set_name(std::string(info.name));
    op.set_summary(std::string(info.summary));
    op.set_is_stateful(info.is_stateful);
    SignatureToProto(*info.signature, op);
  }
  return SerializeProto(list, encoding);
}

}  // namespace headrace
