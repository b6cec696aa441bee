#include <algorithm>
#include <utility>

#include "headrace/simd/convolution.h"
#include "headrace/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/simd/depthwise_kernel.cc"
#include <hwy/foreach_target.h>

#include "headrace/simd/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::simd::HWY_NAMESPACE {
namespace {

// Some neighbouring taps of one row of the filter, and the input pixels that they meet under a strip.
struct Segment {
  int64_t input;  // An offset to the first pixel, which may be in the padding.
  const float* weights;
  uint32_t inside;  // A bit for each pixel that is not.
};

struct Strip {
  std::span<const Segment> segments;
  int64_t step;  // From one of a segment's pixels to the next.
  int64_t pixel;
  int64_t count;
};

template <int kTaps, int kStride>
constexpr int kSpan = (kStripPixels - 1) * kStride + kTaps;

// Each input is loaded once and goes into the sums of all the windows that hold it. If the slice is narrower than a
// vector it is kShort; otherwise its last vector overlaps the one before.
template <int kTaps, int kStride, bool kShort>
HWY_NOINLINE void SumStrip(const DepthwiseSlice& slice, const Strip& strip) {
  const int64_t lanes = kShort ? slice.channels : kLanes;
  const int64_t last_vector = slice.channels - lanes;
  const int64_t stride = slice.stride;
  const int64_t step = strip.step;
  const int64_t count = strip.count;
  const Epilogue& epilogue = slice.epilogue;
  for (int64_t next = 0; next < slice.channels; next += kLanes) {
    const int64_t channel = std::min(next, last_vector);
    std::array<Floats, kStripPixels> sums;
    const Floats bias = epilogue.bias != nullptr ? LoadFirst(epilogue.bias + channel, lanes) : hn::Zero(kF);
    HEADRACE_UNROLL
    for (int p = 0; p < kStripPixels; ++p) sums[p] = bias;
    const float* input = slice.input + channel;
    for (const Segment& segment : strip.segments) {
      std::array<Floats, kTaps> weights;
      HEADRACE_UNROLL
      for (int t = 0; t < kTaps; ++t) weights[t] = LoadFirst(segment.weights + t * stride + channel, lanes);
      const float* at = input + segment.input;
      const uint32_t inside = segment.inside;
      HEADRACE_UNROLL
      for (int i = 0; i < kSpan<kTaps, kStride>; ++i, at += step) {
        if (HWY_UNLIKELY((inside >> i & 1) == 0)) continue;
        const Floats x = LoadFirst(at, lanes);
        HEADRACE_UNROLL
        for (int p = 0; p < kStripPixels; ++p) {
          const int t = i - p * kStride;
          if (t >= 0 && t < kTaps) sums[p] = hn::MulAdd(x, weights[t], sums[p]);
        }
      }
    }
    if (HWY_UNLIKELY(epilogue.residual != nullptr)) {
      HEADRACE_UNROLL
      for (int p = 0; p < kStripPixels; ++p) {
        if (p >= count) break;
        const float* residual = epilogue.residual + (strip.pixel + p) * epilogue.residual_stride + channel;
        sums[p] = hn::Add(sums[p], LoadFirst(residual, lanes));
      }
    }
    const Floats lowest = Splat(epilogue.lowest);
    const Floats highest = Splat(epilogue.highest);
    float* output = slice.output + strip.pixel * stride + channel;
    HEADRACE_UNROLL
    for (int p = 0; p < kStripPixels; ++p, output += stride) {
      if (HWY_UNLIKELY(p >= count)) break;
      StoreFirst(AtMost(AtLeast(sums[p], lowest), highest), output, lanes);
    }
  }
}

struct Method {
  int taps;
  int stride;
  int span;
  void (*sum)(const DepthwiseSlice&, const Strip&);
};

template <int kTaps, int kStride, bool kShort = false>
constexpr Method kMethod = {kTaps, kStride, kSpan<kTaps, kStride>, SumStrip<kTaps, kStride, kShort>};

// Common rows of a filter are one segment. Any other is a segment for each tap.
Method ChooseMethod(const WindowAxis& x, int64_t channels) {
  if (channels < kLanes) return kMethod<1, 1, true>;
  for (const Method& method : {kMethod<3, 1>, kMethod<3, 2>, kMethod<5, 1>, kMethod<5, 2>, kMethod<7, 1>}) {
    if (x.size == method.taps && x.stride == method.stride && x.dilation == 1) return method;
  }
  return kMethod<1, 1>;
}

}  // namespace

void Depthwise(const DepthwiseSlice& slice, Range strips) {
  const Window& window = *slice.window;
  const WindowAxis& x = window.width();
  const Method method = ChooseMethod(x, slice.channels);
  const int64_t pixel_step = method.taps == 1 ? x.stride : 1;
  const int64_t per_line = CeilDiv(x.output, kStripPixels);
  const Scratch<Tap> rows(window.taps() / x.size);
  const Scratch<Segment> segments(window.taps());
  for (int64_t line = strips.first / per_line; line * per_line < strips.last; ++line) {
    const int64_t origin = line * x.output - slice.first_pixel;
    Tap* rows_end = rows.data();
    window.ForEachInputLine(
        line, [&](int64_t from, int64_t row) { *rows_end++ = {from % slice.input_lines * x.input, row * x.size}; });
    const int64_t first = std::max<int64_t>(0, strips.first - line * per_line) * kStripPixels;
    const int64_t last = std::min(x.output, (strips.last - line * per_line) * kStripPixels);
    for (int64_t at = first; at < last; at += kStripPixels) {
      for (int64_t p = 0; p < kStripPixels; ++p) {
        const float* soon = slice.output + (origin + at + kStripPixels + p) * slice.stride;
        for (int64_t i = 0; i < slice.channels; i += kLineFloats) PrefetchToWrite(soon + i);
      }
      Segment* end = segments.data();
      for (int64_t tap = 0; tap < x.size; tap += method.taps) {
        const int64_t place = x.Place(at, tap);
        const Range inside = Inside(place, pixel_step, method.span, x.input);
        for (const Tap* row = rows.data(); row != rows_end && inside.size() > 0; ++row) {
          *end++ = {(row->pixel + place) * slice.input_stride, slice.weights + (row->index + tap) * slice.stride,
                    (1U << inside.last) - (1U << inside.first)};
        }
      }
      method.sum(slice, {{segments.data(), end},
                         pixel_step * slice.input_stride,
                         origin + at,
                         std::min<int64_t>(kStripPixels, last - at)});
    }
    ActivateRows(slice.epilogue.activation, slice.output + (origin + first) * slice.stride, slice.stride, last - first,
                 slice.channels);
  }
}

}  // namespace headrace::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::simd {

DepthwiseStrips FindDepthwise() { return HEADRACE_FOR_CURRENT_ISA(Depthwise); }

}  // namespace headrace::simd
#endif
