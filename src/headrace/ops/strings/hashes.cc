#include "headrace/ops/strings/hashes.h"

#include <farmhash.h>

#include <bit>

#include "headrace/base/small_copy.h"

namespace headrace {
namespace {

// Removes up to eight bytes from the front, and gives them as a little-endian number.
uint64_t TakeWord(std::string_view& bytes) {
  const size_t size = std::min<size_t>(bytes.size(), 8);
  uint64_t word = 0;
  CopyBytes(bytes.data(), &word, size);
  bytes.remove_prefix(size);
  return word;
}

}  // namespace

uint64_t Fingerprint(std::string_view bytes) {
  return NAMESPACE_FOR_HASH_FUNCTIONS::Fingerprint64(bytes.data(), bytes.size());
}

uint64_t KeyedHash(std::array<uint64_t, 2> key, std::string_view bytes) {
  uint64_t a = key[0] ^ 0x736F6D6570736575;
  uint64_t b = key[1] ^ 0x646F72616E646F6D;
  uint64_t c = key[0] ^ 0x6C7967656E657261;
  uint64_t d = key[1] ^ 0x7465646279746573;
  const auto rounds = [&](int count) {
    for (int round = 0; round < count; ++round) {
      a += b;
      c += d;
      b = std::rotl(b, 13) ^ a;
      d = std::rotl(d, 16) ^ c;
      a = std::rotl(a, 32) + d;
      c += b;
      b = std::rotl(b, 17) ^ c;
      d = std::rotl(d, 21) ^ a;
      c = std::rotl(c, 32);
    }
  };
  const auto absorb = [&](uint64_t word) {
    d ^= word;
    rounds(2);
    a ^= word;
  };
  const uint64_t size = bytes.size();
  while (bytes.size() >= 8) absorb(TakeWord(bytes));
  absorb(TakeWord(bytes) | size << 56);
  c ^= 0xFF;
  rounds(4);
  return a ^ b ^ c ^ d;
}

uint64_t LegacyHash(std::string_view bytes) {
  constexpr uint64_t kSeed = 0xDECAFCAFFE;
  uint64_t state = kSeed ^ (bytes.size() * kMurmurMultiplier);
  while (bytes.size() >= 8) state = MurmurMix(state, TakeWord(bytes));
  if (!bytes.empty()) state = (state ^ TakeWord(bytes)) * kMurmurMultiplier;
  return MurmurFinish(state);
}

}  // namespace headrace
