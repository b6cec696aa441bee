#include "headrace/simd/unary.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "headrace/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/simd/unary.cc"
#include <hwy/foreach_target.h>

#include "headrace/simd/loops-inl.h"
#include "headrace/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::simd::HWY_NAMESPACE {
namespace {

HWY_INLINE Floats Abs(Floats x) { return hn::Abs(x); }
HWY_INLINE Floats Negate(Floats x) { return hn::Neg(x); }
HWY_INLINE Floats Sign(Floats x) {
  return hn::IfThenElse(hn::Gt(hn::Abs(x), Splat(0)), hn::CopySign(Splat(1), x), hn::Add(x, Splat(0)));
}
HWY_INLINE Floats Floor(Floats x) { return hn::Floor(x); }
HWY_INLINE Floats Ceil(Floats x) { return hn::Ceil(x); }
// Highway's portable Round takes the float just below a half up.
float Round(float x) { return std::nearbyint(x); }
HWY_INLINE Floats Reciprocal(Floats x) { return hn::Div(Splat(1), x); }
HWY_INLINE Floats Sqrt(Floats x) { return hn::Sqrt(x); }
HWY_INLINE Floats Rsqrt(Floats x) { return Reciprocal(hn::Sqrt(x)); }

HWY_NOINLINE Floats LaneByLane(Floats x, float (*function)(float)) {
  HWY_ALIGN std::array<float, kLanes> lanes;
  hn::Store(x, kF, lanes.data());
  for (float& lane : lanes) lane = function(lane);
  return hn::Load(kF, lanes.data());
}

// Only the large lanes take the library's result, so that no element depends on its neighbours.
HWY_INLINE Floats UnlessLarge(Floats x, Floats result, float (*function)(float)) {
  const auto large = hn::Gt(hn::Abs(x), Splat(kLargestAngle));
  return hn::AllFalse(kF, large) ? result : hn::IfThenElse(large, LaneByLane(x, function), result);
}

HWY_INLINE Floats Sin(Floats x) { return UnlessLarge(x, TurnedSine(x, 0), sinf); }
HWY_INLINE Floats Cos(Floats x) { return UnlessLarge(x, TurnedSine(x, 1), cosf); }
HWY_INLINE Floats Tan(Floats x) { return UnlessLarge(x, hn::Div(TurnedSine(x, 0), TurnedSine(x, 1)), tanf); }

HWY_INLINE Floats OtherLeg(Floats x) { return hn::Sqrt(hn::Mul(hn::Sub(Splat(1), x), hn::Add(Splat(1), x))); }
HWY_INLINE Floats Asin(Floats x) { return Atan2(x, OtherLeg(x)); }
HWY_INLINE Floats Acos(Floats x) { return Atan2(OtherLeg(x), x); }
HWY_INLINE Floats Atan(Floats x) { return Atan2(x, Splat(1)); }

// These two start from e^(|x| / 2), which is finite wherever they are.
HWY_INLINE Floats Sinh(Floats x) {
  const Floats t = Expm1(AtMost(hn::Mul(hn::Abs(x), Splat(0.5F)), Splat(50)));
  const Floats root = hn::Add(t, Splat(1));
  const Floats inverse = Reciprocal(root);
  return hn::CopySign(hn::Mul(hn::MulAdd(t, inverse, t), hn::Mul(hn::Add(root, inverse), Splat(0.5F))), x);
}
HWY_INLINE Floats Cosh(Floats x) {
  const Floats root = Exp(hn::Mul(hn::Abs(x), Splat(0.5F)));
  const Floats half = hn::Mul(hn::Mul(root, Splat(0.5F)), root);
  return hn::Add(half, hn::Div(Splat(0.25F), half));
}
HWY_INLINE Floats Atanh(Floats x) {
  const Floats size = hn::Abs(x);
  return hn::CopySign(hn::Mul(Splat(0.5F), Log1p(hn::Div(hn::Add(size, size), hn::Sub(Splat(1), size)))), x);
}

HWY_INLINE Floats Elu(Floats x) { return hn::IfThenElse(hn::Lt(x, Splat(0)), Expm1(x), x); }
HWY_INLINE Floats Selu(Floats x) {
  return hn::IfThenElse(hn::Lt(x, Splat(0)), hn::Mul(Expm1(x), Splat(kSeluFloor)), hn::Mul(x, Splat(kSeluScale)));
}
HWY_INLINE Floats Softsign(Floats x) { return hn::Div(x, hn::Add(hn::Abs(x), Splat(1))); }

void LeakyReluLoop(const void* const* inputs, void* out, int64_t count, float slope) {
  MapFloats(static_cast<const float*>(inputs[0]), static_cast<float*>(out), count,
            [slope](Floats x) HWY_ATTR { return hn::IfThenElse(hn::Gt(x, Splat(0)), x, hn::Mul(x, Splat(slope))); });
}

void Atan2Loop(const void* const* inputs, void* out, int64_t count, float /*parameter*/) {
  for (int64_t i = 0; i < count; i += kLanes) {
    const Floats y = LoadFirst(static_cast<const float*>(inputs[0]) + i, count - i);
    const Floats x = LoadFirst(static_cast<const float*>(inputs[1]) + i, count - i);
    StoreFirst(Atan2(y, x), static_cast<float*>(out) + i, count - i);
  }
}

template <class... Rest>
HWY_INLINE double Series(double x, double c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return c0;
  } else {
    return Series(x, rest...) * x + c0;
  }
}

