#include "headrace/compile/optimizer.h"

#include <algorithm>
#include <unordered_map>

#include "headrace/compile/deadness.h"
#include "headrace/compile/folding.h"
#include "headrace/compile/graph_copy.h"
#include "headrace/compile/import.h"
#include "headrace/compile/node_builder.h"
#include "headrace/compile/specializer.h"
#include "headrace/ops/control/branches.h"
#include "headrace/ops/registry.h"

namespace headrace {
namespace {

// Rules reach a fixed point in two or three sweeps. This only bounds the time if two of them undo each other.
constexpr int kMostSweeps = 12;

// A function may call itself through a conditional, so only this many branches are inlined, and only this deep in one
// sweep.
constexpr int kMostInlinedBranches = 10'000;
constexpr int kDeepestInlinedBranch = 8;

#ifdef NDEBUG
constexpr bool kVerify = false;
#else
constexpr bool kVerify = true;
#endif

}  // namespace

class Optimizer::Sweep {
 public:
  Sweep(Optimizer& optimizer, Rule::Phase phase, Specializer* specializer)
      : optimizer_(optimizer),
        environment_(optimizer.environment_),
        graph_(optimizer.graph_),
        specializer_(specializer) {
    if (!environment_.session->options.optimize) return;
    for (const auto source : RuleSources()) {
      for (const Rule& rule : source()) {
        if (rule.phase == phase) rules_.push_back(&rule);
      }
    }
  }

  // Returns whether a rule applied.
  bool Run() {
    const int64_t before = optimizer_.rewrites_;
    for (Node* node : std::exchange(graph_.nodes, {})) {
      if (!node->removed) Visit(*node);
    }
    graph_.Prune();
    if (kVerify) Verify(graph_);
    return optimizer_.rewrites_ != before;
  }

 private:
  // One edit at one root.
  class Edit final : public Rewriter {
   public:
    Edit(Sweep& sweep, Node& root) : sweep_(sweep), graph_(sweep.graph_), root_(root), origin_(&root.origin) {}

    std::vector<Value*> AddNode(std::string_view op_name, std::vector<Value*> inputs, Attrs attrs,
                                std::shared_ptr<const void> detail) override {
      const OpDef* op = FindOp(op_name);
      HEADRACE_CHECK(op != nullptr);
      std::vector<DataType> types;
      for (Value*& input : inputs) {
        input = Graph::Resolve(input);
        const bool is_reference = input->referent != DataType::kInvalid && !op->Has(Trait::kIdentity);
        types.push_back(is_reference ? input->referent : input->dtype);
      }
      attrs = CompleteAttrs(SignatureOf(*op), InferAttrs(SignatureOf(*op), std::move(attrs), types));
      NodeSpec spec{op, *origin_, std::move(attrs), std::move(inputs), Gate()};
      const size_t first = graph_.nodes.size();
      Node* node = headrace::AddNode(graph_, std::move(spec));
      node->detail = std::move(detail);
      return Settle(first, node->outputs);
    }

    // Adds all the nodes of a function, and returns its results.
    std::vector<Value*> AddCopy(const Graph& function, std::span<Value* const> args) {
      const size_t first = graph_.nodes.size();
      return Settle(first, CopyNodes(function, args, graph_));
    }

    Value* Constant(const Tensor& tensor) override { return graph_.NewConstant(tensor); }
    void NameAfter(const Node& node) override { origin_ = &node.origin; }

    void Forward(std::vector<Value*> values) override {
      HEADRACE_CHECK(!done_ && values.size() == root_.outputs.size());
      done_ = true;
      if (root_.condition.empty()) {
        Bypass(root_, values);
      } else {
        BecomeGate(std::move(values));
      }
    }

    // Returns whether the root was edited.
    bool Finish() {
      for (Value* value : held_) --Graph::Resolve(value)->uses;
      return done_;
    }

   private:
    void Hold(Value* value) { ++held_.emplace_back(value)->uses; }

