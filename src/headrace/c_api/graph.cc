#include "headrace/c_api/graph.h"

#include <algorithm>
#include <unordered_set>

#include "headrace/api/op_catalog.h"
#include "headrace/c_api/status.h"
#include "headrace/formats/graph_proto.h"

namespace headrace::c_api {

void GrowingGraph::Import(GraphDef more) {
  const Lock lock(mutex_);
  std::unordered_set<std::string_view> names;
  for (const NodeDef& node : more.nodes) {
    if (by_name_.contains(node.name) || !names.insert(node.name).second) {
      throw InvalidArgument("two nodes are named ", Quote(node.name));
    }
  }
  def_.producer = def_.nodes.empty() ? more.producer : std::min(def_.producer, more.producer);
  for (NodeDef& node : more.nodes) {
    TF_Operation& operation = operations_.emplace_back(TF_Operation{node.name});
    by_name_.emplace(operation.name, &operation);
    def_.nodes.push_back(std::move(node));
  }
  std::ranges::move(more.functions, std::back_inserter(def_.functions));
}

TF_Operation* GrowingGraph::Find(std::string_view name) {
  const Lock lock(mutex_);
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

std::optional<GraphDef> GrowingGraph::CopyIfGrown(size_t& seen_nodes) const {
  const Lock lock(mutex_);
  if (std::exchange(seen_nodes, def_.nodes.size()) == def_.nodes.size()) return std::nullopt;
  return def_;
}

bool GrowingGraph::empty() const {
  const Lock lock(mutex_);
  return def_.nodes.empty();
}

}  // namespace headrace::c_api

using headrace::c_api::Guard;

struct TF_ImportGraphDefOptions {};

TF_Graph* TF_NewGraph() { return new TF_Graph; }
void TF_DeleteGraph(TF_Graph* graph) { delete graph; }
TF_Operation* TF_GraphOperationByName(TF_Graph* graph, const char* name) { return graph->graph->Find(name); }
TF_ImportGraphDefOptions* TF_NewImportGraphDefOptions() { return new TF_ImportGraphDefOptions; }
void TF_DeleteImportGraphDefOptions(TF_ImportGraphDefOptions* options) { delete options; }

void TF_GraphImportGraphDef(TF_Graph* graph, const TF_Buffer* graph_def, const TF_ImportGraphDefOptions* /*options*/,
                            TF_Status* status) {
  Guard(status, [&] {
    graph->graph->Import(ParseGraphDefToRun(headrace::c_api::BytesOf(*graph_def), headrace::Encoding::kBinary));
  });
}

TF_Buffer* TF_GetAllOpList() {
  TF_Status status;
  TF_Buffer* buffer = nullptr;
  Guard(&status, [&] {
    const std::string bytes = SerializeOpList(headrace::OpCatalog(), headrace::Encoding::kBinary);
    buffer = TF_NewBufferFromString(bytes.data(), bytes.size());
  });
  return buffer;
}
