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

bool SameLimits(const Node& a, const Node& b) {
  return std::ranges::equal(LimitsOf(a), LimitsOf(b), [](const Value* x, const Value* y) {
    return x == y || (x->is_constant() && y->is_constant() && Identical(x->constant, y->constant));
  });
}

// Which of the last stage's collected outputs a scan's output is, if it has a row for every step.
std::optional<int> CollectedPosition(const Value& output) {
  const Node& scan = *output.producer;
  const std::vector<int64_t> keeps_last = ScanStage::From(StagesOf(scan).back()).keeps_last;
  const auto position = static_cast<int>(output.index - (std::ssize(scan.outputs) - std::ssize(keeps_last)));
  return position >= 0 && keeps_last[position] == 0 ? std::optional(position) : std::nullopt;
}

// Whether it can run later than the graph has it.
bool IsPure(const Node& scan) {
  return std::ranges::all_of(StagesOf(scan), [](const FunctionName& stage) {
    const std::optional<Graph>& body = CarriedFunction::In(stage)->body;
    return body && std::ranges::all_of(body->nodes, [](const Node* node) { return node->Has(Trait::kPure); });
  });
}

Value* OnlyComputedInput(const Node& node) {
  const auto is_computed = [](const Value* input) { return !input->is_constant(); };
  return std::ranges::count_if(node.inputs, is_computed) == 1 ? *std::ranges::find_if(node.inputs, is_computed)
                                                              : nullptr;
}

// Whether each row of the output follows from the same row of the one computed input.
bool KeepsRows(const Node& node) {
  const Value* rows = OnlyComputedInput(node);
  const auto is_lower = [&](const Value* input) { return input == rows || input->shape.rank() < rows->shape.rank(); };
  const bool is_product = node.Is("BatchMatMulV2") && rows->shape.rank() > 2;
  return (is_product || node.op->tile != nullptr) && std::ranges::all_of(node.inputs, is_lower);
}

// A line of pure nodes from a pure scan to a value, which is all that needs any of them.
struct Trail {
  static std::optional<Trail> To(const Value* value) {
    // Every sum and join looks for one, so an unbounded search would be quadratic in a long chain of them.
    constexpr size_t kLongest = 32;
    std::vector<const Node*> nodes;
    while (nodes.size() < kLongest && Rewriter::SoleProducer(value) != nullptr && value->producer->Has(Trait::kPure)) {
      value = OnlyComputedInput(*nodes.emplace_back(value->producer));
      if (value == nullptr) return std::nullopt;
    }
    const Node* scan = Rewriter::Producer(value, "_StatelessScan");
    const auto has_no_other_use = [&](const Value* output) { return output->uses == (output == value ? 1 : 0); };
    if (scan == nullptr || scan->pinned || !std::ranges::all_of(scan->outputs, has_no_other_use) || !IsPure(*scan))
      return std::nullopt;
    std::ranges::reverse(nodes);
    return Trail{scan, value, std::move(nodes)};
  }

  // The nodes as a function of any run of the source's rows.
  FunctionName AsFunction() const {
    Graph graph;
    Value* rows = graph.feeds.emplace_back(graph.NewValue(source->dtype));
    rows->shape = source->shape.With(0, Dim());
    for (const Node* node : nodes) {
      std::vector<Value*> inputs = node->inputs;
      for (Value*& input : inputs) input = input->is_constant() ? graph.NewConstant(input->constant) : rows;
      rows = AddNode(graph, {node->op, node->origin, node->attrs, std::move(inputs)})->output();
    }
    SetResults(graph, {rows});
    return Specializer::Carry("pipe", std::move(graph));
  }

  // Adds the nodes again, after another source.
  Value* Repeat(Rewriter& rw, Value* value) const {
    for (const Node* node : nodes) {
      std::vector<Value*> inputs = node->inputs;
      std::ranges::replace(inputs, OnlyComputedInput(*node), value);
      rw.NameAfter(*node);
      value = rw.AddNode(node->op->name, std::move(inputs), node->attrs, node->detail)[0];
    }
    return value;
  }

  const Node* scan;
  const Value* source;
  std::vector<const Node*> nodes;
};

