#include <algorithm>
#include <utility>

#include "headrace/simd/targets.h"
#include "headrace/simd/winograd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/simd/winograd_kernel.cc"
#include <hwy/foreach_target.h>

#include "headrace/simd/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::simd::HWY_NAMESPACE {
namespace {

static_assert(kLanes <= kFewestWinogradChannels);

template <size_t kSize>
using Line = std::array<Floats, kSize>;

// The transforms along one axis. The filter is a polynomial that is evaluated at some points and at infinity.
template <int kTile>
struct Transforms;

// At 0, 1 and -1.
template <>
struct Transforms<2> {
  static HWY_INLINE Line<4> Input(const Line<4>& d) {
    return {hn::Sub(d[0], d[2]), hn::Add(d[2], d[1]), hn::Sub(d[2], d[1]), hn::Sub(d[3], d[1])};
  }
  static HWY_INLINE Line<4> Weights(const Line<3>& g) {
    const Floats even = hn::Add(g[0], g[2]);
    return {g[0], hn::Mul(hn::Add(even, g[1]), Splat(0.5F)), hn::Mul(hn::Sub(even, g[1]), Splat(0.5F)), g[2]};
  }
  static HWY_INLINE Line<2> Output(const Line<4>& m) {
    return {hn::Add(m[0], hn::Add(m[1], m[2])), hn::Add(m[3], hn::Sub(m[1], m[2]))};
  }
};

// At 0, +-kA and +-kB. These are exact in binary, and round several times better than 1 and 2.
template <>
struct Transforms<4> {
  static constexpr float kA = 0.625F;
  static constexpr float kB = 1.5F;
  static constexpr float kAA = kA * kA;
  static constexpr float kBB = kB * kB;

  static HWY_INLINE Floats Plus(Floats x, float factor, Floats y) { return hn::MulAdd(Splat(factor), y, x); }
  static HWY_INLINE Floats Minus(Floats x, float factor, Floats y) { return hn::NegMulAdd(Splat(factor), y, x); }

