#pragma once

#include <bit>
#include <cstddef>

#include "headrace/base/small_copy.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {

// Whether DispatchSize takes this size.
constexpr bool IsElementSize(int64_t size) { return size <= 16 && std::has_single_bit(static_cast<uint64_t>(size)); }

// Calls `visit(move)` with a function move(from, to) that copies `width` bytes, in one instruction if an element could
// be that wide. For loops that move many pieces of one width.
template <class Visit>
void WithFixedMove(int64_t width, const Visit& visit) {
  if (IsElementSize(width)) {
    DispatchSize(width, [&]<class T>() {
      visit([](const std::byte* from, std::byte* to) { std::memcpy(to, from, sizeof(T)); });
    });
  } else {
    visit([width](const std::byte* from, std::byte* to) { CopyBytes(from, to, width); });
  }
}

}  // namespace headrace
