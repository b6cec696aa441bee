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
  const float* bias = nullptr;      // Whole vectors, for the first slice. Null in the others, which go on from c.
  const float* residual = nullptr;  // This and the clamp are only for the last slice.
  bool clamps;
  const Epilogue* epilogue;
  int64_t depth;                     // Of each piece.
  int64_t columns;                   // From here to the end of the range.
  const int32_t* nonzero = nullptr;  // For a single row: which of its `depth` terms count.
  const char* ahead = nullptr;       // The weights of the next block, which are fetched while this one is computed,
  int64_t ahead_step;                // this many bytes for each term of each tile.
};

template <int kRows, int kVectors>
using Sums = std::array<std::array<Floats, kVectors>, kRows>;

// A tile whose last vector is short goes through a buffer, out of line, so that the others pay nothing for it.
HWY_NOINLINE void LoadRagged(const float* from, int64_t stride, int64_t rows, int64_t columns, float* buffer) {
  for (; rows > 0; --rows, from += stride) {
    for (int64_t i = 0; i < columns; i += kLanes, buffer += kLanes)
      hn::Store(LoadFirst(from + i, columns - i), kF, buffer);
  }
}

HWY_NOINLINE void FinishRagged(const Block& block, int64_t first, int64_t last, const float* buffer) {
  for (int64_t row = first; row < last; ++row) {
    for (int64_t i = 0; i < block.columns; i += kLanes, buffer += kLanes) {
      Floats sum = hn::Load(kF, buffer);
      if (block.residual != nullptr) {
        sum = hn::Add(sum, LoadFirst(block.residual + row * block.epilogue->residual_stride + i, block.columns - i));
      }
      if (block.clamps) sum = AtMost(AtLeast(sum, Splat(block.epilogue->lowest)), Splat(block.epilogue->highest));
      StoreFirst(sum, block.c + row * block.c_stride + i, block.columns - i);
    }
  }
}

// Calls visit(sum, its place) for a tile whose rows lie `stride` apart.
template <int kRows, int kVectors, class Pointer, class Visit>
HWY_INLINE void ForEachSum(Sums<kRows, kVectors>& sums, Pointer at, int64_t stride, const Visit& visit) {
  HEADRACE_UNROLL
  for (int r = 0; r < kRows; ++r, at += stride) {
    HEADRACE_UNROLL
    for (int v = 0; v < kVectors; ++v) visit(sums[r][v], at + v * kLanes);
  }
}

template <int kRows, int kVectors>
HWY_INLINE void Start(const Block& block, int64_t row, float* buffer, Sums<kRows, kVectors>& sums) {
  const auto load = [](Floats& sum, const float* at) HWY_ATTR { sum = hn::LoadU(kF, at); };
  if (block.bias != nullptr) return ForEachSum<kRows, kVectors>(sums, block.bias, 0, load);
  const float* from = block.c + row * block.c_stride;
  int64_t stride = block.c_stride;
  if (HWY_UNLIKELY(block.columns < kVectors * kLanes)) {
    LoadRagged(std::exchange(from, buffer), std::exchange(stride, kVectors * kLanes), kRows, block.columns, buffer);
  }
  ForEachSum<kRows, kVectors>(sums, from, stride, load);
}

template <int kRows, int kVectors>
HWY_INLINE void Finish(const Block& block, int64_t row, float* buffer, Sums<kRows, kVectors>& sums) {
  const auto store = [](Floats& sum, float* at) HWY_ATTR { hn::StoreU(sum, kF, at); };
  if (HWY_UNLIKELY(block.columns < kVectors * kLanes)) {
    ForEachSum<kRows, kVectors>(sums, buffer, kVectors * kLanes, store);
    return FinishRagged(block, row, row + kRows, buffer);
  }
  if (block.residual != nullptr) {
    const int64_t stride = block.epilogue->residual_stride;
    ForEachSum<kRows, kVectors>(sums, block.residual + row * stride, stride,
                                [](Floats& sum, const float* at) HWY_ATTR { sum = hn::Add(sum, hn::LoadU(kF, at)); });
  }
  if (block.clamps) {
    const Floats lowest = Splat(block.epilogue->lowest);
    const Floats highest = Splat(block.epilogue->highest);
    ForEachSum<kRows, kVectors>(sums, buffer, 0, [&](Floats& sum, const float* /*unused*/) HWY_ATTR {
      sum = AtMost(AtLeast(sum, lowest), highest);
    });
  }
  ForEachSum<kRows, kVectors>(sums, block.c + row * block.c_stride, block.c_stride, store);
}

