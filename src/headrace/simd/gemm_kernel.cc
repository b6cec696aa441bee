#include <algorithm>
#include <cstring>

#include "headrace/simd/gemm.h"
#include "headrace/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/simd/gemm_kernel.cc"
#include <hwy/foreach_target.h>

#include "headrace/simd/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::simd::HWY_NAMESPACE {
namespace {

// kGemmRows rows of this many vectors fill the registers: 24 of AVX-512's and NEON's 32, and 12 of AVX2's 16.
constexpr int kPanelVectors = HWY_TARGET == HWY_AVX2 ? 2 : 4;
constexpr int kPanelWidth = kPanelVectors * kLanes;
// A single row needs this many sums in flight to hide the latency of a multiply-add.
constexpr int kRowVectors = 8;
// So deep that the sums' trip through memory is cheap, and no deeper, so that a panel's slice stays in the nearest
// cache.
constexpr int64_t kMostDepth = 384;

// One slice in depth of a product, at one place in the result.
struct Block {
  const float* a;
  const float* const* pieces;
  int64_t num_pieces;
  int64_t a_offset;
  int64_t a_stride;
  const float* b;
  int64_t panel_stride;
  float* c;
  int64_t c_stride;
  const float* bias;
  const float* residual;
  const Epilogue* epilogue;
  int64_t depth;    // Of each piece.
  int64_t columns;  // From here to the end of the range.
  bool is_first;
  bool is_last;
  const int32_t* nonzero;  // For a single row: which of its `depth` terms count.
};

template <int kRows, int kVectors>
using Sums = std::array<std::array<Floats, kVectors>, kRows>;

// Only a tile's last vector can be short.
template <int kVectors>
HWY_INLINE int64_t LanesOf(int vector, int64_t columns) {
  return vector + 1 < kVectors ? kLanes : columns - int64_t{vector} * kLanes;
}

template <int kRows, int kVectors>
HWY_INLINE void Start(const Block& block, int64_t row, Sums<kRows, kVectors>& sums) {
  HEADRACE_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    const int64_t lanes = LanesOf<kVectors>(v, block.columns);
    if (block.is_first) {
      const Floats bias = block.bias != nullptr ? LoadFirst(block.bias + v * kLanes, lanes) : hn::Zero(kF);
      HEADRACE_UNROLL
      for (int r = 0; r < kRows; ++r) sums[r][v] = bias;
    } else {
      HEADRACE_UNROLL
      for (int r = 0; r < kRows; ++r) sums[r][v] = LoadFirst(block.c + (row + r) * block.c_stride + v * kLanes, lanes);
    }
  }
}

template <int kRows, int kVectors>
HWY_INLINE void Finish(const Block& block, int64_t row, Sums<kRows, kVectors>& sums) {
  if (block.is_last && block.residual != nullptr) {
    HEADRACE_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const float* residual = block.residual + (row + r) * block.epilogue->residual_stride;
      HEADRACE_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = hn::Add(sums[r][v], LoadFirst(residual + v * kLanes, LanesOf<kVectors>(v, block.columns)));
      }
    }
  }
  const Floats lowest = Splat(block.is_last ? block.epilogue->lowest : Epilogue().lowest);
  const Floats highest = Splat(block.is_last ? block.epilogue->highest : Epilogue().highest);
  const int64_t columns = block.columns;
  const int64_t stride = block.c_stride;
  float* c = block.c + row * stride;
  HEADRACE_UNROLL
  for (int r = 0; r < kRows; ++r) {
    HEADRACE_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      StoreFirst(AtMost(AtLeast(sums[r][v], lowest), highest), c + r * stride + v * kLanes,
                 LanesOf<kVectors>(v, columns));
    }
  }
}

template <int kRows>
HWY_INLINE void FindPiece(const Block& block, int64_t row, int64_t piece, std::array<const float*, kRows>& a) {
  if (block.pieces != nullptr) {
    HEADRACE_UNROLL
    for (int r = 0; r < kRows; ++r) a[r] = block.pieces[piece * block.a_stride + row + r] + block.a_offset;
  } else {
    HEADRACE_UNROLL
    for (int r = 0; r < kRows; ++r) a[r] = block.a + (row + r) * block.a_stride + block.a_offset;
  }
}

