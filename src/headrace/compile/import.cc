#include "headrace/compile/import.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "headrace/compile/branch_pruning.h"
#include "headrace/compile/carried_function.h"
#include "headrace/compile/graph_copy.h"
#include "headrace/compile/input_name.h"
#include "headrace/compile/loop_frames.h"
#include "headrace/compile/node_builder.h"
#include "headrace/graph/watcher.h"
#include "headrace/ops/registry.h"

namespace headrace {
namespace {

// One source node as imported.
struct Imported {
  enum class State { kNew, kOpen, kDone };

  const NodeDef* def = nullptr;
  State state = State::kNew;
  Node* node = nullptr;                  // What a control edge from it waits for.
  const Signature* signature = nullptr;  // Null if the node cannot run.
  Attrs attrs = {};
  std::vector<Value*> outputs = {};
  bool is_awaited = false;  // It is a target, or a control edge leaves it.
};

// The top graph, or one call of a function.
struct Scope {
  std::string prefix;
  const FunctionDef* function = nullptr;
  Attrs attrs = {};
  std::unordered_map<std::string_view, std::vector<Value*>> args = {};
  std::unordered_map<std::string_view, Imported> nodes = {};
  RaisedLoops loops = {};
  Node* gate = nullptr;  // If the call may be dead: what every node of the body waits for.
  int depth = 0;
};

bool IsInlinedCall(const NodeDef& node) { return node.op == "PartitionedCall" || node.op == "StatefulPartitionedCall"; }

class Importer {
 public:
  explicit Importer(const Environment& environment) : environment_(environment), source_(*environment.graph) {}

  Graph ImportRequest(const Request& request) && {
    for (const std::string& feed : request.feeds) AddFeed(feed);
    Scope top;
    if (HasLoopFrames(source_.def().nodes)) RaiseLoopsOf(top, NeededNodes(top, request));
    for (const std::string& target : request.targets) {
      const std::string_view name = TensorName::Parse(target).node;
      if (source_.FindNode(name) == nullptr) throw NotFound("the graph has no node named ", Quote(name), " to run");
      if (Node* node = ControlSource(top, name)) node->pinned = true;
    }
    std::vector<Value*> results;
    for (const std::string& fetch : request.fetches) {
      const std::string_view name = TensorName::Parse(fetch).node;
      if (source_.FindNode(name) == nullptr) throw NotFound("the graph has no node named ", Quote(name), " to fetch");
      if (FedValue(top, fetch) == nullptr) Visit(top, name);
      results.push_back(Lookup(top, fetch).at(0));
    }
    for (size_t i = 0; i < results.size(); ++i) {
      results[i] = ReadIfReference(graph_, results[i], {request.fetches[i], "fetch"}, {});
    }
    Graph graph = Finish(std::move(results));
    for (const auto& [name, imported] : top.nodes) {
      if (IsPrunedInside(*imported.def)) PruneBranches(source_, *imported.node, imported.is_awaited);
    }
    return graph;
  }

  Graph ImportFunction(std::string_view caller, const FunctionName& name) && {
    const auto [function, attrs] = ResolveFunction(source_, name);
    for (const ArgType type : ExpandArgs(function->signature.inputs, attrs)) {
      Value* feed = graph_.feeds.emplace_back(graph_.NewValue(type.carried()));
      if (type.is_ref) feed->referent = type.dtype;
    }
    const CarriedFunction* carried = CarriedFunction::In(name);
    Scope scope{
        .prefix = carried != nullptr ? carried->prefix : StrCat(caller, "/"), .function = function, .attrs = attrs};
    return Finish(ImportBody(scope, graph_.feeds));
  }

 private:
  Graph Finish(std::vector<Value*> results) {
    SetResults(graph_, std::move(results));
    return std::move(graph_);
  }

  void AddFeed(const std::string& name) {
    const TensorName tensor = TensorName::Parse(name);
    Value* feed = graph_.feeds.emplace_back(graph_.NewValue(DataType::kInvalid));
    if (!feeds_.emplace(ToString(tensor), feed).second) throw InvalidArgument(Quote(name), " is fed twice");
    const NodeDef* node = source_.FindNode(tensor.node);
    if (node == nullptr) return;  // It may be inside a function; Compile reports it if not.
    const std::vector<ArgType> types = OutputTypes(source_, *node);
    if (tensor.index < std::ssize(types)) feed->dtype = types[tensor.index].dtype;
    feed->shape = DeclaredShape(source_, *node);
  }

  Value* FedValue(const Scope& scope, std::string_view input) const {
    if (feeds_.empty() || scope.function != nullptr) return nullptr;
    const auto found = feeds_.find(ToString(TensorName::Parse(input)));
    return found == feeds_.end() ? nullptr : found->second;
  }

