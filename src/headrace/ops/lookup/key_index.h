#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "headrace/tensor/tensor.h"

namespace headrace {

// Finds where keys are in a tensor of strings or integers. It never changes, so it needs no lock.
class KeyIndex {
 public:
  static constexpr int32_t kAbsent = -1;
  // The most keys that one call finds: enough to overlap their cache misses.
  static constexpr int64_t kBatch = 64;

  explicit KeyIndex(Tensor keys);

  const Tensor& keys() const { return keys_; }
  // Gives each of `wanted`'s elements from `first` on the position where it first occurs among the keys, or kAbsent.
  void Find(const Tensor& wanted, int64_t first, std::span<int32_t> positions) const;

 private:
  // Two words and a length tell apart all integers, and all strings of up to 16 bytes, with no look at the keys.
  struct Digest {
    uint64_t low;
    uint64_t high;
    uint32_t length;
  };
  struct alignas(32) Slot {  // Within one cache line.
    uint64_t low = 0;
    uint64_t high = 0;
    uint32_t length = 0;
    int32_t position = kAbsent;
  };

  static Digest DigestOf(std::string_view key);
  static Digest DigestOf(int64_t key) { return {static_cast<uint64_t>(key), 0, 0}; }
  size_t Home(const Digest& digest) const;
  // The slot that has the key, or the free one where it would go.
  template <class Key>
  size_t Probe(Key key, const Digest& digest, size_t slot) const;
  template <class Key>
  void Build(std::span<const Key> keys);
  template <class Key>
  void FindKeys(const Key* wanted, std::span<int32_t> positions) const;
  bool BuildRange(std::span<const int64_t> keys);

  Tensor keys_;
  std::vector<Slot> slots_;  // A power of two of them, or none if the keys are in `range_`.
  size_t mask_ = 0;
  uint64_t seed_;
  // Integers that lie close together need no hash: this has the position of each from `lowest_` on, and then kAbsent.
  std::vector<int32_t> range_;
  uint64_t lowest_ = 0;
};

}  // namespace headrace
