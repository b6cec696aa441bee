#include "headrace/model/model.h"

#include <filesystem>
#include <ranges>

#include "headrace/formats/checkpoint.h"
#include "headrace/graph/resources.h"
#include "headrace/model/likely_signature.h"
#include "headrace/runtime/runtime.h"

namespace headrace {
namespace {

// The checkpoint's files and the declared assets, by name, since any of them may be a link that leads elsewhere.
void AllowOwnFiles(const ModelFile& file, FilePolicy& policy) {
  for (const ModelFile::Asset& asset : file.assets) policy.AllowName(asset.path);
  if (!file.checkpoint) return;
  const std::filesystem::path prefix = file.checkpoint->prefix;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(prefix.parent_path(), ignored)) {
    if (FedPathCovers(prefix.string(), entry.path().string())) policy.AllowName(entry.path());
  }
  // A shard that is not there is then reported as missing rather than as forbidden. A link could lead anywhere, though.
  if (!std::filesystem::is_symlink(prefix.parent_path(), ignored)) policy.Allow(Access::kRead, prefix.parent_path());
}

// Gives the variables that the restore node leaves out what the checkpoint holds for their objects.
void RestoreByObject(const ModelFile::Checkpoint& checkpoint, const Runtime& runtime) {
  if (checkpoint.unrestored.empty()) return;
  const CheckpointReader reader(checkpoint.prefix, [](const std::string& /*own_file*/) {});
  const std::map<int, std::string> keys = reader.VariableKeys();
  const auto names = std::views::keys(checkpoint.unrestored);
  const std::vector<Tensor> handles = runtime.Run({}, {names.begin(), names.end()});
  auto handle = handles.begin();
  for (const int object : std::views::values(checkpoint.unrestored)) {
    auto& variable = handle++->object<Variable>();
    const auto key = keys.find(object);
    if (key == keys.end() || variable.initialized()) continue;
    Tensor stored = reader.Read(key->second, "");
    variable.Assign([&](Tensor& value) { value = std::move(stored); });
  }
}

}  // namespace

Model Model::Load(const std::string& path, const ModelOptions& options) {
  return {ReadModelFile(path, options.tags), options.session};
}

Model::Model(ModelFile file, SessionOptions options) : signatures_(std::move(file.signatures)) {
  AllowOwnFiles(file, options.files);
  runtime_ = std::make_shared<Runtime>(std::move(file.graph), std::move(options));
  if (!file.is_saved_model) signatures_.emplace(kDefaultSignature, LikelySignature(runtime_->environment()));

  Runtime::NamedTensors feeds;
  for (const ModelFile::Asset& asset : file.assets)
    feeds.emplace_back(asset.tensor, Tensor::Scalar<std::string_view>(asset.path));
  try {
    if (file.checkpoint) {
      feeds.emplace_back(file.checkpoint->prefix_tensor, Tensor::Scalar<std::string_view>(file.checkpoint->prefix));
      runtime_->RunOnce(feeds, {file.checkpoint->restore_node}, FeedTrust::kData);
      feeds.pop_back();
      RestoreByObject(*file.checkpoint, *runtime_);
    }
    if (!file.init_node.empty()) runtime_->RunOnce(feeds, {file.init_node}, FeedTrust::kData);
  } catch (const Error& error) {
    throw error.In(StrCat("loading ", Quote(file.path)));
  }
}

const ModelSignature& Model::signature(const std::string& name) const {
  if (name.empty() && signatures_.size() == 1) return signatures_.begin()->second;
  const std::string wanted = name.empty() ? std::string(kDefaultSignature) : name;
  if (const auto found = signatures_.find(wanted); found != signatures_.end()) return found->second;
  if (signatures_.empty()) throw NotFound("the model has no signatures; export it with one, or name its tensors");
  throw NotFound("the model has no signature ", Quote(wanted), "; it has ", StrJoin(std::views::keys(signatures_)));
}

}  // namespace headrace
