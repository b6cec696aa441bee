#include "headrace/simd/unary.h"

#include "headrace/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/simd/unary.cc"
#include <hwy/foreach_target.h>

#include "headrace/simd/loops-inl.h"
#include "headrace/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::simd::HWY_NAMESPACE {
namespace {

HWY_INLINE Floats Sqrt(Floats x) { return hn::Sqrt(x); }
HWY_INLINE Floats Rsqrt(Floats x) { return hn::Div(Splat(1), hn::Sqrt(x)); }

}  // namespace

Tile FindUnary(Unary op) {
  switch (op) {
    case Unary::kExp:
      return {VectorLoop<Exp>, 0, 1.5F};
    case Unary::kLog:
      return {VectorLoop<Log>, 0, 2};
    case Unary::kSqrt:
      return {VectorLoop<Sqrt>, 0, 1};
    case Unary::kRsqrt:
      return {VectorLoop<Rsqrt>, 0, 1.5F};
    case Unary::kSigmoid:
      return {VectorLoop<Sigmoid>, 0, 2};
    case Unary::kTanh:
      return {VectorLoop<Tanh>, 0, 2};
  }
  return {};
}

}  // namespace headrace::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::simd {

Tile UnaryTile(Unary op) { return HEADRACE_FOR_CURRENT_ISA(FindUnary)(op); }

}  // namespace headrace::simd
#endif
