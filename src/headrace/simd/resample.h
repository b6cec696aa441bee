#pragma once

#include <cstdint>
#include <span>

// The loops of image resizing. Nothing is fused into a multiply-add, so results are the same on every instruction set,
// and a region of one colour keeps that colour exactly under linear interpolation.
namespace headrace::simd {

// How many floats past the end of a row the `across` loops may read, and write.
inline constexpr int64_t kRowSlack = 4;

// A place between two pixels or rows: from + (to - from) * fraction.
struct Between {
  int64_t from;
  int64_t to;
  float fraction;
};

// One term of a weighted sum of pixels or rows.
struct Tap {
  int64_t index;
  float weight;
};

struct ResampleCode {
  // One pixel for each place. Only `out` needs slack, since this is told how many pixels `row` has.
  void (*lerp_across)(const float* row, int64_t width, int64_t channels, std::span<const Between> places, float* out);
  void (*lerp_down)(const float* top, const float* bottom, float fraction, int64_t count, float* out);
  // Pixel i is the sum of the taps [starts[i], starts[i + 1]), times `scale`.
  void (*sum_across)(const float* row, int64_t channels, const Tap* taps, std::span<const int64_t> starts, float scale,
                     float* out);
  // The sum of these rows of an image, each `count` floats long.
  void (*sum_down)(const float* image, std::span<const Tap> taps, int64_t count, float* out);
};

const ResampleCode& FindResampleCode();

}  // namespace headrace::simd
