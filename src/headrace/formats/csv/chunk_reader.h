#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "headrace/base/byte_source.h"
#include "headrace/base/function_ref.h"
#include "headrace/formats/csv/scanner.h"

namespace headrace {

// Text with the padding that the scanner needs. It keeps its memory from one use to the next.
class PaddedText {
 public:
  std::string_view view() const { return {size_ > 0 ? reinterpret_cast<const char*>(buffer_.data()) : "", size_}; }
  size_t size() const { return size_; }

  void Assign(std::string_view text);
  // Reads until the text has `size` bytes. Returns false if the source ended first.
  bool FillTo(size_t size, ByteSource& source);
  void Truncate(size_t size) { size_ = size; }

 private:
  void Reserve(size_t size);

  Buffer buffer_;
  size_t capacity_ = 0;
  size_t size_ = 0;
};

// Cuts a stream into chunks of whole records, which can then be parsed apart from each other.
class CsvChunkReader {
 public:
  // Says how many bytes at the start of some text make a chunk, or 0 if it needs more.
  using Cut = FunctionRef<size_t(std::string_view)>;

  // `start` is what has been read of the source already.
  explicit CsvChunkReader(std::unique_ptr<ByteSource> source, std::string start = {})
      : source_(std::move(source)), carried_(std::move(start)) {}

  // Fills `chunk` with about `bytes` of text, or with more if a record is longer. Returns false at the end.
  // Throws INVALID_ARGUMENT if the record at which the chunk starts is longer than kMaxRecordBytes.
  bool Next(const CsvDialect& dialect, size_t bytes, PaddedText& chunk);
  bool Next(const CsvDialect& dialect, size_t bytes, Cut cut, PaddedText& chunk);

  // Whether it is known that there is no more.
  bool at_end() const { return source_ended_ && carried_.empty(); }

 private:
  std::unique_ptr<ByteSource> source_;
  std::string carried_;
  bool source_ended_ = false;
};

}  // namespace headrace
