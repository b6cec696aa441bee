#pragma once

#include <cstdint>
#include <limits>

namespace headrace {

struct CompileOptions {
  // Off gives the plain path, the oracle of the optimised one: nodes are inlined and lowered, and nothing else.
  bool optimize = true;
  // Rules stop applying after this many have, which finds a faulty one by bisection.
  int64_t max_rewrites = std::numeric_limits<int64_t>::max();
};

}  // namespace headrace
