// Tiles from plain functions of one element, which the compiler vectorises for each target.
#if defined(HEADRACE_SIMD_LOOPS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef HEADRACE_SIMD_LOOPS_INL_H_
#undef HEADRACE_SIMD_LOOPS_INL_H_
#else
#define HEADRACE_SIMD_LOOPS_INL_H_
#endif

#include "headrace/simd/tile.h"
#include "headrace/simd/vector-inl.h"

// Promises that a loop's arrays are the same or apart, which spares it a test and a second, scalar copy.
#undef HEADRACE_INDEPENDENT
#if defined(__clang__)
#define HEADRACE_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define HEADRACE_INDEPENDENT _Pragma("GCC ivdep")
#endif

HWY_BEFORE_NAMESPACE();
namespace headrace::simd::HWY_NAMESPACE {

template <class In, class Out, Out (*kFunction)(In)>
void UnaryLoop(const void* const* inputs, void* out, int64_t count, float /*parameter*/) {
  const auto* x = static_cast<const In*>(inputs[0]);
  auto* y = static_cast<Out*>(out);
  HEADRACE_INDEPENDENT
  for (int64_t i = 0; i < count; ++i) y[i] = kFunction(x[i]);
}

template <class In, class Out, Out (*kFunction)(In, In)>
HWY_NOINLINE void BinaryLoop(const void* const* inputs, void* out, int64_t count, float /*parameter*/) {
  const auto* x = static_cast<const In*>(inputs[0]);
  const auto* y = static_cast<const In*>(inputs[1]);
  auto* z = static_cast<Out*>(out);
  HEADRACE_INDEPENDENT
  for (int64_t i = 0; i < count; ++i) z[i] = kFunction(x[i], y[i]);
}

// The same for a function of a whole vector of floats.
template <Floats (*kFunction)(Floats)>
void VectorLoop(const void* const* inputs, void* out, int64_t count, float /*parameter*/) {
  MapFloats(static_cast<const float*>(inputs[0]), static_cast<float*>(out), count, kFunction);
}

}  // namespace headrace::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
