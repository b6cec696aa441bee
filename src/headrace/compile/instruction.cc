#include "headrace/compile/instruction.h"

namespace headrace {
namespace {

class NodeSetup final : public KernelSetup {
 public:
  // A tile computes 16-bit floats as float.
  NodeSetup(const Environment& environment, const Node& node, bool widen)
      : environment_(environment), node_(node), widen_(widen) {}

  std::string_view name() const override { return node_.origin.name; }
  const Attrs& attrs() const override { return node_.attrs; }
  int num_inputs() const override { return node_.num_inputs(); }
  int num_outputs() const override { return static_cast<int>(node_.outputs.size()); }
  DataType input_type(int i) const override { return Seen(node_.input(i)->dtype); }
  DataType output_type(int i) const override { return Seen(node_.output(i)->dtype); }
  const Tensor* Constant(int i) const override {
    return node_.input(i)->is_constant() ? &node_.input(i)->constant : nullptr;
  }
  const void* detail() const override { return node_.detail.get(); }
  Resources& resources() const override { return environment_.session->resources; }

  std::shared_ptr<const Function> PrepareFunction(const FunctionName& function,
                                                  std::span<const Tensor* const> constants) const override {
    return environment_.prepare_function(environment_, name(), function, constants);
  }

 private:
  std::shared_ptr<const void> FindDerived(const Tensor& constant, std::string_view tag,
                                          FunctionRef<std::shared_ptr<const void>()> make) const override {
    return environment_.session->derived.Find(constant, tag, make);
  }

  DataType Seen(DataType type) const { return widen_ && IsNarrowFloat(type) ? DataType::kFloat : type; }

  const Environment& environment_;
  const Node& node_;
  bool widen_;
};

Kernel MakeKernel(const Environment& environment, const Node& node) {
  if (node.op->kernel != nullptr) return node.op->kernel(NodeSetup(environment, node, false));
  if (node.op->is_elementwise()) return MakeChainKernel(ChainOf(environment, node));
  HEADRACE_CHECK(node.Has(Trait::kView));
  return {};
}

}  // namespace

Instruction::Instruction(const Environment& environment, const Node& node)
    : op(node.op),
      origin(node.origin),
      attrs(node.attrs),
      detail(node.detail),
      is_foldable(IsFoldable(node)),
      may_be_dead(!node.condition.empty() || node.Has(Trait::kSwitch | Trait::kMerge)) {
  for (const Value* output : node.outputs) output_types.push_back(output->dtype);
  try {
    kernel = MakeKernel(environment, node);
  } catch (const Error& error) {
    throw error.In(ToString(origin));
  }
}

bool IsFoldable(const Node& node) {
  return node.Has(Trait::kPure) && !node.Has(Trait::kSwitch | Trait::kMerge) && FunctionsIn(node.attrs).empty();
}

Chain ChainOf(const Environment& environment, const Node& node) {
  if (node.op->tile == nullptr) return *static_cast<const Chain*>(node.detail.get());
  std::vector<DataType> types;
  for (const Value* input : node.inputs) types.push_back(input->dtype);
  return Chain::Of(node.op->tile(NodeSetup(environment, node, true)), types, node.output()->dtype);
}

}  // namespace headrace
