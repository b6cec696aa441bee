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
// Up to this many entries for each key, a direct table is no larger than a hash table and its keys.
constexpr uint64_t kWidestDirectRange = 6;

template <class Key>
uint32_t HashOf(Key key) {
  // Abseil's hash of an integer is one multiplication, whose top bits bunch up for keys in a regular pattern.
  const uint64_t hash = absl::Hash<Key>()(key);
  return static_cast<uint32_t>((hash ^ (hash >> 32)) * 0x9E3779B97F4A7C15U >> 32);
}

}  // namespace

template <class Key>
KeyIndex<Key>::KeyIndex(std::span<const Key> keys, int32_t* ids) {
  if (keys.size() >= std::numeric_limits<int32_t>::max()) {
    throw InvalidArgument("there are ", keys.size(), " elements, but their number must fit int32");
  }
  if (!NumberDirectly(keys, ids)) NumberByHash(keys, ids);
}

template <class Key>
bool KeyIndex<Key>::NumberDirectly(std::span<const Key> keys, int32_t* ids) {
  if constexpr (std::is_integral_v<Key>) {
    Key lowest = std::numeric_limits<Key>::max();
    Key highest = 0;
    for (const Key key : keys) {
      lowest = std::min(lowest, key);
      highest = std::max(highest, key);
    }
    if (highest - lowest >= kWidestDirectRange * keys.size()) return false;
    lowest_ = lowest;
    direct_ = Scratch<int32_t>(static_cast<int64_t>(highest - lowest) + 2);
    std::memset(direct_.data(), kAbsent, direct_.size() * sizeof(int32_t));
    int32_t* table = direct_.data();
    int32_t size = 0;
    for (const Key key : keys) {
      int32_t& id = table[key - lowest];
      const int32_t is_new = id == kAbsent ? 1 : 0;
      *ids++ = id += (size - kAbsent) & -is_new;  // With no branch, which new and repeated keys would confuse.
      size += is_new;
    }
    size_ = size;
  }
  return direct_.size() > 0;
}

template <class Key>
void KeyIndex<Key>::NumberByHash(std::span<const Key> keys, int32_t* ids) {
  distinct_ = Scratch<Key>(std::ssize(keys));
  // Room for all the keys at half load. A small table gets more, since an empty slot is the quickest answer.
  const int most_bits = static_cast<int>(std::bit_width(keys.size() - (keys.empty() ? 0 : 1))) + 1;
  Resize(std::min(most_bits + 2, kFirstBits));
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
    if constexpr (std::is_integral_v<Key>) {
      if (direct_.size() > 0) {
        for (int64_t i = begin; i < end; ++i) ids[i] = direct_.data()[std::min(keys[i] - lowest_, direct_.size() - 1)];
        return;
      }
    }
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
