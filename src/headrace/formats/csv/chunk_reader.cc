#include "headrace/formats/csv/chunk_reader.h"

#include <algorithm>

#include "headrace/base/limits.h"

namespace headrace {

void PaddedText::Reserve(size_t size) {
  if (buffer_ && size <= capacity_) return;
  Buffer larger(static_cast<int64_t>(size) + simd::kCsvPadding);
  view().copy(reinterpret_cast<char*>(larger.data()), size_);
  buffer_ = std::move(larger);
  capacity_ = size;
}

void PaddedText::Assign(std::string_view text) {
  size_ = 0;
  Reserve(text.size());
  size_ = text.copy(reinterpret_cast<char*>(buffer_.data()), text.size());
}

bool PaddedText::FillTo(size_t size, ByteSource& source) {
  if (size <= size_) return true;
  Reserve(size);
  size_ += source.Read({reinterpret_cast<char*>(buffer_.data()) + size_, size - size_});
  return size_ == size;
}

bool CsvChunkReader::Next(const CsvDialect& dialect, size_t bytes, PaddedText& chunk) {
  return Next(dialect, bytes, [&](std::string_view text) { return WholeRecordBytes(text, dialect); }, chunk);
}

bool CsvChunkReader::Next(const CsvDialect& dialect, size_t bytes, Cut cut, PaddedText& chunk) {
  chunk.Assign(carried_);
  carried_.clear();
  for (size_t wanted = std::max<size_t>(bytes, 1); !source_ended_; wanted = 2 * chunk.size()) {
    source_ended_ = !chunk.FillTo(wanted, *source_);
    if (source_ended_) break;
    if (const size_t size = cut(chunk.view()); size > 0) {
      carried_ = chunk.view().substr(size);
      chunk.Truncate(size);
      return true;
    }
    if (static_cast<int64_t>(chunk.size() - WholeRecordBytes(chunk.view(), dialect)) >= kMaxRecordBytes) {
      throw InvalidArgument("a record is longer than the limit of ", kMaxRecordBytes >> 20,
                            " MiB; is a quote left open?");
    }
    if (chunk.size() >= UINT32_MAX / 2) throw ResourceExhausted("one batch of records is larger than 2 GiB");
  }
  return chunk.size() > 0;
}

}  // namespace headrace
