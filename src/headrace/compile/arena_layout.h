#pragma once

#include <cstdint>
#include <span>

namespace headrace {

// Memory that is in use from one instruction to another, both included.
struct ArenaBlock {
  int64_t bytes = 0;
  int first = 0;
  int last = 0;
  int64_t offset = 0;
};

// Gives each block an aligned offset, so that two in use at once never overlap, and returns the bytes that all need.
// A block takes the lowest gap that fits, which keeps a run in memory that it has just touched.
int64_t LayOutArena(std::span<ArenaBlock> blocks);

}  // namespace headrace
