#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

// Arithmetic on one element as TensorFlow does it: integers wrap around, and a NaN in either operand gives a NaN.
namespace headrace::scalar {

// Integers are added and multiplied as unsigned, where wrapping is defined, and at least as wide as int.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, std::conditional_t<sizeof(T) <= 4, uint32_t, uint64_t>, T>;

template <class T>
T Add(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
}

template <class T>
T Subtract(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b));
}

template <class T>
T Multiply(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
}

template <class T>
T Negate(T a) {
  return static_cast<T>(-static_cast<Wrapping<T>>(a));
}

template <class T>
T Maximum(T a, T b) {
  const T larger = a > b ? a : b;
  return std::isnan(a) ? a : larger;
}

template <class T>
T Minimum(T a, T b) {
  const T smaller = a < b ? a : b;
  return std::isnan(a) ? a : smaller;
}

}  // namespace headrace::scalar
