#pragma once

#include <array>
#include <cstdint>
#include <string_view>

// The hash functions that trained models depend on, bit for bit as TensorFlow has them.
namespace headrace {

// FarmHash.
uint64_t Fingerprint(std::string_view bytes);
// SipHash-2-4.
uint64_t KeyedHash(std::array<uint64_t, 2> key, std::string_view bytes);
// MurmurHash64A, which only the oldest hash op uses.
uint64_t LegacyHash(std::string_view bytes);

inline constexpr uint64_t kMurmurMultiplier = 0xC6A4A7935BD1E995;
constexpr uint64_t MurmurShift(uint64_t value) { return value ^ (value >> 47); }
constexpr uint64_t MurmurMix(uint64_t state, uint64_t word) {
  return (state ^ (MurmurShift(word * kMurmurMultiplier) * kMurmurMultiplier)) * kMurmurMultiplier;
}
constexpr uint64_t MurmurFinish(uint64_t state) { return MurmurShift(MurmurShift(state) * kMurmurMultiplier); }

// One fingerprint for a pair of them.
constexpr uint64_t CombineFingerprints(uint64_t first, uint64_t second) {
  return MurmurFinish(MurmurMix(first ^ kMurmurMultiplier, second));
}

}  // namespace headrace
