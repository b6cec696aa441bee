#include <algorithm>
#include <array>
#include <atomic>
#include <forward_list>

#include "absl/container/inlined_vector.h"
#include "headrace/c_api/graph.h"
#include "headrace/c_api/status.h"
#include "headrace/c_api/tensor.h"
#include "headrace/formats/session_config.h"
#include "headrace/model/model.h"
#include "headrace/runtime/runtime.h"

namespace headrace::c_api {
namespace {

// The operations that one TF_SessionRun names.
struct Endpoints {
  std::span<const TF_Output> inputs;
  std::span<const TF_Output> outputs;
  std::span<const TF_Operation* const> targets;
};

bool SameOutput(TF_Output a, TF_Output b) { return a.oper == b.oper && a.index == b.index; }

const std::string& NameOf(const TF_Operation* operation) {
  if (operation == nullptr) throw InvalidArgument("an operation of the run is null");
  return operation->name;
}

// Finds the call for a run's operations with no lock and no look-up by name. Entries are only ever added.
class CallCache {
 public:
  const PreparedCall* Find(const Endpoints& wanted) const {
    for (const Entry* entry = buckets_[Bucket(wanted)].load(std::memory_order_acquire); entry != nullptr;
         entry = entry->next) {
      if (std::ranges::equal(entry->inputs, wanted.inputs, SameOutput) &&
          std::ranges::equal(entry->outputs, wanted.outputs, SameOutput) &&
          std::ranges::equal(entry->targets, wanted.targets)) {
        return entry->call.get();
      }
    }
    return nullptr;
  }

  // One thread at a time.
  const PreparedCall& Add(const Endpoints& key, std::shared_ptr<const PreparedCall> call) {
    std::atomic<const Entry*>& head = buckets_[Bucket(key)];
    entries_.push_front({{key.inputs.begin(), key.inputs.end()},
                         {key.outputs.begin(), key.outputs.end()},
                         {key.targets.begin(), key.targets.end()},
                         std::move(call),
                         head.load()});
    head.store(&entries_.front(), std::memory_order_release);
    return *entries_.front().call;
  }

 private:
  struct Entry {
    std::vector<TF_Output> inputs;
    std::vector<TF_Output> outputs;
    std::vector<const TF_Operation*> targets;
    std::shared_ptr<const PreparedCall> call;
    const Entry* next;
  };

  static size_t Bucket(const Endpoints& key) {
    const TF_Operation* first = key.targets.empty() ? nullptr : key.targets[0];
    if (!key.outputs.empty()) first = key.outputs[0].oper;
    return reinterpret_cast<uintptr_t>(first) * 0x9E3779B97F4A7C15U >> 56;
  }

  std::array<std::atomic<const Entry*>, 256> buckets_{};
  std::forward_list<Entry> entries_;
};

}  // namespace
}  // namespace headrace::c_api

using headrace::Tensor;
using headrace::c_api::Endpoints;
using headrace::c_api::Guard;

struct TF_SessionOptions {
  headrace::SessionOptions options;
};

struct TF_Session {
  const headrace::PreparedCall& Prepare(const Endpoints& endpoints) {
    if (closed.load(std::memory_order_relaxed)) throw headrace::Cancelled("the session is closed");
    if (const headrace::PreparedCall* call = calls.Find(endpoints)) return *call;
    using headrace::c_api::NameOf;
    headrace::Request request;
    for (const TF_Output input : endpoints.inputs)
      request.feeds.push_back(ToString(headrace::TensorName{NameOf(input.oper), input.index}));
    for (const TF_Output output : endpoints.outputs)
      request.fetches.push_back(ToString(headrace::TensorName{NameOf(output.oper), output.index}));
    for (const TF_Operation* target : endpoints.targets) request.targets.push_back(NameOf(target));
    const headrace::Lock lock(mutex);
    if (std::optional<headrace::GraphDef> grown = graph->CopyIfGrown(seen_nodes)) runtime->Extend(std::move(*grown));
    return calls.Add(endpoints, runtime->Prepare(request));
  }

