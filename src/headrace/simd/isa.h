#pragma once

#include <string_view>
#include <vector>

namespace headrace::simd {

// The instruction sets that vector code is compiled for. On Arm the baseline is NEON.
enum class Isa { kBaseline, kAvx2, kAvx512 };

// As HEADRACE_ISA spells it: baseline, avx2 or avx512.
std::string_view ToString(Isa isa);

// Those that this CPU runs, the best last.
std::vector<Isa> SupportedIsas();

// Takes the one that HEADRACE_ISA names, or else the best up to AVX2. Throws if the CPU has none of that name.
// Each new session calls it. Kernels that exist keep the code that they were made with.
void ChooseIsa();

Isa CurrentIsa();

}  // namespace headrace::simd
