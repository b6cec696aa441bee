#include "headrace/ops/array/key_index.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "absl/hash/hash.h"
#include "headrace/base/parallel.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

// Keys whose slots are fetched together, so that their cache misses overlap.
constexpr int64_t kBatch = 32;
// A table of this size stays in L1. It grows only if the keys turn out to be many.
constexpr int kFirstBits = 12;

template <class Key>
uint32_t HashOf(Key key) {
  // Abseil's hash of an integer is one multiplication, whose top bits bunch up for keys in a regular pattern.
  const uint64_t hash = absl::Hash<Key>()(key);
  return static_cast<uint32_t>((hash ^ (hash >> 32)) * 0x9E3779B97F4A7C15U >> 32);
}

}  // namespace

template <class Key>
KeyIndex<Key>::KeyIndex(std::span<const Key> keys, int32_t* ids) : distinct_(std::ssize(keys)) {
  if (keys.size() >= std::numeric_limits<int32_t>::max()) {
    throw InvalidArgument("there are ", keys.size(), " elements, but their number must fit int32");
  }
  // Room for all the keys at half load.
  const int most_bits = static_cast<int>(std::bit_width(keys.size() - (keys.empty() ? 0 : 1))) + 1;
  Resize(std::min(most_bits, kFirstBits));
  ForEachHash(keys, [&](int64_t i, uint32_t hash) {
    Slot& slot = SlotOf(keys[i], hash);
    if (slot.id != kAbsent) {
      ids[i] = slot.id;
      return;
    }
    slot = {hash, ids[i] = size_};
    distinct_[size_++] = keys[i];
    if (size_t{2} * size_ > slots_.size()) Resize(std::min(most_bits, 32 - shift_ + 3));
  });
}

template <class Key>
void KeyIndex<Key>::Find(std::span<const Key> keys, int32_t* ids) const {
  ParallelFor(std::ssize(keys), 20, [&](int64_t begin, int64_t end) {
    ForEachHash(keys.subspan(begin, end - begin),
                [&](int64_t i, uint32_t hash) { ids[begin + i] = SlotOf(keys[begin + i], hash).id; });
  });
}

template <class Key>
template <class Visit>
void KeyIndex<Key>::ForEachHash(std::span<const Key> keys, const Visit& visit) const {
  std::array<uint32_t, kBatch> hashes;
  const int64_t count = std::ssize(keys);
  for (int64_t i = 0; i < count + kBatch; ++i) {
    uint32_t& hash = hashes[i % kBatch];
    if (i >= kBatch) visit(i - kBatch, hash);
    if (i >= count) continue;
    hash = HashOf(keys[i]);
    __builtin_prefetch(&slots_[hash >> shift_]);
  }
}

// The key's slot, or the empty one where it would go.
template <class Key>
inline KeyIndex<Key>::Slot& KeyIndex<Key>::SlotOf(Key key, uint32_t hash) const {
  for (uint32_t at = hash >> shift_;; at = (at + 1) & (slots_.size() - 1)) {
    Slot& slot = slots_[at];
    if (slot.id == kAbsent || (slot.hash == hash && distinct_[slot.id] == key)) return slot;
  }
}

template <class Key>
void KeyIndex<Key>::Resize(int bits) {
  const Scratch<Slot> old = std::exchange(slots_, Scratch<Slot>(int64_t{1} << bits));
  std::memset(slots_.data(), kAbsent, slots_.size() * sizeof(Slot));
  shift_ = 32 - bits;
  for (const Slot slot : old) {
    if (slot.id == kAbsent) continue;
    uint32_t at = slot.hash >> shift_;
    while (slots_[at].id != kAbsent) at = (at + 1) & (slots_.size() - 1);
    slots_[at] = slot;
  }
}

template class KeyIndex<uint64_t>;
template class KeyIndex<std::string_view>;

Scratch<uint64_t> KeysOf(const Tensor& numbers, uint64_t first_nan) {
  constexpr uint64_t kQuietNan = 0x7FF8000000000000U;
  constexpr uint64_t kSignBit = uint64_t{1} << 63;
  Scratch<uint64_t> keys(numbers.size());
  Dispatch(kReals + kNarrowFloats + kBools, numbers.dtype(), [&]<class T>() {
    std::ranges::transform(numbers.values<T>(), keys.begin(), [&](T number) {
      if constexpr (std::is_integral_v<T>) {
        return static_cast<uint64_t>(number) + (std::is_signed_v<T> ? kSignBit : 0);
      } else {
        // Adding zero turns -0 into +0.
        const double value = static_cast<double>(number) + 0.0;
        return std::isnan(value) ? kQuietNan + first_nan++ : std::bit_cast<uint64_t>(value);
      }
    });
  });
  return keys;
}

}  // namespace headrace
