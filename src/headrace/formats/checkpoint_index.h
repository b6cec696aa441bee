#pragma once

#include <string>
#include <string_view>

#include "headrace/formats/crc32c.h"
#include "headrace/formats/sorted_table.h"

// What reading and writing a checkpoint share.
namespace headrace {

namespace proto {
class BundleEntry;
}

// The file that says where each tensor of a checkpoint is.
struct CheckpointIndex {
  static CheckpointIndex Read(std::string_view prefix);
  void Write(std::string_view prefix) const;

  int num_shards = 0;
  SortedTable entries = {};  // Each value is a serialized BundleEntry.
};

proto::BundleEntry ParseBundleEntry(std::string_view bytes);

std::string IndexPath(std::string_view prefix);
std::string ShardPath(std::string_view prefix, int shard, int num_shards);

// The checksums of a string tensor see each length in four bytes, or eight if it needs them, and not as it is stored.
void AddStringLength(uint64_t length, Crc32c& crc);

}  // namespace headrace
