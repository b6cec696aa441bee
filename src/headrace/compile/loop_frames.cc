#include "headrace/compile/loop_frames.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "headrace/compile/carried_function.h"
#include "headrace/compile/input_name.h"
#include "headrace/ops/registry.h"

namespace headrace {
namespace {

using Nodes = std::vector<const NodeDef*>;
using NodeSet = std::unordered_set<const NodeDef*>;
using NodesByName = std::unordered_map<std::string_view, const NodeDef*>;

// Whether the node is of this op, or of its form for references.
bool Is(const NodeDef* node, std::string_view op) {
  return node != nullptr && std::string_view(node->op).substr(node->op.starts_with("Ref") ? 3 : 0) == op;
}

// An outermost frame.
struct Frame {
  Nodes enters;
  Nodes inner;  // With all the nodes of the frames inside it.
  Nodes exits;
  NodeSet own;  // Those of `inner` that are in no deeper frame.
};

// Follows the edges from the nodes that are surely outside, counting the frames that are entered and left on the way.
std::map<std::string, Frame> FindFrames(std::span<const NodeDef* const> nodes) {
  struct Place {
    Nodes users = {};
    Frame* frame = nullptr;
    int depth = 0;                  // Of its outputs.
    const Place* source = nullptr;  // What it was reached from.
  };
  std::unordered_map<std::string_view, Place> places;
  for (const NodeDef* node : nodes) places[node->name];
  Place outside;
  for (const NodeDef* node : nodes) {
    bool has_source = false;
    for (const std::string& input : node->inputs) {
      const auto source = places.find(NodeNameOf(input));
      if (source != places.end()) source->second.users.push_back(node);
      has_source |= source != places.end();
    }
    if (!has_source) outside.users.push_back(node);
  }
  std::map<std::string, Frame> frames;
  std::vector<const Place*> reached = {&outside};
  for (size_t next = 0; next < reached.size(); ++next) {
    const Place& from = *reached[next];
    for (const NodeDef* node : from.users) {
      Place& place = places[node->name];
      if (place.source != nullptr) {
        if (place.source->depth == from.depth && (from.depth == 0 || place.source->frame == from.frame)) continue;
        throw InvalidArgument("the inputs of ", Origin{node->name, node->op}, " come from different loops");
      }
      place.source = &from;
      place.depth = std::max(0, from.depth + (Is(node, "Enter") ? 1 : 0) - (Is(node, "Exit") ? 1 : 0));
      place.frame = from.frame;
      reached.push_back(&place);
      if (from.depth == 0 && place.depth > 0) {
        place.frame = &frames[node->attrs.String("frame_name")];
        place.frame->enters.push_back(node);
      } else if (from.depth > 0) {
        (place.depth == 0 ? place.frame->exits : place.frame->inner).push_back(node);
        if (from.depth == 1 && place.depth == 1) place.frame->own.insert(node);
      }
    }
  }
  return frames;
}

// Turns one frame into a While. Its variables are the Merge nodes that close a cycle, and then the Enter nodes of what
// every iteration shares. The Enter and Exit nodes stay outside, and only pass their values on.
class Raiser {
 public:
  Raiser(std::string_view name, const Frame& frame, const NodesByName& all, std::string_view prefix, const Attrs& attrs)
      : name_(name), frame_(frame), all_(all), prefix_(prefix), attrs_(attrs) {
    for (const Nodes* nodes : {&frame.enters, &frame.inner}) {
      for (const NodeDef* node : *nodes) by_name_.emplace(node->name, node);
    }
  }

  void Raise(RaisedLoops& raised) {
    FindCycles();
    if (variables_.empty()) return;  // It runs once, as any other nodes do.
    FindPredicate();
    if (const NodeDef* source = Source(predicate_); Is(source, "Enter") && !IsShared(*source)) {
      CutCycles(raised);
      return;
    }
    for (const NodeDef* node : frame_.inner) raised.removed.insert(node->name);
    if (frame_.exits.empty()) return;
    FindShared();
    NodeDef loop = MakeWhile();
    for (const NodeDef* exit : frame_.exits) {
      raised.nodes.emplace_back(*exit).inputs = {StrCat(loop.name, ":", VariableLeftBy(*exit))};
    }
    raised.nodes.push_back(std::move(loop));
  }

 private:
  struct Variable {
    const NodeDef* node;  // What stands for it inside the frame.
    std::string initial;
    std::string next;
    bool is_ref = node->op.starts_with("Ref");
  };