  // A loop has only the variables and effects that the request needs, so the graph is pruned before it is raised.
  std::vector<const NodeDef*> NeededNodes(const Scope& top, const Request& request) const {
    std::vector<const NodeDef*> needed;
    std::unordered_set<const NodeDef*> seen;
    const auto need = [&](std::string_view input) {
      const NodeDef* node = IsGiven(top, input) ? nullptr : source_.FindNode(NodeNameOf(input));
      if (node != nullptr && seen.insert(node).second) needed.push_back(node);
    };
    for (const std::string& target : request.targets) need(StrCat("^", NodeNameOf(target)));
    std::ranges::for_each(request.fetches, need);
    for (size_t next = 0; next < needed.size();) std::ranges::for_each(needed[next++]->inputs, need);
    return needed;
  }

  static void RaiseLoopsOf(Scope& scope, std::span<const NodeDef* const> nodes) {
    scope.loops = RaiseLoops(nodes, scope.prefix, scope.attrs);
    for (const NodeDef& node : scope.loops.nodes) scope.nodes.emplace(node.name, Imported{&node});
  }

  // Null for a function's argument.
  Imported* Find(Scope& scope, std::string_view name) const {
    if (const auto found = scope.nodes.find(name); found != scope.nodes.end()) return &found->second;
    if (scope.args.contains(name)) return nullptr;
    if (scope.loops.removed.contains(name)) {
      throw InvalidArgument(Quote(StrCat(scope.prefix, name)), " is inside a loop, so only that loop can use it");
    }
    const NodeDef* def = scope.function == nullptr ? source_.FindNode(name) : nullptr;
    if (def == nullptr)
      throw InvalidArgument("an input names ", Quote(StrCat(scope.prefix, name)), ", which is no node");
    return &scope.nodes.emplace(def->name, Imported{def}).first->second;
  }

  // A fed placeholder is never run, not even for a control edge.
  bool IsFedPlaceholder(const Scope& scope, std::string_view name) const {
    const NodeDef* node = FedValue(scope, name) != nullptr ? source_.FindNode(name) : nullptr;
    return node != nullptr && node->op.starts_with("Placeholder");
  }

  // Whether the caller's feeds spare an input's node from running.
  bool IsGiven(const Scope& scope, std::string_view input) const {
    return IsControl(input) ? IsFedPlaceholder(scope, NodeNameOf(input)) : FedValue(scope, input) != nullptr;
  }

  Node* ControlSource(Scope& scope, std::string_view name) {
    if (IsFedPlaceholder(scope, name)) return nullptr;
    Imported* imported = Visit(scope, name);
    if (imported == nullptr) return nullptr;
    imported->is_awaited = true;
    return imported->node;
  }

  // Imports a node after all that it depends on. The stack is explicit because graphs can be very deep.
  Imported* Visit(Scope& scope, std::string_view name) {
    Imported* root = Find(scope, name);
    if (root == nullptr || root->state == Imported::State::kDone) return root;
    std::vector<std::pair<Imported*, size_t>> stack = {{root, 0}};
    root->state = Imported::State::kOpen;
    while (!stack.empty()) {
      Imported* current = stack.back().first;
      const size_t next = stack.back().second++;
      if (next == current->def->inputs.size()) {
        Import(scope, *current);
        current->state = Imported::State::kDone;
        stack.pop_back();
        continue;
      }
      // Control inputs, which are listed last, go first: what they write is then seen by the reads among the others.
      const std::vector<std::string>& inputs = current->def->inputs;
      const size_t controls = std::ranges::find_if_not(inputs.rbegin(), inputs.rend(), IsControl) - inputs.rbegin();
      const std::string& input = inputs[(next + inputs.size() - controls) % inputs.size()];
      if (IsGiven(scope, input)) continue;
      Imported* source = Find(scope, NodeNameOf(input));
      if (source == nullptr || source->state == Imported::State::kDone) continue;
      if (source->state == Imported::State::kOpen) {
        throw InvalidArgument("the graph has a cycle through ", Quote(scope.prefix + source->def->name));
      }
      source->state = Imported::State::kOpen;
      stack.emplace_back(source, 0);
    }
    return root;
  }

  // The tensors that an input names. Its node has been visited.
  std::vector<Value*> Lookup(Scope& scope, std::string_view input) {
    if (Value* fed = FedValue(scope, input)) return {fed};
    Imported* source = Find(scope, NodeNameOf(input));
    // A node that cannot run has whatever outputs are asked of it.
    if (source != nullptr && source->signature == nullptr) return {graph_.AddOutput(*source->node, DataType::kInvalid)};
    const TensorName tensor = TensorName::Parse(input);
    std::span<Value* const> values = source == nullptr ? scope.args.at(NodeNameOf(input)) : source->outputs;
    const size_t colon = tensor.node.find(':');
    if (colon != std::string_view::npos && source != nullptr)
      values = NamedOutput(*source, tensor.node.substr(colon + 1));
    const bool whole_list = tensor.node == input && (source == nullptr || colon != std::string_view::npos);
    if (whole_list) return {values.begin(), values.end()};
    if (tensor.index >= std::ssize(values)) {
      throw InvalidArgument("there is no tensor ", Quote(StrCat(scope.prefix, input)), ": the node has ", values.size(),
                            " outputs");
    }
    return {values[tensor.index]};
  }

