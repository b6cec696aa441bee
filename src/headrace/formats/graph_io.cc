#include "headrace/formats/graph_io.h"

#include <algorithm>
#include <optional>
#include <ranges>

#include "headrace/base/file.h"
#include "headrace/formats/graph_proto.h"
#include "headrace/formats/proto/graph.pb.h"
#include "headrace/formats/tensor_proto.h"

// Each KeepRest clears from a message what the struct that was read from it says, and keeps what is left.
// graph_writer.cc puts the two together again.
namespace headrace {
namespace {

template <class T>
using Repeated = google::protobuf::RepeatedPtrField<T>;

// Nothing if the value is unreadable, or is a function with an attribute that is.
std::optional<std::string> Rewritten(const AttrValue& value) try {
  return SerializeAttrValue(value, Encoding::kBinary);
} catch (const Error&) {
  return std::nullopt;
}

// The value, with its message if writing the value alone would give another.
AttrValue Faithful(const AttrValue& value, const proto::AttrValue& source) {
  std::string original = source.SerializeAsString();
  return Rewritten(value) == original ? value : value.WithSource(std::move(original));
}

void KeepRest(Repeated<proto::NodeDef>& sources, std::vector<NodeDef>& nodes) {
  for (int i = 0; i < sources.size(); ++i) {
    proto::NodeDef& source = sources[i];
    Attrs& attrs = nodes[i].attrs;
    for (const proto::AttrEntry& entry : source.attr()) {
      attrs.Set(entry.key(), Faithful(attrs.Get(entry.key()), entry.value()));
    }
    source.clear_name();
    source.clear_op();
    source.clear_input();
    source.clear_device();
    source.clear_attr();
    nodes[i].other_fields = source.SerializeAsString();
  }
  sources.Clear();
}

// What is left of an argument or an attribute stays under its name, so that it survives an edit of the signature.
template <class Item>
void DropThoseWithOnlyAName(Repeated<Item>& items) {
  const auto has_only_a_name = [](Item item) {
    item.clear_name();
    return item.ByteSizeLong() == 0;
  };
  items.erase(std::remove_if(items.begin(), items.end(), has_only_a_name), items.end());
}

void KeepRest(Repeated<proto::OpDef::Arg>& args) {
  for (proto::OpDef::Arg& arg : args) {
    if (static_cast<int>(TypeFromProto(arg.type())) == arg.type()) arg.clear_type();
    arg.clear_type_attr();
    arg.clear_type_list_attr();
    arg.clear_number_attr();
    arg.clear_is_ref();
  }
  DropThoseWithOnlyAName(args);
}

void KeepRest(proto::OpDef& source, FunctionDef& function) {
  source.clear_name();
  source.clear_is_stateful();
  KeepRest(*source.mutable_input_arg());
  KeepRest(*source.mutable_output_arg());
  for (int i = 0; i < source.attr_size(); ++i) {
    proto::OpDef::Attr& attr = *source.mutable_attr(i);
    AttrDef& def = function.signature.attrs[i];
    if (KindName(def) == attr.type()) attr.clear_type();
    if (def.default_value.kind() == AttrValue::Kind::kNone) continue;
    def.default_value = Faithful(def.default_value, attr.default_value());
    attr.clear_default_value();
  }
  DropThoseWithOnlyAName(*source.mutable_attr());
  if (std::ranges::equal(source.control_output(), std::views::keys(function.control_results))) {
    source.clear_control_output();
  }
}

void KeepRest(proto::FunctionDef& source, FunctionDef& function) {
  KeepRest(*source.mutable_signature(), function);
  if (source.signature().ByteSizeLong() == 0) source.clear_signature();
  KeepRest(*source.mutable_node_def(), function.nodes);
  source.clear_ret();
  source.clear_control_ret();
  function.other_fields = source.SerializeAsString();
}

void KeepRest(proto::GraphDef& source, GraphDef& graph) {
  KeepRest(*source.mutable_node(), graph.nodes);
  if (!graph.functions.empty()) {
    proto::FunctionLibrary& library = *source.mutable_library();
    for (int i = 0; i < library.function_size(); ++i) KeepRest(*library.mutable_function(i), graph.functions[i]);
    library.clear_function();
    if (library.ByteSizeLong() == 0) source.clear_library();
  }
  if (graph.producer != 0) {
    source.mutable_versions()->clear_producer();
    if (source.versions().ByteSizeLong() == 0) source.clear_versions();
  }
  graph.other_fields = source.SerializeAsString();
}

}  // namespace

GraphDef ParseGraphDef(std::string_view bytes, Encoding encoding) {
  proto::GraphDef message;
  ParseProto(bytes, encoding, "a GraphDef", message);
  GraphDef graph = GraphFromProto(message);
  KeepRest(message, graph);
  return graph;
}

std::string SerializeGraphDef(const GraphDef& graph, Encoding encoding) {
  proto::GraphDef message;
  GraphToProto(graph, message);
  return SerializeProto(message, encoding);
}

AttrValue ParseAttrValue(std::string_view bytes, Encoding encoding) {
  proto::AttrValue message;
  ParseProto(bytes, encoding, "an AttrValue", message);
  return Faithful(AttrFromProto(message), message);
}

std::string SerializeAttrValue(const AttrValue& value, Encoding encoding) {
  proto::AttrValue message;
  AttrToProto(value, message);
  return SerializeProto(message, encoding);
}

GraphDef ReadGraphDef(const std::string& path) {
  const std::string bytes = ReadFile(path);
  try {
    return ParseGraphDef(bytes, EncodingOf(path));
  } catch (const Error& error) {
    throw error.In(Quote(path));
  }
}

void WriteGraphDef(const GraphDef& graph, const std::string& path) {
  WriteFile(path, SerializeGraphDef(graph, EncodingOf(path)));
}

}  // namespace headrace
