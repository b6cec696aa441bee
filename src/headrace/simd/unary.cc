#include "headrace/simd/unary.h"

#include <cmath>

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

template <bool kDivide>
void GridLevelLoop(const void* const* inputs, void* out, int64_t count, float /*parameter*/) {
  const auto* x = static_cast<const float*>(inputs[0]);
  const auto* low = static_cast<const float*>(inputs[1]);
  const auto* factor = static_cast<const float*>(inputs[2]);
  const auto* zero = static_cast<const float*>(inputs[3]);
  HEADRACE_INDEPENDENT
  for (int64_t i = 0; i < count; ++i) {
    const float level = kDivide ? (x[i] - low[i]) / factor[i] : (x[i] - low[i]) * factor[i];
    static_cast<float*>(out)[i] = std::floor(level - zero[i] + 0.5F);
  }
}

void Atan2Loop(const void* const* inputs, void* out, int64_t count, float /*parameter*/) {
  for (int64_t i = 0; i < count; i += kLanes) {
    const Floats y = LoadFirst(static_cast<const float*>(inputs[0]) + i, count - i);
    const Floats x = LoadFirst(static_cast<const float*>(inputs[1]) + i, count - i);
    StoreFirst(Atan2(y, x), static_cast<float*>(out) + i, count - i);
  }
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

Tile FindGridLevel(bool divide) { return {divide ? GridLevelLoop<true> : GridLevelLoop<false>, 0, 0.75F}; }
Tile FindAtan2() { return {Atan2Loop, 0, 3}; }

}  // namespace headrace::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::simd {

Tile UnaryTile(Unary op) { return HEADRACE_FOR_CURRENT_ISA(FindUnary)(op); }
Tile GridLevelTile(bool divide) { return HEADRACE_FOR_CURRENT_ISA(FindGridLevel)(divide); }
Tile Atan2Tile() { return HEADRACE_FOR_CURRENT_ISA(FindAtan2)(); }

}  // namespace headrace::simd
#endif
