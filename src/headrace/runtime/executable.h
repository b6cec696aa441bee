#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "headrace/compile/program.h"
#include "headrace/runtime/frame.h"

namespace headrace {

struct FeedSpec {
  DataType dtype;
  PartialShape shape;
};

// A graph or a function as something to run on feeds of any shape, from any thread. It compiles a program when it first
// sees feeds of given ranks, and plans when it first sees their shapes.
class Executable {
 public:
  // `import` gives the graph, whose feeds have their types and declared shapes. `feed_names` are for messages.
  Executable(Environment environment, std::function<Graph()> import, std::vector<std::string> feed_names);

  void Run(const RunState& state, Feeds feeds, std::span<Tensor> results) const;
  // Later runs use this program if their feeds fit it.
  std::shared_ptr<const Program> CompileAhead(std::span<const FeedSpec> feeds) const;

 private:
  std::shared_ptr<const Program> ProgramFor(std::span<Tensor* const> feeds) const;
  void SetFeedType(Graph& graph, size_t feed, DataType dtype) const;
  Plan& PlanFor(const FramePool::Lease& frame, std::span<Tensor* const> feeds) const;
  std::shared_ptr<const Program> CompileFor(std::span<Tensor* const> feeds) const;
  bool RunInRowBlocks(const Plan& plan, const RunState& state, Feeds feeds, std::span<Tensor> results) const;

  Environment environment_;
  std::function<Graph()> import_;
  std::vector<std::string> feed_names_;
  mutable Mutex mutex_;
  mutable std::vector<std::shared_ptr<const Program>> programs_;
  mutable FramePool frames_;
};

// For Environment::prepare_function.
std::shared_ptr<const Function> PrepareFunction(const Environment& environment, std::string_view caller,
                                                const FunctionName& function, std::span<const Tensor* const> constants);

}  // namespace headrace
