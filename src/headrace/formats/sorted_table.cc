#include "headrace/formats/sorted_table.h"

#include <snappy.h>

#include "headrace/base/function_ref.h"
#include "headrace/formats/byte_reader.h"
#include "headrace/formats/byte_writer.h"
#include "headrace/formats/crc32c.h"

namespace headrace {
namespace {

constexpr std::string_view kWhat = "the index";
constexpr size_t kFooterBytes = 48;
constexpr std::string_view kMagic = "\x57\xFB\x80\x8B\x24\x75\x47\xDB";

// Reads a handle, an offset and a size, and returns the block that it points at.
std::string ReadBlock(std::string_view file, ByteReader& handle) {
  ByteReader in(file, kWhat);
  in.Bytes(handle.Varint());
  const std::string_view stored = in.Bytes(handle.Varint());
  const std::string_view compression = in.Bytes(1);
  if (Crc32c().Add(stored).Add(compression).masked() != in.Fixed<uint32_t>()) in.Fail();
  if (compression[0] == 0) return std::string(stored);
  std::string block;
  if (compression[0] != 1 || !snappy::IsValidCompressedBuffer(stored.data(), stored.size())) in.Fail();
  snappy::Uncompress(stored.data(), stored.size(), &block);
  return block;
}

void ForEachEntry(std::string_view block, FunctionRef<void(const std::string&, std::string_view)> visit) {
  ByteReader end(block, kWhat);
  end.Bytes(block.size() - sizeof(uint32_t));
  const uint64_t restart_bytes = (uint64_t{end.Fixed<uint32_t>()} + 1) * sizeof(uint32_t);
  if (restart_bytes > block.size()) end.Fail();
  std::string key;
  for (ByteReader in(block.substr(0, block.size() - restart_bytes), kWhat); !in.empty();) {
    const uint64_t shared = in.Varint();
    const uint64_t unshared = in.Varint();
    const uint64_t value_size = in.Varint();
    if (shared > key.size()) in.Fail();
    key.resize(shared);
    key += in.Bytes(unshared);
    visit(key, in.Bytes(value_size));
  }
}

// Appends the entries as a block, and returns its handle. No key is shortened, so a search may start at any of them.
std::string AppendBlock(SortedTable::const_iterator first, SortedTable::const_iterator last, std::string& file) {
  const size_t start = file.size();
  std::string restarts;
  for (auto entry = first; entry != last; ++entry) {
    AppendFixed(restarts, static_cast<uint32_t>(file.size() - start));
    AppendVarint(file, 0);
    AppendVarint(file, entry->first.size());
    AppendVarint(file, entry->second.size());
    file.append(entry->first).append(entry->second);
  }
  if (restarts.empty()) AppendFixed(restarts, uint32_t{0});
  file += restarts;
  AppendFixed(file, static_cast<uint32_t>(restarts.size() / sizeof(uint32_t)));
  std::string handle;
  AppendVarint(handle, start);
  AppendVarint(handle, file.size() - start);
  file += '\0';  // Not compressed.
  AppendFixed(file, Crc32c().Add(std::string_view(file).substr(start)).masked());
  return handle;
}

}  // namespace

SortedTable ParseSortedTable(std::string_view file) {
  if (file.size() < kFooterBytes || !file.ends_with(kMagic)) ByteReader(file, kWhat).Fail();
  ByteReader footer(file.substr(file.size() - kFooterBytes), kWhat);
  footer.Varint();  // The unused meta index's handle.
  footer.Varint();
  SortedTable table;
  ForEachEntry(ReadBlock(file, footer), [&](const std::string& /*last_key*/, std::string_view value) {
    ByteReader handle(value, kWhat);
    ForEachEntry(ReadBlock(file, handle),
                 [&](const std::string& key, std::string_view entry) { table.emplace_hint(table.end(), key, entry); });
  });
  return table;
}

std::string SerializeSortedTable(const SortedTable& table) {
  // TensorFlow reads a whole block for each key that it looks up.
  constexpr int kEntriesPerBlock = 64;
  std::string file;
  SortedTable blocks;  // The handle of each, by its last key.
  for (auto first = table.begin(); first != table.end();) {
    const auto last = std::ranges::next(first, kEntriesPerBlock, table.end());
    blocks[std::prev(last)->first] = AppendBlock(first, last, file);
    first = last;
  }
  std::string footer = AppendBlock(blocks.end(), blocks.end(), file);  // The unused meta index.
  footer += AppendBlock(blocks.begin(), blocks.end(), file);
  footer.resize(kFooterBytes - kMagic.size());
  return file.append(footer).append(kMagic);
}

}  // namespace headrace
