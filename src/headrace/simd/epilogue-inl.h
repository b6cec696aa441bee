// The steps of an Epilogue that products and convolutions share.
#if defined(HEADRACE_SIMD_EPILOGUE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef HEADRACE_SIMD_EPILOGUE_INL_H_
#undef HEADRACE_SIMD_EPILOGUE_INL_H_
#else
#define HEADRACE_SIMD_EPILOGUE_INL_H_
#endif

#include "headrace/simd/gemm.h"
#include "headrace/simd/math-inl.h"

#undef HEADRACE_UNROLL
#define HEADRACE_UNROLL _Pragma("GCC unroll 24")

HWY_BEFORE_NAMESPACE();
namespace headrace::simd::HWY_NAMESPACE {

// x / (1 + 2^t) for t = -x / ln 2. It takes half the time of x * Sigmoid(x), since a power that is added to 1 may
// underflow early.
HWY_INLINE Floats QuickSwish(Floats x) {
  const Floats t = AtMost(AtLeast(hn::Mul(x, Splat(-1.44269504F)), Splat(-127)), Splat(128));
  // Adding this rounds to an integer and leaves it, with the exponent's bias, in the low bits.
  const Floats magic = Splat(12582912.0F + 127);
  const Floats shifted = hn::Add(t, magic);
  const Floats rest = hn::Sub(t, hn::Sub(shifted, magic));
  const Floats power =
      Polynomial(rest, 1.0F, 0.693146978F, 0.240222421F, 0.0555073374F, 0.00967151264F, 0.00132647272F);
  return hn::Div(x, hn::MulAdd(power, hn::BitCast(kF, hn::ShiftLeft<23>(hn::BitCast(kI, shifted))), Splat(1)));
}

// In place. Inside a kernel's tile, its constants would push the sums out of the registers.
static HWY_NOINLINE HWY_MAYBE_UNUSED void SwishRows(float* values, int64_t stride, int64_t rows, int64_t columns) {
  if (stride == columns) columns *= std::exchange(rows, 1);
  for (; rows > 0; --rows, values += stride) MapFloats(values, values, columns, QuickSwish);
}

}  // namespace headrace::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
