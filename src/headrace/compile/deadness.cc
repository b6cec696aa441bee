#include "headrace/compile/deadness.h"

#include <algorithm>
#include <iterator>

namespace headrace {
namespace {

void Require(Condition& condition, const Condition& more) {
  if (more.empty()) return;
  Condition both;
  std::ranges::set_union(condition, more, std::back_inserter(both));
  condition = std::move(both);
}

// Joins two conditions that differ only in the side of one branch, as the two arms of a conditional do.
bool JoinOnePair(std::vector<Condition>& conditions) {
  for (size_t a = 0; a < conditions.size(); ++a) {
    for (size_t b = a + 1; b < conditions.size(); ++b) {
      Condition differing;
      std::ranges::set_symmetric_difference(conditions[a], conditions[b], std::back_inserter(differing));
      const bool opposite =
          differing.size() == 2 && (differing[0] ^ 1) == differing[1] && conditions[a].size() == conditions[b].size();
      if (!differing.empty() && !opposite) continue;
      std::erase_if(conditions[a], [&](int branch) { return std::ranges::binary_search(differing, branch); });
      conditions.erase(conditions.begin() + static_cast<int64_t>(b));
      return true;
    }
  }
  return false;
}

}  // namespace

int DeadnessAnalysis::FalseBranchOf(const Value* predicate) {
  while (predicate->producer != nullptr && predicate->producer->Has(Trait::kIdentity)) {
    predicate = predicate->producer->input(predicate->index);
  }
  return branches_.emplace(predicate, 2 * branches_.size()).first->second;
}

void DeadnessAnalysis::Visit(Node& node) {
  node.condition.clear();
  if (node.Has(Trait::kMerge)) {
    VisitMerge(node);
  } else {
    std::erase_if(node.controls, [](const Node* source) { return !source->is_dead && source->condition.empty(); });
    for (const Node* source : node.controls) {
      node.is_dead |= source->is_dead;
      Require(node.condition, source->condition);
    }
    for (const Value* input : node.inputs) {
      node.is_dead |= input->is_dead;
      Require(node.condition, input->condition);
    }
  }
  for (Value* output : node.outputs) {
    output->is_dead = node.is_dead;
    output->condition = node.condition;
    if (node.Has(Trait::kSwitch)) Require(output->condition, {FalseBranchOf(node.input(1)) + output->index});
  }
}

void DeadnessAnalysis::VisitMerge(Node& node) {
  node.controls.clear();
  std::vector<Condition> conditions;
  for (const Value* input : node.inputs) {
    if (!input->is_dead) conditions.push_back(input->condition);
  }
  node.is_dead = conditions.empty();
  if (node.is_dead || std::ranges::any_of(conditions, &Condition::empty)) return;
  while (JoinOnePair(conditions)) {
  }
  // What cannot be simplified counts as a branch of its own.
  node.condition =
      conditions.size() == 1 ? conditions[0] : Condition{branches_.emplace(&node, 2 * branches_.size()).first->second};
}

}  // namespace headrace
