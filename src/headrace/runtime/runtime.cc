#include "headrace/runtime/runtime.h"

#include "headrace/base/cpu_count.h"
#include "headrace/base/float_mode.h"
#include "headrace/base/parallel.h"
#include "headrace/runtime/executable.h"
#include "headrace/simd/isa.h"

namespace headrace {
namespace {

std::vector<const Tensor*> PointersTo(std::span<const Tensor> tensors) {
  std::vector<const Tensor*> pointers;
  for (const Tensor& tensor : tensors) pointers.push_back(&tensor);
  return pointers;
}

// An executable changes no feed that it is not told to take.
std::span<Tensor* const> Untaken(std::span<const Tensor* const> feeds) {
  return {const_cast<Tensor* const*>(feeds.data()), feeds.size()};
}

std::pair<Request, std::vector<const Tensor*>> Split(const Runtime::NamedTensors& feeds, Request request) {
  std::vector<const Tensor*> tensors;
  for (const auto& [name, tensor] : feeds) {
    request.feeds.push_back(name);
    tensors.push_back(&tensor);
  }
  return {std::move(request), std::move(tensors)};
}

Graph ImportWithAllFeeds(const Environment& environment, const Request& request) {
  Graph graph = ImportRequest(environment, request);
  for (size_t i = 0; i < request.feeds.size(); ++i) {
    const std::string_view node = TensorName::Parse(request.feeds[i]).node;
    if (graph.feeds[i]->dtype == DataType::kInvalid && environment.graph->FindNode(node) == nullptr) {
      throw NotFound("the graph has no node named ", Quote(node), " to feed");
    }
  }
  return graph;
}

}  // namespace

PreparedCall::PreparedCall(Environment environment, Request request, const SessionOptions& options)
    : request_(std::move(request)), threads_(options.threads), files_(options.files) {
  std::vector<std::string> feed_names;
  for (const std::string& feed : request_.feeds) feed_names.push_back("the feed " + Quote(feed));
  const auto import = [this, environment] { return ImportWithAllFeeds(environment, request_); };
  executable_ = std::make_unique<Executable>(std::move(environment), import, std::move(feed_names));
}

PreparedCall::~PreparedCall() = default;

void PreparedCall::Run(std::span<const Tensor* const> feeds, std::span<Tensor> results, FeedTrust trust) const {
  if (feeds.size() != request_.feeds.size() || results.size() != request_.fetches.size()) {
    throw InvalidArgument("the call has ", request_.feeds.size(), " feeds and ", request_.fetches.size(),
                          " fetches, but was given ", feeds.size(), " and ", results.size());
  }
  const ScopedFloatMode float_mode;
  const ScopedThreads threads(threads_);
  const RunState state{.files = &files_, .granting_feeds = trust == FeedTrust::kCaller ? feeds : feeds.first(0)};
  executable_->Run(state, {Untaken(feeds)}, results);
}

std::vector<Tensor> PreparedCall::Run(std::span<const Tensor> feeds, FeedTrust trust) const {
  std::vector<Tensor> results(request_.fetches.size());
  Run(PointersTo(feeds), results, trust);
  return results;
}

std::shared_ptr<const Program> PreparedCall::Compile(std::span<const FeedSpec> feeds) const {
  const ScopedFloatMode float_mode;
  const ScopedThreads threads(threads_);
  return executable_->CompileAhead(feeds);
}

Runtime::Runtime(GraphDef graph, SessionOptions options) : options_(std::move(options)) {
  simd::ChooseIsa();
  if (options_.threads <= 0) options_.threads = AvailableCpus();
  environment_.session = std::make_shared<SessionState>();
  environment_.session->options = options_.compile;
  environment_.prepare_function = PrepareFunction;
  Extend(std::move(graph));
}

// A resource may hold a function, which holds the session's state in turn.
Runtime::~Runtime() { environment_.session->resources.Clear(); }

Environment Runtime::environment() const {
  const Lock lock(mutex_);
  return environment_;
}

void Runtime::Extend(GraphDef graph) {
  auto indexed = std::make_shared<const IndexedGraph>(std::move(graph));
  const Lock lock(mutex_);
  environment_.graph = std::move(indexed);
  calls_.clear();
}

std::shared_ptr<const PreparedCall> Runtime::Prepare(const Request& request, std::shared_ptr<Watcher> watcher) const {
  if (watcher) {
    Environment watched = environment();
    watched.watcher = std::move(watcher);
    return std::make_shared<PreparedCall>(std::move(watched), request, options_);
  }
  const Lock lock(mutex_);
  std::shared_ptr<const PreparedCall>& call = calls_[request];
  if (!call) call = std::make_shared<PreparedCall>(environment_, request, options_);
  return call;
}

std::vector<Tensor> Runtime::Run(const NamedTensors& feeds, std::vector<std::string> fetches,
                                 std::vector<std::string> targets) const {
  std::vector<Tensor> results(fetches.size());
  const auto [request, tensors] = Split(feeds, {.fetches = std::move(fetches), .targets = std::move(targets)});
  Prepare(request)->Run(tensors, results);
  return results;
}

void Runtime::RunOnce(const NamedTensors& feeds, std::vector<std::string> targets, FeedTrust trust) const {
  const auto [request, tensors] = Split(feeds, {.targets = std::move(targets)});
  PreparedCall(environment(), request, options_).Run(tensors, {}, trust);
}

}  // namespace headrace
