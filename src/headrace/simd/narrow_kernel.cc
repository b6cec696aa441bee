// Products with too few columns to fill a vector. Their vectors run along the depth instead.

#include <algorithm>

#include "headrace/simd/convolution.h"
#include "headrace/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/simd/narrow_kernel.cc"
#include <hwy/foreach_target.h>

#include "headrace/simd/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::simd::HWY_NAMESPACE {
namespace {

HWY_INLINE void StoreSum(const Product& product, int64_t row, int column, Floats terms) {
  const Epilogue& epilogue = product.epilogue;
  float sum = hn::GetLane(hn::SumOfLanes(kF, terms));
  if (epilogue.bias != nullptr) sum += epilogue.bias[column];
  if (epilogue.residual != nullptr) sum += epilogue.residual[row * epilogue.residual_stride + column];
  product.c[row * product.c_stride + column] = std::min(std::max(sum, epilogue.lowest), epilogue.highest);
}

template <int kRows, int kColumns>
void MultiplyColumns(const Product& product, const float* columns, int64_t depth) {
  const int64_t length = product.pieces != nullptr ? product.piece_depth : depth;
  const int64_t whole = length / kLanes * kLanes;
  const auto overlap = hn::FirstN(kF, kLanes - (length - whole));
  for (int64_t first = 0; first < product.rows; first += kRows) {
    std::array<std::array<Floats, kColumns>, kRows> sums;
    for (auto& row : sums) row.fill(hn::Zero(kF));
    for (int64_t piece = 0, start = 0; start < depth; ++piece, start += length) {
      std::array<const float*, kRows> a;
      HEADRACE_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const int64_t row = std::min(first + r, product.rows - 1);
        a[r] = product.pieces != nullptr ? product.pieces[piece * product.a_stride + row]
                                         : product.a + row * product.a_stride;
      }
      const auto add_terms = [&](const auto& load) HWY_ATTR {
        HEADRACE_UNROLL
        for (int r = 0; r < kRows; ++r) {
          const Floats x = load(a[r]);
          HEADRACE_UNROLL
          for (int n = 0; n < kColumns; ++n) sums[r][n] = hn::MulAdd(x, load(columns + n * depth + start), sums[r][n]);
        }
      };
      for (int64_t k = 0; k < whole; k += kLanes)
        add_terms([k](const float* at) HWY_ATTR { return hn::LoadU(kF, at + k); });
      if (whole == length) continue;
      add_terms([&](const float* at) HWY_ATTR {
        if (kLanes > kFewestNarrowInputs && whole == 0) return LoadFirst(at, length);
        return hn::IfThenZeroElse(overlap, hn::LoadU(kF, at + length - kLanes));
      });
    }
    HEADRACE_UNROLL
    for (int r = 0; r < kRows; ++r) {
      if (first + r >= product.rows) break;
      HEADRACE_UNROLL
      for (int n = 0; n < kColumns; ++n) StoreSum(product, first + r, n, sums[r][n]);
    }
  }
  ActivateRows(product.epilogue.activation, product.c, product.c_stride, product.rows, kColumns);
}

}  // namespace

inline constexpr std::array<NarrowProduct, kMostNarrowOutputs> kNarrowProducts = {
    MultiplyColumns<6, 1>, MultiplyColumns<4, 2>, MultiplyColumns<3, 3>, MultiplyColumns<2, 4>};

}  // namespace headrace::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::simd {

NarrowProduct FindNarrowProduct(int64_t columns) { return HEADRACE_FOR_CURRENT_ISA(kNarrowProducts)[columns - 1]; }

}  // namespace headrace::simd
#endif
