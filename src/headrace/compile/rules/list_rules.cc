#include <algorithm>

#include "headrace/compile/rule.h"

namespace headrace {
namespace {

// Whether an `element_shape` input surely admits the shape.
bool SurelyAdmits(const Value* sizes, const PartialShape& shape) {
  const std::optional<Ints> ints = Rewriter::KnownInts(sizes);
  if (!ints) return sizes->dims && sizes->shape.rank() == 1 && std::ranges::equal(*sizes->dims, shape, &Dim::Is);
  if (sizes->shape.rank() != 1) return *ints == Ints{-1};
  return std::ranges::equal(*ints, shape, [](int64_t size, Dim dim) { return size == -1 || dim.Is(size); });
}

// Stacking the list of a tensor's rows gives that tensor.
void StackOfRows(Rewriter& rw, const Node& stack, const Environment& /*environment*/) {
  const Node* list = rw.Producer(stack.input(0), "TensorListFromTensor");
  if (list == nullptr) return;
  Value* tensor = list->input(0);
  const PartialShape& shape = tensor->shape;
  const int64_t count = stack.attrs.Int("num_elements");
  if (tensor->dtype != stack.output()->dtype || shape.rank() < 1 || shape[0].Is(0) ||
      (count != -1 && !shape[0].Is(count)))
    return;
  if (SurelyAdmits(list->input(1), shape.From(1)) && SurelyAdmits(stack.input(1), shape.From(1))) rw.Forward({tensor});
}

constexpr std::array kRules = {
    Rule{"stack-of-rows", Rule::Phase::kSimplify, "TensorListStack", StackOfRows},
};

}  // namespace

RuleTable ListRules() { return kRules; }

}  // namespace headrace
