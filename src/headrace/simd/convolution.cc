#include "headrace/simd/convolution.h"

#include <algorithm>
#include <optional>

#include "headrace/base/parallel.h"
#include "headrace/base/small_copy.h"

namespace headrace::simd {
namespace {

// Channels that a depthwise filter covers at a time, so that the lines under its window stay in L1.
constexpr int64_t kSliceChannels = 64;
// Pixels that it covers before the next channels, and before what follows it.
constexpr int64_t kBandStrips = 32;
// The part of an expanded image that exists at a time, which leaves most of L2 to the input and the output.
constexpr int64_t kExpandedFloats = 24576;

bool IsPointwise(const Window& window) {
  return std::ranges::all_of(window.axes, [](const WindowAxis& axis) {
    return axis.size == 1 && axis.stride == 1 && axis.before == 0 && axis.input == axis.output;
  });
}

// Where the windows of some output pixels lie, as the pieces of a product's rows.
class WindowPieces {
 public:
  // With `whole_rows`, a row of a window is one piece, which keeps the kernel's loop long when channels are few.
  // Otherwise each tap is one.
  WindowPieces(const Convolution& convolution, int64_t channels, bool whole_rows, Range pixels)
      : x_(convolution.window.width()),
        channels_(channels),
        taps_each_(whole_rows ? x_.size : 1),
        table_(CheckedMul(convolution.window.taps() / taps_each_, pixels.size())),
        zeros_(taps_each_ * channels),
        patches_(whole_rows ? CheckedMul(static_cast<int64_t>(table_.size()), taps_each_ * channels) : 0),
        next_patch_(patches_.data()) {
    std::ranges::fill(zeros_, 0.0F);
    std::ranges::fill(table_, zeros_.data());
    const int64_t per_row = x_.size / taps_each_;
    for (int64_t pixel = pixels.first; pixel < pixels.last;) {
      const int64_t first = pixel % x_.output;
      const int64_t count = std::min(x_.output - first, pixels.last - pixel);
      convolution.window.ForEachInputLine(pixel / x_.output, [&](int64_t line, int64_t row) {
        for (int64_t piece = 0; piece < per_row; ++piece) {
          Point(convolution.input + line * x_.input * channels, x_.Place(first, piece), count,
                &table_[(row * per_row + piece) * pixels.size() + pixel - pixels.first]);
        }
      });
      pixel += count;
    }
  }

  const float* const* table() const { return table_.data(); }
  int64_t taps_each() const { return taps_each_; }

 private:
  // One piece of `count` neighbours, the first of which starts at `place` in the line.
  void Point(const float* line, int64_t place, int64_t count, const float** pieces) {
    const int64_t stride = x_.stride;
    const int64_t last_whole = x_.input - taps_each_;
    for (int64_t i = 0; i < count; ++i, place += stride) {
      if (place >= 0 && place <= last_whole) {
        pieces[i] = line + place * channels_;
      } else if (const Range taps = Inside(place, 1, taps_each_, x_.input); taps.size() > 0) {
        pieces[i] = Patch(line + (place + taps.first) * channels_, taps);
      }
    }
  }

  // A copy of a piece that is partly in the padding.
  const float* Patch(const float* inside, Range taps) {
    float* patch = std::exchange(next_patch_, next_patch_ + zeros_.size());
    CopyBytes(zeros_.data(), patch, zeros_.size() * sizeof(float));
    CopyBytes(inside, patch + taps.first * channels_, taps.size() * channels_ * sizeof(float));
    return patch;
  }

