#include "headrace/simd/softmax.h"

#include <algorithm>
#include <cmath>

#include "headrace/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/simd/softmax.cc"
#include <hwy/foreach_target.h>

#include "headrace/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::simd::HWY_NAMESPACE {
namespace {

// Rows shorter than this leave most lanes idle, so several share each vector of exponentials instead.
constexpr int64_t kNarrow = 16;

void NarrowRows(const float* in, float* out, int64_t rows, int64_t columns, bool logarithm) {
  constexpr int64_t kRowsAtOnce = 32;
  HWY_ALIGN std::array<float, kRowsAtOnce * kNarrow + kLanes> powers;
  for (int64_t first = 0; first < rows; first += kRowsAtOnce) {
    const int64_t count = std::min(kRowsAtOnce, rows - first) * columns;
    const float* x = in + first * columns;
    float* y = out + first * columns;
    for (int64_t row = 0; row < count; row += columns) {
      float most = x[row];
      for (int64_t i = row + 1; i < row + columns; ++i) most = std::max(most, x[i]);
      for (int64_t i = row; i < row + columns; ++i) powers[i] = y[i] = x[i] - most;
    }
    hn::StoreU(Splat(0), kF, powers.data() + count);
    for (int64_t i = 0; i < count; i += kLanes) hn::Store(Exp(hn::Load(kF, &powers[i])), kF, &powers[i]);
    for (int64_t row = 0; row < count; row += columns) {
      float sum = 0;
      for (int64_t i = row; i < row + columns; ++i) sum += powers[i];
      const float term = logarithm ? std::log(sum) : 1 / sum;
      for (int64_t i = row; i < row + columns; ++i) y[i] = logarithm ? y[i] - term : powers[i] * term;
    }
  }
}

// The row is at least one vector long, so its end is one more vector that overlaps the one before.
void WideRow(const float* x, float* y, int64_t columns, bool logarithm) {
  const int64_t whole = columns / kLanes * kLanes;
  const Floats end = hn::LoadU(kF, x + columns - kLanes);
  Floats most = end;
  for (int64_t i = 0; i < whole; i += kLanes) most = hn::Max(most, hn::LoadU(kF, x + i));
  most = hn::MaxOfLanes(kF, most);

  const Floats end_powers = Exp(hn::Sub(end, most));
  Floats sum = hn::IfThenZeroElse(hn::FirstN(kF, kLanes - (columns - whole)), end_powers);
  for (int64_t i = 0; i < whole; i += kLanes) {
    const Floats shifted = hn::Sub(hn::LoadU(kF, x + i), most);
    const Floats powers = Exp(shifted);
    sum = hn::Add(sum, powers);
    hn::StoreU(logarithm ? shifted : powers, kF, y + i);
  }
  sum = hn::SumOfLanes(kF, sum);

  const Floats scale = logarithm ? Splat(1) : hn::Div(Splat(1), sum);
  const Floats offset = logarithm ? hn::Neg(Log(sum)) : Splat(0);
  for (int64_t i = 0; i < whole; i += kLanes) hn::StoreU(hn::MulAdd(hn::LoadU(kF, y + i), scale, offset), kF, y + i);
  hn::StoreU(hn::MulAdd(logarithm ? hn::Sub(end, most) : end_powers, scale, offset), kF, y + columns - kLanes);
}

}  // namespace

void Softmax(const float* in, float* out, int64_t rows, int64_t columns, bool logarithm) {
  if (columns < kNarrow) {
    NarrowRows(in, out, rows, columns, logarithm);
    return;
  }
  for (int64_t row = 0; row < rows; ++row) WideRow(in + row * columns, out + row * columns, columns, logarithm);
}

}  // namespace headrace::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::simd {

SoftmaxRows FindSoftmax() { return HEADRACE_FOR_CURRENT_ISA(Softmax); }

}  // namespace headrace::simd
#endif
