#include "headrace/ops/control/branches.h"

#include <algorithm>

#include "headrace/tensor/type_dispatch.h"

namespace headrace {

bool IsTrue(const Tensor& condition) {
  if (condition.rank() > 0) return condition.size() > 0;
  if (condition.dtype() == DataType::kString) return !condition.scalar<std::string_view>().empty();
  return Dispatch(kBools + kReals, condition.dtype(), [&]<class T>() { return condition.scalar<T>() != T{0}; });
}

bool HasBranches(const Attrs& attrs) { return attrs.Has("then_branch") || attrs.Has("branches"); }

std::vector<FunctionName> BranchesOf(const Attrs& attrs) {
  if (attrs.Has("then_branch")) return {attrs.Function("then_branch"), attrs.Function("else_branch")};
  return attrs.List("branches").functions;
}

void SetBranches(std::vector<FunctionName> branches, Attrs& attrs) {
  if (attrs.Has("branches")) {
    attrs.Set("branches", AttrList{.functions = std::move(branches)});
  } else {
    attrs.Set("then_branch", std::move(branches[0]));
    attrs.Set("else_branch", std::move(branches[1]));
  }
}

BranchChooser::BranchChooser(const Attrs& attrs) : cases_(attrs.Has("branches") ? attrs.List("branches").size() : 0) {}

size_t BranchChooser::operator()(const Tensor& selector) const {
  if (cases_ == 0) return IsTrue(selector) ? 0 : 1;
  return std::min(static_cast<size_t>(selector.scalar<int32_t>()), cases_ - 1);
}

}  // namespace headrace
