#pragma once

#include <cmath>
#include <numbers>

#include "headrace/simd/philox.h"
#include "headrace/tensor/type_dispatch.h"

// From random words to numbers, in the ways that give TensorFlow's numbers for TensorFlow's seeds.
namespace headrace {

// A generator's words, one by one.
class RandomWords {
 public:
  explicit RandomWords(simd::Philox generator) : generator_(generator) {}

  uint32_t operator()() {
    if (used_ % 4 == 0) block_ = generator_.Skipped(used_ / 4).Current();
    return block_[used_++ % 4];
  }

 private:
  simd::Philox generator_;
  simd::Philox::Block block_{};
  uint64_t used_ = 0;
};

// A float in [0, 1), whose mantissa is the low bits of a word. A double takes two words.
template <class T, class Words>
T DrawUniform(Words& words) {
  const uint32_t word = words();
  if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<double>(uint64_t{0x3FF00000U | (word & 0xFFFFFU)} << 32 | words()) - 1;
  } else {
    constexpr int kBits = std::is_same_v<T, float> ? 23 : std::is_same_v<T, Half> ? 10 : 7;
    return T(std::bit_cast<float>(0x3F800000U | word << (32 - kBits) >> 9) - 1);
  }
}

// Two standard normal floats or doubles, by the transform of Box and Muller.
template <class T, class Words>
std::array<T, 2> DrawNormalPair(Words& words) {
  const T radius = std::sqrt(-2 * std::log(std::max(DrawUniform<T>(words), T(1e-7))));
  const auto angle = static_cast<T>(2 * std::numbers::pi * DrawUniform<T>(words));
  return {std::sin(angle) * radius, std::cos(angle) * radius};
}

}  // namespace headrace
