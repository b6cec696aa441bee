#pragma once

#include "headrace/simd/convolution.h"

namespace headrace::simd {

// A depthwise convolution of images with two axes, and a pointwise one before it, after it, or both. The wide images
// between them exist only a few lines at a time, in the cache.
struct SeparableFilter {
  // The convolution's window is the depthwise one, and its epilogue follows the last stage.
  void Apply(const Convolution& convolution) const;

  const DirectFilter* expansion = nullptr;
  const DepthwiseFilter* depthwise = nullptr;
  const DirectFilter* projection = nullptr;
  // These have no residual. The second is only used before a projection.
  Epilogue after_expansion = {};
  Epilogue after_depthwise = {};
};

}  // namespace headrace::simd
