#pragma once

#include "headrace/simd/tile.h"
#include "headrace/tensor/data_type.h"

// Each function gives an empty tile for a type that it has no vector code for.
namespace headrace::simd {

// For float, double, the complex types and the integers, which wrap around. A NaN in either operand gives a NaN.
// Bool and the quantized types count as the integers that they are stored as.
enum class Arithmetic {
  kAdd,
  kSubtract,
  kMultiply,
  kMaximum,
  kMinimum,
  kSquaredDifference,
  kDivide,  // Not for integers.
  kSquare,  // It has one operand.
};
Tile ArithmeticTile(Arithmetic op, DataType type);

// For the same types but the complex ones. The result is bool.
enum class Comparison { kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual };
Tile ComparisonTile(Comparison op, DataType type);

// For integers and bool.
enum class Bitwise { kAnd, kOr, kXor };
Tile BitwiseTile(Bitwise op, int64_t element_size);

// (condition, then, otherwise), for elements of any size.
Tile SelectTile(int64_t element_size);

}  // namespace headrace::simd
