#include "headrace/simd/convolution.h"

#include <algorithm>
#include <optional>

#include "headrace/base/parallel.h"
#include "headrace/base/parallel_shares.h"
#include "headrace/base/small_copy.h"

namespace headrace::simd {
namespace {

// Strips that a depthwise filter covers before the next channels, and before what follows it.
constexpr int64_t kBandStrips = 32;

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
    const Range whole = Inside(place, x_.stride, count, std::max<int64_t>(0, x_.input - taps_each_ + 1));
    const int64_t step = x_.stride * channels_;
    for (int64_t i = whole.first, at = place * channels_ + i * step; i < whole.last; ++i, at += step)
      pieces[i] = line + at;
    if (taps_each_ == 1) return;
    for (const Range edge : {Range{0, whole.first}, Range{whole.last, count}}) {
      for (int64_t i = edge.first, start = place + i * x_.stride; i < edge.last; ++i, start += x_.stride) {
        const Range taps = Inside(start, 1, taps_each_, x_.input);
        if (taps.size() > 0) pieces[i] = Patch(line + (start + taps.first) * channels_, taps);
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

}  // namespace

DirectFilter::DirectFilter(const Filter& filter) : inputs_(filter.inputs) {
  const int64_t outputs = filter.outputs / filter.groups;
  for (int64_t first = 0; first < filter.outputs; first += outputs) {
    groups_.emplace_back(filter.taps * filter.inputs, outputs)
        .Pack(filter.weights + first, filter.outputs, false, filter.scale != nullptr ? filter.scale + first : nullptr);
  }
  if (filter.groups > 1 || outputs > kMostNarrowOutputs || filter.inputs < kFewestNarrowInputs) return;
  narrow_product_ = FindNarrowProduct(outputs);
  for (int64_t n = 0; n < outputs; ++n) {
    for (int64_t k = 0; k < weights().depth(); ++k) {
      narrow_columns_.push_back(filter.weights[k * outputs + n] * (filter.scale != nullptr ? filter.scale[n] : 1));
    }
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
      if (narrow_product_ != nullptr) return narrow_product_(product, narrow_columns_.data(), weights().depth());
      groups_[group].Multiply(product, columns.first, columns.last);
    }
  };
  groups_[0].ForEachBlock(window.output_pixels(), groups, multiply, finish);
}

void DirectFilter::ApplyGated(const Convolution& convolution, const float* gates, FinishRows finish) const {
  const int64_t outputs = weights().columns();
  const auto multiply = [&](Range pixels, Range columns) {
    const Scratch<float> gated(pixels.size() * inputs_);
    for (int64_t pixel = pixels.first; pixel < pixels.last; ++pixel) {
      const std::array<const void*, 2> factors = {convolution.input + pixel * inputs_,
                                                  gates + pixel / convolution.window.width().input * inputs_};
      gate_.run(factors.data(), &gated[(pixel - pixels.first) * inputs_], inputs_, gate_.parameter);
    }
    weights().Multiply({gated.data(), inputs_, pixels.size(), convolution.output + pixels.first * outputs, outputs,
                        convolution.epilogue.At(pixels.first, 0)},
                       columns.first, columns.last);
  };
  weights().ForEachBlock(convolution.window.output_pixels(), 1, multiply, finish);
}

DepthwiseFilter::DepthwiseFilter(const Filter& filter)
    : channels_(filter.outputs), weights_(filter.weights, filter.weights + filter.taps * filter.outputs) {
  for (int64_t tap = 0; filter.scale != nullptr && tap < filter.taps; ++tap) {
    for (int64_t i = 0; i < channels_; ++i) weights_[tap * channels_ + i] *= filter.scale[i];
  }
}

int64_t DepthwiseFilter::slices() const {
  return std::max<int64_t>(1, (channels_ + kSliceChannels / 2) / kSliceChannels);
}

Range DepthwiseFilter::ChannelsOf(int64_t slice) const {
  return {slice * kSliceChannels, slice + 1 == slices() ? channels_ : (slice + 1) * kSliceChannels};
}

DepthwiseSlice DepthwiseFilter::SliceOf(const Convolution& convolution, Range channels) const {
  return {.window = &convolution.window,
          .input = convolution.input + channels.first,
          .input_stride = channels_,
          .input_lines = std::numeric_limits<int64_t>::max(),
          .weights = weights_.data() + channels.first,
          .output = convolution.output + channels.first,
          .first_pixel = 0,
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
  ParallelShares(window.output_lines() * per_line, cycles, [&](int64_t begin, int64_t end) {
    for (; begin < end; begin += kBandStrips) {
      const Range band = {begin, std::min(end, begin + kBandStrips)};
      for (int64_t i = 0; i < slices(); ++i) {
        strips_(SliceOf(convolution, ChannelsOf(i)), band);
      }
      finish(pixel_of(band.first), pixel_of(band.last));
    }
  });
}

}  // namespace headrace::simd
