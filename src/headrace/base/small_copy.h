#pragma once

#include <array>
#include <cstdint>
#include <cstring>

// Small moves that are inlined into their callers. They use 16-byte vectors, which every target has.
namespace headrace {

// memcpy for sizes that are often a few words, where the call would cost more than the copy.
inline void CopyBytes(const void* from, void* to, size_t size) {
  const auto* source = static_cast<const char*>(from);
  auto* target = static_cast<char*>(to);
  // Two moves that overlap in the middle cover every size from one to twice theirs.
  const auto ends = [&]<size_t kSize>() {
    std::memcpy(target, source, kSize);
    std::memcpy(target + size - kSize, source + size - kSize, kSize);
  };
  if (size > 64) {
    std::memcpy(target, source, size);
  } else if (size >= 32) {
    ends.template operator()<32>();
  } else if (size >= 16) {
    ends.template operator()<16>();
  } else if (size >= 8) {
    ends.template operator()<8>();
  } else if (size >= 4) {
    ends.template operator()<4>();
  } else if (size >= 2) {
    ends.template operator()<2>();
  } else if (size == 1) {
    *target = *source;
  }
}

// std::fill_n for an element of 1, 2, 4, 8 or 16 bytes.
template <class T>
T* Repeat(T value, int64_t count, T* to) {
  constexpr int64_t kPerVector = 16 / sizeof(T);
  int64_t i = 0;
  if (count >= 2 * kPerVector) {
    std::array<T, kPerVector> pattern;
    pattern.fill(value);
    for (; i + 2 * kPerVector <= count; i += 2 * kPerVector) {
      std::memcpy(to + i, pattern.data(), 16);
      std::memcpy(to + i + kPerVector, pattern.data(), 16);
    }
  }
  for (; i < count; ++i) to[i] = value;
  return to + count;
}

}  // namespace headrace
