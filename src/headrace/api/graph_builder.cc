#include "headrace/api/graph_builder.h"

#include <algorithm>

#include "headrace/api/attr_inference.h"
#include "headrace/ops/registry.h"

namespace headrace {
namespace {

// The GraphDef version of TensorFlow 2.19.
constexpr int kProducer = 2129;

BuiltOutput ConstantOutput(const Tensor& tensor) {
  return {.spec = {tensor.dtype(), tensor.shape()}, .constant = tensor};
}

// Complete, with the annotations that CompleteAttrs drops. A misspelt name is an error whatever its value.
Attrs CheckedAttrs(const Signature& signature, const Attrs& attrs) {
  for (const auto& [name, value] : attrs) {
    if (name.starts_with('_') || signature.FindAttr(name) != nullptr) continue;
    std::vector<std::string_view> names;
    for (const AttrDef& def : signature.attrs) names.push_back(def.name);
    throw InvalidArgument("there is no attribute ", Quote(name), "; the op has: ", StrJoin(names));
  }
  Attrs complete = CompleteAttrs(signature, attrs);
  for (const auto& [name, value] : attrs) complete.Set(name, value);
  return complete;
}

// An input as a kernel would get it: a reference is a handle where the op asks for one, and its value elsewhere.
Value AsValue(const BuiltOutput& input, ArgType wanted, size_t index) {
  if (wanted.is_ref && !input.is_ref) throw InvalidArgument("input ", index, " must be a reference, but is a value");
  Value value;
  value.dtype = wanted.carried();
  value.shape = wanted.is_ref ? PartialShape::Scalar() : PartialShape(input.spec.shape);
  value.constant = input.constant;
  value.dims = input.dims;
  return value;
}

// Runs the op's shape rule.
std::vector<BuiltOutput> InferOutputs(const OpDef& op, const Attrs& attrs, std::span<const BuiltOutput> inputs) {
  const Signature& signature = SignatureOf(op);
  const std::vector<ArgType> input_types = ExpandArgs(signature.inputs, attrs);
  const std::vector<ArgType> output_types = ExpandArgs(signature.outputs, attrs);
  Graph graph;
  Node& node = *graph.NewNode(&op, {}, attrs, {});
  std::deque<Value> values;
  for (size_t i = 0; i < inputs.size(); ++i) {
    node.inputs.push_back(&values.emplace_back(AsValue(inputs[i], input_types[i], i)));
  }
  for (const ArgType type : output_types) graph.AddOutput(node, type.carried());
  InferShapes(node);

  std::vector<BuiltOutput> outputs;
  for (const ArgDef& arg : signature.outputs) {
    for (int left = ArgLength(arg, attrs); left > 0; --left) {
      const Value& value = *node.outputs[outputs.size()];
      outputs.push_back({.spec = {output_types[outputs.size()].dtype, arg.is_ref ? PartialShape() : value.shape},
                         .is_ref = arg.is_ref,
                         .arg = arg.name,
                         .dims = value.dims});
    }
  }
  if (op.name == "Const") {
    outputs[0].constant = attrs.Get("value").AsTensor();
    if (outputs[0].constant.dtype() != outputs[0].spec.dtype) {
      throw InvalidArgument("the value is ", outputs[0].constant.dtype(), ", but dtype is ", outputs[0].spec.dtype);
    }
  }
  return outputs;
}

// Shape rules see neither into handles nor into functions.
void Refine(std::span<BuiltOutput> outputs, std::span<const ValueSpec> deduced) {
  for (size_t i = 0; i < outputs.size() && i < deduced.size(); ++i) {
    ValueSpec& spec = outputs[i].spec;
    if (spec.dtype != deduced[i].dtype) {
      throw InvalidArgument("output ", i, " is said to be ", spec.dtype, ", but would be ", deduced[i].dtype);
    }
    if (!spec.shape.has_rank()) spec.shape = deduced[i].shape;
    spec.contents = deduced[i].contents;
  }
}

}  // namespace

GraphBuilder::GraphBuilder(std::shared_ptr<FunctionLibrary> outer)
    : is_function_(outer != nullptr), library_(outer ? std::move(outer) : std::make_shared<FunctionLibrary>()) {}

Operation GraphBuilder::Add(const Placement& placement, const OpDef& op, std::span<const InputList> args, Attrs attrs) {
  BuiltNode node{.def = {.name = {}, .op = std::string(op.name), .device = placement.device},
                 .op = &op,
                 .signature = &SignatureOf(op)};
  std::vector<Input> inputs;
  try {
    inputs = BindInputs(*node.signature, args, attrs);
    std::vector<BuiltOutput> known;
    std::vector<ValueSpec> specs;
    for (const Input& input : inputs) {
      known.push_back(input.output() != nullptr ? OutputOf(*input.output()) : ConstantOutput(input.ToTensor()));
      specs.push_back(known.back().spec);
    }
    const std::vector<ValueSpec> deduced = DeduceAttrs(op, specs, *library_, attrs);
    node.def.attrs = CheckedAttrs(*node.signature, attrs);
    node.outputs = InferOutputs(op, node.def.attrs, known);
    Refine(node.outputs, deduced);
  } catch (const Error& error) {
    throw error.In(ToString(Origin{placement.name, node.def.op}));
  }

  const std::string name = Take(node_names_, placement.name);
  for (const Input& input : inputs) {
    const Output source = Materialize(input, name + "/Const");
    node.inputs.emplace_back(source.operation().node_, source.index());
    node.def.inputs.push_back(OutputOf(source).spelling);
  }
  for (const Operation& control : placement.controls) node.def.inputs.push_back("^" + control.name());
  return Append(std::move(node), name);
}

Output GraphBuilder::Materialize(const Input& input, std::string name) {
  if (input.output() != nullptr) return *input.output();
  const Attrs attrs = {{"dtype", input.dtype()}, {"value", input.ToTensor()}};
  return Add({std::move(name)}, *FindOp("Const"), {}, attrs).output(0);
}

Operation GraphBuilder::Append(BuiltNode node, const std::string& name) {
  node.def.name = name;
  node.number = nodes_.size();
  int within_arg = 0;
  for (int i = 0; i < std::ssize(node.outputs); ++i) {
    BuiltOutput& output = node.outputs[i];
    within_arg = i > 0 && output.arg == node.outputs[i - 1].arg ? within_arg + 1 : 0;
    if (is_function_ && node.op != nullptr) {
      output.spelling = StrCat(name, ":", output.arg, ":", within_arg);
    } else {
      output.spelling = i == 0 ? name : ToString(TensorName{name, i});
    }
  }
  return {shared_from_this(), nodes_.emplace_back(std::move(node))};
}

Output GraphBuilder::AddParameter(const ValueSpec& spec) {
  if (SizeOf(spec.dtype) == 0) throw InvalidArgument("parameter ", nodes_.size(), " has the type ", spec.dtype);
  BuiltNode node{.def = {.name = {}, .op = "_Arg"}, .outputs = {BuiltOutput{spec}}};
  return Append(std::move(node), Take(node_names_, StrCat("arg", nodes_.size()))).output(0);
}

FunctionName GraphBuilder::Define(std::string_view name, const InputList& results) {
  BuiltFunction function;
  FunctionDef& def = function.def;
  for (const Input& result : results) {
    const std::string output = Take(node_names_, StrCat("result", function.results.size()));
    const BuiltOutput& value = OutputOf(Materialize(result, output + "/Const"));
    def.signature.outputs.push_back({output, value.spec.dtype});
    def.results.emplace_back(output, value.spelling);
    function.results.push_back(value.spec);
  }
  for (const BuiltNode& node : nodes_) {
    if (node.op == nullptr) {
      def.signature.inputs.push_back({node.def.name, node.outputs[0].spec.dtype});
      function.params.push_back(node.outputs[0].spec);
      continue;
    }
    def.nodes.push_back(node.def);
    def.is_stateful |= !node.op->Has(Trait::kPure);
    if (node.op->has_effects()) def.control_results.emplace_back(node.def.name, node.def.name);
  }
  // A node may call a function by giving its name as the op.
  def.name = name;
  for (int suffix = 1; library_->contains(def.name) || FindOp(def.name) != nullptr; ++suffix) {
    def.name = StrCat(name, "_", suffix);
  }
  FunctionName defined{def.name};
  library_->emplace(defined.name, std::move(function));
  return defined;
}

void GraphBuilder::CheckOwns(const Operation& operation) const {
  operation.node();
  if (operation.graph_.get() == this) return;
  throw InvalidArgument(operation,
                        operation.graph_->library_ == library_
                            ? " is on the other side of a function's boundary; pass it as an argument or result"
                            : " belongs to another graph");
}

const BuiltOutput& GraphBuilder::OutputOf(const Output& output) const {
  CheckOwns(output.operation());
  return output.operation().node().outputs[output.index()];
}

std::string GraphBuilder::Take(Names& names, const std::string& name) {
  std::string unique = name;
  while (!names.try_emplace(unique).second) unique = StrCat(name, "_", ++names[name]);
  return unique;
}

std::string GraphBuilder::TakeScopeName(const std::string& name) { return Take(scope_names_, name); }

GraphDef GraphBuilder::ToGraphDef() const {
  if (is_function_) throw FailedPrecondition("the scope is a function's body, which is no graph by itself");
  GraphDef graph{.nodes = {}, .functions = {}, .producer = kProducer};
  for (const BuiltNode& node : nodes_) graph.nodes.push_back(node.def);
  for (const auto& [name, function] : *library_) graph.functions.push_back(function.def);
  return graph;
}

}  // namespace headrace
