#include "headrace/formats/checkpoint_index.h"

#include "absl/strings/str_format.h"
#include "headrace/base/file.h"
#include "headrace/formats/proto/checkpoint.pb.h"
#include "headrace/formats/proto_io.h"

namespace headrace {

CheckpointIndex CheckpointIndex::Read(std::string_view prefix) {
  const std::string path = IndexPath(prefix);
  const std::string bytes = ReadFile(path);
  try {
    SortedTable entries = ParseSortedTable(bytes);
    const SortedTable::node_type stored = entries.extract("");
    if (stored.empty()) throw DataLoss("the index has no header");
    proto::BundleHeader header;
    ParseProto(stored.mapped(), Encoding::kBinary, "a checkpoint's header", header);
    if (header.endianness() != 0) throw Unimplemented("big-endian checkpoints are not supported");
    return {header.num_shards(), std::move(entries)};
  } catch (const Error& error) {
    throw error.In(Quote(path));
  }
}

void CheckpointIndex::Write(std::string_view prefix) const {
  proto::BundleHeader header;
  header.set_num_shards(num_shards);
  header.mutable_version()->set_producer(1);
  SortedTable table = entries;
  table[""] = header.SerializeAsString();
  WriteFile(IndexPath(prefix), SerializeSortedTable(table));
}

proto::BundleEntry ParseBundleEntry(std::string_view bytes) {
  proto::BundleEntry entry;
  ParseProto(bytes, Encoding::kBinary, "a checkpoint's entry", entry);
  return entry;
}

std::string IndexPath(std::string_view prefix) { return StrCat(prefix, ".index"); }

std::string ShardPath(std::string_view prefix, int shard, int num_shards) {
  return StrCat(prefix, absl::StrFormat(".data-%05d-of-%05d", shard, num_shards));
}

void AddStringLength(uint64_t length, Crc32c& crc) {
  crc.Add({reinterpret_cast<const char*>(&length), length > UINT32_MAX ? sizeof(uint64_t) : sizeof(uint32_t)});
}

}  // namespace headrace
