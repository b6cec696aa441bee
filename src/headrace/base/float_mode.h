#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace headrace {

// Flushes denormals to zero and rounds to nearest, as TensorFlow does in a run, until the end of the scope.
class ScopedFloatMode {
 public:
  ScopedFloatMode() : saved_(Read()) {
    if (Wanted() != saved_) Write(Wanted());
  }
  ~ScopedFloatMode() {
    if (Wanted() != saved_) Write(saved_);
  }
  ScopedFloatMode(const ScopedFloatMode&) = delete;
  ScopedFloatMode& operator=(const ScopedFloatMode&) = delete;

 private:
#if defined(__x86_64__)
  static constexpr uint64_t kSet = 0x9FC0;  // flush to zero, denormals are zero, and no exception traps
  static constexpr uint64_t kRounding = 0x6000;
  static uint64_t Read() { return _mm_getcsr(); }
  static void Write(uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#else
  static constexpr uint64_t kSet = uint64_t{1} << 24;  // FPCR.FZ
  static constexpr uint64_t kRounding = uint64_t{3} << 22;
  static uint64_t Read() {
    uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void Write(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#endif
  uint64_t Wanted() const { return (saved_ & ~kRounding) | kSet; }

  uint64_t saved_;
};

}  // namespace headrace
