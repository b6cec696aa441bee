#pragma once

#include <complex>
#include <cstring>
#include <type_traits>

#include "headrace/base/error.h"
#include "headrace/tensor/data_type.h"

namespace headrace {

using Complex64 = std::complex<float>;
using Complex128 = std::complex<double>;
template <>
inline constexpr DataType kDataTypeOf<Complex64> = DataType::kComplex64;
template <>
inline constexpr DataType kDataTypeOf<Complex128> = DataType::kComplex128;

template <class... Ts>
struct Types {
  static constexpr bool Contains(DataType type) { return ((type == kDataTypeOf<Ts>) || ...); }
};

template <class... As, class... Bs>
constexpr Types<As..., Bs...> operator+(Types<As...> /*unused*/, Types<Bs...> /*unused*/) {
  return {};
}

inline constexpr Types<float, double> kFloats;
inline constexpr Types<Half, BFloat16> kNarrowFloats;
inline constexpr Types<Complex64, Complex128> kComplexes;
inline constexpr Types<int32_t, int64_t> kIndexTypes;
inline constexpr Types<int8_t, int16_t, int32_t, int64_t> kSignedIntegers;
inline constexpr Types<uint8_t, uint16_t, uint32_t, uint64_t> kUnsignedIntegers;
inline constexpr Types<bool> kBools;
inline constexpr Types<std::string_view> kStrings;
inline constexpr auto kIntegers = kSignedIntegers + kUnsignedIntegers;
inline constexpr auto kReals = kFloats + kIntegers;
inline constexpr auto kNumbers = kReals + kComplexes;

// Calls `visit.operator()<T>()` for the T of `type`, as in Dispatch(kFloats, type, [&]<class T>() { ... }).
// Every T costs build time and library size, so list only types whose arithmetic differs.
template <class First, class... Rest, class Visit>
decltype(auto) Dispatch(Types<First, Rest...> /*unused*/, DataType type, const Visit& visit) {
  if (type == kDataTypeOf<First>) return visit.template operator()<First>();
  if constexpr (sizeof...(Rest) > 0) {
    return Dispatch(Types<Rest...>(), type, visit);
  } else {
    throw InvalidArgument("there is no kernel for ", type);
  }
}

// An element that is only moved. It has no alignment and may alias anything.
template <size_t kSize>
struct [[gnu::may_alias]] Bytes {
  std::array<char, kSize> bytes;
};

// Calls `visit.operator()<Bytes<size>>()` for an element size: 1, 2, 4, 8 or 16.
template <class Visit>
decltype(auto) DispatchSize(int64_t size, const Visit& visit) {
  switch (size) {
    case 1:
      return visit.template operator()<Bytes<1>>();
    case 2:
      return visit.template operator()<Bytes<2>>();
    case 4:
      return visit.template operator()<Bytes<4>>();
    case 8:
      return visit.template operator()<Bytes<8>>();
    default:
      HEADRACE_CHECK(size == 16);
      return visit.template operator()<Bytes<16>>();
  }
}

template <class T>
inline constexpr bool kIsComplex = IsComplex(kDataTypeOf<T>);

// The type in which arithmetic on T is done.
template <class T>
using Wide = std::conditional_t<IsNarrowFloat(kDataTypeOf<T>), float, T>;

}  // namespace headrace