    // Visits the nodes from `first` on. What the edit has built so far must survive the folding of its users.
    std::vector<Value*> Settle(size_t first, std::vector<Value*> outputs) {
      for (Value* output : outputs) Hold(output);
      sweep_.VisitFrom(first);
      std::ranges::transform(outputs, outputs.begin(), Graph::Resolve);
      return outputs;
    }

    // If the root may be dead, what replaces it must be dead with it.
    std::vector<Node*> Gate() {
      if (root_.condition.empty()) return {};
      if (gate_ == nullptr) {
        const size_t first = graph_.nodes.size();
        gate_ = AddGate(graph_, root_.origin, root_.inputs, root_.controls);
        sweep_.VisitFrom(first);
      }
      return {gate_};
    }

    // Control edges may leave the root, so it stays, and only passes the values on.
    void BecomeGate(std::vector<Value*> values) {
      root_.controls = Gate();
      for (Value*& value : values) ++(value = Graph::Resolve(value))->uses;
      for (Value* input : root_.inputs) --input->uses;
      root_.inputs = std::move(values);
      root_.op = FindOp("IdentityN");
      root_.attrs = {};
      graph_.nodes.push_back(&root_);
    }

    Sweep& sweep_;
    Graph& graph_;
    Node& root_;
    const Origin* origin_;
    Node* gate_ = nullptr;
    std::vector<Value*> held_;
    bool done_ = false;
  };

  // Removes a node whose outputs are these values. If it had to run, what computes them has to.
  static void Bypass(Node& node, std::span<Value* const> values) {
    for (size_t i = 0; i < values.size(); ++i) {
      Value* value = Graph::Resolve(values[i]);
      HEADRACE_CHECK(value->dtype == node.outputs[i]->dtype);
      if (node.pinned && value->producer != nullptr) value->producer->pinned = true;
      Graph::Redirect(node.outputs[i], value);
    }
    Graph::Remove(node);
  }

  // Visits the nodes that were just appended.
  void VisitFrom(size_t first) {
    const std::vector<Node*> added(graph_.nodes.begin() + static_cast<int64_t>(first), graph_.nodes.end());
    graph_.nodes.resize(first);
    ++depth_;
    for (Node* node : added) Visit(*node);
    --depth_;
  }

  void Visit(Node& node) {
    for (Value*& input : node.inputs) input = Graph::Resolve(input);
    deadness_.Visit(node);
    if (node.is_dead) {
      Bury(node);
      return;
    }
    if (node.op != nullptr) {
      Infer(node);
      if (Lower(node) || Simplify(node) || Specialize(node) || ApplyRules(node)) return;
    }
    graph_.nodes.push_back(&node);
  }

  // A node that is dead on every run leaves values that stay dead without a producer.
  static void Bury(Node& node) {
    for (Value* output : node.outputs) output->producer = nullptr;
    Graph::Remove(node);
  }

  // An error here is left for the run, which may never reach the node or may fail earlier.
  static void Infer(Node& node) {
    try {
      InferShapes(node);
      node.fails = false;
    } catch (const Error&) {
      node.fails = true;
    }
  }

  bool Simplify(Node& node) {
    if (!environment_.session->options.optimize || !node.condition.empty() || node.fails) return false;
    if (node.Has(Trait::kSwitch)) return ResolveSwitch(node);
    if (node.Has(Trait::kMerge)) return ResolveMerge(node);
    if (HasBranches(node.attrs)) return InlineBranch(node);
    std::optional<std::vector<Value*>> values;
    if (node.Has(Trait::kIdentity)) values = node.inputs;
    if (!values) values = Fold(environment_, graph_, node);
    if (!values) values = duplicates_.Find(node);
    if (values) Bypass(node, *values);
    return values.has_value();
  }

