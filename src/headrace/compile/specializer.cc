#include "headrace/compile/specializer.h"

#include <algorithm>

#include "headrace/compile/carried_function.h"
#include "headrace/compile/counted_loop.h"
#include "headrace/compile/folding.h"
#include "headrace/compile/graph_copy.h"
#include "headrace/compile/import.h"
#include "headrace/compile/optimizer.h"
#include "headrace/ops/control/branches.h"
#include "headrace/ops/control/result_shapes.h"

namespace headrace {
namespace {

// Each level of loops multiplies the work. Deeper functions are specialized when the one around them is first called.
constexpr int kDeepest = 3;
// Shapes settle in two rounds, unless a change passes through one variable after another.
constexpr int kMostShapeRounds = 4;

bool IsLoop(const Node& node) { return node.Is("While") || node.Is("StatelessWhile"); }

// Tells a function that its feed is always this value of its caller's.
void Bind(Graph& graph, size_t feed, const Value& arg) {
  graph.feeds[feed]->shape = arg.shape;
  graph.feeds[feed]->dims = arg.dims;
  if (arg.is_constant()) Graph::Redirect(graph.feeds[feed], graph.NewConstant(arg.constant));
}

std::vector<ArgDef> ArgumentsFor(std::span<Value* const> values) {
  std::vector<ArgDef> args;
  for (const Value* value : values) args.push_back({.name = StrCat("value_", args.size()), .type = value->dtype});
  return args;
}

}  // namespace

bool Specializer::Wants(const Node& node) {
  return node.op != nullptr && (IsLoop(node) || HasBranches(node.attrs)) && !ResultShapes::AreRecorded(node.attrs);
}

void Specializer::Specialize(Rewriter& rw, Node& node) {
  if (depth_ >= kDeepest) return;
  ++depth_;
  if (IsLoop(node)) {
    SpecializeLoop(rw, node);
  } else {
    SpecializeBranches(node);
  }
  --depth_;
}

FunctionName Specializer::Carry(std::string_view name, Graph graph) {
  auto function = std::make_shared<CarriedFunction>();
  function->def.name = name;
  function->def.signature.inputs = ArgumentsFor(graph.feeds);
  function->def.signature.outputs = ArgumentsFor(graph.results);
  // The function will choose for itself which size it calls the batch.
  for (Value* feed : graph.feeds) feed->dims.reset();
  function->body = std::move(graph);
  return CarriedFunction::Name(std::move(function));
}

void Specializer::Simplify(Graph& graph) {
  Optimizer optimizer(environment_, graph);
  optimizer.Run(Rule::Phase::kSimplify);
  if (!may_freeze_ || !FreezeVariables(graph)) return;
  froze_ = true;
  optimizer.Run(Rule::Phase::kSimplify);
}

void Specializer::SimplifyNested(Graph& graph) { Optimizer(environment_, graph).Run(Rule::Phase::kSimplify, this); }

void Specializer::SpecializeBranches(Node& node) {
  const std::span args = std::span(node.inputs).subspan(1);
  std::vector<FunctionName> branches = BranchesOf(node.attrs);
  std::vector<PartialShape> shapes(node.outputs.size());
  for (FunctionName& branch : branches) {
    Graph graph = ImportFunction(environment_, node.origin.name, branch);
    if (!Fits(graph, args, node.outputs)) return;  // The run reports it.
    for (size_t i = 0; i < args.size(); ++i) Bind(graph, i, *args[i]);
    Simplify(graph);
    if (std::ranges::any_of(graph.nodes, [](const Node* inner) { return Wants(*inner); })) SimplifyNested(graph);
    for (size_t i = 0; i < shapes.size(); ++i) {
      const PartialShape& shape = graph.results[i]->shape;
      shapes[i] = &branch == branches.data() ? shape : CommonShape(shapes[i], shape);
    }
    branch = Carry(branch.name, std::move(graph));
  }
  SetBranches(std::move(branches), node.attrs);
  ResultShapes::Record(shapes, node.inputs, node.attrs);
}

Graph Specializer::WithLoopShapes(Graph& body, const std::vector<bool>& varies) {
  for (int round = 1;; ++round) {
    Graph graph = CopyGraph(body);
    SimplifyNested(graph);
    bool settled = true;
    for (size_t i = 0; i < varies.size(); ++i) {
      if (!varies[i]) continue;
      PartialShape& shape = body.feeds[i]->shape;
      const PartialShape common = CommonShape(shape, graph.results[i]->shape);
      settled &= common == shape;
      shape = round < kMostShapeRounds ? common : PartialShape();
    }
    if (settled) return graph;
  }
}

void Specializer::SpecializeLoop(Rewriter& rw, Node& node) {
  Loop loop{node, ImportFunction(environment_, node.origin.name, node.attrs.Function("cond")),
            ImportFunction(environment_, node.origin.name, node.attrs.Function("body"))};
  const std::vector<Value*>& verdict = loop.condition.results;
  if (!Fits(loop.body, node.inputs, node.inputs) || !Fits(loop.condition, node.inputs, verdict) || verdict.size() != 1)
    return;
  Optimizer(environment_, loop.body).Run(Rule::Phase::kSimplify);
  for (int i = 0; i < node.num_inputs(); ++i) {
    loop.varies.push_back(loop.body.results[i] != loop.body.feeds[i]);
    if (loop.varies[i]) continue;
    Bind(loop.body, i, *node.input(i));
    Bind(loop.condition, i, *node.input(i));
  }
  Simplify(loop.body);
  Simplify(loop.condition);
  for (int i = 0; i < node.num_inputs(); ++i) loop.body.feeds[i]->shape = node.input(i)->shape;
  if (ReplaceCountedLoop(rw, *this, loop)) return;

  Graph body = WithLoopShapes(loop.body, loop.varies);
  std::vector<PartialShape> shapes;
  for (int i = 0; i < node.num_inputs(); ++i) shapes.push_back(loop.condition.feeds[i]->shape = body.feeds[i]->shape);
  node.attrs.Set("cond", Carry(node.attrs.Function("cond").name, std::move(loop.condition)));
  node.attrs.Set("body", Carry(node.attrs.Function("body").name, std::move(body)));
  ResultShapes::Record(shapes, node.inputs, node.attrs);
}

}  // namespace headrace