// The hardware does not foresee accesses that go down a column of the result.
template <int kRows, int kVectors, bool kToWrite>
HWY_INLINE void PrefetchTile(const float* at, int64_t stride) {
  HEADRACE_UNROLL
  for (int r = 0; r < kRows; ++r, at += stride) {
    HEADRACE_UNROLL
    for (int i = 0; i < kVectors * kLanes; i += kLineFloats)
      kToWrite ? PrefetchToWrite(at + i) : __builtin_prefetch(at + i);
  }
}

template <int kRows>
HWY_INLINE void FindPiece(const Block& block, int64_t row, int64_t piece, std::array<const float*, kRows>& a) {
  if (block.pieces != nullptr) {
    HEADRACE_UNROLL
    for (int r = 0; r < kRows; ++r) a[r] = block.pieces[piece * block.a_stride + row + r] + block.a_offset;
  } else {
    a[0] = block.a + row * block.a_stride + block.a_offset;
    HEADRACE_UNROLL
    for (int r = 1; r < kRows; ++r) a[r] = a[r - 1] + block.a_stride;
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
HWY_NOINLINE void Tiles(Block& block, int64_t first, int64_t last) {
  HWY_ALIGN std::array<float, size_t{kRows} * kVectors * kLanes> buffer;
  for (int64_t row = first; row < last; row += kRows) {
    Sums<kRows, kVectors> sums;
    Start<kRows, kVectors>(block, row, buffer.data(), sums);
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
      if constexpr (kRows > 1) {
        PrefetchTile<kRows, kVectors, true>(block.c + (row + kRows < last ? row + kRows : row) * block.c_stride,
                                            block.c_stride);
        if (const int64_t stride = block.epilogue->residual_stride; block.residual != nullptr) {
          PrefetchTile<kRows, kVectors, false>(block.residual + row * stride, stride);
        }
      }
      const char* ahead = block.ahead;
      const int64_t ahead_step = block.ahead_step;
      int64_t piece = 0;
      do {
        FindPiece<kRows>(block, row, piece, a);
#pragma GCC unroll 2
        for (int64_t k = 0; k < depth; ++k, b += kPanelWidth, ahead += ahead_step) {
          if constexpr (kRows > 1) __builtin_prefetch(ahead, 0, 2);
          AddTerm<kRows, kVectors>(a, k, b, panel_stride, sums);
        }
      } while (++piece < block.num_pieces);
      block.ahead = ahead;
    }
    Finish<kRows, kVectors>(block, row, buffer.data(), sums);
  }
}

// Calls the Tiles that has `rows` rows and `vectors` vectors.
template <int kRows, int kVectors, int kMostVectors = kVectors>
HWY_INLINE void TilesOf(int64_t rows, int64_t vectors, Block& block, int64_t first, int64_t last) {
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

// Where a slice stands among those of its product.
struct SlicePlace {
  const float* panels;  // Its terms in the first panel.
  bool is_first;
  bool is_last;
};

// Tiles of one or two rows wait for their own sums, so the rows that are left over shorten several tiles by one
// instead.
HWY_INLINE void AllRows(Block& block, int64_t rows, int64_t vectors) {
  const int64_t tiles = CeilDiv(rows, kGemmRows);
  const int64_t shorter = rows >= tiles * (kGemmRows - 1) ? kGemmRows - 1 : rows / tiles;
  const int64_t split = (rows - tiles * shorter) * (shorter + 1);
  if (split > 0) TilesOf<kGemmRows, kPanelVectors>(shorter + 1, vectors, block, 0, split);
  if (split < rows) TilesOf<kGemmRows - 1, kPanelVectors>(shorter, vectors, block, split, rows);
}

// The block's terms, for all rows and the columns [first, last).
HWY_INLINE void MultiplySlice(const Product& product, Block& block, SlicePlace place, int64_t first, int64_t last) {
  alignas(64) static constexpr std::array<float, size_t{kRowVectors} * kLanes> kNoBias{};
  HWY_ALIGN std::array<float, kNoBias.size()> ragged_bias;
  const int64_t rows = product.rows;
  const Epilogue& epilogue = product.epilogue;
  block.clamps = place.is_last && (epilogue.lowest > -kInfinity || epilogue.highest < kInfinity);
  const int64_t step = rows == 1 ? kRowVectors * kLanes : kPanelWidth;
  for (int64_t column = first; column < last; column += step) {
    block.b = place.panels + column / kPanelWidth * block.panel_stride;
    block.c = product.c + column;
    block.columns = last - column;
    if (place.is_first) block.bias = epilogue.bias != nullptr ? epilogue.bias + column : kNoBias.data();
    if (place.is_first && block.columns < step && block.columns % kLanes != 0) {
      LoadRagged(std::exchange(block.bias, ragged_bias.data()), 0, 1, block.columns, ragged_bias.data());
    }
    if (place.is_last && epilogue.residual != nullptr) block.residual = epilogue.residual + column;
    const int64_t vectors = (block.columns + kLanes - 1) / kLanes;
    if (rows == 1) {
      TilesOf<1, kRowVectors>(1, vectors, block, 0, 1);
      continue;
    }
    // After the last panel comes the next slice of the first. After the last slice, the guess is the next columns.
    const float* after = column + step < last
                             ? block.b + block.panel_stride
                             : (place.is_last ? block.b : place.panels + first / kPanelWidth * block.panel_stride) +
                                   block.depth * block.num_pieces * kPanelWidth;
    block.ahead = reinterpret_cast<const char*>(after);
    AllRows(block, rows, vectors);
  }
}

// The length of the equal parts, none above `most`, that `count` falls into.
HWY_INLINE int64_t EqualPart(int64_t count, int64_t most) {
  return count <= most ? count : CeilDiv(count, CeilDiv(count, most));
}

void Multiply(const Product& product, const PackedMatrix& b, int64_t first, int64_t last) {
  if (product.rows == 0) return;
  const bool in_pieces = product.pieces != nullptr;
  const int64_t depth = in_pieces ? product.piece_depth : b.depth();
  const int64_t pieces = in_pieces ? b.depth() / depth : 1;
  // A slice is a part of one piece, or several whole ones.
  const int64_t slice = EqualPart(depth, kMostDepth);
  const int64_t together = in_pieces && slice == depth ? EqualPart(pieces, kMostDepth / depth) : 1;
  const int64_t ahead_step =
      product.rows == 1
          ? 0
          : sizeof(float) * std::min<int64_t>(kLineFloats, CeilDiv(kPanelWidth, CeilDiv(product.rows, kGemmRows)));
  std::array<int32_t, kMostDepth> nonzero;
  for (int64_t piece = 0; piece < pieces; piece += together) {
    int64_t k = 0;
    do {
      Block block;
      block.a = product.a;
      block.pieces = in_pieces ? product.pieces + piece * product.a_stride : nullptr;
      block.num_pieces = std::min(together, pieces - piece);
      block.a_offset = product.a_offset + k;
      block.a_stride = product.a_stride;
      block.panel_stride = b.depth() * kPanelWidth;
      block.c_stride = product.c_stride;
      block.epilogue = &product.epilogue;
      block.depth = std::min(slice, depth - k);
      block.ahead_step = ahead_step;
      // One row is bound by loading the weights, and after a ReLU about half of them meet a zero.
      if (product.rows == 1 && b.all_finite() && !in_pieces) {
        block.depth = FindNonZero(product.a + block.a_offset, block.depth, nonzero.data());
        block.nonzero = nonzero.data();
      }
      const SlicePlace place = {.panels = b.data() + (piece * depth + k) * kPanelWidth,
                                .is_first = piece == 0 && k == 0,
                                .is_last = piece + together >= pieces && k + slice >= depth};
      MultiplySlice(product, block, place, first, last);
      k += slice;
    } while (k < depth);
  }
  ActivateRows(product.epilogue.activation, product.c + first, product.c_stride, product.rows, last - first);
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
