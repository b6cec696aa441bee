#pragma once

#include "headrace/simd/tile.h"

// Functions of float32.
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

enum class Binary { kPower, kAtan2 };
Tile BinaryTile(Binary op);

inline constexpr double kSeluScale = 1.0507009873554804934;
inline constexpr double kSeluFloor = 1.7580993408473768599;

}  // namespace headrace::simd
