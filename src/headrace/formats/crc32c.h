#pragma once

#include <cstdint>
#include <string_view>

namespace headrace {

// CRC-32C of the bytes that it is given one after another.
class Crc32c {
 public:
  Crc32c& Add(std::string_view bytes);
  uint32_t value() const { return ~state_; }
  // As TensorFlow's files store it.
  uint32_t masked() const { return (value() >> 15 | value() << 17) + 0xA282EAD8U; }

 private:
  uint32_t state_ = ~uint32_t{0};
};

}  // namespace headrace
