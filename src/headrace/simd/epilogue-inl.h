// The steps of an Epilogue that products and convolutions share.
#if defined(HEADRACE_SIMD_EPILOGUE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef HEADRACE_SIMD_EPILOGUE_INL_H_
#undef HEADRACE_SIMD_EPILOGUE_INL_H_
#else
#define HEADRACE_SIMD_EPILOGUE_INL_H_
#endif

#include <utility>

#include "headrace/simd/gemm.h"
#include "headrace/simd/math-inl.h"

#undef HEADRACE_UNROLL
#define HEADRACE_UNROLL _Pragma("GCC unroll 24")

HWY_BEFORE_NAMESPACE();
namespace headrace::simd::HWY_NAMESPACE {

inline constexpr int kLineFloats = 16;

// Asks for a line that is about to be written, which another core may hold. GCC's builtin would only share it.
HWY_INLINE void PrefetchToWrite(const float* at) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  asm("prefetchw %a0" : : "p"(at));
#else
  __builtin_prefetch(at, 1);
#endif
}

// x / (1 + 2^t) for t = -x / ln 2, on kCount vectors in place, to a few parts in a million. It takes half the time of
// x * Sigmoid(x): the power is a ratio of quadratics, which shares the one division. Each step waits long for the one
// before, so the vectors take turns.
template <int kCount>
HWY_INLINE void QuickSwish(float* values) {
  // Adding this rounds to an integer and leaves it, with the exponent's bias, in the low bits.
  const Floats magic = Splat(12582912.0F + 127);
  // 2^r = (r^2 + even + odd r) / (r^2 + even - odd r) for |r| <= 1/2.
  const Floats even = Splat(25.0391064F);
  const Floats odd = Splat(8.67783928F);
  std::array<Floats, kCount> rest;
  std::array<Floats, kCount> shifted;
  HEADRACE_UNROLL
  for (int i = 0; i < kCount; ++i) {
    rest[i] =
        AtMost(AtLeast(hn::Mul(hn::LoadU(kF, values + i * kLanes), Splat(-1.44269504F)), Splat(-127)), Splat(128));
  }
  HEADRACE_UNROLL
  for (int i = 0; i < kCount; ++i) shifted[i] = hn::Add(rest[i], magic);
  HEADRACE_UNROLL
  for (int i = 0; i < kCount; ++i) rest[i] = hn::Sub(rest[i], hn::Sub(shifted[i], magic));
  HEADRACE_UNROLL
  for (int i = 0; i < kCount; ++i) {
    const Floats common = hn::MulAdd(rest[i], rest[i], even);
    const Floats below = hn::NegMulAdd(odd, rest[i], common);
    const Floats scale = hn::BitCast(kF, hn::ShiftLeft<23>(hn::BitCast(kI, shifted[i])));
    rest[i] = hn::Div(below, hn::MulAdd(hn::MulAdd(odd, rest[i], common), scale, below));
  }
  HEADRACE_UNROLL
  for (int i = 0; i < kCount; ++i)
    hn::StoreU(hn::Mul(hn::LoadU(kF, values + i * kLanes), rest[i]), kF, values + i * kLanes);
}

static HWY_NOINLINE HWY_MAYBE_UNUSED void SwishRows(float* values, int64_t stride, int64_t rows, int64_t columns) {
  constexpr int kAtOnce = 4;
  for (; rows > 0; --rows, values += stride) {
    int64_t i = 0;
    for (; i + kAtOnce * kLanes <= columns; i += kAtOnce * kLanes) QuickSwish<kAtOnce>(values + i);
    for (; i < columns; i += kLanes) {
      HWY_ALIGN std::array<float, kLanes> lanes;
      hn::Store(LoadFirst(values + i, columns - i), kF, lanes.data());
      QuickSwish<1>(lanes.data());
      StoreFirst(hn::Load(kF, lanes.data()), values + i, columns - i);
    }
  }
}

HWY_INLINE Floats HardSwish(Floats x) {
  return hn::Mul(x, AtMost(AtLeast(hn::Mul(hn::Add(x, Splat(3)), Splat(1.0F / 6)), Splat(0)), Splat(1)));
}

// In place, on what a kernel has just stored. Inside its tile, the constants would push the sums out of the registers.
HWY_INLINE void ActivateRows(Activation activation, float* values, int64_t stride, int64_t rows, int64_t columns) {
  if (activation == Activation::kNone) return;
  if (stride == columns) columns *= std::exchange(rows, 1);
  if (activation == Activation::kSwish) return SwishRows(values, stride, rows, columns);
  for (; rows > 0; --rows, values += stride) MapFloats(values, values, columns, HardSwish);
}

}  // namespace headrace::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
