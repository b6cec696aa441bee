#pragma once

#include <bit>
#include <cstdint>

namespace headrace {

// The 16-bit floats are for storage: arithmetic on them goes through float. Conversions round to nearest even, and
// have no branches that would keep a loop from being vectorised.

// IEEE binary16.
struct Half {
  Half() = default;
  explicit Half(float value) {
    const auto all = std::bit_cast<uint32_t>(value);
    const uint32_t size = all & 0x7FFFFFFFU;
    // Adding 0.5 aligns a subnormal's bits with the bottom of the mantissa, and the FPU does the rounding.
    const uint32_t subnormal = std::bit_cast<uint32_t>(std::bit_cast<float>(size) + 0.5F) - 0x3F000000U;
    const uint32_t normal = (size - 0x38000000U + 0xFFFU + ((size >> 13) & 1U)) >> 13;
    const uint32_t beyond = size > 0x7F800000U ? 0x7E00U : 0x7C00U;
    const uint32_t finite = size < 0x38800000U ? subnormal : normal;
    bits = static_cast<uint16_t>((size >= 0x47800000U ? beyond : finite) | ((all >> 16) & 0x8000U));
  }

  operator float() const {
    const uint32_t size = bits & 0x7FFFU;
    const uint32_t normal = (size << 13) + (size >= 0x7C00U ? 0x70000000U : 0x38000000U);
    const auto subnormal = std::bit_cast<uint32_t>(static_cast<float>(static_cast<int32_t>(size)) * 0x1p-24F);
    return std::bit_cast<float>((size < 0x400U ? subnormal : normal) | ((bits & 0x8000U) << 16));
  }

  uint16_t bits;
};

// The top half of a float.
struct BFloat16 {
  BFloat16() = default;
  explicit BFloat16(float value) {
    const auto all = std::bit_cast<uint32_t>(value);
    const uint32_t rounded = all + 0x7FFFU + ((all >> 16) & 1U);
    bits = static_cast<uint16_t>(((all & 0x7FFFFFFFU) > 0x7F800000U ? all | 0x400000U : rounded) >> 16);
  }

  operator float() const { return std::bit_cast<float>(static_cast<uint32_t>(bits) << 16); }

  uint16_t bits;
};

}  // namespace headrace
