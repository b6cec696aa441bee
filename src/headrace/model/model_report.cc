#include "headrace/model/model_report.h"

#include <filesystem>
#include <set>

#include "headrace/compile/survey.h"
#include "headrace/model/likely_signature.h"
#include "headrace/model/table/example_fields.h"

namespace headrace {
namespace {

namespace fs = std::filesystem;

int64_t FileBytes(const fs::path& path) {
  std::error_code error;
  const auto size = static_cast<int64_t>(fs::file_size(path, error));
  return error ? 0 : size;
}

int64_t FolderBytes(const fs::path& folder) {
  std::error_code ignored;
  int64_t total = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) total += FileBytes(entry.path());
  return total;
}

}  // namespace

ModelReport::ModelReport(ModelFile file)
    : is_saved_model(file.is_saved_model),
      tags(file.tags),
      tensorflow_version(file.tensorflow_version),
      num_nodes(std::ssize(file.graph.nodes)),
      num_functions(std::ssize(file.graph.functions)),
      graph_bytes(FileBytes(file.path)),
      checkpoint_bytes(file.checkpoint ? FolderBytes(fs::path(file.checkpoint->prefix).parent_path()) : 0) {
  for (const FunctionDef& function : file.graph.functions) num_nodes += std::ssize(function.nodes);
  Request loading;
  for (const ModelFile::Asset& asset : file.assets) {
    asset_bytes += FileBytes(asset.path);
    loading.feeds.push_back(asset.tensor);
  }
  if (file.checkpoint) {
    loading.feeds.push_back(file.checkpoint->prefix_tensor);
    loading.targets.push_back(file.checkpoint->restore_node);
  }
  if (!file.init_node.empty()) loading.targets.push_back(file.init_node);

  const Runtime runtime(std::move(file.graph));
  const Environment environment = runtime.environment();
  if (!is_saved_model) file.signatures.emplace(kDefaultSignature, LikelySignature(environment));
  std::set<std::string> missing;
  const auto survey = [&](const Request& request) {
    Survey found = SurveyGraph(environment, ImportRequest(environment, request));
    for (const auto& [op, count] : found.ops) ops[op] = std::max(ops[op], count);
    for (const auto& [op, node] : found.missing) missing.insert(op);
    return found;
  };
  const Survey for_loading = survey(loading);
  for (const auto& [name, signature] : file.signatures) {
    Entry& entry = signatures[name] = {signature};
    try {
      Survey found = survey(RequestOf(signature));
      found.missing.insert(for_loading.missing.begin(), for_loading.missing.end());
      for (const auto& [op, node] : found.missing) entry.unsupported.push_back(op);
      if (found.fault) entry.fault = found.fault->message();
      for (const TensorSpec& input : signature.inputs) {
        std::vector<Field> features = ExampleFields(environment, signature, input);
        if (!features.empty()) entry.features.emplace(input.name, std::move(features));
      }
    } catch (const Error& error) {
      entry.fault = error.message();
    }
  }
  unsupported.assign(missing.begin(), missing.end());
}

}  // namespace headrace
