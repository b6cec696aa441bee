#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "headrace/compile/import.h"
#include "headrace/graph/watcher.h"
#include "headrace/runtime/session_options.h"

namespace headrace {

class Executable;
struct FeedSpec;
struct Program;

// Whose the strings in a run's feeds are. Only the caller's own may name files for the graph to touch.
enum class FeedTrust { kCaller, kData };

// A request whose names are resolved once, for running many times. Safe from many threads.
class PreparedCall {
 public:
  PreparedCall(Environment environment, Request request, const SessionOptions& options);
  ~PreparedCall();

  const Request& request() const { return request_; }

  // Feeds and results are in the request's order. Feeds are only read, and results are owned.
  void Run(std::span<const Tensor* const> feeds, std::span<Tensor> results, FeedTrust trust = FeedTrust::kCaller) const;
  std::vector<Tensor> Run(std::span<const Tensor> feeds, FeedTrust trust = FeedTrust::kCaller) const;

  // Compiles ahead for feeds that will be like these, whatever their placeholders declare. Dim::Batch() marks the rows.
  std::shared_ptr<const Program> Compile(std::span<const FeedSpec> feeds) const;

 private:
  Request request_;
  int threads_;
  FilePolicy files_;
  std::unique_ptr<Executable> executable_;
};

// A graph with the state of its variables and tables. Safe from many threads, and in the child of a fork().
class Runtime {
 public:
  explicit Runtime(GraphDef graph, SessionOptions options = {});
  ~Runtime();
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;

  const SessionOptions& options() const { return options_; }
  Environment environment() const;

  // Goes on with a graph that has all the nodes of the last one and more. State is kept.
  void Extend(GraphDef graph);

  // Equal requests without a watcher share one call.
  std::shared_ptr<const PreparedCall> Prepare(const Request& request, std::shared_ptr<Watcher> watcher = nullptr) const;

  using NamedTensors = std::vector<std::pair<std::string, Tensor>>;
  std::vector<Tensor> Run(const NamedTensors& feeds, std::vector<std::string> fetches,
                          std::vector<std::string> targets = {}) const;
  // The same for what is run once, such as a restore: nothing is kept of the program.
  void RunOnce(const NamedTensors& feeds, std::vector<std::string> targets, FeedTrust trust) const;

 private:
  SessionOptions options_;
  mutable Mutex mutex_;
  Environment environment_;
  mutable std::map<Request, std::shared_ptr<const PreparedCall>> calls_;
};

}  // namespace headrace
