#include "headrace/api/operation.h"

#include <ostream>

#include "headrace/api/graph_builder.h"

namespace headrace {

const BuiltNode& Operation::node() const {
  if (node_ == nullptr) throw FailedPrecondition("this Operation or Output was default-constructed and has no node");
  return *node_;
}

const NodeDef& Operation::def() const { return node().def; }

int Operation::num_outputs() const { return static_cast<int>(node().outputs.size()); }

OutputList Operation::inputs() const {
  OutputList inputs;
  for (const auto& [source, index] : node().inputs) inputs.push_back({{graph_, *source}, index});
  return inputs;
}

OutputList Operation::outputs() const {
  OutputList outputs;
  for (int i = 0; i < num_outputs(); ++i) outputs.push_back({*this, i});
  return outputs;
}

Output Operation::output(int index) const {
  if (index < 0 || index >= num_outputs()) {
    throw InvalidArgument(*this, " has ", num_outputs(), " outputs, and so none at the index ", index);
  }
  return {*this, index};
}

Output Operation::output(std::string_view name) const {
  const OutputList list = output_list(name);
  if (list.size() != 1) throw InvalidArgument("the output ", Quote(name), " of ", *this, " is a list of ", list.size());
  return list.front();
}

OutputList Operation::output_list(std::string_view name) const {
  OutputList list;
  const Signature* signature = node().signature;
  if (signature == nullptr || std::ranges::count(signature->outputs, name, &ArgDef::name) == 0) {
    throw InvalidArgument(*this, " has no output named ", Quote(name));
  }
  for (int i = 0; i < num_outputs(); ++i) {
    if (node().outputs[i].arg == name) list.push_back({*this, i});
  }
  return list;
}

std::strong_ordering Operation::operator<=>(const Operation& other) const {
  if (graph_ != other.graph_ || node_ == nullptr) return graph_ <=> other.graph_;
  return node_->number <=> other.node_->number;
}

std::string Output::name() const { return ToString(TensorName{operation_.name(), index_}); }

const ValueSpec& Output::spec() const { return operation_.node().outputs[index_].spec; }

std::vector<ValueSpec> SpecsOf(const OutputList& outputs) {
  std::vector<ValueSpec> specs;
  for (const Output& output : outputs) specs.push_back(output.spec());
  return specs;
}

std::string ToString(const Operation& operation) {
  return operation == Operation() ? "<no node>" : StrCat("<", operation.type(), " ", Quote(operation.name()), ">");
}

std::string ToString(const Output& output) {
  if (output == Output()) return "<no tensor>";
  return StrCat("<", output.operation().type(), " ", Quote(output.name()), " ", output.dtype(), output.shape(), ">");
}

std::ostream& operator<<(std::ostream& out, const Operation& operation) { return out << ToString(operation); }

std::ostream& operator<<(std::ostream& out, const Output& output) { return out << ToString(output); }

}  // namespace headrace
