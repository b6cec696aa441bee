#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/api/input.h"
#include "headrace/api/operation.h"
#include "headrace/base/function_ref.h"

namespace headrace {

// A graph that is being built, with the names, control dependencies and device that new nodes get. Copies, and the
// scopes that are derived from one, add to the same graph and keep it alive. One thread at a time may add to a graph.
//
// Whatever cannot be added throws Error, and leaves the graph as it was.
class HEADRACE_API Scope {
 public:
  // Starts an empty graph.
  static Scope NewRootScope();

  // Its nodes are named `name/...`. Here and below, a name that is taken gets a suffix: _1, _2 and so on.
  Scope NewSubScope(std::string_view name) const;
  // Its nodes have this name rather than that of their op.
  Scope WithOpName(std::string_view name) const;
  // Its nodes run after these, and after those that this scope's do.
  Scope WithControlDependencies(const std::vector<Operation>& operations) const;
  Scope WithNoControlDependencies() const;
  // Recorded for TensorFlow. headrace runs everything on the CPU.
  Scope WithDevice(std::string_view device) const;

  // Adds a node by its op's name, which is what the classes of headrace::ops do. `args` has an entry for each input of
  // the op's signature. Types, shapes and attributes are checked as far as they are known.
  Operation Add(std::string_view op, const std::vector<InputList>& args, const Attrs& attrs = {}) const;

  // Adds a function, for If, While, a dataset's map and so on. `body` is called once, with a scope of the function's
  // own and its parameters, and returns its results. It cannot use tensors from outside: pass them as arguments. Every
  // call runs the nodes that have effects, whether or not a result depends on them.
  FunctionName DefineFunction(std::string_view name, const std::vector<ValueSpec>& params,
                              FunctionRef<InputList(const Scope&, const OutputList&)> body) const;

  // The whole graph so far, with its functions.
  GraphDef ToGraphDef() const;

 private:
  friend class Session;

  explicit Scope(std::shared_ptr<GraphBuilder> graph) : graph_(std::move(graph)) {}

  std::shared_ptr<GraphBuilder> graph_;
  std::string prefix_;
  std::string op_name_;
  std::string device_;
  std::vector<Operation> controls_;
};

}  // namespace headrace
