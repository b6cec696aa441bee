#include "headrace/compile/arena_layout.h"

#include <algorithm>
#include <vector>

#include "headrace/base/arithmetic.h"
#include "headrace/tensor/buffer.h"

namespace headrace {

int64_t LayOutArena(std::span<ArenaBlock> blocks) {
  std::vector<ArenaBlock*> by_start;
  for (ArenaBlock& block : blocks) by_start.push_back(&block);
  std::ranges::stable_sort(by_start, {}, &ArenaBlock::first);

  std::vector<const ArenaBlock*> live;  // By offset.
  int64_t total = 0;
  for (ArenaBlock* block : by_start) {
    std::erase_if(live, [&](const ArenaBlock* other) { return other->last < block->first; });
    // Even an empty block gets an address of its own, since a kernel may tell tensors apart by theirs.
    block->bytes = RoundUp(std::max<int64_t>(block->bytes, 1), Buffer::kAlignment);
    block->offset = 0;
    auto next = live.begin();
    for (; next != live.end() && (*next)->offset - block->offset < block->bytes; ++next) {
      block->offset = (*next)->offset + (*next)->bytes;
    }
    live.insert(next, block);
    total = std::max(total, CheckedAdd(block->offset, block->bytes));
  }
  return total;
}

}  // namespace headrace