  Error Unusual(const NodeDef& node, std::string_view problem) const {
    return InvalidArgument("the loop ", Quote(name_), " cannot run: ", Origin{StrCat(prefix_, node.name), node.op}, " ",
                           problem);
  }

  const NodeDef* Source(std::string_view input) const {
    const auto found = by_name_.find(NodeNameOf(input));
    return found == by_name_.end() ? nullptr : found->second;
  }

  const std::string& Input(const NodeDef& node, size_t i) const {
    if (i >= node.inputs.size() || IsControl(node.inputs[i])) throw Unusual(node, "has too few inputs");
    return node.inputs[i];
  }

  static bool IsShared(const NodeDef& enter) {
    return enter.attrs.Has("is_constant") && enter.attrs.Bool("is_constant");
  }
  static bool IsTrueSide(std::string_view input) {
    return TensorName::Parse(input).index == 1 || input.find(":output_true") != std::string_view::npos;
  }

  bool IsLoopSwitch(const NodeDef* node) const {
    return Is(node, "Switch") && frame_.own.contains(node) && Source(Input(*node, 1)) == Source(predicate_);
  }

  void AddVariable(Variable variable) {
    positions_.emplace(variable.node, variables_.size());
    variables_.push_back(std::move(variable));
  }

  void FindCycles() {
    const auto is_back_edge = [&](const std::string& input) {
      return !IsControl(input) && Is(Source(input), "NextIteration");
    };
    for (const NodeDef* node : frame_.inner) {
      if (!Is(node, "Merge") || !frame_.own.contains(node) || std::ranges::none_of(node->inputs, is_back_edge))
        continue;
      const size_t back = is_back_edge(Input(*node, 1)) ? 1 : 0;
      const std::string& initial = Input(*node, 1 - back);
      if (!Is(Source(initial), "Enter") || !is_back_edge(node->inputs[back])) {
        throw Unusual(*node, "must join one Enter and one NextIteration");
      }
      AddVariable({node, initial, node->inputs[back]});
    }
  }

  void FindPredicate() {
    for (const NodeDef* exit : frame_.exits) {
      const NodeDef* gate = Source(Input(*exit, 0));
      if (Is(gate, "Switch") && predicate_.empty()) predicate_ = Input(*gate, 1);
      if (!IsLoopSwitch(gate) || IsTrueSide(exit->inputs[0])) {
        throw Unusual(*exit, "must take the false side of a Switch on the loop's condition");
      }
    }
  }

  // A predicate that only the first iteration is given leaves the others unable to run.
  void CutCycles(RaisedLoops& raised) const {
    for (const Variable& variable : variables_) {
      NodeDef& merge = raised.nodes.emplace_back(*variable.node);
      merge.inputs = {variable.initial};
      merge.attrs.Set("N", 1);
    }
  }

  // In TensorFlow, the Identity of a reference shares the variable's memory, so a loop that takes both sees its own
  // writes. This finds the RefEnter of the variable that an Enter brings in such a view of.
  const NodeDef* ReferenceReadBy(const NodeDef& enter) const {
    const auto read = all_.find(NodeNameOf(Input(enter, 0)));
    if (read == all_.end() || read->second->op != "Identity") return nullptr;
    const auto found = std::ranges::find_if(frame_.enters, [&](const NodeDef* other) {
      return other->op == "RefEnter" && Input(*other, 0) == Input(*read->second, 0);
    });
    return found == frame_.enters.end() ? nullptr : *found;
  }

  void FindShared() {
    NodeSet initials;
    for (const Variable& variable : variables_) initials.insert(Source(variable.initial));
    for (const NodeDef* enter : frame_.enters) {
      if (!IsShared(*enter) && initials.contains(enter)) continue;
      const NodeDef* reference = ReferenceReadBy(*enter);
      const NodeDef* source = reference != nullptr ? reference : enter;
      AddVariable({enter, source->name + ":0", enter->name + ":0", source->op == "RefEnter"});
    }
  }

  size_t VariableLeftBy(const NodeDef& exit) const {
    const auto found = positions_.find(Source(Input(*Source(exit.inputs[0]), 0)));
    if (found == positions_.end()) throw Unusual(exit, "must give the value of a loop variable");
    return found->second;
  }

  // The nodes that `roots` depend on, themselves included and the variables left out. A control edge from a node of
  // `done` is not followed.
  NodeSet Closure(Nodes roots, const NodeSet& done) const {
    NodeSet found;
    while (!roots.empty()) {
      const NodeDef* node = roots.back();
      roots.pop_back();
      if (node == nullptr || positions_.contains(node) || !found.insert(node).second) continue;
      for (const std::string& input : std::span(node->inputs).first(IsLoopSwitch(node) ? 1 : node->inputs.size())) {
        if (!IsControl(input) || !done.contains(Source(input))) roots.push_back(Source(input));
      }
    }
    return found;
  }

