#pragma once

#include <array>
#include <cstdint>

namespace headrace::simd {

// Philox 4x32-10, the generator behind TensorFlow's random ops. A block of four words is a function of a key and a
// 128-bit counter, so any part of a stream can be had without what comes before.
struct Philox {
  using Block = std::array<uint32_t, 4>;

  Philox Skipped(uint64_t blocks) const { return {key, low + blocks, high + (low + blocks < low ? 1 : 0)}; }

  [[gnu::always_inline]] Block Current() const {
    Block x = {static_cast<uint32_t>(low), static_cast<uint32_t>(low >> 32), static_cast<uint32_t>(high),
               static_cast<uint32_t>(high >> 32)};
#pragma GCC unroll 10
    for (uint32_t round = 0; round < 10; ++round) {
      const uint64_t first = uint64_t{0xD2511F53} * x[0];
      const uint64_t second = uint64_t{0xCD9E8D57} * x[2];
      x = {static_cast<uint32_t>(second >> 32) ^ x[1] ^ (static_cast<uint32_t>(key) + round * 0x9E3779B9U),
           static_cast<uint32_t>(second),
           static_cast<uint32_t>(first >> 32) ^ x[3] ^ (static_cast<uint32_t>(key >> 32) + round * 0xBB67AE85U),
           static_cast<uint32_t>(first)};
    }
    return x;
  }

  uint64_t key;
  uint64_t low;
  uint64_t high;
};

// Writes the words of so many blocks, from the current one on.
using PhiloxFill = void (*)(Philox generator, int64_t blocks, uint32_t* words);
PhiloxFill FindPhiloxFill();

}  // namespace headrace::simd
