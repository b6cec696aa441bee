#pragma once

#include <vector>

#include "headrace/graph/attr_value.h"

// What If and Case have in common. They are told apart by their attributes.
namespace headrace {

// A scalar is true unless it is zero or empty; any other tensor is true unless it has no elements.
bool IsTrue(const Tensor& condition);

bool HasBranches(const Attrs& attrs);
// An If has its `then_branch` first.
std::vector<FunctionName> BranchesOf(const Attrs& attrs);
void SetBranches(std::vector<FunctionName> branches, Attrs& attrs);

// Which of the branches input 0 picks.
class BranchChooser {
 public:
  explicit BranchChooser(const Attrs& attrs);
  size_t operator()(const Tensor& selector) const;

 private:
  size_t cases_;  // 0 for an If.
};

}  // namespace headrace
