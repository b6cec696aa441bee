#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "headrace/base/mutex.h"
#include "headrace/graph/graph_def.h"
#include "tensorflow/c/c_api.h"

struct TF_Operation {
  std::string name;
};

namespace headrace::c_api {

// A graph that only grows. Sessions share it, since a client may delete the graph first or add to it later.
class GrowingGraph {
 public:
  // Adds all the nodes or, if a name is taken, none.
  void Import(GraphDef more);
  TF_Operation* Find(std::string_view name);
  // A copy, if the graph has more than `seen_nodes` nodes; that number is then brought up to date.
  std::optional<GraphDef> CopyIfGrown(size_t& seen_nodes) const;
  bool empty() const;

 private:
  mutable Mutex mutex_;
  GraphDef def_;
  std::deque<TF_Operation> operations_;
  std::unordered_map<std::string_view, TF_Operation*> by_name_;
};

}  // namespace headrace::c_api

struct TF_Graph {
  std::shared_ptr<headrace::c_api::GrowingGraph> graph = std::make_shared<headrace::c_api::GrowingGraph>();
};
