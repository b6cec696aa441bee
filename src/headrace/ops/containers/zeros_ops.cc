#include "headrace/ops/containers/optional.h"
#include "headrace/ops/containers/tensor_list.h"
#include "headrace/ops/op.h"

namespace headrace {
namespace {

// Containers within containers, which a loop could nest until the stack runs out.
constexpr int kMostNesting = 100;

Tensor ZerosLike(const Tensor& tensor, int depth);

void SetToZeros(std::vector<Tensor>& tensors, int depth) {
  for (Tensor& tensor : tensors) {
    if (tensor.valid()) tensor = ZerosLike(tensor, depth + 1);
  }
}

std::shared_ptr<Object> ZerosLike(Object* object, int depth) {
  if (const auto* optional = dynamic_cast<const Optional*>(object)) {
    Optional::Components components = optional->components();
    if (components) SetToZeros(*components, depth);
    return std::make_shared<Optional>(std::move(components));
  }
  auto list = std::make_shared<TensorList>(ObjectCast<TensorList>(object));
  SetToZeros(list->elements, depth);
  return list;
}

Tensor ZerosLike(const Tensor& tensor, int depth) {
  if (depth > kMostNesting) throw InvalidArgument("containers are nested more than ", kMostNesting, " deep");
  Tensor zeros = Tensor::Zeros(tensor.dtype(), tensor.shape());
  if (!HoldsObjects(tensor.dtype())) return zeros;
  for (int64_t i = 0; i < tensor.size(); ++i) zeros.SetObject(i, ZerosLike(tensor.values<Object*>()[i], depth));
  return zeros;
}

void RunZerosLike(RunContext& run) { run.SetOutput(0, ZerosLike(run.Input(0), 0)); }

constexpr std::array kOps = {
    OpDef{.name = "_ZerosLikeContainer",
          .summary = "Tensor lists or optionals whose tensors are all zeros.",
          .signature = "(x: variant) -> (y: variant)",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .shape = UnchangedShape,
          .kernel = Plain<RunZerosLike>},
};

}  // namespace

OpTable ZerosOps() { return kOps; }

}  // namespace headrace
