#include "headrace/graph/rewriter.h"

#include "headrace/graph/retype.h"
#include "headrace/tensor/index_view.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

bool IsTransparent(const Node* node) {
  return node != nullptr && node->op != nullptr && node->condition.empty() && !node->fails;
}

}  // namespace

Value* Rewriter::Add(std::string_view op, std::vector<Value*> inputs, Attrs attrs) {
  return AddNode(op, std::move(inputs), std::move(attrs), nullptr).at(0);
}

Value* Rewriter::Scalar(DataType dtype, double value) {
  return Constant(Dispatch(kNumbers + kNarrowFloats, dtype,
                           [&]<class T>() { return Tensor::Scalar(static_cast<T>(static_cast<Wide<T>>(value))); }));
}

Value* Rewriter::IntVector(std::span<const int64_t> values) {
  Tensor tensor(DataType::kInt32, {std::ssize(values)});
  StoreIndices(values, tensor);
  return Constant(tensor);
}

void Rewriter::Replace(std::string_view op, std::vector<Value*> inputs, Attrs attrs,
                       std::shared_ptr<const void> detail) {
  Forward(AddNode(op, std::move(inputs), std::move(attrs), std::move(detail)));
}

const Node* Rewriter::Producer(const Value* value, std::string_view op) {
  return IsTransparent(value->producer) && value->producer->Is(op) ? value->producer : nullptr;
}

const Node* Rewriter::SoleProducer(const Value* value) {
  const Node* node = value->producer;
  return IsTransparent(node) && !node->pinned && node->outputs.size() == 1 && value->uses == 1 ? node : nullptr;
}

const Node* Rewriter::SoleProducer(const Value* value, std::string_view op) {
  return Producer(value, op) != nullptr ? SoleProducer(value) : nullptr;
}

std::optional<Ints> Rewriter::KnownInts(const Value* value) {
  if (!value->is_constant() || !IsInteger(value->dtype)) return std::nullopt;
  const IndexView ints(value->constant);
  return Ints(ints.begin(), ints.end());
}

std::optional<double> Rewriter::KnownScalar(const Value* value) {
  constexpr auto kTypes = kReals + kNarrowFloats;
  if (!value->is_constant() || value->constant.size() != 1 || !kTypes.Contains(value->dtype)) return std::nullopt;
  return Dispatch(kTypes, value->dtype, [&]<class T>() { return static_cast<double>(value->constant.scalar<T>()); });
}

void ComputeInTypes(Rewriter& rw, const Node& node, DataType (*stand_in)(DataType)) {
  Attrs attrs = node.attrs;
  for (const auto& [name, value] : node.attrs) {
    if (value.kind() == AttrValue::Kind::kType) attrs.Set(name, stand_in(value.AsType()));
  }
  if (attrs == node.attrs) return;
  std::vector<Value*> inputs = node.inputs;
  for (Value*& input : inputs) {
    const DataType type = stand_in(input->dtype);
    if (type != input->dtype) input = rw.Add("Cast", {input}, {{"DstT", type}});
  }
  std::vector<Value*> outputs = rw.AddNode(node.op->name, std::move(inputs), std::move(attrs), node.detail);
  for (const Value* wanted : node.outputs) {
    Value*& output = outputs[wanted->index];
    if (output->dtype != wanted->dtype) output = rw.Add("Cast", {output}, {{"DstT", wanted->dtype}});
  }
  rw.Forward(std::move(outputs));
}

void ComputeNarrowFloatsAsFloat(Rewriter& rw, const Node& node) {
  ComputeInTypes(rw, node, [](DataType type) { return IsNarrowFloat(type) ? DataType::kFloat : type; });
}

}  // namespace headrace
