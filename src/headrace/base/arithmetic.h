#pragma once

#include <cstdint>

#include "headrace/base/error.h"

namespace headrace {

// For a >= 0 and b > 0.
constexpr int64_t CeilDiv(int64_t a, int64_t b) { return a / b + (a % b != 0 ? 1 : 0); }
constexpr int64_t RoundUp(int64_t a, int64_t b) { return CeilDiv(a, b) * b; }

// Sizes come from models, so their arithmetic throws rather than wraps.
inline int64_t CheckedMul(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result)) throw InvalidArgument("the size ", a, " * ", b, " overflows 64 bits");
  return result;
}

inline int64_t CheckedAdd(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_add_overflow(a, b, &result)) throw InvalidArgument("the size ", a, " + ", b, " overflows 64 bits");
  return result;
}

}  // namespace headrace
