// What all vector code shares. Like every -inl.h file, it is compiled once for each target.
#if defined(HEADRACE_SIMD_VECTOR_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef HEADRACE_SIMD_VECTOR_INL_H_
#undef HEADRACE_SIMD_VECTOR_INL_H_
#else
#define HEADRACE_SIMD_VECTOR_INL_H_
#endif

#include <hwy/highway.h>

#include <array>
#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace headrace::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using Floats = hn::Vec<FloatTag>;
inline constexpr FloatTag kF;
inline constexpr int kLanes = hn::MaxLanes(kF);

HWY_INLINE Floats Splat(float value) { return hn::Set(kF, value); }

// The first `count` lanes, with zeros after them. Nothing past them is touched, since tensors are not padded.
HWY_INLINE Floats LoadFirst(const float* from, int64_t count) {
  if (count >= kLanes) return hn::LoadU(kF, from);
#if HWY_MEM_OPS_MIGHT_FAULT
  HWY_ALIGN std::array<float, kLanes> lanes{};
  for (int i = 0; i < kLanes; ++i) {
    if (i >= count) break;
    lanes[i] = from[i];
  }
  return hn::Load(kF, lanes.data());
#else
  return hn::MaskedLoad(hn::FirstN(kF, count), kF, from);
#endif
}

HWY_INLINE void StoreFirst(Floats value, float* to, int64_t count) {
  if (count >= kLanes) {
    hn::StoreU(value, kF, to);
    return;
  }
#if HWY_MEM_OPS_MIGHT_FAULT
  HWY_ALIGN std::array<float, kLanes> lanes;
  hn::Store(value, kF, lanes.data());
  for (int i = 0; i < kLanes; ++i) {
    if (i >= count) break;
    to[i] = lanes[i];
  }
#else
  hn::BlendedStore(value, hn::FirstN(kF, count), kF, to);
#endif
}

// These keep a NaN in `value`. On x86 the plain instructions do that when it is their second operand.
HWY_INLINE Floats AtLeast(Floats value, Floats bound) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  return hn::Max(bound, value);
#else
  return hn::IfThenElse(hn::Lt(value, bound), bound, value);
#endif
}

HWY_INLINE Floats AtMost(Floats value, Floats bound) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  return hn::Min(bound, value);
#else
  return hn::IfThenElse(hn::Gt(value, bound), bound, value);
#endif
}

// out[i] = function(in[i]) on whole vectors. `out` may be `in`.
template <class Function>
HWY_INLINE void MapFloats(const float* in, float* out, int64_t count, const Function& function) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) hn::StoreU(function(hn::LoadU(kF, in + i)), kF, out + i);
  if (i < count) StoreFirst(function(LoadFirst(in + i, count - i)), out + i, count - i);
}

}  // namespace headrace::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
