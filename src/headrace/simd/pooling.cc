#include "headrace/simd/pooling.h"

#include <algorithm>
#include <limits>

#include "headrace/simd/targets.h"
#include "headrace/tensor/buffer.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/simd/pooling.cc"
#include <hwy/foreach_target.h>

#include "headrace/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::simd::HWY_NAMESPACE {
namespace {

// kVectors vectors of channels at a time, of which the last group overlaps the one before.
template <bool kMean, int kVectors, class Tag>
HWY_INLINE void PoolWith(Tag tag, const PoolRun<float>& run) {
  constexpr int64_t kEach = hn::MaxLanes(Tag());
  const int64_t channels = run.channels;
  const auto taps = hn::Set(tag, static_cast<float>(run.taps.size()));
  for (int64_t i = 0; i < run.count; ++i) {
    for (int64_t next = 0; next < channels; next += kVectors * kEach) {
      const int64_t channel = std::min(next, channels - kVectors * kEach);
      const float* input = run.input + i * run.stride * channels + channel;
      std::array<hn::Vec<Tag>, kVectors> results;
      for (auto& result : results) result = hn::Set(tag, kMean ? 0 : std::numeric_limits<float>::lowest());
      for (const Tap& tap : run.taps) {
        for (int v = 0; v < kVectors; ++v) {
          const auto x = hn::LoadU(tag, input + tap.pixel * channels + v * kEach);
          results[v] = kMean ? hn::Add(results[v], x)
                             : hn::IfThenElse(hn::Or(hn::Gt(x, results[v]), hn::IsNaN(x)), x, results[v]);
        }
      }
      for (int v = 0; v < kVectors; ++v) {
        hn::StoreU(kMean ? hn::Div(results[v], taps) : results[v], tag,
                   run.output + i * channels + channel + v * kEach);
      }
    }
  }
}

template <bool kMean>
void Pool(const PoolRun<float>& run) {
  if (run.channels >= 4 * kLanes) return PoolWith<kMean, 4>(kF, run);
  if (run.channels >= kLanes) return PoolWith<kMean, 1>(kF, run);
  if (run.channels >= 4) return PoolWith<kMean, 1>(hn::CappedTag<float, 4>(), run);
  PoolWith<kMean, 1>(hn::CappedTag<float, 1>(), run);
}

void Normalize(const LocalResponse& response, const float* in, float* out, int64_t pixels, int64_t channels) {
  const int64_t radius = std::min(response.radius, channels);
  const Scratch<float> squares(channels + 2 * radius + kLanes);
  std::ranges::fill(squares, 0.0F);
  for (; pixels > 0; --pixels, in += channels, out += channels) {
    for (int64_t i = 0; i < channels; ++i) squares[radius + i] = in[i] * in[i];
    for (int64_t i = 0; i < channels; i += kLanes) {
      Floats sum = hn::Zero(kF);
      for (int64_t j = i; j <= i + 2 * radius; ++j) sum = hn::Add(sum, hn::LoadU(kF, &squares[j]));
      const Floats norm = hn::MulAdd(sum, Splat(response.alpha), Splat(response.bias));
      const Floats factor =
          response.beta == 1 ? hn::Div(Splat(1), norm) : Exp(hn::Mul(Log(norm), Splat(-response.beta)));
      StoreFirst(hn::Mul(LoadFirst(in + i, channels - i), factor), out + i, channels - i);
    }
  }
}

}  // namespace

inline constexpr PoolingCode kPoolingCode = {Pool<false>, Pool<true>, Normalize};

}  // namespace headrace::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::simd {

const PoolingCode& FindPoolingCode() { return HEADRACE_FOR_CURRENT_ISA(kPoolingCode); }

}  // namespace headrace::simd
#endif
