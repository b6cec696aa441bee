#pragma once

#include <cstdint>

#include "headrace/simd/tile.h"

namespace headrace::simd {

// (x - mean) / sqrt(variance + epsilon) * scale + offset, for each of `rows` rows of `columns` > 0 floats.
// The scale and the offset go by column. `out` may be `in`.
using LayerNormRows = void (*)(const float* in, float* out, int64_t rows, int64_t columns, const float* scale,
                               const float* offset, float epsilon);
LayerNormRows FindLayerNorm();

// x times the normal distribution function of x, or of its approximation by tanh.
Tile GeluTile(bool approximate);

// That approximation is (1 + tanh(kGeluSlope * (x + kGeluCubic * x^3))) / 2.
inline constexpr float kGeluSlope = 0.7978845608F;
inline constexpr float kGeluCubic = 0.044715F;

}  // namespace headrace::simd
