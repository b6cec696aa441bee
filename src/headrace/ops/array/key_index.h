#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "headrace/tensor/buffer.h"
#include "headrace/tensor/tensor.h"

namespace headrace {

// Numbers distinct keys from 0 in the order in which they first appear. A key is a uint64_t or a std::string_view.
template <class Key>
class KeyIndex {
 public:
  static constexpr int32_t kAbsent = -1;

  // Writes the number of each key to `ids`. The bytes of strings must outlive the index.
  KeyIndex(std::span<const Key> keys, int32_t* ids);

  int32_t size() const { return size_; }
  // Writes the number of each key, or kAbsent, on as many threads as pay.
  void Find(std::span<const Key> keys, int32_t* ids) const;

 private:
  // Its place follows from the top bits of the hash, so growing the table reads no key.
  struct Slot {
    uint32_t hash;
    int32_t id;
  };

  bool NumberDirectly(std::span<const Key> keys, int32_t* ids);
  void NumberByHash(std::span<const Key> keys, int32_t* ids);
  template <class Visit>
  void ForEachHash(std::span<const Key> keys, const Visit& visit) const;
  Slot& SlotOf(Key key, uint32_t hash) const;
  void Resize(int bits);

  // Integers in a narrow range need no hash: this has the number of each from `lowest_` on, and then a kAbsent.
  Scratch<int32_t> direct_{0};
  uint64_t lowest_ = 0;
  Scratch<Key> distinct_{0};
  Scratch<Slot> slots_{0};
  int shift_ = 0;
  int32_t size_ = 0;
};

// The elements of a tensor of numbers as keys that are equal when the numbers are, and in the same order for integers.
// A NaN equals nothing, so each gets a key of its own, from `first_nan` on.
Scratch<uint64_t> KeysOf(const Tensor& numbers, uint64_t first_nan = 0);

}  // namespace headrace
