#include "headrace/simd/separable.h"

#include <algorithm>

#include "headrace/base/parallel.h"
#include "headrace/base/parallel_shares.h"

namespace headrace::simd {
namespace {

// Output pixels that go through all stages together: enough that the products reuse their weights.
constexpr int64_t kStepPixels = 96;
// With fewer lines than this for each thread, expanding those twice at which they meet costs too much.
constexpr int64_t kFewestBandLines = 7;

// Some lines of one image's output, for a range of the depthwise filter's slices. A projection needs them all.
class Band {
 public:
  Band(const SeparableFilter& filter, const Convolution& convolution, int64_t image, Range lines, Range slices)
      : filter_(filter),
        convolution_(convolution),
        y_(convolution.window.height()),
        x_(convolution.window.width()),
        image_(image),
        lines_(lines),
        slices_(slices),
        step_(CeilDiv(lines.size(), std::max<int64_t>(1, lines.size() / CeilDiv(kStepPixels, x_.output)))),
        ring_lines_(std::max<int64_t>(1, std::min(y_.input, y_.Place(step_ - 1, y_.size - 1) - y_.Place(0) + 1))),
        ring_(filter.expansion != nullptr ? CheckedMul(ring_lines_ * x_.input, RingChannels()) : 0),
        filtered_(filter.projection != nullptr ? CheckedMul(step_ * x_.output, filter.depthwise->channels()) : 0) {}

  void Run() const {
    for (int64_t line = lines_.first, expanded = 0; line < lines_.last; line += step_) {
      const int64_t last = std::min(lines_.last, line + step_);
      const Range fresh = {std::max(expanded, InputLine(y_.Place(line))),
                           InputLine(y_.Place(last - 1, y_.size - 1) + 1)};
      expanded = fresh.last;
      const Range lines = {image_ * y_.output + line, image_ * y_.output + last};
      for (int64_t i = slices_.first; i < slices_.last; ++i) RunSlice(filter_.depthwise->ChannelsOf(i), fresh, lines);
      if (filter_.projection != nullptr) Project({lines.first * x_.output, lines.last * x_.output});
    }
  }

 private:
  // With one step, no slice keeps lines for a next, so they take turns in the same memory.
  bool KeepsLines() const { return step_ < lines_.size(); }
  int64_t FirstChannel() const { return filter_.depthwise->ChannelsOf(slices_.first).first; }
  int64_t RingChannels() const {
    return KeepsLines() ? filter_.depthwise->ChannelsOf(slices_.last - 1).last - FirstChannel() : 2 * kSliceChannels;
  }
  int64_t InputLine(int64_t place) const { return image_ * y_.input + std::clamp<int64_t>(place, 0, y_.input); }

  void RunSlice(Range channels, Range fresh, Range lines) const {
    DepthwiseSlice slice = filter_.depthwise->SliceOf(convolution_, channels);
    if (filter_.expansion != nullptr) {
      float* ring = ring_.data() + (KeepsLines() ? (channels.first - FirstChannel()) * ring_lines_ * x_.input : 0);
      Expand(channels, fresh, ring);
      slice.input = ring;
      slice.input_stride = channels.size();
      slice.input_lines = ring_lines_;
    }
    if (filter_.projection != nullptr) {
      slice.output = filtered_.data() + channels.first;
      slice.first_pixel = lines.first * x_.output;
      slice.epilogue = filter_.after_depthwise.At(0, channels.first);
    }
    const int64_t per_line = CeilDiv(x_.output, kStripPixels);
    filter_.depthwise->Apply(slice, {lines.first * per_line, lines.last * per_line});
  }

  void Expand(Range channels, Range lines, float* ring) const {
    const PackedMatrix& weights = filter_.expansion->weights();
    while (lines.size() > 0) {
      const int64_t place = lines.first % ring_lines_;
      const int64_t count = std::min(lines.size(), ring_lines_ - place);
      weights.Multiply({.a = convolution_.input + lines.first * x_.input * weights.depth(),
                        .a_stride = weights.depth(),
                        .rows = count * x_.input,
                        .c = ring + place * x_.input * channels.size() - channels.first,
                        .c_stride = channels.size(),
                        .epilogue = filter_.after_expansion},
                       channels.first, channels.last);
      lines.first += count;
    }
  }

  void Project(Range pixels) const {
    const PackedMatrix& weights = filter_.projection->weights();
    weights.Multiply({.a = filtered_.data(),
                      .a_stride = weights.depth(),
                      .rows = pixels.size(),
                      .c = convolution_.output + pixels.first * weights.columns(),
                      .c_stride = weights.columns(),
                      .epilogue = convolution_.epilogue.At(pixels.first, 0)},
                     0, weights.columns());
  }

  const SeparableFilter& filter_;
  const Convolution& convolution_;
  const WindowAxis& y_;
  const WindowAxis& x_;
  int64_t image_;
  Range lines_;
  Range slices_;
  int64_t step_;  // In lines.
  int64_t ring_lines_;
  Scratch<float> ring_;  // For each slice, the expanded lines that its windows still need.
  Scratch<float> filtered_;
};

// For images too small to share out by lines.
void ProjectSeparately(SeparableFilter filter, const Convolution& convolution) {
  const DirectFilter* projection = std::exchange(filter.projection, nullptr);
  const int64_t pixels = convolution.window.output_pixels();
  const Scratch<float> filtered(CheckedMul(pixels, filter.depthwise->channels()));
  filter.Apply({convolution.window, convolution.input, filtered.data(), filter.after_depthwise});
  projection->Apply({{.batch = pixels, .axes = {}}, filtered.data(), convolution.output, convolution.epilogue},
                    [](int64_t /*first*/, int64_t /*last*/) {});
}

}  // namespace

void SeparableFilter::Apply(const Convolution& convolution) const {
  const Window& window = convolution.window;
  const int64_t height = window.height().output;
  const int64_t threads = CurrentThreads();
  // Threads that share out lines each find their input in their own cache.
  const bool by_images = window.batch % threads == 0 || window.batch >= 4 * threads;
  const int64_t bands = !by_images && height >= kFewestBandLines * threads ? threads : 1;
  if (projection != nullptr && !by_images && bands == 1) return ProjectSeparately(*this, convolution);

  const int64_t slices = depthwise->slices();
  const int64_t parts = projection != nullptr ? 1 : slices;
  const int64_t depth = window.taps() + (expansion != nullptr ? expansion->weights().depth() : 0) +
                        (projection != nullptr ? projection->weights().columns() : 0);
  const int64_t count = window.batch * bands * parts;
  const double multiplies =
      static_cast<double>(window.output_pixels()) * static_cast<double>(depthwise->channels() * depth);
  ParallelShares(count, multiplies / 8 / static_cast<double>(count), [&](int64_t i, int64_t end) {
    for (; i < end; ++i) {
      const int64_t band = i / parts % bands;
      const Range lines = {height * band / bands, height * (band + 1) / bands};
      const Range some = projection != nullptr ? Range{0, slices} : Range{i % parts, i % parts + 1};
      Band(*this, convolution, i / parts / bands, lines, some).Run();
    }
  });
}

}  // namespace headrace::simd
