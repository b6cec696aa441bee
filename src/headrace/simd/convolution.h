#pragma once

#include <cstdint>
#include <vector>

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

// Any filter, as matrix products whose rows are the windows, read where they lie.
class DirectFilter {
 public:
  explicit DirectFilter(const Filter& filter);

  void Apply(const Convolution& convolution, FinishRows finish) const;
  // Of the first group, as [taps * inputs, outputs].
  const PackedMatrix& weights() const { return groups_[0]; }

 private:
  int64_t inputs_;
  std::vector<PackedMatrix> groups_;
};

// Neighbouring pixels that the depthwise kernel sums at once. With a row of the filter they fill 16 registers.
inline constexpr int kStripPixels = 7;

// Some channels of a depthwise convolution. The pointers are at the first of them; strides are from pixel to pixel.
struct DepthwiseSlice {
  const Window* window;
  const float* input;
  int64_t input_stride;
  int64_t input_lines;  // Line i is at i % input_lines, so that the input can be a ring.
  const float* weights;
  float* output;
  int64_t stride;  // Of the output, and of the weights' taps.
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
  // The same on the image expand(input * expansion), of which only a few lines and channels exist at a time. It has
  // two spatial axes, and `expand` has no residual.
  void ApplyToExpanded(const Convolution& convolution, const PackedMatrix& expansion, const Epilogue& expand) const;

 private:
  DepthwiseSlice SliceOf(const Convolution& convolution, Range channels) const;

  DepthwiseStrips strips_ = FindDepthwise();
  int64_t channels_;
  std::vector<float> weights_;
};

}  // namespace headrace::simd