  static std::span<Value* const> NamedOutput(const Imported& source, std::string_view name) {
    size_t first = 0;
    for (const ArgDef& arg : source.signature->outputs) {
      const int length = ArgLength(arg, source.attrs);
      if (arg.name == name) return std::span(source.outputs).subspan(first, length);
      first += length;
    }
    throw InvalidArgument("the node ", Quote(source.def->name), " has no output named ", Quote(name));
  }

  void Import(Scope& scope, Imported& imported) {
    const NodeDef& def = *imported.def;
    NodeSpec spec{.origin = {scope.prefix + def.name, def.op}};
    for (const std::string& input : def.inputs) {
      if (!IsControl(input)) {
        std::ranges::copy(Lookup(scope, input), std::back_inserter(spec.inputs));
      } else if (Node* source = ControlSource(scope, NodeNameOf(input))) {
        source->pinned = true;
        if (def.op != "ControlTrigger") spec.controls.push_back(source);
      }
    }
    if (scope.gate != nullptr) spec.controls.push_back(scope.gate);
    try {
      spec.attrs = scope.function != nullptr ? Substitute(def.attrs, scope.attrs) : def.attrs;
      ImportKnown(scope, imported, spec);
    } catch (const Error& error) {
      if (error.code() == Code::kResourceExhausted) throw;
      imported.signature = nullptr;
      imported.node = AddStuckNode(graph_, spec);
      imported.node->fault = error;
    }
    if (imported.signature != nullptr) FeedAndWatch(scope, imported, spec.origin);
  }

  void ImportKnown(Scope& scope, Imported& imported, NodeSpec spec) {
    const NodeDef& def = *imported.def;
    if (const FunctionDef* function = source_.FindFunction(def.op)) {
      imported.signature = &function->signature;
      imported.attrs = ResolveFunction(source_, {def.op, spec.attrs}).second;
      Inline(scope, imported, {def.op, spec.attrs}, spec);
      return;
    }
    spec.op = def.op.starts_with('_') ? nullptr : FindOp(def.op);
    if (spec.op == nullptr) {
      imported.node = AddStuckNode(graph_, spec);
      return;
    }
    imported.signature = &SignatureOf(*spec.op);
    imported.attrs = spec.attrs = CompleteAttrs(*imported.signature, spec.attrs);
    if (IsInlinedCall(def)) {
      Inline(scope, imported, spec.attrs.Function("f"), spec);
      CheckTypes(imported.outputs, ExpandArgs(imported.signature->outputs, imported.attrs), "result");
      return;
    }
    imported.node = AddNode(graph_, std::move(spec));
    imported.outputs = imported.node->outputs;
    seen_switch_ |= imported.node->Has(Trait::kSwitch);
  }

  void Inline(const Scope& caller, Imported& call, const FunctionName& name, const NodeSpec& spec) {
    if (caller.depth >= kMaxCallDepth) {
      throw ResourceExhausted("function calls are nested more than ", kMaxCallDepth, " deep at ", Quote(name.name));
    }
    const auto [function, attrs] = ResolveFunction(source_, name);
    Scope scope{.prefix = spec.origin.name + "/", .function = function, .attrs = attrs, .depth = caller.depth + 1};
    std::vector<Value*> args = spec.inputs;
    for (Value*& arg : args) arg = ReadIfReference(graph_, arg, spec.origin, spec.controls);
    if (seen_switch_) {
      scope.gate = AddGate(graph_, spec.origin, args, spec.controls);
      args = scope.gate->outputs;
    }
    call.outputs = ImportBody(scope, args);
    // The body's effects are pinned and already in order, so all that is left to wait for is the call being live.
    call.node = scope.gate != nullptr ? scope.gate : AddGate(graph_, spec.origin, {}, {});
  }

