#include "headrace/formats/checkpoint_writer.h"

#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <map>
#include <vector>

#include "headrace/base/file.h"
#include "headrace/formats/byte_writer.h"
#include "headrace/formats/checkpoint_index.h"
#include "headrace/formats/checkpoint_slice.h"
#include "headrace/formats/crc32c.h"
#include "headrace/formats/proto/checkpoint.pb.h"
#include "headrace/formats/tensor_proto.h"

namespace headrace {
namespace {

namespace fs = std::filesystem;

using Entries = std::map<std::string, proto::BundleEntry>;

// If this fails, writing the first file says why.
void MakeFolderOf(const std::string& prefix) {
  std::error_code ignored;
  fs::create_directories(fs::path(prefix).parent_path(), ignored);
}

proto::BundleEntry Describe(DataType dtype, const Shape& shape) {
  proto::BundleEntry entry;
  entry.set_dtype(static_cast<proto::DataType>(dtype));
  ShapeToProto(shape, *entry.mutable_shape());
  return entry;
}

// Only the entries that list the slices of one partitioned tensor may share a key.
void AddEntry(const std::string& key, const proto::BundleEntry& entry, Entries& entries) {
  const auto [place, is_new] = entries.try_emplace(key, entry);
  if (is_new) return;
  proto::BundleEntry& earlier = place->second;
  if (earlier.slices().empty() || entry.slices().empty()) throw InvalidArgument(Quote(key), " is saved twice");
  if (earlier.dtype() != entry.dtype() || FullShapeFromProto(earlier.shape()) != FullShapeFromProto(entry.shape())) {
    throw InvalidArgument("the slices of ", Quote(key), " disagree about its shape or type");
  }
  earlier.mutable_slices()->MergeFrom(entry.slices());
}

// Lists the tensor among the slices of its name, if it is one, and returns the key to store it under.
std::string AddSlice(const SavedTensor& saved, Entries& entries) {
  std::string name(saved.name);
  if (name.empty()) throw InvalidArgument("a tensor's name is empty");
  if (saved.slice.empty()) return name;
  const CheckpointSlice slice = CheckpointSlice::Parse(saved.slice);
  if (slice.shape() != saved.tensor->shape()) {
    throw InvalidArgument(Quote(name), " has the shape ", saved.tensor->shape(), ", but its slice ", Quote(saved.slice),
                          " has ", slice.shape());
  }
  if (slice.shape() == slice.full()) return name;
  proto::BundleEntry whole = Describe(saved.tensor->dtype(), slice.full());
  proto::BundleEntry::Slice& listed = *whole.add_slices();
  for (const CheckpointSlice::Extent& extent : slice.extents()) {
    proto::BundleEntry::Slice::Extent& stored = *listed.add_extent();
    stored.set_start(extent.start);
    if (extent.length != CheckpointSlice::kWhole) stored.set_length(extent.length);
  }
  AddEntry(name, whole, entries);
  return slice.Key(name);
}

// The lengths, their checksum, and then all the bytes.
std::string EncodeStrings(std::span<const std::string_view> strings, Crc32c& crc) {
  std::string encoded;
  for (const std::string_view text : strings) {
    AppendVarint(encoded, text.size());
    AddStringLength(text.size(), crc);
  }
  const size_t lengths_size = encoded.size();
  AppendFixed(encoded, crc.masked());
  for (const std::string_view text : strings) encoded += text;
  crc.Add(std::string_view(encoded).substr(lengths_size));
  return encoded;
}

proto::BundleEntry WriteTensor(const Tensor& tensor, int64_t offset, OutputFile& shard) {
  if (HoldsObjects(tensor.dtype())) throw Unimplemented("tensors of type ", tensor.dtype(), " cannot be saved");
  Crc32c crc;
  std::string encoded;
  std::string_view bytes(reinterpret_cast<const char*>(tensor.bytes()), tensor.byte_size());
  if (tensor.dtype() == DataType::kString) {
    bytes = encoded = EncodeStrings(tensor.values<std::string_view>(), crc);
  } else {
    crc.Add(bytes);
  }
  shard.Write(bytes);
  proto::BundleEntry entry = Describe(tensor.dtype(), tensor.shape());
  entry.set_offset(offset);
  entry.set_size(std::ssize(bytes));
  entry.set_crc32c(crc.masked());
  return entry;
}

void WriteIndex(const std::string& prefix, const Entries& entries, int num_shards) {
  CheckpointIndex index{.num_shards = num_shards};
  for (const auto& [key, entry] : entries) index.entries.emplace(key, entry.SerializeAsString());
  index.Write(prefix);
}

}  // namespace

void WriteCheckpoint(const std::string& prefix, std::span<const SavedTensor> tensors, const PathCheck& check_path) {
  check_path(IndexPath(prefix));
  check_path(ShardPath(prefix, 0, 1));
  MakeFolderOf(prefix);
  OutputFile shard(ShardPath(prefix, 0, 1));
  Entries entries;
  int64_t offset = 0;
  for (const SavedTensor& saved : tensors) {
    const std::string key = AddSlice(saved, entries);
    const proto::BundleEntry entry = WriteTensor(*saved.tensor, offset, shard);
    AddEntry(key, entry, entries);
    offset += entry.size();
  }
  shard.Commit();
  WriteIndex(prefix, entries, 1);
}

void MergeCheckpoints(std::span<const std::string_view> sources, const std::string& prefix, MergeOptions options,
                      const PathCheck& check_path) {
  std::error_code ignored;
  Entries entries;
  std::map<std::string, int> shard_ids;  // By the path that the shard has now.
  std::vector<fs::path> old_indexes;
  for (const std::string_view source : sources) {
    check_path(IndexPath(source));
    if (!fs::exists(IndexPath(source), ignored)) {
      if (options.skip_missing) continue;
      throw InvalidArgument("there is no checkpoint ", Quote(source), ", and allow_missing_files is false");
    }
    old_indexes.emplace_back(IndexPath(source));
    const CheckpointIndex index = CheckpointIndex::Read(source);
    for (const auto& [key, bytes] : index.entries) {
      proto::BundleEntry entry = ParseBundleEntry(bytes);
      if (entry.slices().empty()) {
        const std::string path = ShardPath(source, entry.shard_id(), index.num_shards);
        entry.set_shard_id(shard_ids.try_emplace(path, static_cast<int>(shard_ids.size())).first->second);
      }
      AddEntry(key, entry, entries);
    }
  }
  if (old_indexes.empty()) throw InvalidArgument("none of the checkpoints to merge exists");

  const auto num_shards = static_cast<int>(shard_ids.size());
  check_path(IndexPath(prefix));
  for (const auto& [path, id] : shard_ids) {
    check_path(path);
    check_path(ShardPath(prefix, id, num_shards));
  }
  MakeFolderOf(prefix);
  for (const auto& [path, id] : shard_ids) {
    if (std::rename(path.c_str(), ShardPath(prefix, id, num_shards).c_str()) != 0) throw SystemError("move", path);
  }
  WriteIndex(prefix, entries, num_shards);
  for (const fs::path& index : old_indexes) {
    if (fs::equivalent(index, IndexPath(prefix), ignored)) continue;
    fs::remove(index, ignored);
    // This leaves a folder that still holds anything, and a link to one.
    if (options.remove_emptied_folders) ::rmdir(index.parent_path().c_str());
  }
}

}  // namespace headrace
