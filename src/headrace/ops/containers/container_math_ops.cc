#include "headrace/ops/containers/elements.h"
#include "headrace/ops/containers/optional.h"
#include "headrace/ops/containers/tensor_list.h"
#include "headrace/ops/elementwise/sum_chain.h"
#include "headrace/ops/op.h"

namespace headrace {
namespace {

// Containers within containers, which a loop could nest until the stack runs out.
constexpr int kMostNesting = 100;

void CheckNesting(int depth) {
  if (depth > kMostNesting) throw InvalidArgument("containers are nested more than ", kMostNesting, " deep");
}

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
  CheckNesting(depth);
  Tensor zeros = Tensor::Zeros(tensor.dtype(), tensor.shape());
  if (!HoldsObjects(tensor.dtype())) return zeros;
  for (int64_t i = 0; i < tensor.size(); ++i) zeros.SetObject(i, ZerosLike(tensor.values<Object*>()[i], depth));
  return zeros;
}

void RunZerosLike(RunContext& run) { run.SetOutput(0, ZerosLike(run.Input(0), 0)); }

Tensor Sum(const Tensor& a, const Tensor& b, int depth);

// A tensor that is not set counts as zeros.
void AddTo(std::vector<Tensor>& sums, const std::vector<Tensor>& terms, int depth) {
  if (sums.size() != terms.size()) {
    throw InvalidArgument("containers of ", sums.size(), " and of ", terms.size(), " tensors cannot be added");
  }
  for (size_t i = 0; i < sums.size(); ++i) {
    if (terms[i].valid()) sums[i] = sums[i].valid() ? Sum(sums[i], terms[i], depth + 1) : terms[i];
  }
}

std::shared_ptr<Object> Sum(Object* a, Object* b, int depth) {
  if (const auto* optional = dynamic_cast<const Optional*>(a)) {
    Optional::Components sums = optional->components();
    const Optional::Components& terms = ObjectCast<Optional>(b).components();
    if (sums.has_value() != terms.has_value()) throw InvalidArgument("of two optionals to add, only one has a value");
    if (sums && terms) AddTo(*sums, *terms, depth);
    return std::make_shared<Optional>(std::move(sums));
  }
  auto sums = std::make_shared<TensorList>(ObjectCast<TensorList>(a));
  const TensorList& terms = ObjectCast<TensorList>(b);
  CheckElementType(sums->dtype, terms.dtype);
  sums->element_shape = ShapeContext::SameShape(sums->element_shape, terms.element_shape, "the lists' elements");
  AddTo(sums->elements, terms.elements, depth);
  return sums;
}

Tensor Sum(const Tensor& a, const Tensor& b, int depth) {
  CheckNesting(depth);
  CheckElementType(a.dtype(), b.dtype());
  ShapeContext::SameShape(a.shape(), b.shape(), "the terms");
  Tensor sum(a.dtype(), a.shape());
  if (HoldsObjects(a.dtype())) {
    for (int64_t i = 0; i < a.size(); ++i) sum.SetObject(i, Sum(a.values<Object*>()[i], b.values<Object*>()[i], depth));
    return sum;
  }
  const Chain chain = SumChain(a.dtype());
  const std::array terms = {&a, &b};
  BoundChain(chain, terms, a.shape()).Run(terms, sum);
  return sum;
}

void RunAdd(RunContext& run) { run.SetOutput(0, Sum(run.Input(0), run.Input(1), 0)); }

constexpr std::array kOps = {
    OpDef{.name = "_AddContainers",
          .summary = "Tensor lists or optionals whose tensors are the sums of two others'.",
          .signature = "(x: variant, y: variant) -> (sum: variant)",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .shape = UnchangedShape,
          .kernel = Plain<RunAdd>},
    OpDef{.name = "_ZerosLikeContainer",
          .summary = "Tensor lists or optionals whose tensors are all zeros.",
          .signature = "(x: variant) -> (y: variant)",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .shape = UnchangedShape,
          .kernel = Plain<RunZerosLike>},
};

}  // namespace

OpTable ContainerMathOps() { return kOps; }

}  // namespace headrace