  std::shared_ptr<headrace::c_api::GrowingGraph> graph;
  std::shared_ptr<headrace::Runtime> runtime;
  size_t seen_nodes = 0;
  headrace::Mutex mutex = {};
  headrace::c_api::CallCache calls = {};
  std::atomic<bool> closed{false};
};

TF_SessionOptions* TF_NewSessionOptions() { return new TF_SessionOptions; }
void TF_DeleteSessionOptions(TF_SessionOptions* options) { delete options; }

void TF_SetConfig(TF_SessionOptions* options, const void* config, size_t length, TF_Status* status) {
  Guard(status, [&] {
    const auto parsed = headrace::SessionConfig::Parse({static_cast<const char*>(config), length});
    options->options.threads = parsed.threads;
    options->options.compile.optimize = parsed.optimize;
  });
}

TF_Session* TF_NewSession(TF_Graph* graph, const TF_SessionOptions* options, TF_Status* status) {
  TF_Session* session = nullptr;
  Guard(status, [&] {
    session = new TF_Session{graph->graph, std::make_shared<headrace::Runtime>(headrace::GraphDef(), options->options)};
  });
  return session;
}

TF_Session* TF_LoadSessionFromSavedModel(const TF_SessionOptions* options, const TF_Buffer* /*run_options*/,
                                         const char* folder, const char* const* tags, int num_tags, TF_Graph* graph,
                                         TF_Buffer* meta_graph_def, TF_Status* status) {
  TF_Session* session = nullptr;
  Guard(status, [&] {
    if (!graph->graph->empty()) throw headrace::InvalidArgument("a SavedModel must be loaded into an empty graph");
    headrace::ModelFile file =
        headrace::ReadModelFile(folder, std::vector<std::string>(tags, tags + num_tags), meta_graph_def != nullptr);
    if (!file.is_saved_model) throw headrace::NotFound(headrace::Quote(folder), " is not a SavedModel");
    const std::string meta_graph = std::move(file.serialized_meta_graph);
    headrace::GraphDef nodes = file.graph;
    const size_t count = nodes.nodes.size();
    const headrace::Model model(std::move(file), options->options);
    graph->graph->Import(std::move(nodes));
    if (meta_graph_def != nullptr) headrace::c_api::FillBuffer(*meta_graph_def, meta_graph);
    session = new TF_Session{graph->graph, model.runtime(), count};
  });
  return session;
}

void TF_CloseSession(TF_Session* session, TF_Status* status) {
  Guard(status, [&] { session->closed.store(true); });
}

void TF_DeleteSession(TF_Session* session, TF_Status* status) {
  Guard(status, [&] { delete session; });
}

void TF_SessionRun(TF_Session* session, const TF_Buffer* /*run_options*/, const TF_Output* inputs,
                   TF_Tensor* const* input_values, int num_inputs, const TF_Output* outputs, TF_Tensor** output_values,
                   int num_outputs, const TF_Operation* const* targets, int num_targets, TF_Buffer* /*run_metadata*/,
                   TF_Status* status) {
  std::fill_n(output_values, num_outputs, nullptr);
  Guard(status, [&] {
    const headrace::PreparedCall& call = session->Prepare(
        {std::span(inputs, num_inputs), std::span(outputs, num_outputs), std::span(targets, num_targets)});
    constexpr size_t kUsual = 32;
    absl::InlinedVector<headrace::Buffer, kUsual> views(num_inputs);
    absl::InlinedVector<Tensor, kUsual> lent;
    absl::InlinedVector<const Tensor*, kUsual> feeds(num_inputs);
    lent.reserve(num_inputs);
    for (int i = 0; i < num_inputs; ++i) {
      if (input_values[i] == nullptr)
        throw headrace::InvalidArgument("the tensor for ", call.request().feeds[i], " is null");
      feeds[i] = &lent.emplace_back(input_values[i]->Lend(views[i]));
    }
    absl::InlinedVector<Tensor, 4> results(num_outputs);
    call.Run(feeds, std::span(results.data(), results.size()));
    for (int i = 0; i < num_outputs; ++i) output_values[i] = new TF_Tensor(std::move(results[i]));
  });
  for (int i = 0; i < num_outputs && status->code != TF_OK; ++i) delete std::exchange(output_values[i], nullptr);
}
