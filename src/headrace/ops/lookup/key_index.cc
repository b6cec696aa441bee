#include "headrace/ops/lookup/key_index.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

#include "absl/hash/hash.h"
#include "headrace/tensor/index_view.h"

namespace headrace {
namespace {

constexpr size_t kLongestDigested = 16;
// A probe that goes past its first slot is a mispredicted branch, so a table is kept this sparse while it fits in L1 or
// so, and half full beyond that.
constexpr size_t kSparseSlotsPerKey = 16;
constexpr size_t kMostSparseSlots = 1024;
// A range of integers is worth an array while that is no larger than the slots would be.
constexpr uint64_t kRangePerKey = 16;
constexpr uint64_t kSmallRange = 4096;

template <class Word>
uint64_t Load(const char* bytes) {
  Word word;
  std::memcpy(&word, bytes, sizeof(word));
  return word;
}

}  // namespace

[[gnu::always_inline]] inline KeyIndex::Digest KeyIndex::DigestOf(std::string_view key) {
  const char* bytes = key.data();
  const size_t size = key.size();
  const auto length = static_cast<uint32_t>(std::min(size, kLongestDigested + 1));
  if (size - 4 <= kLongestDigested - 4) {
    // Four loads that overlap cover any size from 4 to 16, with no branch on it.
    const size_t step = size / 8 * 4;
    const char* last = bytes + size - 4;
    return {Load<uint32_t>(bytes) << 32 | Load<uint32_t>(bytes + step),
            Load<uint32_t>(last) << 32 | Load<uint32_t>(last - step), length};
  }
  if (size > kLongestDigested) return {absl::Hash<std::string_view>()(key), 0, length};
  if (size == 0) return {0, 0, 0};
  return {Load<uint8_t>(bytes) << 16 | Load<uint8_t>(bytes + size / 2) << 8 | Load<uint8_t>(bytes + size - 1), 0,
          length};
}

inline size_t KeyIndex::Home(const Digest& digest) const {
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15U;
  const auto product = static_cast<__uint128_t>(digest.low ^ seed_) * ((digest.high ^ kGoldenRatio) + digest.length);
  const uint64_t mixed = (static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64)) * kGoldenRatio;
  return (mixed >> 32) & mask_;
}

template <class Key>
[[gnu::always_inline]] inline size_t KeyIndex::Probe(Key key, const Digest& digest, size_t slot) const {
  for (;; slot = (slot + 1) & mask_) {
    const Slot& entry = slots_[slot];
    const uint64_t differs = (entry.low ^ digest.low) | (entry.high ^ digest.high) | (entry.length ^ digest.length);
    // A hit and a miss leave by one branch, since which of them comes next cannot be predicted.
    if (std::min<uint64_t>(differs, entry.position - kAbsent) != 0) continue;
    if constexpr (std::is_same_v<Key, std::string_view>) {
      if (digest.length > kLongestDigested && entry.position != kAbsent && keys_.values<Key>()[entry.position] != key) {
        continue;
      }
    }
    return slot;
  }
}

template <class Key>
void KeyIndex::Build(std::span<const Key> keys) {
  slots_.resize(
      std::bit_ceil(std::max(2 * keys.size() + 1, std::min(kSparseSlotsPerKey * keys.size(), kMostSparseSlots))));
  mask_ = slots_.size() - 1;
  for (int32_t position = 0; position < std::ssize(keys); ++position) {
    const Digest digest = DigestOf(keys[position]);
    Slot& slot = slots_[Probe(keys[position], digest, Home(digest))];
    if (slot.position == kAbsent) slot = {digest.low, digest.high, digest.length, position};
  }
}

bool KeyIndex::BuildRange(std::span<const int64_t> keys) {
  if (keys.empty()) return false;
  const auto [lowest, highest] = std::ranges::minmax(keys);
  lowest_ = lowest;
  const uint64_t spread = static_cast<uint64_t>(highest) - lowest_;
  if (spread > std::max(kSmallRange, kRangePerKey * keys.size())) return false;
  range_.assign(spread + 2, kAbsent);
  for (auto position = static_cast<int32_t>(keys.size()); position-- > 0;) range_[keys[position] - lowest_] = position;
  return true;
}

// The seed differs between processes, so that no fixed set of keys collides in all of them.
KeyIndex::KeyIndex(Tensor keys) : keys_(std::move(keys)), seed_(absl::Hash<int64_t>()(keys_.size())) {
  if (keys_.size() >= std::numeric_limits<int32_t>::max())
    throw ResourceExhausted("a table cannot have ", keys_.size(), " keys");
  if (keys_.dtype() == DataType::kString) {
    Build(keys_.values<const std::string_view>());
    return;
  }
  const IndexView integers(keys_);
  if (!BuildRange(integers.span())) Build(integers.span());
}

template <class Key>
void KeyIndex::FindKeys(const Key* wanted, std::span<int32_t> positions) const {
  const size_t count = positions.size();
  if constexpr (std::is_integral_v<Key>) {
    if (!range_.empty()) {
      for (size_t i = 0; i < count; ++i)
        positions[i] = range_[std::min<uint64_t>(int64_t{wanted[i]} - lowest_, range_.size() - 1)];
      return;
    }
  }
  std::array<Digest, kBatch> digests;
  std::array<size_t, kBatch> homes;
  for (size_t i = 0; i < count; ++i) {
    digests[i] = DigestOf(wanted[i]);
    homes[i] = Home(digests[i]);
    __builtin_prefetch(&slots_[homes[i]]);
  }
  for (size_t i = 0; i < count; ++i) positions[i] = slots_[Probe(wanted[i], digests[i], homes[i])].position;
}

void KeyIndex::Find(const Tensor& wanted, int64_t first, std::span<int32_t> positions) const {
  HEADRACE_CHECK(wanted.dtype() == keys_.dtype() && std::ssize(positions) <= kBatch);
  if (wanted.dtype() == DataType::kString) {
    FindKeys(wanted.values<std::string_view>().data() + first, positions);
  } else if (wanted.dtype() == DataType::kInt64) {
    FindKeys(wanted.values<int64_t>().data() + first, positions);
  } else {
    FindKeys(wanted.values<int32_t>().data() + first, positions);
  }
}

}  // namespace headrace
