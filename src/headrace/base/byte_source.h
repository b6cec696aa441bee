#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "headrace/base/file.h"

namespace headrace {

// Bytes that are read once, front to back.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  // Returns how many bytes it read: fewer than were asked for only at the end.
  virtual size_t Read(std::span<char> into) = 0;

  std::string ReadAll();
};

std::unique_ptr<ByteSource> SourceOfFile(InputFile file);
// The bytes, and then whatever `rest` has, if it is given.
std::unique_ptr<ByteSource> SourceOfBytes(std::string bytes, std::unique_ptr<ByteSource> rest = nullptr);
// Text in any encoding that iconv knows, as UTF-8. Bytes that are not valid in it become 0xFF, which is not valid UTF-8
// either, so that whoever counts lines can say where they are.
std::unique_ptr<ByteSource> SourceInUtf8(std::unique_ptr<ByteSource> text, const std::string& encoding);

// Reads another source ahead, for one that transforms it.
class ReadAhead {
 public:
  explicit ReadAhead(std::unique_ptr<ByteSource> source) : source_(std::move(source)) {}

  std::span<char> pending() { return std::span(buffer_).subspan(used_); }
  void Consume(size_t count) { used_ += count; }
  // Adds to what is pending. Returns false if the source has no more.
  bool Refill();
  // The next `count` bytes, or all that are left, which stay pending. They last until the next refill.
  std::string_view Peek(size_t count) {
    while (pending().size() < count && Refill()) continue;
    return std::string_view(buffer_).substr(used_, count);
  }
  // Consumes `count` bytes, or all that are left.
  void Skip(size_t count) {
    while (count > 0 && !Peek(1).empty()) {
      const size_t step = std::min(count, pending().size());
      Consume(step);
      count -= step;
    }
  }

 private:
  std::unique_ptr<ByteSource> source_;
  std::string buffer_;
  size_t used_ = 0;
};

}  // namespace headrace
