// Float32 functions over their whole domain, NaN and infinity included, within a few units in the last place.
#if defined(HEADRACE_SIMD_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef HEADRACE_SIMD_MATH_INL_H_
#undef HEADRACE_SIMD_MATH_INL_H_
#else
#define HEADRACE_SIMD_MATH_INL_H_
#endif

#include <limits>

#include "headrace/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::simd::HWY_NAMESPACE {

inline constexpr hn::RebindToSigned<FloatTag> kI;
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
// ln 2 in two parts, the first so short that its product with an exponent is exact.
inline constexpr float kLn2High = 0.693359375F;
inline constexpr float kLn2Low = -2.12194440e-4F;

// c0 + c1 x + c2 x^2 + ...
template <class... Rest>
HWY_INLINE Floats Polynomial(Floats x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return Splat(c0);
  } else {
    return hn::MulAdd(Polynomial(x, rest...), x, Splat(c0));
  }
}

// x = n ln 2 + r with |r| <= ln 2 / 2, for |x| below 2^21.
struct ReducedExp {
  hn::Vec<decltype(kI)> n;
  Floats expm1_r;  // e^r - 1
};

HWY_INLINE ReducedExp ReduceExp(Floats x) {
  // Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits.
  const Floats magic = Splat(12582912.0F);
  const Floats shifted = hn::MulAdd(x, Splat(1.44269504F), magic);
  const Floats n = hn::Sub(shifted, magic);
  const Floats r = hn::NegMulAdd(n, Splat(kLn2Low), hn::NegMulAdd(n, Splat(kLn2High), x));
  const Floats series = Polynomial(r, 1.0F / 2, 1.0F / 6, 1.0F / 24, 1.0F / 120, 1.0F / 720, 1.0F / 5040);
  return {hn::Sub(hn::BitCast(kI, shifted), hn::BitCast(kI, magic)), hn::MulAdd(hn::Mul(r, r), series, r)};
}

// For n in [-126, 127].
HWY_INLINE Floats PowerOfTwo(hn::Vec<decltype(kI)> n) {
  return hn::BitCast(kF, hn::ShiftLeft<23>(hn::Add(n, hn::Set(kI, 127))));
}

HWY_INLINE Floats Exp(Floats x) {
  const ReducedExp reduced = ReduceExp(AtMost(AtLeast(x, Splat(-104)), Splat(89)));
  // Scaling in two steps lets the product itself overflow or underflow.
  const auto half = hn::ShiftRight<1>(reduced.n);
  const Floats first = PowerOfTwo(half);
  return hn::Mul(hn::MulAdd(reduced.expm1_r, first, first), PowerOfTwo(hn::Sub(reduced.n, half)));
}

HWY_INLINE Floats Log(Floats x) {
  // x = m 2^e with m in [sqrt(1/2), sqrt(2)), and ln m = 2 atanh(s) for s = (m - 1) / (m + 1).
  const auto bits = hn::BitCast(kI, x);
  const auto exponent = hn::ShiftRight<23>(hn::Sub(bits, hn::Set(kI, 0x3F3504F3)));
  const Floats m = hn::BitCast(kF, hn::Sub(bits, hn::ShiftLeft<23>(exponent)));
  const Floats e = hn::ConvertTo(kF, exponent);
  const Floats s = hn::Div(hn::Sub(m, Splat(1)), hn::Add(m, Splat(1)));
  const Floats series = Polynomial(hn::Mul(s, s), 2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9);
  Floats result = hn::MulAdd(e, Splat(kLn2High), hn::MulAdd(s, series, hn::Mul(e, Splat(kLn2Low))));
  result = hn::IfThenElse(hn::Lt(x, Splat(kInfinity)), result, x);
  result = hn::IfThenElse(hn::Eq(x, Splat(0)), Splat(-kInfinity), result);
  return hn::IfThenElse(hn::Lt(x, Splat(0)), Splat(std::numeric_limits<float>::quiet_NaN()), result);
}

HWY_INLINE Floats Sigmoid(Floats x) { return hn::Div(Splat(1), hn::Add(Splat(1), Exp(hn::Neg(x)))); }

HWY_INLINE Floats Tanh(Floats x) {
  // tanh |x| = t / (t + 2) for t = e^(2|x|) - 1, which loses nothing near zero. From 10 on it is 1.
  const Floats size = AtMost(hn::Abs(x), Splat(10));
  const ReducedExp reduced = ReduceExp(hn::Add(size, size));
  const Floats scale = PowerOfTwo(reduced.n);
  const Floats t = hn::MulAdd(reduced.expm1_r, scale, hn::Sub(scale, Splat(1)));
  return hn::CopySign(hn::Div(t, hn::Add(t, Splat(2))), x);
}

}  // namespace headrace::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
