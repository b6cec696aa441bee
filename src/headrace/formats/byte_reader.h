#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>

#include "headrace/base/error.h"

namespace headrace {

// Reads little-endian fields from memory, and throws DATA_LOSS rather than pass its end.
class ByteReader {
 public:
  // `what` names the bytes in the error, and outlives the reader.
  ByteReader(std::string_view bytes, std::string_view what) : rest_(bytes), what_(what) {}

  bool empty() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

  std::string_view Bytes(uint64_t size) {
    if (size > rest_.size()) Fail();
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }

  template <class T>
  T Fixed() {
    T value;
    const std::string_view bytes = Bytes(sizeof(T));
    std::memcpy(&value, bytes.data(), bytes.size());
    return value;
  }

  uint64_t Varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = Fixed<uint8_t>();
      value |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return value;
    }
    Fail();
  }

  [[noreturn]] void Fail() const { throw DataLoss(what_, " is cut short or damaged"); }

 private:
  std::string_view rest_;
  std::string_view what_;
};

}  // namespace headrace
