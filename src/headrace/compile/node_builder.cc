#include "headrace/compile/node_builder.h"

#include "headrace/ops/registry.h"

namespace headrace {

Node* AddNode(Graph& graph, NodeSpec spec) {
  const Signature& signature = SignatureOf(*spec.op);
  const std::vector<ArgType> wanted = ExpandArgs(signature.inputs, spec.attrs);
  const std::vector<ArgType> outputs = ExpandArgs(signature.outputs, spec.attrs);
  for (size_t i = 0; i < wanted.size() && i < spec.inputs.size(); ++i) {
    if (wanted[i].carried() == DataType::kResource) continue;
    spec.inputs[i] = ReadIfReference(graph, spec.inputs[i], spec.origin, spec.controls);
  }
  CheckTypes(spec.inputs, wanted, "input");
  if (spec.op->name == "Const" && spec.attrs.Get("value").AsTensor().dtype() != outputs[0].dtype) {
    throw InvalidArgument("its value is ", spec.attrs.Get("value").AsTensor().dtype(), ", but its dtype is ",
                          outputs[0].dtype);
  }
  Node* node = graph.NewNode(spec.op, std::move(spec.origin), std::move(spec.attrs), std::move(spec.inputs));
  node->controls = std::move(spec.controls);
  for (const ArgType type : outputs) {
    Value* output = graph.AddOutput(*node, type.carried());
    if (type.is_ref) output->referent = type.dtype;
  }
  return graph.nodes.emplace_back(node);
}

Node* AddStuckNode(Graph& graph, const NodeSpec& spec) {
  Node* node = graph.NewNode(nullptr, spec.origin, spec.attrs, spec.inputs);
  node->controls = spec.controls;
  return graph.nodes.emplace_back(node);
}

Node* AddGate(Graph& graph, const Origin& origin, std::vector<Value*> values, std::vector<Node*> controls) {
  Node* gate = graph.NewNode(FindOp("IdentityN"), origin, {}, std::move(values));
  gate->controls = std::move(controls);
  gate->pinned = true;
  for (const Value* input : gate->inputs) graph.AddOutput(*gate, input->dtype)->referent = input->referent;
  return graph.nodes.emplace_back(gate);
}

Value* ReadIfReference(Graph& graph, Value* value, const Origin& origin, std::vector<Node*> controls) {
  if (value->referent == DataType::kInvalid) return value;
  return AddNode(graph, {FindOp("ReadVariableOp"), origin, {{"dtype", value->referent}}, {value}, std::move(controls)})
      ->output();
}

void CheckTypes(std::span<Value* const> values, std::span<const ArgType> types, std::string_view role) {
  if (values.size() != types.size())
    throw InvalidArgument("got ", values.size(), " ", role, "s, but expected ", types.size());
  for (size_t i = 0; i < values.size(); ++i) {
    Value& value = *values[i];
    // The output of an op that we do not know takes the type that its first user expects.
    if (value.dtype == DataType::kInvalid) value.dtype = types[i].carried();
    if (value.dtype != types[i].carried()) {
      throw InvalidArgument(role, " ", i, " is ", value.dtype, ", but must be ",
                            types[i].is_ref ? "a reference to " : "", types[i].dtype);
    }
  }
}

}  // namespace headrace
