#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "headrace/base/arithmetic.h"
#include "headrace/base/function_ref.h"

// Where the windows of a convolution or a pooling lie in a batch of channels-last images.
namespace headrace::simd {

struct Range {
  int64_t size() const { return last - first; }
  bool Contains(int64_t i) const { return i >= first && i < last; }
  bool operator==(const Range&) const = default;

  int64_t first = 0;
  int64_t last = 0;
};

// Those i in [0, count) for which start + i * step lies in [0, size).
inline Range Inside(int64_t start, int64_t step, int64_t count, int64_t size) {
  if (start >= size) return {};
  const auto steps = [step](int64_t distance) { return step == 1 ? distance : CeilDiv(distance, step); };
  const int64_t last = start + (count - 1) * step < size ? count : steps(size - start);
  return {start >= 0 ? 0 : std::min(last, steps(-start)), last};
}

struct WindowAxis {
  // Where in the input a tap of an output's window lies. It may be in the padding.
  int64_t Place(int64_t at, int64_t tap = 0) const { return at * stride - before + tap * dilation; }
  // The taps that are not in the padding.
  Range Taps(int64_t at) const { return Inside(Place(at), dilation, size, input); }

  int64_t input = 1;
  int64_t output = 1;
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;  // Padding. It is negative if the first window starts further in.
};

// A tap that is not in the padding.
struct Tap {
  int64_t pixel;  // Of the input, counted over the whole batch.
  int64_t index;  // In the window, row-major.
};

// Images of fewer than three axes have the first ones at size 1. A line is the pixels along the last axis.
struct Window {
  const WindowAxis& height() const { return axes[1]; }
  const WindowAxis& width() const { return axes[2]; }
  int64_t taps() const { return axes[0].size * axes[1].size * axes[2].size; }
  int64_t input_pixels() const { return batch * axes[0].input * axes[1].input * axes[2].input; }
  int64_t output_lines() const { return batch * axes[0].output * axes[1].output; }
  int64_t output_pixels() const { return output_lines() * axes[2].output; }

  // Calls visit(input line, row of the window) for each row of an output line's windows that is not in the padding.
  template <class Visit>
  void ForEachInputLine(int64_t line, const Visit& visit) const {
    const int64_t y = line % axes[1].output;
    const int64_t z = line / axes[1].output % axes[0].output;
    const int64_t image = line / axes[1].output / axes[0].output;
    const Range planes = axes[0].Taps(z);
    const Range rows = axes[1].Taps(y);
    for (int64_t plane = planes.first; plane < planes.last; ++plane) {
      const int64_t first = (image * axes[0].input + axes[0].Place(z, plane)) * axes[1].input;
      for (int64_t row = rows.first; row < rows.last; ++row) {
        visit(first + axes[1].Place(y, row), plane * axes[1].size + row);
      }
    }
  }

  // Calls visit(pixels, taps) on all output pixels, on as many threads as pay. Each call has neighbours in a line
  // whose windows meet the padding alike. The taps are the first one's, and move on by width().stride for each next.
  void ForEachRun(double cycles_per_tap, FunctionRef<void(Range, std::span<const Tap>)> visit) const;

  int64_t batch = 1;
  std::array<WindowAxis, 3> axes;
};

}  // namespace headrace::simd
