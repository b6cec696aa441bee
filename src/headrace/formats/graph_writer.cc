#include <algorithm>

#include "headrace/formats/graph_proto.h"
#include "headrace/formats/proto/graph.pb.h"
#include "headrace/formats/tensor_proto.h"

namespace headrace {
namespace {

using Kind = AttrValue::Kind;
template <class T>
using Repeated = google::protobuf::RepeatedPtrField<T>;

void AttrsToProto(const Attrs& attrs, Repeated<proto::AttrEntry>& out) {
  for (const auto& [name, value] : attrs) {
    proto::AttrEntry& entry = *out.Add();
    entry.set_key(name);
    try {
      AttrToProto(value, *entry.mutable_value());
    } catch (const Error& error) {
      throw error.In(StrCat("attribute ", Quote(name)));
    }
  }
}

void FunctionNameToProto(const FunctionName& function, proto::FunctionName& out) {
  out.set_name(function.name);
  AttrsToProto(function.attrs, *out.mutable_attr());
}

void ListToProto(const AttrList& list, proto::AttrValue::List& out) {
  for (const std::string& item : list.strings) out.add_s(item);
  for (const int64_t item : list.ints) out.add_i(item);
  for (const float item : list.floats) out.add_f(item);
  for (const bool item : list.bools) out.add_b(item);
  for (const DataType item : list.types) out.add_type(static_cast<proto::DataType>(item));
  for (const PartialShape& item : list.shapes) ShapeToProto(item, *out.add_shape());
  for (const Tensor& item : list.tensors) TensorToProto(item, *out.add_tensor());
  for (const FunctionName& item : list.functions) FunctionNameToProto(item, *out.add_func());
}

void ArgToProto(const ArgDef& arg, proto::OpDef::Arg& out) {
  out.set_name(arg.name);
  out.set_type(static_cast<proto::DataType>(arg.type));
  out.set_type_attr(arg.type_attr);
  out.set_type_list_attr(arg.type_list_attr);
  out.set_number_attr(arg.number_attr);
  out.set_is_ref(arg.is_ref);
}

void NodesToProto(const std::vector<NodeDef>& nodes, Repeated<proto::NodeDef>& messages) {
  for (const NodeDef& node : nodes) {
    proto::NodeDef& out = *messages.Add();
    try {
      ParseProto(node.other_fields, Encoding::kBinary, "the rest of a NodeDef", out);
      AttrsToProto(node.attrs, *out.mutable_attr());
    } catch (const Error& error) {
      throw error.In(StrCat("node ", Quote(node.name)));
    }
    out.set_name(node.name);
    out.set_op(node.op);
    for (const std::string& input : node.inputs) out.add_input(input);
    out.set_device(node.device);
  }
}

void PairsToProto(const std::vector<std::pair<std::string, std::string>>& pairs, Repeated<proto::StringEntry>& out) {
  for (const auto& [key, value] : pairs) {
    proto::StringEntry& entry = *out.Add();
    entry.set_key(key);
    entry.set_value(value);
  }
}

template <class Item>
void MergeByName(const Repeated<Item>& rests, Repeated<Item>& items) {
  for (const Item& rest : rests) {
    const auto found =
        std::find_if(items.begin(), items.end(), [&](const Item& it) { return it.name() == rest.name(); });
    if (found != items.end()) found->MergeFrom(rest);
  }
}

void FunctionToProto(const FunctionDef& function, proto::FunctionDef& out) {
  ParseProto(function.other_fields, Encoding::kBinary, "the rest of a FunctionDef", out);
  proto::OpDef& signature = *out.mutable_signature();
  const proto::OpDef rest = signature;
  signature.clear_input_arg();
  signature.clear_output_arg();
  signature.clear_attr();
  SignatureToProto(function.signature, signature);
  MergeByName(rest.input_arg(), *signature.mutable_input_arg());
  MergeByName(rest.output_arg(), *signature.mutable_output_arg());
  MergeByName(rest.attr(), *signature.mutable_attr());
  signature.set_name(function.name);
  signature.set_is_stateful(function.is_stateful);
  if (rest.control_output().empty()) {
    for (const auto& [name, node] : function.control_results) signature.add_control_output(name);
  }
  NodesToProto(function.nodes, *out.mutable_node_def());
  PairsToProto(function.results, *out.mutable_ret());
  PairsToProto(function.control_results, *out.mutable_control_ret());
}

}  // namespace

void AttrToProto(const AttrValue& value, proto::AttrValue& out) {
  if (!value.source().empty()) return ParseProto(value.source(), Encoding::kBinary, "an AttrValue", out);
  switch (value.kind()) {
    case Kind::kNone:
      return;
    case Kind::kString:
      return out.set_s(value.AsString());
    case Kind::kInt:
      return out.set_i(value.AsInt());
    case Kind::kFloat:
      return out.set_f(value.AsFloat());
    case Kind::kBool:
      return out.set_b(value.AsBool());
    case Kind::kType:
      return out.set_type(static_cast<proto::DataType>(value.AsType()));
    case Kind::kShape:
      return ShapeToProto(value.AsShape(), *out.mutable_shape());
    case Kind::kFunction:
      return FunctionNameToProto(value.AsFunction(), *out.mutable_func());
    case Kind::kPlaceholder:
      return out.set_placeholder(value.AsPlaceholder().name);
    case Kind::kList:
      return ListToProto(value.AsList(), *out.mutable_list());
    case Kind::kTensor:
    case Kind::kUnreadable:  // Reading it throws the reason.
      return TensorToProto(value.AsTensor(), *out.mutable_tensor());
  }
}

void SignatureToProto(const Signature& signature, proto::OpDef& out) {
  for (const ArgDef& arg : signature.inputs) ArgToProto(arg, *out.add_input_arg());
  for (const ArgDef& arg : signature.outputs) ArgToProto(arg, *out.add_output_arg());
  for (const AttrDef& def : signature.attrs) {
    proto::OpDef::Attr& attr = *out.add_attr();
    attr.set_name(def.name);
    if (def.kind != Kind::kNone) attr.set_type(KindName(def));
    attr.set_has_minimum(def.has_minimum);
    attr.set_minimum(def.minimum);
    if (def.default_value.kind() != Kind::kNone) AttrToProto(def.default_value, *attr.mutable_default_value());
    if (def.allowed.size() > 0) AttrToProto(def.allowed, *attr.mutable_allowed_values());
  }
}

void GraphToProto(const GraphDef& graph, proto::GraphDef& out) {
  ParseProto(graph.other_fields, Encoding::kBinary, "the rest of a GraphDef", out);
  NodesToProto(graph.nodes, *out.mutable_node());
  for (const FunctionDef& function : graph.functions) FunctionToProto(function, *out.mutable_library()->add_function());
  if (graph.producer != 0) out.mutable_versions()->set_producer(graph.producer);
}

}  // namespace headrace