  std::vector<Value*> ImportBody(Scope& scope, std::span<Value* const> args) {
    const FunctionDef& function = *scope.function;
    CheckTypes(args, ExpandArgs(function.signature.inputs, scope.attrs), "argument");
    for (const ArgDef& arg : function.signature.inputs) {
      const int length = ArgLength(arg, scope.attrs);
      scope.args[arg.name] = {args.begin(), args.begin() + length};
      args = args.subspan(length);
    }
    std::vector<const NodeDef*> nodes;
    for (const NodeDef& node : function.nodes) nodes.push_back(&node);
    if (HasLoopFrames(function.nodes)) RaiseLoopsOf(scope, nodes);
    std::erase_if(nodes, [&](const NodeDef* node) { return scope.loops.removed.contains(node->name); });
    for (const NodeDef* node : nodes) scope.nodes.emplace(node->name, Imported{node});
    for (const NodeDef* node : nodes) Visit(scope, node->name);
    for (const auto& [name, node] : function.control_results) {
      if (scope.loops.removed.contains(node)) continue;
      if (Node* source = ControlSource(scope, node)) source->pinned = true;
    }
    std::vector<Value*> results;
    for (const ArgDef& output : function.signature.outputs) {
      const auto found =
          std::ranges::find(function.results, output.name, [](const auto& entry) { return entry.first; });
      if (found == function.results.end()) {
        throw InvalidArgument("the function ", Quote(function.name), " does not return its output ",
                              Quote(output.name));
      }
      for (Value* value : Lookup(scope, found->second)) {
        results.push_back(output.is_ref ? value
                                        : ReadIfReference(graph_, value, {scope.prefix + output.name, "result"}, {}));
      }
    }
    CheckTypes(results, ExpandArgs(function.signature.outputs, scope.attrs), "result");
    return results;
  }

  void FeedAndWatch(const Scope& scope, Imported& imported, const Origin& origin) {
    const bool may_be_fed = scope.function != nullptr && !feeds_.empty();
    if (!may_be_fed && !environment_.watcher) return;
    for (int i = 0; i < std::ssize(imported.outputs); ++i) {
      const std::string name = ToString(TensorName{origin.name, i});
      Value*& output = imported.outputs[i];
      if (const auto fed = feeds_.find(name); may_be_fed && fed != feeds_.end()) {
        fed->second->dtype = output->dtype;
        output = fed->second;
      }
      if (!environment_.watcher || HoldsObjects(output->dtype) || output->dtype == DataType::kInvalid) continue;
      if (Watcher::Probe probe = environment_.watcher->Watch(name)) {
        Node* watch = AddNode(graph_, {FindOp("_Watch"), origin, {{"T", output->dtype}}, {output}});
        watch->detail = std::make_shared<Watcher::Probe>(std::move(probe));
      }
    }
  }

  const Environment& environment_;
  const IndexedGraph& source_;
  Graph graph_;
  std::unordered_map<std::string, Value*> feeds_;
  bool seen_switch_ = false;
};

}  // namespace

Graph ImportRequest(const Environment& environment, const Request& request) {
  return Importer(environment).ImportRequest(request);
}

Graph ImportFunction(const Environment& environment, std::string_view caller, const FunctionName& function) {
  const CarriedFunction* carried = CarriedFunction::In(function);
  if (carried != nullptr && carried->body) return CopyGraph(*carried->body);
  return Importer(environment).ImportFunction(caller, function);
}

std::pair<const FunctionDef*, Attrs> ResolveFunction(const IndexedGraph& graph, const FunctionName& function) {
  const CarriedFunction* carried = CarriedFunction::In(function);
  const FunctionDef* def = carried != nullptr ? &carried->def : graph.FindFunction(function.name);
  if (def == nullptr) throw NotFound("the graph has no function named ", Quote(function.name));
  Attrs attrs = function.attrs;
  for (const AttrDef& attr : def->signature.attrs) {
    if (!attrs.Has(attr.name)) attrs.Set(attr.name, attr.default_value);
  }
  return {def, std::move(attrs)};
}

std::vector<ArgType> OutputTypes(const IndexedGraph& graph, const NodeDef& node) {
  try {
    if (graph.FindFunction(node.op) != nullptr) {
      const auto [function, attrs] = ResolveFunction(graph, {node.op, node.attrs});
      return ExpandArgs(function->signature.outputs, attrs);
    }
    const OpDef* op = FindOp(node.op);
    if (op == nullptr) return {};
    return ExpandArgs(SignatureOf(*op).outputs, CompleteAttrs(SignatureOf(*op), node.attrs));
  } catch (const Error& error) {
    throw error.In(ToString(Origin{node.name, node.op}));
  }
}

PartialShape DeclaredShape(const IndexedGraph& graph, const NodeDef& node) {
  const AttrValue* shape = node.op.starts_with("Placeholder") ? node.attrs.Find("shape") : nullptr;
  if (shape == nullptr || shape->kind() != AttrValue::Kind::kShape) return {};
  constexpr int kLastWithoutScalarPlaceholders = 21;
  const bool ambiguous = graph.def().producer <= kLastWithoutScalarPlaceholders && shape->AsShape().rank() == 0;
  return ambiguous ? PartialShape() : shape->AsShape();
}

}  // namespace headrace
