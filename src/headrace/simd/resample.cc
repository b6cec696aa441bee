#include "headrace/simd/resample.h"

#include "headrace/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/simd/resample.cc"
#include <hwy/foreach_target.h>

#include "headrace/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::simd::HWY_NAMESPACE {
namespace {

// A pixel of up to four channels is one short vector. Its spare lanes land on the next pixel, which overwrites them.
constexpr hn::CappedTag<float, kRowSlack> kPixel;
constexpr int64_t kPixelLanes = hn::MaxLanes(kPixel);

template <class Vector>
HWY_INLINE Vector Lerp(Vector from, Vector to, Vector fraction) {
  return hn::Add(from, hn::Mul(hn::Sub(to, from), fraction));
}

void LerpDown(const float* top, const float* bottom, float fraction, int64_t count, float* out) {
  for (int64_t i = 0; i < count; i += kLanes) {
    const int64_t left = count - i;
    StoreFirst(Lerp(LoadFirst(top + i, left), LoadFirst(bottom + i, left), Splat(fraction)), out + i, left);
  }
}

void LerpAcross(const float* row, int64_t width, int64_t channels, std::span<const Between> places, float* out) {
  // From this pixel on, a short vector would pass the end of the row.
  const int64_t first_unsafe = channels > kPixelLanes ? 0 : width - (kPixelLanes - 1) / channels;
  for (const Between& place : places) {
    const float* from = row + place.from * channels;
    const float* to = row + place.to * channels;
    if (place.to < first_unsafe) {
      hn::StoreU(Lerp(hn::LoadU(kPixel, from), hn::LoadU(kPixel, to), hn::Set(kPixel, place.fraction)), kPixel, out);
    } else {
      LerpDown(from, to, place.fraction, channels, out);
    }
    out += channels;
  }
}

void SumAcross(const float* row, int64_t channels, const Tap* taps, std::span<const int64_t> starts, float scale,
               float* out) {
  for (size_t pixel = 0; pixel + 1 < starts.size(); ++pixel, out += channels) {
    for (int64_t channel = 0; channel < channels; channel += kPixelLanes) {
      auto sum = hn::Zero(kPixel);
      for (const Tap* tap = taps + starts[pixel]; tap != taps + starts[pixel + 1]; ++tap) {
        const auto term = hn::LoadU(kPixel, row + tap->index * channels + channel);
        sum = hn::Add(sum, hn::Mul(term, hn::Set(kPixel, tap->weight)));
      }
      hn::StoreU(hn::Mul(sum, hn::Set(kPixel, scale)), kPixel, out + channel);
    }
  }
}

void SumDown(const float* image, std::span<const Tap> taps, int64_t count, float* out) {
  for (int64_t i = 0; i < count; i += kLanes) {
    Floats sum = Splat(0);
    for (const Tap& tap : taps) {
      sum = hn::Add(sum, hn::Mul(LoadFirst(image + tap.index * count + i, count - i), Splat(tap.weight)));
    }
    StoreFirst(sum, out + i, count - i);
  }
}

}  // namespace

constexpr ResampleCode kResampleCode = {LerpAcross, LerpDown, SumAcross, SumDown};

}  // namespace headrace::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::simd {

const ResampleCode& FindResampleCode() { return HEADRACE_FOR_CURRENT_ISA(kResampleCode); }

}  // namespace headrace::simd
#endif