// 2^(y log2 |x|) in double, so that powers which a float can hold come out exactly. It has no branches.
HWY_INLINE float Power(float x, float y) {
  const float size = std::abs(x);
  const auto bits = std::bit_cast<int32_t>(size);
  const int32_t exponent = (bits - 0x3F3504F3) >> 23;
  const double m = std::bit_cast<float>(bits - (exponent << 23));
  const double s = (m - 1) / (m + 1);
  const double series = Series(s * s, 2.0, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13);
  const float finite = size < kInfinity ? static_cast<float>(exponent) : size;
  const double logarithm = (size == 0 ? -kInfinity : finite) + s * series * std::numbers::log2e;
  const double t = std::min(std::max(y * logarithm, -200.0), 200.0);
  // Adding 1.5 * 2^52 rounds to an integer and leaves it in the low bits.
  const double shifted = t + 0x1.8p52;
  const double r = (t - (shifted - 0x1.8p52)) * std::numbers::ln2;
  const double power = Series(r, 1.0, 1.0, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040, 1.0 / 40320);
  float result = static_cast<float>(power * std::bit_cast<double>((std::bit_cast<uint64_t>(shifted) + 1023) << 52));
  result = (y == 0) | (size == 1) ? 1 : result;
  const bool is_whole = std::floor(y) == y;
  result = is_whole & (std::floor(y / 2) != y / 2) ? std::copysign(result, x) : result;
  return !is_whole & (x < 0) & (size < kInfinity) ? std::numeric_limits<float>::quiet_NaN() : result;
}

}  // namespace

Tile FindUnary(Unary op) {
  switch (op) {
    case Unary::kAbs:
      return {VectorLoop<Abs>};
    case Unary::kNegate:
      return {VectorLoop<Negate>};
    case Unary::kSign:
      return {VectorLoop<Sign>};
    case Unary::kFloor:
      return {VectorLoop<Floor>};
    case Unary::kCeil:
      return {VectorLoop<Ceil>};
    case Unary::kReciprocal:
      return {VectorLoop<Reciprocal>, 0, 1};
    case Unary::kSqrt:
      return {VectorLoop<Sqrt>, 0, 1};
    case Unary::kRsqrt:
      return {VectorLoop<Rsqrt>, 0, 1.5F};
    case Unary::kExp:
      return {VectorLoop<Exp>, 0, 1.5F};
    case Unary::kExpm1:
      return {VectorLoop<Expm1>, 0, 1.5F};
    case Unary::kLog:
      return {VectorLoop<Log>, 0, 2};
    case Unary::kLog1p:
      return {VectorLoop<Log1p>, 0, 3};
    case Unary::kSin:
      return {VectorLoop<Sin>, 0, 2};
    case Unary::kCos:
      return {VectorLoop<Cos>, 0, 2};
    case Unary::kTan:
      return {VectorLoop<Tan>, 0, 3};
    case Unary::kAsin:
      return {VectorLoop<Asin>, 0, 3};
    case Unary::kAcos:
      return {VectorLoop<Acos>, 0, 3};
    case Unary::kAtan:
      return {VectorLoop<Atan>, 0, 3};
    case Unary::kSinh:
      return {VectorLoop<Sinh>, 0, 3};
    case Unary::kCosh:
      return {VectorLoop<Cosh>, 0, 3};
    case Unary::kTanh:
      return {VectorLoop<Tanh>, 0, 2};
    case Unary::kAtanh:
      return {VectorLoop<Atanh>, 0, 3};
    case Unary::kErf:
      return {VectorLoop<Erf>, 0, 2};
    case Unary::kErfc:
      return {VectorLoop<Erfc>, 0, 3};
    case Unary::kSigmoid:
      return {VectorLoop<Sigmoid>, 0, 2};
    case Unary::kElu:
      return {VectorLoop<Elu>, 0, 2};
    case Unary::kSelu:
      return {VectorLoop<Selu>, 0, 2};
    case Unary::kSoftplus:
      return {VectorLoop<Softplus>, 0, 3};
    case Unary::kSoftsign:
      return {VectorLoop<Softsign>, 0, 1};
    case Unary::kRound:
      return {UnaryLoop<float, float, Round>};
    case Unary::kLeakyRelu:
      return {LeakyReluLoop};
  }
  return {};
}

Tile FindBinary(Binary op) {
  return op == Binary::kPower ? Tile{BinaryLoop<float, float, Power>, 0, 8} : Tile{Atan2Loop, 0, 3};
}

}  // namespace headrace::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::simd {

Tile UnaryTile(Unary op) { return HEADRACE_FOR_CURRENT_ISA(FindUnary)(op); }
Tile BinaryTile(Binary op) { return HEADRACE_FOR_CURRENT_ISA(FindBinary)(op); }

}  // namespace headrace::simd
#endif
