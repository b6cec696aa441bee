#pragma once

#include "headrace/simd/tile.h"

// Functions of float32, unless they say otherwise.
namespace headrace::simd {

enum class Unary {
  kAbs,
  kNegate,
  kSign,
  kFloor,
  kCeil,
  kRound,
  kReciprocal,
  kSqrt,
  kRsqrt,
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kSin,
  kCos,
  kTan,
  kAsin,
  kAcos,
  kAtan,
  kSinh,
  kCosh,
  kTanh,
  kAtanh,
  kErf,
  kErfc,
  kSigmoid,
  kElu,
  kSelu,
  kSoftplus,
  kSoftsign,
  kLeakyRelu,  // The tile's parameter is the slope below zero.
};
Tile UnaryTile(Unary op);

// Only the commonest have vector code for doubles. The tile is empty for the others.
Tile UnaryTileOfDoubles(Unary op);

Tile PowerTile();
Tile Atan2Tile();
// (x, low, factor, zero) -> floor((x - low) * factor - zero + 1/2), or the same with a division by the factor.
Tile GridLevelTile(bool divide);
// From complex64.
Tile ComplexSizeTile();

inline constexpr double kSeluScale = 1.0507009873554804934;
inline constexpr double kSeluFloor = 1.7580993408473768599;

}  // namespace headrace::simd
