#include "headrace/simd/philox.h"

#include "headrace/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/simd/philox.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::simd::HWY_NAMESPACE {

// The compiler gives each lane a block.
void FillWords(Philox generator, int64_t blocks, uint32_t* words) {
  for (int64_t i = 0; i < blocks; ++i) {
    const Philox::Block block = generator.Skipped(i).Current();
    for (int k = 0; k < 4; ++k) words[4 * i + k] = block[k];
  }
}

}  // namespace headrace::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::simd {

PhiloxFill FindPhiloxFill() { return HEADRACE_FOR_CURRENT_ISA(FillWords); }

}  // namespace headrace::simd
#endif
