#pragma once

// Include this before any Highway header. It limits the targets to those of Isa.
#if defined(__x86_64__)
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_EMU128 | HWY_SCALAR))
#else
#define HWY_COMPILE_ONLY_STATIC
#endif

#include "headrace/simd/isa.h"

// The function or object `name` of the namespace HWY_NAMESPACE, for the current instruction set.
#if defined(__x86_64__)
#define HEADRACE_FOR_CURRENT_ISA(name)                                             \
  (::headrace::simd::CurrentIsa() == ::headrace::simd::Isa::kAvx512 ? N_AVX3::name \
   : ::headrace::simd::CurrentIsa() == ::headrace::simd::Isa::kAvx2 ? N_AVX2::name \
                                                                    : HWY_STATIC_DISPATCH(name))
#else
#define HEADRACE_FOR_CURRENT_ISA(name) HWY_STATIC_DISPATCH(name)
#endif
