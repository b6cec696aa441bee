#pragma once

#include <cstdint>

#include "headrace/base/function_ref.h"

namespace headrace {

// ParallelFor in which each thread starts on the same part of the range every time, and only then helps the others.
// In a chain of loops over the same rows, a thread then reads what it wrote itself, rather than another core's cache.
void ParallelShares(int64_t count, double cycles_each, FunctionRef<void(int64_t, int64_t)> body);

}  // namespace headrace
