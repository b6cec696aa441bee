#pragma once

#include <map>
#include <memory>
#include <string>

#include "headrace/base/mutex.h"
#include "headrace/compile/options.h"
#include "headrace/graph/graph_def.h"
#include "headrace/graph/kernel_setup.h"
#include "headrace/graph/resources.h"
#include "headrace/graph/watcher.h"

namespace headrace {

// What kernels derive from constants. An entry lasts as long as some kernel holds it.
class DerivedCache {
 public:
  std::shared_ptr<const void> Find(const Tensor& constant, std::string_view tag,
                                   FunctionRef<std::shared_ptr<const void>()> make);

 private:
  Mutex mutex_;
  std::map<std::pair<const void*, std::string>, std::weak_ptr<const void>> entries_;
};

// What all programs of a session share, whichever version of its graph they come from.
struct SessionState {
  CompileOptions options;
  Resources resources;
  DerivedCache derived;
};

// All that compiling needs. Functions keep a copy, since they compile when first called.
struct Environment {
  std::shared_ptr<const IndexedGraph> graph;
  std::shared_ptr<SessionState> session;
  // Supplied by the runtime, which this layer knows nothing of. `caller` names the calling node.
  std::shared_ptr<const Function> (*prepare_function)(const Environment&, std::string_view caller, const FunctionName&,
                                                      std::span<const Tensor* const> constants) = nullptr;
  // Sees the tensors that it asks for, by the user's names. May be null.
  std::shared_ptr<Watcher> watcher;
};

}  // namespace headrace
