#pragma once

#include <cstdint>

namespace headrace::simd {

// Softmax, or its logarithm, of each of `rows` rows of `columns` > 0 floats. `out` may be `in`.
using SoftmaxRows = void (*)(const float* in, float* out, int64_t rows, int64_t columns, bool logarithm);
SoftmaxRows FindSoftmax();

}  // namespace headrace::simd