  static HWY_INLINE Line<6> Input(const Line<6>& d) {
    const Floats even_a = Minus(d[4], kBB, d[2]);
    const Floats odd_a = Minus(d[3], kBB, d[1]);
    const Floats even_b = Minus(d[4], kAA, d[2]);
    const Floats odd_b = Minus(d[3], kAA, d[1]);
    return {Minus(even_a, kAA, Minus(d[2], kBB, d[0])),
            Plus(even_a, kA, odd_a),
            Minus(even_a, kA, odd_a),
            Plus(even_b, kB, odd_b),
            Minus(even_b, kB, odd_b),
            Minus(Minus(d[5], kBB, d[3]), kAA, odd_a)};
  }
  static HWY_INLINE Line<6> Weights(const Line<3>& g) {
    const Floats even_a = Plus(g[0], kAA, g[2]);
    const Floats even_b = Plus(g[0], kBB, g[2]);
    const Floats norm_a = Splat(2 * kAA * (kAA - kBB));
    const Floats norm_b = Splat(2 * kBB * (kBB - kAA));
    return {hn::Div(g[0], Splat(kAA * kBB)),          hn::Div(Plus(even_a, kA, g[1]), norm_a),
            hn::Div(Minus(even_a, kA, g[1]), norm_a), hn::Div(Plus(even_b, kB, g[1]), norm_b),
            hn::Div(Minus(even_b, kB, g[1]), norm_b), g[2]};
  }
  static HWY_INLINE Line<4> Output(const Line<6>& m) {
    const Floats even_a = hn::Add(m[1], m[2]);
    const Floats odd_a = hn::Mul(hn::Sub(m[1], m[2]), Splat(kA));
    const Floats even_b = hn::Add(m[3], m[4]);
    const Floats odd_b = hn::Mul(hn::Sub(m[3], m[4]), Splat(kB));
    return {hn::Add(m[0], hn::Add(even_a, even_b)), hn::Add(odd_a, odd_b),
            Plus(hn::Mul(even_a, Splat(kAA)), kBB, even_b), Plus(Plus(m[5], kAA, odd_a), kBB, odd_b)};
  }
};

// Applies a transform down the columns of a square and then along its rows.
template <int kFrom, int kTo, Line<kTo> (*kTransform)(const Line<kFrom>&), class Load, class Store>
HWY_INLINE void TransformSquare(const Load& load, const Store& store) {
  std::array<Line<kFrom>, kTo> rows;
  HEADRACE_UNROLL
  for (int x = 0; x < kFrom; ++x) {
    Line<kFrom> column;
    HEADRACE_UNROLL
    for (int y = 0; y < kFrom; ++y) column[y] = load(y * kFrom + x);
    const Line<kTo> done = kTransform(column);
    HEADRACE_UNROLL
    for (int y = 0; y < kTo; ++y) rows[y][x] = done[y];
  }
  for (int y = 0; y < kTo; ++y) store(y, kTransform(rows[y]));
}

template <size_t kSize>
HWY_INLINE void StoreLine(const Line<kSize>& line, float* to, int64_t stride) {
  HEADRACE_UNROLL
  for (size_t i = 0; i < kSize; ++i) hn::StoreU(line[i], kF, to + i * stride);
}

// In all three, the last vector of channels overlaps the one before.
template <int kTile>
void FromInput(const float* const* pixels, int64_t channels, float* transformed, int64_t stride) {
  constexpr int kSide = kTile + 2;
  for (int64_t next = 0; next < channels; next += kLanes) {
    const int64_t channel = std::min(next, channels - kLanes);
    TransformSquare<kSide, kSide, Transforms<kTile>::Input>(
        [&](int i) HWY_ATTR { return hn::LoadU(kF, pixels[i] + channel); },
        [&](int y, const Line<kSide>& row)
            HWY_ATTR { StoreLine(row, transformed + y * kSide * stride + channel, stride); });
  }
}

template <int kTile>
void FromFilter(const float* taps, int64_t tap_stride, const float* scale, int64_t channels, float* transformed,
                int64_t stride) {
  constexpr int kSide = kTile + 2;
  for (int64_t next = 0; next < channels; next += kLanes) {
    const int64_t channel = std::min(next, channels - kLanes);
    const Floats factor = scale != nullptr ? hn::LoadU(kF, scale + channel) : Splat(1);
    TransformSquare<3, kSide, Transforms<kTile>::Weights>(
        [&](int i) HWY_ATTR { return hn::Mul(hn::LoadU(kF, taps + i * tap_stride + channel), factor); },
        [&](int y, const Line<kSide>& row)
            HWY_ATTR { StoreLine(row, transformed + y * kSide * stride + channel, stride); });
  }
}

template <int kTile>
bool ToOutput(const float* transformed, int64_t stride, int64_t channels, const Convolution& convolution, int64_t pixel,
              int64_t rows, int64_t columns) {
  const int64_t across = convolution.window.width().dilation;
  const int64_t down = convolution.window.height().dilation * convolution.window.width().output;
  const Epilogue epilogue = convolution.epilogue.At(pixel, 0);
  float* const output = convolution.output + pixel * channels;
  Floats total = hn::Zero(kF);
  for (int64_t next = 0; next < channels; next += kLanes) {
    const int64_t channel = std::min(next, channels - kLanes);
    const Floats bias = epilogue.bias != nullptr ? hn::LoadU(kF, epilogue.bias + channel) : hn::Zero(kF);
    const auto store = [&](int y, const Line<kTile>& row) HWY_ATTR {
      if (y >= rows) return;
      Floats sum = hn::Zero(kF);
      HEADRACE_UNROLL
      for (int x = 0; x < kTile; ++x) {
        if (x >= columns) break;
        sum = hn::Add(sum, row[x]);
        Floats value = hn::Add(row[x], bias);
        if (epilogue.residual != nullptr) {
          value = hn::Add(
              value, hn::LoadU(kF, epilogue.residual + (y * down + x * across) * epilogue.residual_stride + channel));
        }
        hn::StoreU(AtMost(AtLeast(value, Splat(epilogue.lowest)), Splat(epilogue.highest)), kF,
                   output + (y * down + x * across) * channels + channel);
      }
      total = hn::Add(total, sum);
    };
    TransformSquare<kTile + 2, kTile, Transforms<kTile>::Output>(
        [&](int i) HWY_ATTR { return hn::LoadU(kF, transformed + i * stride + channel); }, store);
  }
  for (int64_t y = 0; y < rows; ++y) {
    ActivateRows(epilogue.activation, output + y * down * channels, across * channels, columns, channels);
  }
  return hn::AllTrue(kF, hn::Lt(hn::Abs(total), Splat(kInfinity)));
}

template <int kTile>
constexpr WinogradCode kCodeOf = {kTile, FromInput<kTile>, FromFilter<kTile>, ToOutput<kTile>};

}  // namespace

inline constexpr std::array kWinogradCodes = {kCodeOf<2>, kCodeOf<4>};

}  // namespace headrace::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::simd {

const WinogradCode& FindWinogradCode(int tile) { return HEADRACE_FOR_CURRENT_ISA(kWinogradCodes)[tile == 2 ? 0 : 1]; }

}  // namespace headrace::simd
#endif
