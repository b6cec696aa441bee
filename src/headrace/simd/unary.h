#pragma once

#include "headrace/simd/tile.h"

namespace headrace::simd {

enum class Unary { kExp, kLog, kSqrt, kRsqrt, kSigmoid, kTanh };

// A function of float32.
Tile UnaryTile(Unary op);

}  // namespace headrace::simd
