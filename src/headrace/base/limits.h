#pragma once

#include <cstdint>

namespace headrace {

// Shapes are stored inline, so that a tensor costs no allocation for its shape.
inline constexpr int kMaxRank = 12;

// Functions calling functions, whether inlined or at run time. It keeps runaway recursion within a thread's stack.
inline constexpr int kMaxCallDepth = 200;

// Nodes in one program after inlining, which a few functions that each call the next twice would otherwise explode.
inline constexpr int64_t kMaxProgramNodes = 4'000'000;

// Inputs or outputs of one node.
inline constexpr int64_t kMaxNodeArity = 1'000'000;

// One CSV record. An unclosed quote would otherwise pull the whole file into memory.
inline constexpr int64_t kMaxRecordBytes = int64_t{64} << 20;

// The largest single allocation: the machine's memory.
int64_t MaxTensorBytes();

}  // namespace headrace
