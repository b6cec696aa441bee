#include <algorithm>

#include "headrace/compile/carried_function.h"
#include "headrace/compile/graph_copy.h"
#include "headrace/compile/node_builder.h"
#include "headrace/compile/rule.h"
#include "headrace/compile/specializer.h"
#include "headrace/ops/control/result_shapes.h"
#include "headrace/ops/control/scan_stage.h"

namespace headrace {
namespace {

const std::vector<FunctionName>& StagesOf(const Node& scan) { return scan.attrs.List("stages").functions; }

std::span<Value* const> LimitsOf(const Node& scan) { return std::span(scan.inputs).first(scan.attrs.Int("N")); }

bool SameLimit(const Value* a, const Value* b) {
  return a == b || (a->is_constant() && b->is_constant() && Identical(a->constant, b->constant));
}

// Whether it can run later than the graph has it.
bool IsPure(const Node& scan) {
  return std::ranges::all_of(StagesOf(scan), [](const FunctionName& stage) {
    const std::optional<Graph>& body = CarriedFunction::In(stage)->body;
    return body && std::ranges::all_of(body->nodes, [](const Node* node) { return node->Has(Trait::kPure); });
  });
}

// The node's one input that is no constant, if each row of its output follows from the same row of that.
Value* RowWiseInput(const Node& node) {
  const auto is_computed = [](const Value* input) { return !input->is_constant(); };
  if (std::ranges::count_if(node.inputs, is_computed) != 1) return nullptr;
  Value* rows = *std::ranges::find_if(node.inputs, is_computed);
  const auto is_lower = [&](const Value* input) { return input == rows || input->shape.rank() < rows->shape.rank(); };
  const bool is_product = node.Is("BatchMatMulV2") && rows->shape.rank() > 2;
  return (is_product || node.op->tile != nullptr) && std::ranges::all_of(node.inputs, is_lower) ? rows : nullptr;
}

// The nodes of `path`, the last first, as a function of any run of the rows of `source`.
FunctionName FunctionOf(std::span<const Node* const> path, const Value& source) {
  Graph graph;
  Value* rows = graph.feeds.emplace_back(graph.NewValue(source.dtype));
  rows->shape = source.shape.With(0, Dim());
  for (auto node = path.rbegin(); node != path.rend(); ++node) {
    std::vector<Value*> inputs = (*node)->inputs;
    for (Value*& input : inputs) input = input->is_constant() ? graph.NewConstant(input->constant) : rows;
    rows = AddNode(graph, {(*node)->op, (*node)->origin, (*node)->attrs, std::move(inputs)})->output();
  }
  SetResults(graph, {rows});
  return Specializer::Carry("pipe", std::move(graph));
}

void AppendStage(Rewriter& rw, const Node& earlier, const Node& scan, ScanStage stage, int piped_input) {
  std::vector<Value*> inputs = earlier.inputs;
  for (int i = static_cast<int>(LimitsOf(scan).size()); i < scan.num_inputs(); ++i) {
    if (i != piped_input) inputs.push_back(scan.input(i));
  }
  ResultShapes::Record(stage.body.attrs.Shapes("result_shapes"), inputs, stage.body.attrs);
  AttrList stages = earlier.attrs.List("stages");
  stages.functions.push_back(stage.ToName());
  std::vector<DataType> types = earlier.attrs.Types("Tout");
  std::ranges::copy(scan.attrs.Types("Tout"), std::back_inserter(types));
  std::vector<Value*> outputs =
      rw.AddNode(scan.op->name, std::move(inputs),
                 {{"N", scan.attrs.Get("N")}, {"Tout", std::move(types)}, {"stages", std::move(stages)}}, nullptr);
  outputs.erase(outputs.begin() + 1, outputs.begin() + std::ssize(earlier.outputs));
  rw.Forward(std::move(outputs));
}

// A loop over what another loop collects, as in stacked recurrent layers, becomes that one's next stage. It can then
// start on another thread before the first has finished.
void PipeScans(Rewriter& rw, const Node& scan, const Environment& /*environment*/) {
  if (StagesOf(scan).size() != 1) return;
  ScanStage stage = ScanStage::From(StagesOf(scan)[0]);
  for (int argument = stage.first_sequence; argument < stage.arguments; ++argument) {
    const int input = static_cast<int>(LimitsOf(scan).size()) + argument;
    const Value* source = scan.input(input);
    std::vector<const Node*> path;
    while (rw.SoleProducer(source) != nullptr && RowWiseInput(*source->producer) != nullptr) {
      source = RowWiseInput(*path.emplace_back(source->producer));
    }
    const Node* earlier = rw.Producer(source, scan.op->name);
    if (earlier == nullptr || !std::ranges::equal(LimitsOf(*earlier), LimitsOf(scan), SameLimit)) continue;
    const auto is_only_piped = [&](const Value* output) { return output->uses == (output == source ? 1 : 0); };
    const std::vector<int64_t> keeps_last = ScanStage::From(StagesOf(*earlier).back()).keeps_last;
    const auto collected = static_cast<int>(source->index - (std::ssize(earlier->outputs) - std::ssize(keeps_last)));
    if (collected < 0 || keeps_last[collected] != 0 || !std::ranges::all_of(earlier->outputs, is_only_piped)) continue;
    if (!IsPure(*earlier) || !IsPure(scan)) return;
    stage.pipe = {argument, collected, FunctionOf(path, *source)};
    AppendStage(rw, *earlier, scan, std::move(stage), input);
    return;
  }
}

constexpr std::array kRules = {
    Rule{"pipe-scans", Rule::Phase::kSimplify, "_StatelessScan", PipeScans},
};

}  // namespace

RuleTable ScanRules() { return kRules; }

}  // namespace headrace
