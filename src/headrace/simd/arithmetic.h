#pragma once

#include "headrace/simd/tile.h"
#include "headrace/tensor/data_type.h"

// Each function gives an empty tile for a type that it has no vector code for.
namespace headrace::simd {

// For float, double and the integers, which wrap around. A NaN in either operand gives a NaN.
enum class Arithmetic { kAdd, kSubtract, kMultiply, kMaximum, kMinimum, kSquaredDifference, kDivide /* floats only */ };
Tile ArithmeticTile(Arithmetic op, DataType type);

// For the same types and bool. The result is bool.
enum class Comparison { kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual };
Tile ComparisonTile(Comparison op, DataType type);

// (condition, then, otherwise), for elements of any size.
Tile SelectTile(int64_t element_size);

}  // namespace headrace::simd
