#include "headrace/formats/model_file.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "headrace/base/file.h"
#include "headrace/formats/graph_proto.h"
#include "headrace/formats/proto/saved_model.pb.h"
#include "headrace/formats/tensor_proto.h"

namespace headrace {
namespace {

namespace fs = std::filesystem;

bool Exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

// The files that people give by mistake, and what to do about each.
void RejectOtherFormats(const fs::path& path, std::string_view bytes) {
  if (bytes.empty()) throw InvalidArgument("the file is empty");
  if (bytes.starts_with("version https://git-lfs")) {
    throw InvalidArgument("this is a Git LFS pointer; fetch the model itself with `git lfs pull`");
  }
  if (bytes.starts_with("\x89HDF") || (bytes.starts_with("PK\x03\x04") && path.extension() == ".keras")) {
    throw InvalidArgument("this is a Keras file, which holds no graph; load it in Keras and call model.export(folder)");
  }
  if (bytes.starts_with("PK\x03\x04") || bytes.starts_with("\x1F\x8B"))
    throw InvalidArgument("this is an archive; unpack it first");
  if (bytes.substr(std::min<size_t>(4, bytes.size())).starts_with("TFL3")) {
    throw InvalidArgument("this is a TensorFlow Lite model; give the SavedModel that it was converted from");
  }
  if (path.extension() == ".onnx")
    throw InvalidArgument("this is an ONNX model; give the SavedModel that it was converted from");
}

const proto::MetaGraph& ChooseMetaGraph(const proto::SavedModel& model,
                                        const std::optional<std::vector<std::string>>& tags) {
  if (model.meta_graphs().empty()) throw InvalidArgument("this is not a SavedModel: it has no meta graph");
  if (!tags && model.meta_graphs_size() == 1) return model.meta_graphs(0);
  const std::set<std::string> wanted = tags ? std::set(tags->begin(), tags->end()) : std::set<std::string>{"serve"};
  std::vector<std::string> present;
  for (const proto::MetaGraph& meta : model.meta_graphs()) {
    const std::set<std::string> has(meta.meta_info_def().tags().begin(), meta.meta_info_def().tags().end());
    if (has == wanted) return meta;
    present.push_back(StrCat("{", StrJoin(has), "}"));
  }
  throw NotFound("no meta graph has the tags {", StrJoin(wanted), "}; the model has ", StrJoin(present));
}

void AddSpecs(const std::string& name, const proto::TensorInfo& info, std::vector<TensorSpec>& specs) {
  const DataType dtype = TypeFromProto(info.dtype());
  if (info.has_coo_sparse()) {
    const auto& sparse = info.coo_sparse();
    specs.push_back({name + "/indices", sparse.indices_tensor_name(), DataType::kInt64, PartialShape::OfRank(2)});
    specs.push_back({name + "/values", sparse.values_tensor_name(), dtype, PartialShape::OfRank(1)});
    specs.push_back(
        {name + "/dense_shape", sparse.dense_shape_tensor_name(), DataType::kInt64, PartialShape::OfRank(1)});
  } else if (info.has_composite_tensor()) {
    int index = 0;
    for (const auto& part : info.composite_tensor().components()) AddSpecs(StrCat(name, "/", index++), part, specs);
  } else {
    specs.push_back(
        {name, info.name(), dtype, info.has_tensor_shape() ? ShapeFromProto(info.tensor_shape()) : PartialShape()});
  }
}

ModelSignature SignatureFromProto(const proto::SignatureDef& source) {
  ModelSignature signature;
  for (const auto& entry : source.inputs()) AddSpecs(entry.key(), entry.value(), signature.inputs);
  for (const auto& entry : source.outputs()) AddSpecs(entry.key(), entry.value(), signature.outputs);
  std::ranges::sort(signature.inputs, {}, &TensorSpec::name);
  std::ranges::sort(signature.outputs, {}, &TensorSpec::name);
  for (const auto& entry : source.defaults()) {
    const auto input = std::ranges::find(signature.inputs, entry.key(), &TensorSpec::name);
    if (input != signature.inputs.end()) input->default_value = TensorFromProto(entry.value());
  }
  return signature;
}

const proto::Collection* FindCollection(const proto::MetaGraph& meta, std::string_view key) {
  const auto found = std::ranges::find_if(meta.collection_def(), [&](const auto& entry) { return entry.key() == key; });
  return found == meta.collection_def().end() ? nullptr : &found->value();
}

std::string InitNode(const proto::MetaGraph& meta) {
  for (const auto& signature : meta.signature_def()) {
    if (signature.key() != "__saved_model_init_op" || signature.value().outputs().empty()) continue;
    return signature.value().outputs(0).value().name();
  }
  for (const std::string_view key : {"saved_model_main_op", "legacy_init_op"}) {
    const proto::Collection* collection = FindCollection(meta, key);
    if (collection == nullptr) continue;
    if (collection->node_list().value_size() != 1)
      throw FailedPrecondition("the collection ", key, " must hold one node");
    return collection->node_list().value(0);
  }
  return {};
}

std::vector<ModelFile::Asset> Assets(const proto::MetaGraph& meta, const fs::path& folder) {
  std::vector<proto::AssetFileDef> defs(meta.asset_file_def().begin(), meta.asset_file_def().end());
  if (const proto::Collection* older = FindCollection(meta, "saved_model_assets"); older != nullptr && defs.empty()) {
    for (const auto& any : older->any_list().value())
      ParseProto(any.value(), Encoding::kBinary, "an asset", defs.emplace_back());
  }
  std::vector<ModelFile::Asset> assets;
  for (const proto::AssetFileDef& def : defs) {
    const fs::path name = fs::path(def.filename()).lexically_normal();
    if (name.empty() || name.is_absolute() || *name.begin() == "..") {
      throw PermissionDenied("the asset ", Quote(def.filename()), " is not inside the model's assets folder");
    }
    const std::string& tensor = def.tensor_info().name();
    if (std::ranges::find(assets, tensor, &ModelFile::Asset::tensor) == assets.end())
      assets.push_back({tensor, folder / "assets" / name});
  }
  return assets;
}

// A call's last inputs are the objects that its function captures.
std::map<std::string, int> UnrestoredVariables(const GraphDef& graph, const proto::ObjectGraph& objects,
                                               std::string_view restore_node) {
  std::map<std::string_view, const proto::ObjectGraph::Function*> functions;
  for (const auto& entry : objects.concrete_functions()) functions[entry.key()] = &entry.value();
  const auto restore = std::ranges::find(graph.nodes, restore_node, &NodeDef::name);
  if (functions.empty() || restore == graph.nodes.end()) return {};
  std::set<std::string_view> handles;
  for (const NodeDef& node : graph.nodes) {
    if (node.op == "VarHandleOp") handles.insert(node.name);
  }
  for (const std::string& input : restore->inputs) handles.erase(input);

  std::map<std::string, int> unrestored;
  for (const NodeDef& call : graph.nodes) {
    const AttrValue* callee = call.attrs.Find("f");
    if (callee == nullptr || callee->kind() != AttrValue::Kind::kFunction) continue;
    const auto function = functions.find(callee->AsFunction().name);
    if (function == functions.end()) continue;
    const auto& captured = function->second->bound_inputs();
    auto input = std::ranges::find_if(call.inputs, [](const std::string& name) { return name.starts_with('^'); });
    for (auto object = captured.rbegin(); object != captured.rend() && input != call.inputs.begin(); ++object) {
      if (handles.contains(*--input)) unrestored[*input] = *object;
    }
  }
  return unrestored;
}

ModelFile ParseSavedModel(const fs::path& path, std::string_view bytes,
                          const std::optional<std::vector<std::string>>& tags, bool keep_meta_graph) {
  google::protobuf::Arena arena;
  auto* saved = google::protobuf::Arena::CreateMessage<proto::SavedModel>(&arena);
  ParseProto(bytes, EncodingOf(path.native()), "a SavedModel", *saved);
  const proto::MetaGraph& meta = ChooseMetaGraph(*saved, tags);
  ModelFile model{.path = path,
                  .is_saved_model = true,
                  .graph = GraphFromProto(meta.graph_def()),
                  .tags = {meta.meta_info_def().tags().begin(), meta.meta_info_def().tags().end()},
                  .tensorflow_version = meta.meta_info_def().tensorflow_version(),
                  .assets = Assets(meta, path.parent_path()),
                  .init_node = InitNode(meta),
                  .serialized_meta_graph = keep_meta_graph ? meta.SerializeAsString() : ""};
  for (const auto& entry : meta.signature_def()) {
    if (!entry.key().starts_with("__saved_model_")) model.signatures[entry.key()] = SignatureFromProto(entry.value());
  }
  const std::string prefix = path.parent_path() / "variables" / "variables";
  if (meta.has_saver_def() && Exists(prefix + ".index")) {
    model.checkpoint = {prefix, meta.saver_def().filename_tensor_name(), meta.saver_def().restore_op_name()};
    model.checkpoint->unrestored =
        UnrestoredVariables(model.graph, meta.object_graph_def(), model.checkpoint->restore_node);
  }
  return model;
}

fs::path FileInFolder(const fs::path& folder) {
  for (const std::string_view name : {"saved_model.pb", "saved_model.pbtxt"}) {
    if (Exists(folder / name)) return folder / name;
  }
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (!Exists(entry.path() / "saved_model.pb")) continue;
    throw NotFound(Quote(folder.string()), " has no saved_model.pb, but ", Quote(entry.path().string()), " has one");
  }
  throw NotFound(Quote(folder.string()), " is not a SavedModel: it has no saved_model.pb or saved_model.pbtxt");
}

}  // namespace

ModelFile ReadModelFile(const std::string& path, const std::optional<std::vector<std::string>>& tags,
                        bool keep_meta_graph) {
  std::error_code ignored;
  const fs::path file = fs::is_directory(path, ignored) ? FileInFolder(path) : fs::path(path);
  const std::string bytes = ReadFile(file);
  try {
    RejectOtherFormats(file, bytes);
    // A binary SavedModel under another name starts with its schema version, field 1, where a GraphDef has a node.
    if (file.stem() == "saved_model" || bytes.starts_with("\x08\x01\x12"))
      return ParseSavedModel(file, bytes, tags, keep_meta_graph);
    ModelFile model{.path = file, .graph = ParseGraphDefToRun(bytes, EncodingOf(file.native()))};
    if (model.graph.nodes.empty()) throw InvalidArgument("this is not a GraphDef: it has no nodes");
    return model;
  } catch (const Error& error) {
    throw error.In(Quote(file.string()));
  }
}

}  // namespace headrace
