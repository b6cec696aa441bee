#include "headrace/simd/gemm.h"

#include <algorithm>
#include <atomic>
#include <bit>

#include "headrace/base/arithmetic.h"
#include "headrace/base/parallel.h"
#include "headrace/base/parallel_shares.h"

namespace headrace::simd {
namespace {

constexpr double kMultipliesPerCycle = 16;
// A product of few rows waits for its weights rather than for arithmetic, as if it had this many.
constexpr int64_t kFewestRowsByCost = 4;
// Rows finished at a time when something follows the product: few enough that they are still in L2.
constexpr int64_t kBandRows = 16 * int64_t{kGemmRows};

bool AllFinite(const float* values, int64_t count) {
  uint32_t special = 0;
  // Adding one to an exponent of all ones, and to no other, carries into the sign.
  for (int64_t i = 0; i < count; ++i) special |= (std::bit_cast<uint32_t>(values[i]) & 0x7F800000U) + 0x00800000U;
  return special >> 31 == 0;
}

Product RowsOf(Product product, int64_t first, int64_t last) {
  product.a += first * product.a_stride;
  product.c += first * product.c_stride;
  product.epilogue = product.epilogue.At(first, 0);
  product.rows = last - first;
  return product;
}

// A short band reads all the weights for little work, so the last one takes in what is left.
template <class Visit>
void ForEachBand(Range rows, const Visit& visit) {
  for (; rows.size() > kBandRows * 3 / 2; rows.first += kBandRows) visit(Range{rows.first, rows.first + kBandRows});
  visit(rows);
}

}  // namespace

PackedMatrix::PackedMatrix(int64_t depth, int64_t columns)
    : code_(&FindGemmCode()),
      depth_(depth),
      columns_(columns),
      panels_(CheckedMul(CheckedMul(depth, RoundUp(columns, code_->panel_width)), sizeof(float))) {}

int64_t PackedMatrix::panel_width() const { return code_->panel_width; }

PackedMatrix PackedMatrix::OfWeights(const float* b, int64_t depth, int64_t columns, bool transposed) {
  PackedMatrix packed(depth, columns);
  packed.Pack(b, transposed ? depth : columns, transposed);
  packed.all_finite_ = AllFinite(b, depth * columns);
  return packed;
}

void PackedMatrix::Pack(const float* b, int64_t stride, bool transposed, const float* scale) {
  const int64_t width = panel_width();
  auto* panels = reinterpret_cast<float*>(panels_.data());
  ParallelFor(CeilDiv(columns_, width), static_cast<double>(depth_ * width), [&](int64_t begin, int64_t end) {
    for (int64_t first = begin * width; first < end * width; first += width) {
      const int64_t count = std::min(width, columns_ - first);
      float* panel = panels + first * depth_;
      code_->pack_panel(b + first * (transposed ? stride : 1), stride, transposed, depth_, count, panel);
      for (int64_t k = 0; scale != nullptr && k < depth_; ++k) {
        for (int64_t n = 0; n < count; ++n) panel[k * width + n] *= scale[first + n];
      }
    }
  });
}

void PackedMatrix::PackRows(const float* b, int64_t stride, Range rows) {
  const int64_t width = panel_width();
  auto* panels = reinterpret_cast<float*>(panels_.data());
  for (int64_t first = 0; first < columns_; first += width) {
    code_->pack_panel(b + first, stride, false, rows.size(), std::min(width, columns_ - first),
                      panels + first * depth_ + rows.first * width);
  }
}

void PackedMatrix::Multiply(const Product& product, int64_t first, int64_t last) const {
  code_->multiply(product, *this, first, last);
}

template <class MultiplyBlock>
void PackedMatrix::ShareOut(int64_t rows, int64_t count, const MultiplyBlock& multiply, FinishRows finish) const {
  if (rows == 0 || columns_ == 0) return;
  const double cycles = static_cast<double>(std::max(rows, kFewestRowsByCost)) *
                        static_cast<double>(count * depth_ * columns_) / kMultipliesPerCycle;
  const auto run_rows = [&](int64_t first, int64_t last) {
    ForEachBand({first, last}, [&](Range band) {
      multiply(band, Range{0, columns_});
      finish(band.first, band.last);
    });
  };
  if (cycles < 2 * kMinCyclesPerTask || CurrentThreads() == 1) {
    run_rows(0, rows);
    return;
  }
  // Threads that share out rows each read all of b, and threads that share out columns all of a. The smaller is shared.
  const int64_t width = panel_width();
  const int64_t panels = CeilDiv(columns_, width);
  if (rows < columns_ && panels >= 2 * int64_t{CurrentThreads()}) {
    ParallelShares(panels, cycles / static_cast<double>(panels), [&](int64_t begin, int64_t end) {
      ForEachBand({0, rows},
                  [&](Range band) { multiply(band, Range{begin * width, std::min(columns_, end * width)}); });
    });
    ParallelShares(rows, static_cast<double>(columns_), finish);
    return;
  }
  const int64_t tiles = CeilDiv(rows, kGemmRows);
  ParallelShares(tiles, cycles / static_cast<double>(tiles),
                 [&](int64_t begin, int64_t end) { run_rows(begin * kGemmRows, std::min(rows, end * kGemmRows)); });
}

void PackedMatrix::Multiply(const Product& product) const {
  Multiply(product, [](int64_t /*first*/, int64_t /*last*/) {});
}

void PackedMatrix::Multiply(const Product& product, FinishRows finish) const {
  const auto multiply = [&](Range rows, Range columns) {
    Multiply(RowsOf(product, rows.first, rows.last), columns.first, columns.last);
  };
  ShareOut(product.rows, 1, multiply, finish);
}

void PackedMatrix::ForEachBlock(int64_t rows, int64_t count, FunctionRef<void(Range, Range)> multiply,
                                FinishRows finish) const {
  ShareOut(rows, count, multiply, finish);
}

}  // namespace headrace::simd
