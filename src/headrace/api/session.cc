#include "headrace/api/session.h"

#include "headrace/api/graph_builder.h"
#include "headrace/base/float_mode.h"
#include "headrace/base/parallel.h"
#include "headrace/ops/data/dataset.h"
#include "headrace/runtime/runtime.h"

namespace headrace {

struct Session::State {
  State(std::shared_ptr<const GraphBuilder> builder, SessionOptions options)
      : graph(std::move(builder)), runtime(graph->ToGraphDef(), std::move(options)), nodes_seen(graph->size()) {}

  void CatchUp() {
    const Lock lock(mutex);
    if (nodes_seen == graph->size()) return;
    runtime.Extend(graph->ToGraphDef());
    nodes_seen = graph->size();
  }

  std::string NameOf(const Output& output) const {
    graph->CheckOwns(output.operation());
    return output.name();
  }

  std::shared_ptr<const GraphBuilder> graph;
  Runtime runtime;
  Mutex mutex;
  size_t nodes_seen;
};

struct DatasetRange::State {
  template <class Work>
  auto Run(const Work& work) const {
    const ScopedFloatMode float_mode;
    const ScopedThreads threads(runtime->options().threads);
    return work(RunState{.files = &runtime->options().files});
  }

  std::shared_ptr<const Runtime> runtime;
  IteratorPtr iterator;
};

DatasetRange::DatasetRange(std::unique_ptr<State> state) : state_(std::move(state)) {}
DatasetRange::DatasetRange(DatasetRange&&) noexcept = default;
DatasetRange& DatasetRange::operator=(DatasetRange&&) noexcept = default;
DatasetRange::~DatasetRange() = default;

bool DatasetRange::Next(Element& element) {
  return state_->Run([&](const RunState& run) { return state_->iterator->Next(run, element); });
}

Session::Session(const Scope& scope, SessionOptions options) {
  options.files.Allow(Access::kWrite, "/");
  state_ = std::make_shared<State>(scope.graph_, std::move(options));
}

std::vector<Tensor> Session::Run(const FeedList& feeds, const OutputList& fetches,
                                 const std::vector<Operation>& targets) const {
  Runtime::NamedTensors tensors;
  for (const Feed& feed : feeds) {
    const std::string name = state_->NameOf(feed.output);
    try {
      tensors.emplace_back(name, feed.value.ToTensor(feed.output.dtype()));
    } catch (const Error& error) {
      throw error.In(StrCat("the feed ", Quote(name)));
    }
  }
  std::vector<std::string> fetch_names;
  for (const Output& fetch : fetches) fetch_names.push_back(state_->NameOf(fetch));
  std::vector<std::string> target_names;
  for (const Operation& target : targets) {
    state_->graph->CheckOwns(target);
    target_names.push_back(target.name());
  }
  state_->CatchUp();
  return state_->runtime.Run(tensors, std::move(fetch_names), std::move(target_names));
}

DatasetRange Session::Iterate(const Output& dataset, const FeedList& feeds) const {
  const DatasetPtr source = DatasetIn(Evaluate(dataset, feeds));
  auto pass = std::make_unique<DatasetRange::State>();
  pass->runtime = std::shared_ptr<const Runtime>(state_, &state_->runtime);
  pass->iterator = pass->Run([&](const RunState& run) { return source->Iterate(run); });
  return DatasetRange(std::move(pass));
}

}  // namespace headrace
