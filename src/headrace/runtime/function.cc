#include "headrace/compile/import.h"
#include "headrace/runtime/executable.h"

namespace headrace {
namespace {

class CallDepth {
 public:
  explicit CallDepth(std::string_view function) {
    if (depth >= kMaxCallDepth) {
      throw ResourceExhausted("function calls are nested more than ", kMaxCallDepth, " deep at ", Quote(function));
    }
    ++depth;
  }
  ~CallDepth() { --depth; }
  CallDepth(const CallDepth&) = delete;
  CallDepth& operator=(const CallDepth&) = delete;

 private:
  static inline thread_local int depth = 0;
};

class LibraryFunction final : public Function {
 public:
  LibraryFunction(const Environment& environment, std::string_view caller, const FunctionName& function,
                  std::span<const Tensor* const> constants)
      : name_(function.name) {
    const auto [def, attrs] = ResolveFunction(*environment.graph, function);
    for (const ArgType type : ExpandArgs(def->signature.outputs, attrs)) result_types_.push_back(type.carried());
    const std::vector<ArgType> args = ExpandArgs(def->signature.inputs, attrs);
    std::vector<Tensor> bound(args.size());
    std::vector<std::string> feed_names;
    for (size_t i = 0; i < args.size(); ++i) {
      if (i < constants.size() && constants[i] != nullptr && constants[i]->dtype() == args[i].carried()) {
        bound[i] = *constants[i];
      } else {
        passed_.push_back(i);
        feed_names.push_back(StrCat("argument ", i, " of ", Quote(name_)));
      }
    }
    num_args_ = args.size();
    const auto import = [environment, caller = std::string(caller), function, bound = std::move(bound)] {
      Graph graph = ImportFunction(environment, caller, function);
      const std::vector<Value*> feeds = std::exchange(graph.feeds, {});
      for (size_t i = 0; i < feeds.size(); ++i) {
        if (bound[i].valid()) {
          Graph::Redirect(feeds[i], graph.NewConstant(bound[i]));
        } else {
          graph.feeds.push_back(feeds[i]);
        }
      }
      return graph;
    };
    executable_ = std::make_unique<Executable>(environment, import, std::move(feed_names));
  }

  std::span<const DataType> result_types() const override { return result_types_; }

  void Call(const RunState& state, std::span<Tensor> args, std::span<Tensor> results) const override {
    if (args.size() != num_args_ || results.size() != result_types_.size()) {
      throw InvalidArgument("the function ", Quote(name_), " has ", num_args_, " arguments and ", result_types_.size(),
                            " results, but is called with ", args.size(), " and ", results.size());
    }
    const CallDepth depth(name_);
    absl::InlinedVector<Tensor*, 16> feeds;
    for (const size_t i : passed_) feeds.push_back(&args[i]);
    executable_->Run(state, {feeds, true}, results);
  }

 private:
  std::string name_;
  size_t num_args_ = 0;
  std::vector<size_t> passed_;  // The arguments that are not constants.
  std::vector<DataType> result_types_;
  std::unique_ptr<Executable> executable_;
};

}  // namespace

std::shared_ptr<const Function> PrepareFunction(const Environment& environment, std::string_view caller,
                                                const FunctionName& function,
                                                std::span<const Tensor* const> constants) {
  return std::make_shared<LibraryFunction>(environment, caller, function, constants);
}

}  // namespace headrace