  bool ResolveSwitch(Node& node) {
    const Value* predicate = node.input(1);
    if (!predicate->is_constant()) return false;
    Value* dead = graph_.NewValue(node.input(0)->dtype);
    dead->is_dead = true;
    std::vector<Value*> values = {dead, dead};
    values[predicate->constant.scalar<bool>() ? 1 : 0] = node.input(0);
    Bypass(node, values);
    return true;
  }

  bool ResolveMerge(Node& node) {
    const auto is_live = [](const Value* input) { return !input->is_dead; };
    if (std::ranges::count_if(node.inputs, is_live) != 1) return false;
    const auto live = std::ranges::find_if(node.inputs, is_live);
    const auto index = static_cast<int32_t>(live - node.inputs.begin());
    Bypass(node, std::vector{*live, graph_.NewConstant(Tensor::Scalar(index))});
    return true;
  }

  // The branch that a constant picks takes the conditional's place.
  bool InlineBranch(Node& node) {
    if (!node.input(0)->is_constant() || depth_ >= kDeepestInlinedBranch || optimizer_.inlined_ >= kMostInlinedBranches)
      return false;
    Graph branch;
    try {
      const size_t taken = BranchChooser(node.attrs)(node.input(0)->constant);
      branch = ImportFunction(environment_, node.origin.name, BranchesOf(node.attrs)[taken]);
    } catch (const Error&) {
      return false;  // The survey or the run reports it.
    }
    const std::span args = std::span(node.inputs).subspan(1);
    if (!Fits(branch, args, node.outputs)) return false;
    ++optimizer_.inlined_;
    ++optimizer_.rewrites_;
    Edit edit(*this, node);
    node.pinned = false;  // What has effects is pinned by itself.
    edit.Forward(edit.AddCopy(branch, args));
    return edit.Finish();
  }

  bool Specialize(Node& node) {
    if (specializer_ == nullptr || node.fails || !Specializer::Wants(node)) return false;
    Edit edit(*this, node);
    specializer_->Specialize(edit, node);
    if (!edit.Finish()) {
      Infer(node);
      return false;
    }
    ++optimizer_.rewrites_;
    return true;
  }

  bool Lower(Node& node) {
    if (node.op->lower == nullptr) return false;
    Edit edit(*this, node);
    try {
      // The ops that it lowers to might accept what its own rule rejects.
      if (node.fails && node.op->kernel == nullptr && !node.op->is_elementwise()) InferShapes(node);
      if (!node.fails) node.op->lower(edit, node);
    } catch (const Error& error) {
      if (error.code() == Code::kInternal) throw error.In(ToString(node.origin));
      edit.Replace("_Fail", node.inputs, {{"Tout", OutputTypesOf(node)}}, std::make_shared<Error>(error));
    }
    return edit.Finish();
  }

  static std::vector<DataType> OutputTypesOf(const Node& node) {
    std::vector<DataType> types;
    for (const Value* output : node.outputs) types.push_back(output->dtype);
    return types;
  }

  // Nodes that an edit adds wait for the next sweep, so that a rule sees true use counts.
  bool ApplyRules(Node& node) {
    if (depth_ > 0 || !node.condition.empty() || node.fails) return false;
    for (const Rule* rule : rules_) {
      if (optimizer_.rewrites_ >= environment_.session->options.max_rewrites) return false;
      if (!rule->root.empty() && !node.Is(rule->root)) continue;
      Edit edit(*this, node);
      rule->apply(edit, node, environment_);
      if (!edit.Finish()) continue;
      ++optimizer_.rewrites_;
      return true;
    }
    return false;
  }

  Optimizer& optimizer_;
  const Environment& environment_;
  Graph& graph_;
  Specializer* specializer_;
  std::vector<const Rule*> rules_;
  DeadnessAnalysis deadness_;
  DuplicateFinder duplicates_;
  int depth_ = 0;
};

void Optimizer::Run(Rule::Phase phase, Specializer* specializer) {
  for (int sweeps = 0; sweeps < kMostSweeps && Sweep(*this, phase, specializer).Run(); ++sweeps) {
  }
}

}  // namespace headrace
