#pragma once

#include "headrace/ops/elementwise/chain.h"

namespace headrace {

// The sum of two tensors of a type. Throws UNIMPLEMENTED if it has none.
Chain SumChain(DataType type);

}  // namespace headrace