template <int kRows, int kVectors>
HWY_INLINE void AddTerm(const std::array<const float*, kRows>& a, int64_t k, const float* b, int64_t panel_stride,
                        Sums<kRows, kVectors>& sums) {
  std::array<Floats, kVectors> weights;
  HEADRACE_UNROLL
  for (int v = 0; v < kVectors; ++v)
    weights[v] = hn::Load(kF, b + v / kPanelVectors * panel_stride + v % kPanelVectors * kLanes);
  HEADRACE_UNROLL
  for (int r = 0; r < kRows; ++r) {
    const Floats factor = Splat(a[r][k]);
    HEADRACE_UNROLL
    for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(factor, weights[v], sums[r][v]);
  }
}

// The rows [first, last), kRows at a time, of kVectors vectors of columns.
template <int kRows, int kVectors>
HWY_NOINLINE void Tiles(const Block& block, int64_t first, int64_t last) {
  for (int64_t row = first; row < last; row += kRows) {
    Sums<kRows, kVectors> sums;
    Start<kRows, kVectors>(block, row, sums);
    const float* b = block.b;
    const int64_t panel_stride = block.panel_stride;
    const int64_t depth = block.depth;
    std::array<const float*, kRows> a;
    if (kRows == 1 && block.nonzero != nullptr) {
      a[0] = block.a + block.a_offset;
      for (const int32_t k : std::span(block.nonzero, depth)) {
        AddTerm<kRows, kVectors>(a, k, b + int64_t{k} * kPanelWidth, panel_stride, sums);
      }
    } else {
      int64_t piece = 0;
      do {
        FindPiece<kRows>(block, row, piece, a);
#pragma GCC unroll 2
        for (int64_t k = 0; k < depth; ++k, b += kPanelWidth) AddTerm<kRows, kVectors>(a, k, b, panel_stride, sums);
      } while (++piece < block.num_pieces);
    }
    Finish<kRows, kVectors>(block, row, sums);
  }
}

// Calls the Tiles that has `rows` rows and `vectors` vectors.
template <int kRows, int kVectors, int kMostVectors = kVectors>
HWY_INLINE void TilesOf(int64_t rows, int64_t vectors, const Block& block, int64_t first, int64_t last) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return TilesOf<kRows - 1, kMostVectors>(rows, vectors, block, first, last);
  }
  if constexpr (kVectors > 1) {
    if (vectors < kVectors) return TilesOf<kRows, kVectors - 1, kMostVectors>(rows, vectors, block, first, last);
  }
  Tiles<kRows, kVectors>(block, first, last);
}

int64_t FindNonZero(const float* row, int64_t depth, int32_t* nonzero) {
  int64_t count = 0;
  for (int32_t k = 0; k < depth; ++k) {
    nonzero[count] = k;
    count += (std::bit_cast<uint32_t>(row[k]) << 1) != 0 ? 1 : 0;
  }
  return count;
}

// The block's terms, for all rows and the columns [first, last). `panels` points at those terms in the first panel.
HWY_INLINE void MultiplySlice(const Product& product, Block& block, const float* panels, int64_t first, int64_t last) {
  const int64_t rows = product.rows;
  const Epilogue& epilogue = product.epilogue;
  const int64_t step = rows == 1 ? kRowVectors * kLanes : kPanelWidth;
  for (int64_t column = first; column < last; column += step) {
    block.b = panels + column / kPanelWidth * block.panel_stride;
    block.c = product.c + column;
    block.bias = epilogue.bias != nullptr ? epilogue.bias + column : nullptr;
    block.residual = epilogue.residual != nullptr ? epilogue.residual + column : nullptr;
    block.columns = last - column;
    const int64_t vectors = (block.columns + kLanes - 1) / kLanes;
    if (rows == 1) {
      TilesOf<1, kRowVectors>(1, vectors, block, 0, 1);
      continue;
    }
    const int64_t whole = rows - rows % kGemmRows;
    if (whole > 0) TilesOf<kGemmRows, kPanelVectors>(kGemmRows, vectors, block, 0, whole);
    if (whole < rows) TilesOf<kGemmRows - 1, kPanelVectors>(rows - whole, vectors, block, whole, rows);
  }
}