// Adds a scan of `first`'s stages and then these, which are `second`'s and do without its input `piped`. Returns the
// outputs that stand for each of the two.
std::pair<std::vector<Value*>, std::vector<Value*>> Join(Rewriter& rw, const Node& first, const Node& second,
                                                         std::vector<FunctionName> more, int piped = -1) {
  std::vector<Value*> inputs = first.inputs;
  for (int i = static_cast<int>(LimitsOf(second).size()); i < second.num_inputs(); ++i) {
    if (i != piped) inputs.push_back(second.input(i));
  }
  AttrList stages = first.attrs.List("stages");
  for (FunctionName& stage : more) {
    ResultShapes::Record(stage.attrs.Shapes("result_shapes"), inputs, stage.attrs);
    stages.functions.push_back(std::move(stage));
  }
  std::vector<DataType> types = first.attrs.Types("Tout");
  std::ranges::copy(second.attrs.Types("Tout"), std::back_inserter(types));
  Attrs attrs = {{"N", first.attrs.Get("N")}, {"Tout", std::move(types)}, {"stages", std::move(stages)}};
  rw.NameAfter(second);
  const std::vector<Value*> all = rw.AddNode(first.op->name, std::move(inputs), std::move(attrs), nullptr);
  std::vector<Value*> rest = all;
  rest.erase(rest.begin() + 1, rest.begin() + std::ssize(first.outputs));
  return {all, rest};
}

// A loop over what another loop collects, as in stacked recurrent layers, becomes that one's next stage. It can then
// start on another thread before the first has finished.
void PipeScans(Rewriter& rw, const Node& scan, const Environment& /*environment*/) {
  if (StagesOf(scan).size() != 1) return;
  ScanStage stage = ScanStage::From(StagesOf(scan)[0]);
  for (int argument = stage.first_sequence; argument < stage.arguments; ++argument) {
    const int input = static_cast<int>(LimitsOf(scan).size()) + argument;
    const std::optional<Trail> trail = Trail::To(scan.input(input));
    const std::optional<int> collected = trail ? CollectedPosition(*trail->source) : std::nullopt;
    if (!trail || !collected || !SameLimits(*trail->scan, scan) || !IsPure(scan)) continue;
    if (!std::ranges::all_of(trail->nodes, [](const Node* node) { return KeepsRows(*node); })) continue;
    stage.pipe = {argument, *collected, trail->AsFunction()};
    rw.Forward(Join(rw, *trail->scan, scan, {stage.ToName()}, input).second);
    return;
  }
}

// Two loops that meet only afterwards, as the directions of a recurrent layer do, become stages that run side by side.
void PairScans(Rewriter& rw, const Node& meeting, const Environment& /*environment*/) {
  const std::optional<Trail> left = Trail::To(meeting.input(0));
  const std::optional<Trail> right = left ? Trail::To(meeting.input(1)) : std::nullopt;
  if (!left || !right || !SameLimits(*left->scan, *right->scan)) return;
  const auto [lefts, rights] = Join(rw, *left->scan, *right->scan, StagesOf(*right->scan));
  std::vector<Value*> inputs = meeting.inputs;
  inputs[0] = left->Repeat(rw, lefts[left->source->index]);
  inputs[1] = right->Repeat(rw, rights[right->source->index]);
  rw.NameAfter(meeting);
  rw.Replace(meeting.op->name, std::move(inputs), meeting.attrs);
}

// x, if the node is Shape(x)[0].
const Value* MeasuredBy(const Node* slice) {
  const Node* shape = slice != nullptr ? Rewriter::Producer(slice->input(0), "Shape") : nullptr;
  const bool takes_first =
      shape != nullptr && slice->output()->shape.rank() == 0 && Rewriter::KnownInts(slice->input(1)) == Ints{0};
  return takes_first ? shape->input(0) : nullptr;
}

// A loop over as many rows as one tensor has collects as many, which shows that the next loop has the same limit.
void LengthOfCollected(Rewriter& rw, const Node& slice, const Environment& /*environment*/) {
  const Value* rows = MeasuredBy(&slice);
  const Node* scan = rows != nullptr ? rw.Producer(rows, "_StatelessScan") : nullptr;
  if (scan == nullptr || LimitsOf(*scan).size() != 1 || !CollectedPosition(*rows)) return;
  Value* limit = scan->input(0);
  if (limit->dtype == slice.output()->dtype && MeasuredBy(rw.Producer(limit, "StridedSlice")) != nullptr)
    rw.Forward({limit});
}

constexpr std::array kRules = {
    Rule{"pipe-scans", Rule::Phase::kSimplify, "_StatelessScan", PipeScans},
    Rule{"pair-joined-scans", Rule::Phase::kSimplify, "ConcatV2", PairScans},
    Rule{"pair-added-scans", Rule::Phase::kSimplify, "AddV2", PairScans},
    Rule{"length-of-collected", Rule::Phase::kSimplify, "StridedSlice", LengthOfCollected},
};

}  // namespace

RuleTable ScanRules() { return kRules; }

}  // namespace headrace
