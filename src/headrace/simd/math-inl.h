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

HWY_INLINE Floats Expm1(Floats x) {
  const ReducedExp reduced = ReduceExp(AtMost(AtLeast(x, Splat(-20)), Splat(89)));
  // Half of the result is in range even where 2^n is not.
  const Floats scale = PowerOfTwo(hn::Sub(reduced.n, hn::Set(kI, 1)));
  const Floats half = hn::MulAdd(reduced.expm1_r, scale, hn::Sub(scale, Splat(0.5F)));
  return hn::Add(half, half);
}

HWY_INLINE Floats Log1p(Floats x) {
  // The quotient undoes the rounding of 1 + x.
  const Floats sum = hn::Add(x, Splat(1));
  const Floats result = hn::Mul(Log(sum), hn::Div(x, hn::Sub(sum, Splat(1))));
  return hn::IfThenElse(hn::Or(hn::Eq(sum, Splat(1)), hn::Eq(sum, Splat(kInfinity))), x, result);
}

HWY_INLINE Floats Softplus(Floats x) {
  // max(x, 0) + ln(1 + t) for t = e^-|x|, and ln(1 + t) = 2 atanh(s) for s = t / (t + 2), which is at most 1/3.
  const Floats t = Exp(hn::Neg(hn::Abs(x)));
  const Floats s = hn::Div(t, hn::Add(t, Splat(2)));
  const Floats series = Polynomial(hn::Mul(s, s), 2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9, 2.0F / 11, 2.0F / 13);
  return hn::MulAdd(s, series, AtLeast(x, Splat(0)));
}

HWY_INLINE Floats Erf(Floats x) {
  // A rational approximation, up to where the result rounds to 1.
  const Floats size = AtMost(hn::Abs(x), Splat(4));
  const Floats square = hn::Mul(size, size);
  const Floats above = Polynomial(square, 1.12837914F, 0.185208322F, 5.09556951e-2F, 3.40829101e-3F, 2.29050659e-4F);
  const Floats below = Polynomial(square, 1.0F, 0.497469251F, 0.110985052F, 1.40704702e-2F, 1.01796253e-3F,
                                  2.35479665e-5F, -1.17916030e-7F);
  const Floats quotient = hn::Div(hn::Mul(size, above), below);
  return hn::CopySign(hn::IfThenElse(hn::Gt(size, Splat(3.8325F)), Splat(1), AtMost(quotient, Splat(1))), x);
}

HWY_INLINE Floats Erfc(Floats x) {
  // erfc |x| = t e^(p(t) - x^2) for t = 2 / (2 + |x|), which keeps its relative precision far into the tail.
  const Floats t = hn::Div(Splat(2), hn::Add(Splat(2), hn::Abs(x)));
  const Floats square = hn::Mul(t, t);
  const Floats even = Polynomial(square, -1.26551223F, 0.37409196F, -0.18628806F, -1.13520398F, -0.82215223F);
  const Floats odd = Polynomial(square, 1.00002368F, 0.09678418F, 0.27886807F, 1.48851587F, 0.17087277F);
  // At this floor the power of two has the bits of zero.
  const ReducedExp reduced = ReduceExp(AtLeast(hn::MulAdd(odd, t, hn::NegMulAdd(x, x, even)), Splat(-88)));
  const Floats scale = hn::Mul(t, PowerOfTwo(reduced.n));
  const Floats tail = hn::MulAdd(reduced.expm1_r, scale, scale);
  return hn::IfThenElse(hn::Lt(x, Splat(0)), hn::Sub(Splat(2), tail), tail);
}

// sin(x + quarters * pi / 2), for |x| up to kLargestAngle.
inline constexpr float kLargestAngle = 8192;
HWY_INLINE Floats TurnedSine(Floats x, int quarters) {
  // x = n pi / 2 + r with |r| <= pi / 4. The first two parts of pi / 2 have exact products with n.
  const Floats magic = Splat(12582912.0F);
  const Floats shifted = hn::MulAdd(x, Splat(0.636619772F), magic);
  const Floats n = hn::Sub(shifted, magic);
  const Floats rough = hn::NegMulAdd(n, Splat(4.837512969970703125e-4F), hn::NegMulAdd(n, Splat(1.5703125F), x));
  const Floats r = hn::NegMulAdd(n, Splat(7.54978995489188216e-8F), rough);
  const Floats square = hn::Mul(r, r);
  const Floats sine = hn::Mul(r, Polynomial(square, 1.0F, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880));
  const Floats cosine = Polynomial(square, 1.0F, -1.0F / 2, 1.0F / 24, -1.0F / 720, 1.0F / 40320, -1.0F / 3628800);
  const auto quadrant = hn::Add(hn::BitCast(kI, shifted), hn::Set(kI, quarters));
  const Floats size = hn::IfThenElse(hn::RebindMask(kF, hn::TestBit(quadrant, hn::Set(kI, 1))), cosine, sine);
  return hn::IfThenElse(hn::RebindMask(kF, hn::TestBit(quadrant, hn::Set(kI, 2))), hn::Neg(size), size);
}

// The angle of the point (x, y), with the standard library's choices at zeros and infinities.
HWY_INLINE Floats Atan2(Floats y, Floats x) {
  constexpr float kPi = 3.14159265F;
  const auto steep = hn::Gt(hn::Abs(y), hn::Abs(x));
  const Floats small = hn::Abs(hn::IfThenElse(steep, x, y));
  const Floats large = hn::Abs(hn::IfThenElse(steep, y, x));
  const Floats diagonal = hn::IfThenZeroElse(hn::Eq(large, Splat(0)), Splat(1));
  const Floats slope = hn::IfThenElse(hn::Eq(small, large), diagonal, hn::Div(small, large));
  // Above tan(pi / 8), the angle is measured from the diagonal.
  const auto upper = hn::Gt(slope, Splat(0.41421356F));
  const Floats t = hn::IfThenElse(upper, hn::Div(hn::Sub(slope, Splat(1)), hn::Add(slope, Splat(1))), slope);
  const Floats series = Polynomial(hn::Mul(t, t), 1.0F, -0.333329492F, 0.199777106F, -0.138776856F, 8.05374450e-2F);
  Floats angle = hn::MulAdd(t, series, hn::IfThenElseZero(upper, Splat(kPi / 4)));
  angle = hn::IfThenElse(steep, hn::Sub(Splat(kPi / 2), angle), angle);
  angle =
      hn::IfThenElse(hn::RebindMask(kF, hn::Lt(hn::BitCast(kI, x), hn::Zero(kI))), hn::Sub(Splat(kPi), angle), angle);
  return hn::CopySign(angle, y);
}

}  // namespace headrace::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
