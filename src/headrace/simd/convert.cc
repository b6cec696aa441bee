#include "headrace/simd/convert.h"

#include "headrace/simd/targets.h"
#include "headrace/tensor/convert_element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/simd/convert.cc"
#include <hwy/foreach_target.h>

#include "headrace/simd/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::simd::HWY_NAMESPACE {
namespace {

template <class From, class To>
Tile Converter() {
  return {UnaryLoop<From, To, ConvertElement<To, From>>};
}

// Only these targets have instructions for halves that round as TensorFlow does and keep infinities.
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
template <class From, class To>
void HalfLoop(const void* const* inputs, void* out, int64_t count, float /*parameter*/) {
  constexpr hn::Rebind<hwy::float16_t, FloatTag> kHalves;
  const auto* x = static_cast<const From*>(inputs[0]);
  auto* y = static_cast<To*>(out);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    if constexpr (std::is_same_v<To, float>) {
      hn::StoreU(hn::PromoteTo(kF, hn::LoadU(kHalves, reinterpret_cast<const hwy::float16_t*>(x + i))), kF, y + i);
    } else {
      hn::StoreU(hn::DemoteTo(kHalves, hn::LoadU(kF, x + i)), kHalves, reinterpret_cast<hwy::float16_t*>(y + i));
    }
  }
  for (; i < count; ++i) y[i] = ConvertElement<To>(x[i]);
}

template <>
Tile Converter<float, Half>() {
  return {HalfLoop<float, Half>};
}

template <>
Tile Converter<Half, float>() {
  return {HalfLoop<Half, float>};
}
#endif

// Compilers vectorise loops over bytes, but not over bool.
template <class From>
uint8_t IsNonZero(From value) {
  return value != 0;
}

}  // namespace

Tile FindConvert(DataType from, DataType to) {
  if (from == DataType::kFloat && to == DataType::kHalf) return Converter<float, Half>();
  if (from == DataType::kFloat && to == DataType::kBFloat16) return Converter<float, BFloat16>();
  if (from == DataType::kHalf && to == DataType::kFloat) return Converter<Half, float>();
  if (from == DataType::kBFloat16 && to == DataType::kFloat) return Converter<BFloat16, float>();
  constexpr auto kCommon = kFloats + kIndexTypes + Types<uint8_t>();
  if (from == DataType::kBool) from = DataType::kUInt8;
  if (!kCommon.Contains(from) || !(kCommon + kBools).Contains(to)) return {};
  return Dispatch(kCommon, from, [&]<class From>() {
    if (to == DataType::kBool) return Tile{UnaryLoop<From, uint8_t, IsNonZero<From>>};
    return Dispatch(kFloats + kIndexTypes + Types<uint8_t>(), to, []<class To>() { return Converter<From, To>(); });
  });
}

}  // namespace headrace::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::simd {

Tile ConvertTile(DataType from, DataType to) { return HEADRACE_FOR_CURRENT_ISA(FindConvert)(from, to); }

}  // namespace headrace::simd
#endif
