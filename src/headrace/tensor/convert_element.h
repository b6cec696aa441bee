#pragma once

#include <limits>

#include "headrace/tensor/type_dispatch.h"

namespace headrace {

// One element as TensorFlow's Cast gives it on x86: floats are truncated, integers wrap, a complex number gives its
// real part, and a float that is out of a signed type's range, or NaN, gives the type's lowest value.
template <class To, class From>
To ConvertElement(From value) {
  if constexpr (std::is_same_v<To, bool>) {
    return static_cast<Wide<From>>(value) != Wide<From>(0);
  } else if constexpr (kIsComplex<From> && !kIsComplex<To>) {
    return ConvertElement<To>(value.real());
  } else if constexpr (kIsComplex<To> && !kIsComplex<From>) {
    return To(ConvertElement<typename To::value_type>(value));
  } else if constexpr (IsFloating(kDataTypeOf<From>) && std::is_integral_v<To>) {
    using Via = std::conditional_t<sizeof(To) < 4 || std::is_same_v<To, int32_t>, int32_t, int64_t>;
    const Wide<From> wide = value;
    constexpr auto kLimit = -static_cast<Wide<From>>(std::numeric_limits<Via>::min());
    if constexpr (std::is_same_v<To, uint64_t>) {
      if (wide >= kLimit && wide < 2 * kLimit) return static_cast<To>(wide);
    }
    return static_cast<To>(static_cast<Via>(std::abs(wide) < kLimit ? wide : -kLimit));
  } else {
    return static_cast<To>(static_cast<Wide<To>>(static_cast<Wide<From>>(value)));
  }
}

}  // namespace headrace
