#include "headrace/simd/transformer.h"

#include <cmath>
#include <numbers>

#include "headrace/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/simd/transformer.cc"
#include <hwy/foreach_target.h>

#include "headrace/simd/loops-inl.h"
#include "headrace/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::simd::HWY_NAMESPACE {
namespace {

// The mean of term(x). Two sums are kept, so that neither waits for its last addition.
template <class Term>
HWY_INLINE float MeanOf(const float* x, int64_t count, const Term& term) {
  Floats even = Splat(0);
  Floats odd = Splat(0);
  int64_t i = 0;
  for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
    even = hn::Add(even, term(hn::LoadU(kF, x + i)));
    odd = hn::Add(odd, term(hn::LoadU(kF, x + i + kLanes)));
  }
  for (; i < count; i += kLanes) {
    even = hn::Add(even, hn::IfThenElseZero(hn::FirstN(kF, count - i), term(LoadFirst(x + i, count - i))));
  }
  return hn::GetLane(hn::SumOfLanes(kF, hn::Add(even, odd))) / static_cast<float>(count);
}

HWY_INLINE Floats Gelu(Floats x) {
  const Floats half = hn::Mul(x, Splat(0.5F));
  return hn::MulAdd(half, Erf(hn::Mul(x, Splat(std::numbers::sqrt2_v<float> / 2))), half);
}

// (1 + tanh(u)) / 2 is sigmoid(2u).
HWY_INLINE Floats ApproximateGelu(Floats x) {
  const Floats exponent = hn::Mul(x, Polynomial(hn::Mul(x, x), -2 * kGeluSlope, -2 * kGeluSlope * kGeluCubic));
  return hn::Div(x, hn::Add(Splat(1), Exp(exponent)));
}

}  // namespace

void LayerNorm(const float* in, float* out, int64_t rows, int64_t columns, const float* scale, const float* offset,
               float epsilon) {
  for (; rows > 0; --rows, in += columns, out += columns) {
    const Floats mean = Splat(MeanOf(in, columns, [](Floats x) HWY_ATTR { return x; }));
    const float variance =
        MeanOf(in, columns, [&](Floats x) HWY_ATTR { return hn::Mul(hn::Sub(x, mean), hn::Sub(x, mean)); });
    const Floats factor = Splat(1 / std::sqrt(variance + epsilon));
    for (int64_t i = 0; i < columns; i += kLanes) {
      const int64_t left = columns - i;
      const Floats normal = hn::Mul(hn::Sub(LoadFirst(in + i, left), mean), factor);
      StoreFirst(hn::MulAdd(normal, LoadFirst(scale + i, left), LoadFirst(offset + i, left)), out + i, left);
    }
  }
}

Tile GeluTileOf(bool approximate) { return {approximate ? VectorLoop<ApproximateGelu> : VectorLoop<Gelu>, 0, 2}; }

}  // namespace headrace::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::simd {

LayerNormRows FindLayerNorm() { return HEADRACE_FOR_CURRENT_ISA(LayerNorm); }
Tile GeluTile(bool approximate) { return HEADRACE_FOR_CURRENT_ISA(GeluTileOf)(approximate); }

}  // namespace headrace::simd
#endif
