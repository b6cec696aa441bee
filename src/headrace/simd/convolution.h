#pragma once

#include <cstdint>
#include <vector>

#include "headrace/simd/arithmetic.h"
#include "headrace/simd/gemm.h"
#include "headrace/simd/window.h"

// Float32 convolutions of channels-last images. Each class is a filter, laid out once for one method.
namespace headrace::simd {

// Weights as [taps, inputs, outputs]. Each group of outputs sees its own `inputs` channels of the image.
struct Filter {
  int64_t channels() const { return inputs * groups; }

  const float* weights = nullptr;
  int64_t taps = 1;
  int64_t inputs = 1;
  int64_t outputs = 1;
  int64_t groups = 1;
  const float* scale = nullptr;  // By output, if there is one. It multiplies the weights.
};

// What a filter is applied to. The rows that the epilogue and FinishRows speak of are the output's pixels.
struct Convolution {
  Window window;
  const float* input = nullptr;
  float* output = nullptr;
  Epilogue epilogue = {};
};

// A filter with few outputs is applied by inner products, if it has enough inputs for that to pay.
inline constexpr int kMostNarrowOutputs = 4;
inline constexpr int kFewestNarrowInputs = 8;
// `columns` is the right-hand side transposed.
using NarrowProduct = void (*)(const Product& product, const float* columns, int64_t depth);
NarrowProduct FindNarrowProduct(int64_t columns);

// Any filter, as matrix products whose rows are the windows, read where they lie.
class DirectFilter {
 public:
  explicit DirectFilter(const Filter& filter);

  void Apply(const Convolution& convolution, FinishRows finish) const;
  // For a pointwise filter of one group, where each image is one line: multiplies the input by `gates`, which has a
  // factor for each image and channel.
  void ApplyGated(const Convolution& convolution, const float* gates, FinishRows finish) const;
  // Of the first group, as [taps * inputs, outputs].
  const PackedMatrix& weights() const { return groups_[0]; }

 private:
  int64_t inputs_;
  std::vector<PackedMatrix> groups_;
  Tile gate_ = ArithmeticTile(Arithmetic::kMultiply, DataType::kFloat);
  NarrowProduct narrow_product_ = nullptr;
  std::vector<float> narrow_columns_;
};

// Neighbouring pixels that the depthwise kernel sums at once. With a row of the filter they fill 16 registers.
inline constexpr int kStripPixels = 7;

// Channels that it covers at a time, so that the lines under its window stay in L1. The last slice of a filter may have
// up to half as many more, so that none is narrower than a vector.
inline constexpr int64_t kSliceChannels = 64;

// Some channels of a depthwise convolution. The pointers are at the first of them; strides are from pixel to pixel.
struct DepthwiseSlice {
  const Window* window;
  const float* input;
  int64_t input_stride;
  int64_t input_lines;  // Line i is at i % input_lines, so that the input can be a ring.
  const float* weights;
  float* output;
  int64_t first_pixel;  // The one that `output` and the epilogue point at.
  int64_t stride;       // Of the output, and of the weights' taps.
  int64_t channels;
  Epilogue epilogue;
};

// Computes a range of strips. Each line of the output is cut into strips, of which the last may be short.
using DepthwiseStrips = void (*)(const DepthwiseSlice& slice, Range strips);
DepthwiseStrips FindDepthwise();

// A filter with one input and one output in each group.
class DepthwiseFilter {
 public:
  explicit DepthwiseFilter(const Filter& filter);

  void Apply(const Convolution& convolution, FinishRows finish) const;

  // Its parts, for a caller that has the images a few lines at a time.
  int64_t channels() const { return channels_; }
  int64_t slices() const;
  Range ChannelsOf(int64_t slice) const;
  DepthwiseSlice SliceOf(const Convolution& convolution, Range channels) const;
  void Apply(const DepthwiseSlice& slice, Range strips) const { strips_(slice, strips); }

 private:
  DepthwiseStrips strips_ = FindDepthwise();
  int64_t channels_;
  std::vector<float> weights_;
};

}  // namespace headrace::simd
