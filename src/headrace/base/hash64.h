#pragma once

#include <cstdint>
#include <string_view>

namespace headrace {

// TensorFlow's general string hash, which is MurmurHash64A with a seed of its own.
inline uint64_t Hash64(std::string_view text) {
  constexpr uint64_t kSeed = 0xDECAFCAFFE;
  constexpr uint64_t kFactor = 0xC6A4A7935BD1E995;
  const auto fold = [](uint64_t word) { return word ^ (word >> 47); };
  uint64_t hash = kSeed ^ (text.size() * kFactor);
  while (!text.empty()) {
    uint64_t word = 0;
    const size_t size = text.copy(reinterpret_cast<char*>(&word), sizeof(word));
    hash = (hash ^ (size == sizeof(word) ? fold(word * kFactor) * kFactor : word)) * kFactor;
    text.remove_prefix(size);
  }
  return fold(fold(hash) * kFactor);
}

}  // namespace headrace
