#pragma once

#include <cstdint>
#include <span>

#include "headrace/simd/window.h"

namespace headrace::simd {

// Neighbouring windows of a pooling, as Window::ForEachRun gives them.
template <class T>
struct PoolRun {
  const T* input;
  std::span<const Tap> taps;
  int64_t stride;  // In pixels.
  int64_t channels;
  T* output;
  int64_t count;
};

// x / (bias + alpha * s) ^ beta, where s sums the squares within `radius` channels of x.
struct LocalResponse {
  int64_t radius;
  float bias;
  float alpha;
  float beta;
};

struct PoolingCode {
  // A NaN in a window is its maximum.
  void (*maximum)(const PoolRun<float>& run);
  void (*mean)(const PoolRun<float>& run);
  void (*normalize)(const LocalResponse& response, const float* in, float* out, int64_t pixels, int64_t channels);
};

const PoolingCode& FindPoolingCode();

}  // namespace headrace::simd
