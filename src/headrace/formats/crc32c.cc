#include "headrace/formats/crc32c.h"

#include <isa-l/crc.h>

namespace headrace {

Crc32c& Crc32c::Add(std::string_view bytes) {
  constexpr size_t kLongestCall = size_t{1} << 30;  // The length is an int.
  while (!bytes.empty()) {
    const std::string_view part = bytes.substr(0, kLongestCall);
    state_ = crc32_iscsi(reinterpret_cast<unsigned char*>(const_cast<char*>(part.data())),
                         static_cast<int>(part.size()), state_);
    bytes.remove_prefix(part.size());
  }
  return *this;
}

}  // namespace headrace