// The length of the equal parts, none above `most`, that `count` falls into.
HWY_INLINE int64_t EqualPart(int64_t count, int64_t most) {
  return count <= most ? count : CeilDiv(count, CeilDiv(count, most));
}

void Multiply(const Product& product, const PackedMatrix& b, int64_t first, int64_t last) {
  const bool in_pieces = product.pieces != nullptr;
  const int64_t depth = in_pieces ? product.piece_depth : b.depth();
  const int64_t pieces = in_pieces ? b.depth() / depth : 1;
  // A slice is a part of one piece, or several whole ones.
  const int64_t slice = EqualPart(depth, kMostDepth);
  const int64_t together = in_pieces && slice == depth ? EqualPart(pieces, kMostDepth / depth) : 1;
  std::array<int32_t, kMostDepth> nonzero;
  for (int64_t piece = 0; piece < pieces; piece += together) {
    int64_t k = 0;
    do {
      Block block{.a = product.a,
                  .pieces = in_pieces ? product.pieces + piece * product.a_stride : nullptr,
                  .num_pieces = std::min(together, pieces - piece),
                  .a_offset = product.a_offset + k,
                  .a_stride = product.a_stride,
                  .b = nullptr,
                  .panel_stride = b.depth() * kPanelWidth,
                  .c = nullptr,
                  .c_stride = product.c_stride,
                  .bias = nullptr,
                  .residual = nullptr,
                  .epilogue = &product.epilogue,
                  .depth = std::min(slice, depth - k),
                  .columns = 0,
                  .is_first = piece == 0 && k == 0,
                  .is_last = piece + together >= pieces && k + slice >= depth,
                  .nonzero = nullptr};
      // One row is bound by loading the weights, and after a ReLU about half of them meet a zero.
      if (product.rows == 1 && b.all_finite() && !in_pieces) {
        block.depth = FindNonZero(product.a + block.a_offset, block.depth, nonzero.data());
        block.nonzero = nonzero.data();
      }
      MultiplySlice(product, block, b.data() + (piece * depth + k) * kPanelWidth, first, last);
      k += slice;
    } while (k < depth);
  }
  if (product.epilogue.swish) SwishRows(product.c + first, product.c_stride, product.rows, last - first);
}

void PackPanel(const float* b, int64_t stride, bool transposed, int64_t depth, int64_t columns, float* panel) {
  if (!transposed) {
    for (int64_t k = 0; k < depth; ++k) {
      for (int v = 0; v < kPanelWidth; v += kLanes) {
        hn::Store(v < columns ? LoadFirst(b + k * stride + v, columns - v) : hn::Zero(kF), kF,
                  panel + k * kPanelWidth + v);
      }
    }
    return;
  }
  // A stretch of depth at a time, so that the panel's lines are filled while they are in L1.
  constexpr int64_t kStretch = 64;
  for (int64_t first = 0; first < depth; first += kStretch) {
    const int64_t last = std::min(depth, first + kStretch);
    if (columns < kPanelWidth) std::fill(panel + first * kPanelWidth, panel + last * kPanelWidth, 0.0F);
    for (int64_t n = 0; n < columns; ++n) {
      for (int64_t k = first; k < last; ++k) panel[k * kPanelWidth + n] = b[n * stride + k];
    }
  }
}

}  // namespace

inline constexpr GemmCode kGemmCode = {kPanelWidth, PackPanel, Multiply};

}  // namespace headrace::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::simd {

const GemmCode& FindGemmCode() { return HEADRACE_FOR_CURRENT_ISA(kGemmCode); }

}  // namespace headrace::simd
#endif
