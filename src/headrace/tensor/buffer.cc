#include "headrace/tensor/buffer.h"

#include <sys/mman.h>

#include <array>
#include <bit>
#include <cstdlib>

#include "headrace/base/error.h"
#include "headrace/base/limits.h"

namespace headrace {
namespace {

#if defined(__SANITIZE_ADDRESS__)
// With no cache and no rounding, the sanitizer sees every overrun and every use after a release.
constexpr int64_t kCacheBytes = 0;
#else
constexpr int64_t kCacheBytes = int64_t{32} << 20;
#endif
constexpr int64_t kLargestCached = kCacheBytes / 2;
constexpr int kUncached = -1;
constexpr int kSizeClasses = 80;

// Four classes to each doubling from 256 bytes on, so that at most a fifth of a buffer is waste.
constexpr int64_t ClassBytes(int size_class) { return int64_t{4 + size_class % 4} << (6 + size_class / 4); }

constexpr int SizeClass(int64_t bytes) {
  if (bytes <= ClassBytes(0)) return 0;
  const int shift = static_cast<int>(std::bit_width(static_cast<uint64_t>(bytes - 1))) - 3;
  return 4 * (shift - 6) + static_cast<int>((bytes - 1) >> shift) - 3;
}

static_assert(SizeClass(257) == 1 && SizeClass(512) == 4 && ClassBytes(SizeClass(1025)) == 1280);
static_assert(SizeClass(kLargestCached) < kSizeClasses);

// Huge pages spare a large tensor most of its page faults and TLB misses.
void AdviseHugePages(void* memory, size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  if (std::align(kHugePage, kHugePage, memory, bytes) != nullptr) {
    madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
}

}  // namespace

class Buffer::Cache {
 public:
  // Null while the thread is ending, when other destructors may still release buffers.
  static Cache* OfThisThread() {
    static thread_local Cache cache;
    return closed ? nullptr : &cache;
  }

  ~Cache() {
    Clear();
    closed = true;
  }

  Header* Take(int size_class) {
    Header* header = free_[size_class];
    if (header == nullptr) return nullptr;
    free_[size_class] = header->next_free;
    bytes_ -= ClassBytes(size_class);
    header->references.store(1, std::memory_order_relaxed);
    return header;
  }

  void Put(Header* header) {
    // Starting over drops the sizes that are no longer in use.
    if (bytes_ + ClassBytes(header->size_class) > kCacheBytes) Clear();
    header->next_free = std::exchange(free_[header->size_class], header);
    bytes_ += ClassBytes(header->size_class);
  }

  static void Free(Header* header) {
    header->~Header();
    std::free(header);
  }

 private:
  void Clear() {
    for (Header*& head : free_) {
      while (head != nullptr) Free(std::exchange(head, head->next_free));
    }
    bytes_ = 0;
  }

  static inline thread_local bool closed = false;
  std::array<Header*, kSizeClasses> free_{};
  int64_t bytes_ = 0;
};

Buffer::Buffer(int64_t bytes) {
  static_assert(sizeof(Header) <= kAlignment);
  int size_class = kUncached;
  if (bytes >= 0 && bytes < kLargestCached) {
    size_class = SizeClass(bytes);
    if (Cache* cache = Cache::OfThisThread()) header_ = cache->Take(size_class);
    if (header_ != nullptr) return;
    bytes = ClassBytes(size_class);
  } else if (bytes < 0 || bytes > MaxTensorBytes()) {
    throw ResourceExhausted("a tensor needs ", bytes, " bytes, and this machine has ", MaxTensorBytes());
  }
  void* allocation = nullptr;
  if (posix_memalign(&allocation, kAlignment, kAlignment + bytes) != 0) {
    throw ResourceExhausted("out of memory for a tensor of ", bytes, " bytes");
  }
  AdviseHugePages(allocation, bytes);
  header_ = new (allocation) Header;
  header_->size_class = size_class;
}

void Buffer::Release() noexcept {
  if (!unique() && header_->references.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  header_->owners.clear();
  Cache* cache = header_->size_class == kUncached ? nullptr : Cache::OfThisThread();
  if (cache != nullptr) {
    cache->Put(header_);
  } else {
    Cache::Free(header_);
  }
}

}  // namespace headrace