  // A node as it is inside a function that holds `members`. A Switch on the condition always takes its true side there.
  NodeDef Moved(const NodeDef& node, const NodeSet& members) const {
    NodeDef moved{node.name, node.op, node.inputs, Substitute(node.attrs, attrs_)};
    if (IsLoopSwitch(&node)) {
      moved.op = node.op == "Switch" ? "Identity" : "RefIdentity";
      moved.inputs.resize(1);
    }
    std::erase_if(moved.inputs,
                  [&](const std::string& input) { return IsControl(input) && !members.contains(Source(input)); });
    for (std::string& input : moved.inputs) {
      if (IsControl(input) || !IsLoopSwitch(Source(input))) continue;
      if (!IsTrueSide(input)) throw Unusual(node, "takes a value that only an Exit may take");
      input = StrCat(NodeNameOf(input), ":0");
    }
    return moved;
  }

  ArgDef Argument(const Variable& variable) const {
    return {.name = variable.node->name,
            .type = Substitute(variable.node->attrs, attrs_).Type("T"),
            .is_ref = variable.is_ref};
  }

  std::shared_ptr<CarriedFunction> MakeFunction(std::string_view role, const NodeSet& members) const {
    auto function = std::make_shared<CarriedFunction>();
    function->prefix = prefix_;
    function->def.name = StrCat(name_, "/", role);
    for (const Variable& variable : variables_) function->def.signature.inputs.push_back(Argument(variable));
    for (const NodeDef* node : frame_.inner) {
      if (members.contains(node)) function->def.nodes.push_back(Moved(*node, members));
    }
    return function;
  }

  // What the body takes from the condition's nodes, it computes again.
  NodeSet BodyNodes(const NodeSet& condition) const {
    Nodes roots;
    std::ranges::copy_if(frame_.inner, std::back_inserter(roots),
                         [&](auto* node) { return !condition.contains(node); });
    NodeSet body = Closure(std::move(roots), condition);
    for (const NodeDef* node : frame_.inner) {
      const OpDef* op = body.contains(node) && condition.contains(node) ? FindOp(node->op) : nullptr;
      if (op != nullptr && op->has_effects())
        throw Unusual(*node, "has effects, and both the condition and the body use it");
    }
    return body;
  }

  NodeDef MakeWhile() const {
    const NodeSet condition_nodes = Closure({Source(predicate_)}, {});
    const auto condition = MakeFunction("cond", condition_nodes);
    condition->def.signature.outputs = {{.name = "goes_on", .type = DataType::kBool}};
    condition->def.results = {{"goes_on", predicate_}};

    const auto body = MakeFunction("body", BodyNodes(condition_nodes));
    body->def.signature.outputs = body->def.signature.inputs;
    NodeDef loop{.name = StrCat(frame_.exits[0]->name, "/While"), .op = "While"};
    std::vector<DataType> types;
    for (const Variable& variable : variables_) {
      body->def.results.emplace_back(variable.node->name, variable.next);
      loop.inputs.push_back(variable.initial);
      const ArgDef argument = Argument(variable);
      types.push_back(ArgType{argument.type, argument.is_ref}.carried());
    }
    loop.attrs = {{"T", types}, {"cond", CarriedFunction::Name(condition)}, {"body", CarriedFunction::Name(body)}};
    return loop;
  }

  std::string_view name_;
  const Frame& frame_;
  const NodesByName& all_;
  std::string_view prefix_;
  const Attrs& attrs_;
  NodesByName by_name_;  // The frame's.
  std::vector<Variable> variables_;
  std::unordered_map<const NodeDef*, size_t> positions_;
  std::string predicate_;
};

}  // namespace

bool HasLoopFrames(std::span<const NodeDef> nodes) {
  return std::ranges::any_of(nodes, [](const NodeDef& node) { return Is(&node, "Enter"); });
}

RaisedLoops RaiseLoops(std::span<const NodeDef* const> nodes, std::string_view prefix, const Attrs& attrs) {
  NodesByName all;
  for (const NodeDef* node : nodes) all.emplace(node->name, node);
  RaisedLoops raised;
  for (const auto& [name, frame] : FindFrames(nodes)) Raiser(name, frame, all, prefix, attrs).Raise(raised);
  return raised;
}

}  // namespace headrace
