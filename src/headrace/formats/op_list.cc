#include "headrace/formats/op_list.h"

#include "headrace/formats/proto/graph.pb.h"
#include "headrace/formats/tensor_proto.h"

namespace headrace {
namespace {

using Kind = AttrValue::Kind;

// The kinds that signatures have defaults of.
void ValueToProto(const AttrValue& value, proto::AttrValue& out) {
  if (value.kind() == Kind::kString) out.set_s(value.AsString());
  if (value.kind() == Kind::kInt) out.set_i(value.AsInt());
  if (value.kind() == Kind::kFloat) out.set_f(value.AsFloat());
  if (value.kind() == Kind::kBool) out.set_b(value.AsBool());
  if (value.kind() == Kind::kType) out.set_type(static_cast<proto::DataType>(value.AsType()));
  if (value.kind() == Kind::kShape) ShapeToProto(value.AsShape(), *out.mutable_shape());
  if (value.kind() == Kind::kFunction) out.mutable_func()->set_name(value.AsFunction().name);
  if (value.kind() != Kind::kList) return;
  const AttrList& list = value.AsList();
  proto::AttrValue::List& items = *out.mutable_list();
  for (const std::string& item : list.strings) items.add_s(item);
  for (const int64_t item : list.ints) items.add_i(item);
  for (const float item : list.floats) items.add_f(item);
  for (const bool item : list.bools) items.add_b(item);
  for (const DataType item : list.types) items.add_type(static_cast<proto::DataType>(item));
  for (const PartialShape& item : list.shapes) ShapeToProto(item, *items.add_shape());
}

void ArgToProto(const ArgDef& arg, proto::OpDef::Arg& out) {
  out.set_name(arg.name);
  out.set_type(static_cast<proto::DataType>(arg.type));
  out.set_type_attr(arg.type_attr);
  out.set_type_list_attr(arg.type_list_attr);
  out.set_number_attr(arg.number_attr);
  out.set_is_ref(arg.is_ref);
}

}  // namespace

std::string SerializeOpList(std::span<const OpListEntry> ops) {
  proto::OpList list;
  for (const OpListEntry& entry : ops) {
    proto::OpDef& op = *list.add_op();
    op.set_name(std::string(entry.name));
    op.set_summary(std::string(entry.summary));
    op.set_is_stateful(entry.is_stateful);
    for (const ArgDef& arg : entry.signature->inputs) ArgToProto(arg, *op.add_input_arg());
    for (const ArgDef& arg : entry.signature->outputs) ArgToProto(arg, *op.add_output_arg());
    for (const AttrDef& def : entry.signature->attrs) {
      proto::OpDef::Attr& attr = *op.add_attr();
      attr.set_name(def.name);
      attr.set_type(KindName(def));
      attr.set_has_minimum(def.has_minimum);
      attr.set_minimum(def.minimum);
      if (def.default_value.kind() != Kind::kNone) ValueToProto(def.default_value, *attr.mutable_default_value());
      if (def.allowed.size() > 0) ValueToProto(def.allowed, *attr.mutable_allowed_values());
    }
  }
  return list.SerializeAsString();
}

}  // namespace headrace
