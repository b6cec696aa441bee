#include "headrace/formats/graph_proto.h"

#include "headrace/formats/proto/graph.pb.h"
#include "headrace/formats/tensor_proto.h"

namespace headrace {
namespace {

template <class T>
using Repeated = google::protobuf::RepeatedPtrField<T>;

Attrs AttrsFromProto(const Repeated<proto::AttrEntry>& entries);

FunctionName FunctionNameFromProto(const proto::FunctionName& function) {
  return {function.name(), AttrsFromProto(function.attr())};
}

AttrList ListFromProto(const proto::AttrValue::List& source) {
  AttrList list{.strings = {source.s().begin(), source.s().end()},
                .ints = {source.i().begin(), source.i().end()},
                .floats = {source.f().begin(), source.f().end()},
                .bools = {source.b().begin(), source.b().end()}};
  for (const int type : source.type()) list.types.push_back(TypeFromProto(type));
  for (const auto& shape : source.shape()) list.shapes.push_back(ShapeFromProto(shape));
  for (const auto& tensor : source.tensor()) list.tensors.push_back(TensorFromProto(tensor));
  for (const auto& function : source.func()) list.functions.push_back(FunctionNameFromProto(function));
  return list;
}

Attrs AttrsFromProto(const Repeated<proto::AttrEntry>& entries) {
  Attrs attrs;
  for (const proto::AttrEntry& entry : entries) attrs.Set(entry.key(), AttrFromProto(entry.value()));
  return attrs;
}

std::vector<NodeDef> NodesFromProto(const Repeated<proto::NodeDef>& sources) {
  std::vector<NodeDef> nodes;
  nodes.reserve(sources.size());
  for (const proto::NodeDef& node : sources) {
    nodes.push_back({node.name(),
                     node.op(),
                     {node.input().begin(), node.input().end()},
                     AttrsFromProto(node.attr()),
                     node.device()});
  }
  return nodes;
}

std::vector<ArgDef> ArgsFromProto(const Repeated<proto::OpDef::Arg>& sources) {
  std::vector<ArgDef> args;
  for (const auto& arg : sources) {
    args.push_back({arg.name(), TypeFromProto(arg.type()), arg.type_attr(), arg.type_list_attr(), arg.number_attr(),
                    arg.is_ref()});
  }
  return args;
}

FunctionDef FunctionFromProto(const proto::FunctionDef& source) {
  const proto::OpDef& signature = source.signature();
  FunctionDef function{.name = signature.name(),
                       .signature = {ArgsFromProto(signature.input_arg()), ArgsFromProto(signature.output_arg()), {}},
                       .nodes = NodesFromProto(source.node_def()),
                       .is_stateful = signature.is_stateful()};
  for (const auto& attr : signature.attr()) {
    AttrDef def{.name = attr.name(), .default_value = AttrFromProto(attr.default_value())};
    SetKind(def, attr.type());
    function.signature.attrs.push_back(std::move(def));
  }
  for (const auto& entry : source.ret()) function.results.emplace_back(entry.key(), entry.value());
  for (const auto& entry : source.control_ret()) function.control_results.emplace_back(entry.key(), entry.value());
  return function;
}

}  // namespace

AttrValue AttrFromProto(const proto::AttrValue& value) try {
  switch (value.value_case()) {
    case proto::AttrValue::kList:
      return ListFromProto(value.list());
    case proto::AttrValue::kS:
      return value.s();
    case proto::AttrValue::kI:
      return value.i();
    case proto::AttrValue::kF:
      return value.f();
    case proto::AttrValue::kB:
      return value.b();
    case proto::AttrValue::kType:
      return TypeFromProto(value.type());
    case proto::AttrValue::kShape:
      return ShapeFromProto(value.shape());
    case proto::AttrValue::kTensor:
      return TensorFromProto(value.tensor());
    case proto::AttrValue::kPlaceholder:
      return AttrPlaceholder{value.placeholder()};
    case proto::AttrValue::kFunc:
      return FunctionNameFromProto(value.func());
    default:
      return {};
  }
} catch (const Error& error) {
  return AttrValue::Unreadable(error);
}

GraphDef GraphFromProto(const proto::GraphDef& graph) {
  GraphDef result{.nodes = NodesFromProto(graph.node()), .functions = {}, .producer = graph.versions().producer()};
  for (const proto::FunctionDef& function : graph.library().function())
    result.functions.push_back(FunctionFromProto(function));
  return result;
}

GraphDef ParseGraphDefToRun(std::string_view bytes, Encoding encoding) {
  google::protobuf::Arena arena;
  auto* graph = google::protobuf::Arena::CreateMessage<proto::GraphDef>(&arena);
  ParseProto(bytes, encoding, "a GraphDef", *graph);
  return GraphFromProto(*graph);
}

}  // namespace headrace
