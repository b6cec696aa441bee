#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "headrace/base/export.h"

namespace headrace {

// A counted reference to uninitialised, 64-byte aligned memory. Freed memory goes to a cache of the freeing thread,
// so that a run in a steady state neither calls malloc nor faults pages in.
class HEADRACE_API Buffer {
 public:
  using Owners = std::vector<std::shared_ptr<const void>>;
  static constexpr size_t kAlignment = 64;

  Buffer() = default;
  // Throws RESOURCE_EXHAUSTED past MaxTensorBytes().
  explicit Buffer(int64_t bytes);
  Buffer(const Buffer& other) : header_(other.header_) {
    if (header_ != nullptr) header_->references.fetch_add(1, std::memory_order_relaxed);
  }
  Buffer(Buffer&& other) noexcept : header_(std::exchange(other.header_, nullptr)) {}
  Buffer& operator=(Buffer other) noexcept {
    std::swap(header_, other.header_);
    return *this;
  }
  ~Buffer() {
    if (header_ != nullptr) Release();
  }

  explicit operator bool() const { return header_ != nullptr; }
  std::byte* data() const { return reinterpret_cast<std::byte*>(header_) + kAlignment; }
  bool unique() const { return header_ != nullptr && header_->references.load(std::memory_order_acquire) == 1; }

  // What the contents point into. It is released with the buffer.
  Owners& owners() const { return header_->owners; }

 private:
  struct Header {
    std::atomic<int32_t> references{1};
    int32_t size_class = 0;
    Header* next_free = nullptr;
    Owners owners;
  };
  class Cache;

  void Release() noexcept;

  Header* header_ = nullptr;
};

// Uninitialised temporary memory for a kernel or one of its tasks. T is trivially copyable.
template <class T>
class Scratch {
 public:
  explicit Scratch(int64_t size) : buffer_(ByteSize(size)), size_(size) {}

  T* data() const { return reinterpret_cast<T*>(buffer_.data()); }
  size_t size() const { return size_; }
  T* begin() const { return data(); }
  T* end() const { return data() + size_; }
  T& operator[](int64_t i) const { return data()[i]; }

 private:
  static int64_t ByteSize(int64_t size) {
    int64_t bytes = 0;
    return __builtin_mul_overflow(size, sizeof(T), &bytes) ? INT64_MAX : bytes;
  }

  Buffer buffer_;
  int64_t size_;
};

}  // namespace headrace
