#pragma once

#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "headrace/tensor/tensor.h"

namespace headrace {

// Bytes for many strings, in a few blocks that never move.
class HEADRACE_API StringHeap {
 public:
  explicit StringHeap(int64_t expected_bytes = 0) : next_block_bytes_(expected_bytes) {}

  char* Allocate(size_t size) {
    if (size > left_) Grow(size);
    left_ -= size;
    return std::exchange(next_, next_ + size);
  }

  std::string_view Copy(std::string_view text) {
    if (text.empty()) return {};
    return {static_cast<char*>(std::memcpy(Allocate(text.size()), text.data(), text.size())), text.size()};
  }

 private:
  void Grow(size_t size);

  std::vector<Buffer> blocks_;
  char* next_ = nullptr;
  size_t left_ = 0;
  int64_t next_block_bytes_;
};

// Gives the elements of an owned string tensor bytes of their own, with no allocation per element.
// A writer serves one thread; several threads may each have one on the same tensor.
class HEADRACE_API StringWriter {
 public:
  explicit StringWriter(Tensor& tensor, int64_t expected_bytes = 0);

  void Set(int64_t i, std::string_view text) { elements_[i] = heap_->Copy(text); }

  // Makes element i `size` bytes long and returns those bytes to fill.
  char* Allocate(int64_t i, size_t size) {
    char* bytes = heap_->Allocate(size);
    elements_[i] = {bytes, size};
    return bytes;
  }

 private:
  std::span<std::string_view> elements_;
  StringHeap* heap_;
};

}  // namespace headrace