  const WindowAxis& x_;
  int64_t channels_;
  int64_t taps_each_;
  Scratch<const float*> table_;
  Scratch<float> zeros_;
  Scratch<float> patches_;
  float* next_patch_;
};

// The last slice takes in a small remainder, so that none is narrower than a vector.
int64_t CountSlices(int64_t channels) { return std::max<int64_t>(1, (channels + kSliceChannels / 2) / kSliceChannels); }

Range ChannelsOfSlice(int64_t channels, int64_t i) {
  return {i * kSliceChannels, i + 1 == CountSlices(channels) ? channels : (i + 1) * kSliceChannels};
}

}  // namespace

DirectFilter::DirectFilter(const Filter& filter) : inputs_(filter.inputs) {
  const int64_t outputs = filter.outputs / filter.groups;
  for (int64_t first = 0; first < filter.outputs; first += outputs) {
    groups_.emplace_back(filter.taps * filter.inputs, outputs)
        .Pack(filter.weights + first, filter.outputs, false, filter.scale != nullptr ? filter.scale + first : nullptr);
  }
}

void DirectFilter::Apply(const Convolution& convolution, FinishRows finish) const {
  // From here on a piece is long enough by itself, and copying those at the edges would cost more than it saves.
  constexpr int64_t kManyChannels = 32;
  const Window& window = convolution.window;
  const auto groups = std::ssize(groups_);
  const int64_t channels = inputs_ * groups;
  const int64_t outputs = groups_[0].columns();
  const bool is_pointwise = IsPointwise(window);
  const bool whole_rows = groups == 1 && window.width().dilation == 1 && channels < kManyChannels;
  const auto multiply = [&](Range pixels, Range columns) {
    Product product = {.a_stride = channels, .rows = pixels.size(), .c_stride = outputs * groups};
    std::optional<WindowPieces> pieces;
    if (is_pointwise) {
      product.a = convolution.input + pixels.first * channels;
    } else {
      product.pieces = pieces.emplace(convolution, channels, whole_rows, pixels).table();
      product.a_stride = pixels.size();
      product.piece_depth = pieces->taps_each() * inputs_;
    }
    for (int64_t group = 0; group < groups; ++group) {
      product.a_offset = group * inputs_;
      product.c = convolution.output + pixels.first * product.c_stride + group * outputs;
      product.epilogue = convolution.epilogue.At(pixels.first, group * outputs);
      groups_[group].Multiply(product, columns.first, columns.last);
    }
  };
  groups_[0].ForEachBlock(window.output_pixels(), groups, multiply, finish);
}

DepthwiseFilter::DepthwiseFilter(const Filter& filter)
    : channels_(filter.outputs), weights_(filter.weights, filter.weights + filter.taps * filter.outputs) {
  for (int64_t tap = 0; filter.scale != nullptr && tap < filter.taps; ++tap) {
    for (int64_t i = 0; i < channels_; ++i) weights_[tap * channels_ + i] *= filter.scale[i];
  }
}

DepthwiseSlice DepthwiseFilter::SliceOf(const Convolution& convolution, Range channels) const {
  return {.window = &convolution.window,
          .input = convolution.input + channels.first,
          .input_stride = channels_,
          .input_lines = std::numeric_limits<int64_t>::max(),
          .weights = weights_.data() + channels.first,
          .output = convolution.output + channels.first,
          .stride = channels_,
          .channels = channels.size(),
          .epilogue = convolution.epilogue.At(0, channels.first)};
}

void DepthwiseFilter::Apply(const Convolution& convolution, FinishRows finish) const {
  const Window& window = convolution.window;
  const int64_t per_line = CeilDiv(window.width().output, kStripPixels);
  const auto pixel_of = [&](int64_t strip) {
    return strip / per_line * window.width().output + strip % per_line * kStripPixels;
  };
  const double cycles = static_cast<double>(kStripPixels * channels_ * (window.taps() + 4)) / 8;
  ParallelFor(window.output_lines() * per_line, cycles, [&](int64_t begin, int64_t end) {
    for (; begin < end; begin += kBandStrips) {
      const Range band = {begin, std::min(end, begin + kBandStrips)};
      for (int64_t i = 0; i < CountSlices(channels_); ++i) {
        strips_(SliceOf(convolution, ChannelsOfSlice(channels_, i)), band);
      }
      finish(pixel_of(band.first), pixel_of(band.last));
    }
  });
}

void DepthwiseFilter::ApplyToExpanded(const Convolution& convolution, const PackedMatrix& expansion,
                                      const Epilogue& expand) const {
  const Window& window = convolution.window;
  const WindowAxis& y = window.height();
  const int64_t width = window.width().input;
  const int64_t per_line = CeilDiv(window.width().output, kStripPixels);
  const int64_t extent = (y.size - 1) * y.dilation + 1;
  const int64_t roomy = std::max(extent, kExpandedFloats / (std::max<int64_t>(1, width) * kSliceChannels));
  const int64_t ring_lines = std::max<int64_t>(1, std::min(roomy, y.input));
  const int64_t step = roomy >= y.input ? y.output : (roomy - extent) / y.stride + 1;

  // Some lines of one image's output, for one slice of the channels.
  const auto run_lines = [&](int64_t image, Range channels, Range lines) {
    const int64_t stride = channels.size();
    const Scratch<float> ring(CheckedMul(ring_lines, width * stride));
    DepthwiseSlice slice = SliceOf(convolution, channels);
    slice.input = ring.data();
    slice.input_stride = stride;
    slice.input_lines = ring_lines;
    const auto input_line = [&](int64_t place) { return image * y.input + std::clamp<int64_t>(place, 0, y.input); };
    for (int64_t line = lines.first, expanded = 0; line < lines.last; line += step) {
      const int64_t last = std::min(lines.last, line + step);
      const int64_t needed = input_line(y.Place(last - 1) + extent);
      for (expanded = std::max(expanded, input_line(y.Place(line))); expanded < needed;) {
        const int64_t place = expanded % ring_lines;
        const int64_t count = std::min(needed - expanded, ring_lines - place);
        expansion.Multiply({.a = convolution.input + expanded * width * expansion.depth(),
                            .a_stride = expansion.depth(),
                            .rows = count * width,
                            .c = ring.data() + place * width * stride - channels.first,
                            .c_stride = stride,
                            .epilogue = expand},
                           channels.first, channels.last);
        expanded += count;
      }
      strips_(slice, {(image * y.output + line) * per_line, (image * y.output + last) * per_line});
    }
  };

  const int64_t slices = CountSlices(channels_);
  const double cycles =
      static_cast<double>(kSliceChannels * width * (y.stride * expansion.depth() + window.taps())) / 16;
  ParallelFor(window.batch * slices * y.output, cycles, [&](int64_t at, int64_t end) {
    while (at < end) {
      const int64_t line = at % y.output;
      const int64_t count = std::min(end - at, y.output - line);
      run_lines(at / y.output / slices, ChannelsOfSlice(channels_, at / y.output % slices), {line, line + count});
      at += count;
    }
  });
}

}  // namespace headrace::simd
