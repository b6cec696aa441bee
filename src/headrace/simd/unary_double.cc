// Functions of doubles, written without branches so that the compiler vectorises them.
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "headrace/simd/targets.h"
#include "headrace/simd/unary.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/simd/unary_double.cc"
#include <hwy/foreach_target.h>

#include "headrace/simd/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::simd::HWY_NAMESPACE {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
// ln 2 in two parts, the first so short that its product with an exponent is exact.
constexpr double kLn2High = 0x1.62E42FEEp-1;
constexpr double kLn2Low = 0x1.A39EF35793C76p-33;
// Adding this rounds to an integer and leaves it in the low bits.
constexpr double kRounder = 0x1.8p52;

HWY_INLINE double MulAdd(double a, double b, double c) { return HWY_NATIVE_FMA ? __builtin_fma(a, b, c) : a * b + c; }

// The first kTerms of c(0) + c(1) x + c(2) x^2 + ..., as two chains that run side by side.
template <int kTerms, double (*kCoefficient)(int)>
HWY_INLINE double Series(double x) {
  static_assert(kTerms % 2 == 0);
  constexpr auto kTable = [] {
    std::array<double, kTerms> table{};
    for (int n = 0; n < kTerms; ++n) table[n] = kCoefficient(n);
    return table;
  }();
  double even = kTable[kTerms - 2];
  double odd = kTable[kTerms - 1];
#pragma GCC unroll 8
  for (int n = kTerms - 4; n >= 0; n -= 2) {
    even = MulAdd(even, x * x, kTable[n]);
    odd = MulAdd(odd, x * x, kTable[n + 1]);
  }
  return MulAdd(odd, x, even);
}

constexpr double ExpCoefficient(int n) { return n == 0 ? 0.5 : ExpCoefficient(n - 1) / (n + 2); }
constexpr double AtanhCoefficient(int n) { return 2.0 / (2 * n + 3); }

// For a whole n in [-1022, 1023].
HWY_INLINE double PowerOfTwo(double n) {
  return std::bit_cast<double>((std::bit_cast<uint64_t>(n + kRounder) + 1023) << 52);
}

// e^x = 2^n (1 + rest).
struct ReducedExp {
  double n;
  double rest;
};

template <int kTerms = 12>
HWY_INLINE ReducedExp ReduceExp(double x) {
  const double n = MulAdd(x, std::numbers::log2e, kRounder) - kRounder;
  const double r = MulAdd(n, -kLn2Low, MulAdd(n, -kLn2High, x));
  return {n, MulAdd(r * r, Series<kTerms, ExpCoefficient>(r), r)};
}

HWY_INLINE double Clamp(double x, double low, double high) { return std::min(std::max(x, low), high); }

HWY_INLINE double Exp(double x) {
  const ReducedExp reduced = ReduceExp(Clamp(x, -750, 710));
  // Scaling in two steps lets the product itself overflow or underflow.
  const double half = (reduced.n / 2 + kRounder) - kRounder;
  return (1 + reduced.rest) * PowerOfTwo(half) * PowerOfTwo(reduced.n - half);
}

template <int kTerms = 10>
HWY_INLINE double Log(double x) {
  // x = m 2^e with m in [sqrt(1/2), sqrt(2)), and ln m = 2 atanh(s) for s = (m - 1) / (m + 1).
  constexpr auto kOne = std::bit_cast<uint64_t>(1.0);
  const auto bits = std::bit_cast<uint64_t>(x);
  const uint64_t biased = (bits + (kOne - std::bit_cast<uint64_t>(std::numbers::sqrt2 / 2))) >> 52;
  const double e = std::bit_cast<double>(biased + std::bit_cast<uint64_t>(kRounder)) - (kRounder + 1023);
  const auto m = std::bit_cast<double>(bits - (biased << 52) + kOne);
  const double s = (m - 1) / (m + 1);
  const double small = MulAdd(s * s * s, Series<kTerms, AtanhCoefficient>(s * s), e * kLn2Low);
  double result = MulAdd(e, kLn2High, MulAdd(s, 2, small));
  result = x < kInfinity ? result : x;
  result = x == 0 ? -kInfinity : result;
  return x < 0 ? kNaN : result;
}

