#include "headrace/formats/tfrecord.h"

#include "headrace/formats/byte_reader.h"
#include "headrace/formats/crc32c.h"

namespace headrace {
namespace {

constexpr size_t kLengthBytes = sizeof(uint64_t);
constexpr size_t kCrcBytes = sizeof(uint32_t);

template <class T>
std::string_view BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(T)};
}

void AppendChecked(std::string& file, std::string_view bytes) {
  file.append(bytes).append(BytesOf(Crc32c().Add(bytes).masked()));
}

}  // namespace

TfRecordReader::TfRecordReader(std::unique_ptr<ByteSource> source, int64_t offset)
    : input_(std::move(source)), offset_(offset) {
  input_.Skip(offset);
}

std::optional<std::string_view> TfRecordReader::Next() {
  if (input_.Peek(1).empty()) return std::nullopt;
  const auto read_checked = [&](uint64_t size) {
    const std::string_view found = input_.Peek(std::min(size, UINT64_MAX - kCrcBytes) + kCrcBytes);
    if (found.size() < kCrcBytes || found.size() - kCrcBytes < size) {
      throw DataLoss("the record at byte ", offset_, " is cut short");
    }
    const std::string_view bytes = found.substr(0, size);
    if (found.substr(size) != BytesOf(Crc32c().Add(bytes).masked())) {
      throw DataLoss("the record at byte ", offset_, " is damaged, or this is no TFRecord file with this compression");
    }
    input_.Consume(found.size());
    return bytes;
  };
  const std::string_view record = read_checked(ByteReader(read_checked(kLengthBytes), "a length").Fixed<uint64_t>());
  offset_ += static_cast<int64_t>(kLengthBytes + record.size() + 2 * kCrcBytes);
  return record;
}

void AppendTfRecord(std::string& file, std::string_view record) {
  AppendChecked(file, BytesOf(uint64_t{record.size()}));
  AppendChecked(file, record);
}

}  // namespace headrace
