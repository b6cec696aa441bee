#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "headrace/formats/model_file.h"
#include "headrace/runtime/runtime.h"

namespace headrace {

struct ModelOptions {
  // Which meta graph of a SavedModel to load. With none, the one tagged `serve`, or the only one.
  std::optional<std::vector<std::string>> tags = {};
  SessionOptions session = {};
};

// A SavedModel or a frozen graph, with its variables restored and its tables filled. Safe from many threads.
class Model {
 public:
  static Model Load(const std::string& path, const ModelOptions& options = {});
  Model(ModelFile file, SessionOptions options);

  // A frozen graph has one, made of its likely inputs and outputs.
  const std::map<std::string, ModelSignature>& signatures() const { return signatures_; }
  // An empty name means serving_default, or the only one. The error for a wrong name lists the right ones.
  const ModelSignature& signature(const std::string& name = {}) const;

  const std::shared_ptr<Runtime>& runtime() const { return runtime_; }

 private:
  std::map<std::string, ModelSignature> signatures_;
  std::shared_ptr<Runtime> runtime_;
};

}  // namespace headrace
