#include "headrace/compile/branch_pruning.h"

#include <algorithm>
#include <unordered_map>

#include "headrace/compile/carried_function.h"
#include "headrace/compile/input_name.h"
#include "headrace/ops/control/branches.h"

namespace headrace {
namespace {

FunctionName Pruned(const IndexedGraph& graph, const FunctionName& branch, const Node& node, bool is_awaited) {
  const FunctionDef* def = graph.FindFunction(branch.name);
  if (def == nullptr || !def->signature.attrs.empty() || def->signature.outputs.size() != node.outputs.size())
    return branch;
  std::unordered_map<std::string_view, const NodeDef*> unseen;
  for (const NodeDef& member : def->nodes) unseen.emplace(member.name, &member);

  auto pruned = std::make_shared<CarriedFunction>();
  pruned->prefix = node.origin.name + "/";
  pruned->def = {
      .name = def->name, .signature = def->signature, .results = def->results, .control_results = def->control_results};
  std::vector<std::string_view> wanted;
  for (const auto& [name, member] : def->control_results) wanted.push_back(member);
  for (auto& [name, tensor] : pruned->def.results) {
    const auto index = std::ranges::find(def->signature.outputs, name, &ArgDef::name) - def->signature.outputs.begin();
    if (is_awaited || index == std::ssize(node.outputs) || node.outputs[index]->uses > 0) {
      wanted.push_back(tensor);
      continue;
    }
    tensor = StrCat("_unused_", index);
    pruned->def.nodes.push_back(
        {tensor, "FakeParam", {}, {{"dtype", node.outputs[index]->dtype}, {"shape", PartialShape()}}});
  }
  while (!wanted.empty()) {
    const auto member = unseen.extract(NodeNameOf(wanted.back()));
    wanted.pop_back();
    if (member) wanted.insert(wanted.end(), member.mapped()->inputs.begin(), member.mapped()->inputs.end());
  }
  std::ranges::copy_if(def->nodes, std::back_inserter(pruned->def.nodes),
                       [&](const NodeDef& member) { return !unseen.contains(member.name); });
  return CarriedFunction::Name(std::move(pruned));
}

}  // namespace

bool IsPrunedInside(const NodeDef& node) {
  const AttrValue* lowered =
      node.op == "If" || node.op == "Case" ? node.attrs.Find("_lower_using_switch_merge") : nullptr;
  return lowered != nullptr && *lowered == AttrValue(true);
}

void PruneBranches(const IndexedGraph& graph, Node& node, bool is_awaited) {
  if (node.op == nullptr || !HasBranches(node.attrs)) return;
  std::vector<FunctionName> branches = BranchesOf(node.attrs);
  for (FunctionName& branch : branches) branch = Pruned(graph, branch, node, is_awaited);
  SetBranches(std::move(branches), node.attrs);
}

}  // namespace headrace
