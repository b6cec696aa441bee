#pragma once

#include <cstdint>

namespace headrace::simd {

// One elementwise operation over arrays of the same length, which are usually small enough to stay in L1.
struct Tile {
  // `out` may be one of the inputs, but overlaps none in any other way.
  void (*run)(const void* const* inputs, void* out, int64_t count, float parameter) = nullptr;
  float parameter = 0;
  // Roughly, for each element. It decides when threads pay.
  float cycles = 0.25F;

  explicit operator bool() const { return run != nullptr; }
};

}  // namespace headrace::simd