HWY_INLINE double Tanh(double x) {
  // tanh |x| = t / (t + 2) for t = e^(2|x|) - 1, which loses nothing near zero.
  const ReducedExp reduced = ReduceExp(2 * std::min(std::abs(x), 20.0));
  const double t = MulAdd(reduced.rest, PowerOfTwo(reduced.n), PowerOfTwo(reduced.n) - 1);
  return std::copysign(t / (t + 2), x);
}

HWY_INLINE double Sigmoid(double x) { return 1 / (1 + Exp(-x)); }
HWY_INLINE double Abs(double x) { return std::abs(x); }
HWY_INLINE double Negate(double x) { return -x; }
HWY_INLINE double Floor(double x) { return std::floor(x); }
HWY_INLINE double Sqrt(double x) { return std::sqrt(x); }
HWY_INLINE double Rsqrt(double x) { return 1 / std::sqrt(x); }

// It works in double, so that powers which a float can hold come out exactly.
HWY_INLINE float Power(float x, float y) {
  const float size = std::abs(x);
  const ReducedExp reduced = ReduceExp<8>(Clamp(y * Log<6>(size), -120, 120));
  auto result = static_cast<float>((1 + reduced.rest) * PowerOfTwo(reduced.n));
  result = (y == 0) | (size == 1) ? 1 : result;
  const bool is_whole = std::floor(y) == y;
  result = is_whole & (std::floor(y / 2) != y / 2) ? std::copysign(result, x) : result;
  return !is_whole & (x < 0) & (size < std::numeric_limits<float>::infinity()) ? static_cast<float>(kNaN) : result;
}

// The squares of floats cannot overflow a double. An infinite part outweighs a NaN.
void ComplexSizeLoop(const void* const* inputs, void* out, int64_t count, float /*parameter*/) {
  const auto* parts = static_cast<const float*>(inputs[0]);
  HEADRACE_INDEPENDENT
  for (int64_t i = 0; i < count; ++i) {
    const double real = static_cast<double>(parts[2 * i]) * parts[2 * i];
    const double imag = static_cast<double>(parts[2 * i + 1]) * parts[2 * i + 1];
    const double square = (real == kInfinity) | (imag == kInfinity) ? kInfinity : real + imag;
    static_cast<float*>(out)[i] = static_cast<float>(std::sqrt(square));
  }
}

}  // namespace

Tile FindUnaryOfDoubles(Unary op) {
  switch (op) {
    case Unary::kAbs:
      return {UnaryLoop<double, double, Abs>};
    case Unary::kNegate:
      return {UnaryLoop<double, double, Negate>};
    case Unary::kFloor:
      return {UnaryLoop<double, double, Floor>};
    case Unary::kSqrt:
      return {UnaryLoop<double, double, Sqrt>, 0, 3};
    case Unary::kRsqrt:
      return {UnaryLoop<double, double, Rsqrt>, 0, 4};
    case Unary::kExp:
      return {UnaryLoop<double, double, Exp>, 0, 4};
    case Unary::kLog:
      return {UnaryLoop<double, double, Log>, 0, 5};
    case Unary::kTanh:
      return {UnaryLoop<double, double, Tanh>, 0, 5};
    case Unary::kSigmoid:
      return {UnaryLoop<double, double, Sigmoid>, 0, 5};
    default:
      return {};
  }
}

Tile FindPower() { return {BinaryLoop<float, float, Power>, 0, 8}; }
Tile FindComplexSize() { return {ComplexSizeLoop, 0, 3}; }

}  // namespace headrace::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::simd {

Tile UnaryTileOfDoubles(Unary op) { return HEADRACE_FOR_CURRENT_ISA(FindUnaryOfDoubles)(op); }
Tile PowerTile() { return HEADRACE_FOR_CURRENT_ISA(FindPower)(); }
Tile ComplexSizeTile() { return HEADRACE_FOR_CURRENT_ISA(FindComplexSize)(); }

}  // namespace headrace::simd
#endif
