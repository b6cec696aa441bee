#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "headrace/base/byte_source.h"

// TensorFlow's file of records. Each is a 64-bit length, its masked CRC-32C, the bytes, and their masked CRC-32C.
namespace headrace {

class TfRecordReader {
 public:
  // Starts at the record that is `offset` bytes into the source.
  explicit TfRecordReader(std::unique_ptr<ByteSource> source, int64_t offset = 0);

  // The next record, which lasts until the next call, or nothing at the end. Throws DATA_LOSS if it is damaged or cut
  // short.
  std::optional<std::string_view> Next();

 private:
  ReadAhead input_;
  int64_t offset_;
};

void AppendTfRecord(std::string& file, std::string_view record);

}  // namespace headrace
