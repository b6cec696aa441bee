#pragma once

#include <variant>

#include "headrace/ops/nn/window_spec.h"
#include "headrace/simd/convolution.h"
#include "headrace/tensor/tensor.h"

namespace headrace {

// What the shape rules of all convolutions share: checks `filter` against `input`, and returns the result's shape.
// A depthwise filter is [spatial..., channels, multiplier], and any other [spatial..., inputs of a group, outputs].
PartialShape ConvolvedShape(ShapeContext& c, const WindowSpec& spec, const PartialShape& input,
                            const PartialShape& filter, bool depthwise);

// The number of spatial axes of a convolution, which its strides give.
int SpatialRankOf(const Attrs& attrs);

// A filter of float, double or int32, ready to be applied to channels-last images by the method that suits it.
class Convolver {
 public:
  // The filter is [taps, inputs of a group, outputs]. `scale` is empty, or has a factor for each output of a float one.
  Convolver(const Tensor& filter, int64_t groups, std::span<const float> scale = {});

  int64_t groups() const { return groups_; }

  // The epilogue is only for float.
  void Apply(const simd::Window& window, const Tensor& input, Tensor& output, const simd::Epilogue& epilogue,
             simd::FinishRows finish) const;

 private:
  int64_t groups_;
  int64_t outputs_;
  std::variant<Tensor, simd::DirectFilter, simd::DepthwiseFilter> filter_;
};

// Any filter as [taps, inputs of a group, outputs].
Tensor FlatFilter(const Tensor& filter, bool depthwise);

simd::Filter FloatFilter(const Tensor& flat, int64_t groups, std::span<const float> scale);

}  // namespace headrace
