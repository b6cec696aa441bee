#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "headrace/formats/model_file.h"
#include "headrace/runtime/session_options.h"

namespace headrace {

class Runtime;

using NamedTensors = std::map<std::string, Tensor>;

inline constexpr std::string_view kDefaultSignature = "serving_default";

struct ModelOptions {
  // Which meta graph of a SavedModel to load. With none, the one tagged `serve`, or the only one.
  std::optional<std::vector<std::string>> tags = {};
  SessionOptions session = {};
};

// A SavedModel or a frozen graph, with its variables restored and its tables filled. Copies share that state.
// Safe from many threads, and in the child of a fork().
class HEADRACE_API Model {
 public:
  static Model Load(const std::string& path, const ModelOptions& options = {});
  Model(ModelFile file, SessionOptions options);

  // A frozen graph has one, made of its likely inputs and outputs.
  const std::map<std::string, ModelSignature>& signatures() const { return signatures_; }
  // An empty name means serving_default, or the only one. The error for a wrong name lists the right ones.
  const ModelSignature& signature(const std::string& name = {}) const;

  // Runs a signature. Inputs and `outputs` go by the signature's names or by those of any tensors of the graph; with no
  // `outputs` it gives all of the signature's. Inputs are only read, and the results are the caller's.
  NamedTensors Run(const NamedTensors& inputs, const std::string& signature = {},
                   const std::vector<std::string>& outputs = {}) const;

  // What Run takes and gives for these names: the inputs named, then the others that it needs.
  ModelSignature Select(const std::string& signature, const std::vector<std::string>& inputs,
                        const std::vector<std::string>& outputs) const;
  TensorSpec FindInput(const std::string& signature, const std::string& name) const;

  const std::shared_ptr<Runtime>& runtime() const { return runtime_; }

 private:
  const ModelSignature& SignatureOrNone(const std::string& name) const;

  std::map<std::string, ModelSignature> signatures_;
  std::shared_ptr<Runtime> runtime_;
};

}  // namespace headrace
