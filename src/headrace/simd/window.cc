#include "headrace/simd/window.h"

#include "headrace/base/parallel_shares.h"
#include "headrace/tensor/buffer.h"

namespace headrace::simd {

void Window::ForEachRun(double cycles_per_tap, FunctionRef<void(Range, std::span<const Tap>)> visit) const {
  const WindowAxis& x = width();
  int64_t most_taps = 1;
  for (const WindowAxis& axis : axes) most_taps *= std::min(axis.size, axis.input);
  // The windows before this one end inside the input.
  const int64_t unclipped = Inside(x.Place(0, x.size - 1), x.stride, x.output, x.input).last;
  ParallelShares(output_pixels(), cycles_per_tap * static_cast<double>(most_taps), [&](int64_t pixel, int64_t end) {
    const Scratch<Tap> taps(most_taps);
    while (pixel < end) {
      const int64_t at = pixel % x.output;
      const Range columns = x.Taps(at);
      const int64_t last = std::min(end, pixel + (columns.size() == x.size ? unclipped - at : 1));
      Tap* next = taps.data();
      ForEachInputLine(pixel / x.output, [&](int64_t line, int64_t row) {
        for (int64_t column = columns.first; column < columns.last; ++column) {
          *next++ = {line * x.input + x.Place(at, column), row * x.size + column};
        }
      });
      visit({pixel, last}, {taps.data(), next});
      pixel = last;
    }
  });
}

}  // namespace headrace::simd
