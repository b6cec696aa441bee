#include "headrace/simd/isa.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "headrace/base/error.h"

namespace headrace::simd {
namespace {

constexpr int kUnchosen = -1;
std::atomic<int> current{kUnchosen};

Isa Choose() {
  const std::vector<Isa> supported = SupportedIsas();
  const char* name = std::getenv("HEADRACE_ISA");
  // The AVX-512 code has never run, and a wrong result is worse than a slower one. It is to become the default once
  // `make test` and the conformance cases have passed with it.
  if (name == nullptr || *name == '\0') return std::min(supported.back(), Isa::kAvx2);
  const auto found = std::ranges::find(supported, name, [](Isa isa) { return ToString(isa); });
  if (found == supported.end()) {
    throw InvalidArgument("HEADRACE_ISA is ", Quote(name), ", but this CPU offers ", StrJoin(supported));
  }
  return *found;
}

}  // namespace

std::string_view ToString(Isa isa) {
  if (isa == Isa::kBaseline) return "baseline";
  return isa == Isa::kAvx2 ? "avx2" : "avx512";
}

// Highway has its own detection, but in a shared library that calibrates a timer as it loads.
std::vector<Isa> SupportedIsas() {
  std::vector<Isa> supported = {Isa::kBaseline};
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2") ||
      !__builtin_cpu_supports("pclmul")) {
    return supported;
  }
  supported.push_back(Isa::kAvx2);
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw")) {
    supported.push_back(Isa::kAvx512);
  }
#endif
  return supported;
}

Isa CurrentIsa() {
  if (current.load(std::memory_order_relaxed) == kUnchosen) ChooseIsa();
  return static_cast<Isa>(current.load(std::memory_order_relaxed));
}

void ChooseIsa() { current.store(static_cast<int>(Choose()), std::memory_order_relaxed); }

}  // namespace headrace::simd
