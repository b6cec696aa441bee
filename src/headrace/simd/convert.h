#pragma once

#include "headrace/simd/tile.h"
#include "headrace/tensor/data_type.h"

namespace headrace::simd {

// Converts between the types that models mostly mix (float, double, int32, int64, uint8, bool), and between float and
// the 16-bit floats. Empty for any other pair.
Tile ConvertTile(DataType from, DataType to);

}  // namespace headrace::simd
