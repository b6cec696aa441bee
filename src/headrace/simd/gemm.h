#pragma once

#include <cstdint>
#include <limits>

#include "headrace/base/function_ref.h"
#include "headrace/simd/window.h"
#include "headrace/tensor/buffer.h"

// Float32 matrix products. Each result adds its terms in order, whatever the number of rows or threads.
namespace headrace::simd {

enum class Activation {
  kNone,
  kSwish,      // x * sigmoid(x)
  kHardSwish,  // x * relu6(x + 3) / 6
};

// What is done to a product while it is still in registers: activation(clamp(product + bias + residual)).
struct Epilogue {
  // The same for the part of the result that starts here.
  Epilogue At(int64_t row, int64_t column) const {
    Epilogue moved = *this;
    if (bias != nullptr) moved.bias += column;
    if (residual != nullptr) moved.residual += row * residual_stride + column;
    return moved;
  }

  const float* bias = nullptr;      // By column.
  const float* residual = nullptr;  // Shaped as the result, and apart from it.
  int64_t residual_stride = 0;
  float lowest = -std::numeric_limits<float>::infinity();
  float highest = std::numeric_limits<float>::infinity();
  Activation activation = Activation::kNone;
};

// c = epilogue(a * b) for a packed b. Strides are in floats, from one row to the next.
struct Product {
  const float* a = nullptr;
  int64_t a_stride = 0;
  int64_t rows = 0;
  float* c = nullptr;
  int64_t c_stride = 0;
  Epilogue epilogue = {};
  // In place of `a`, for rows that lie in equally long pieces, as a convolution's windows do: piece p of row r starts
  // at pieces[p * a_stride + r].
  const float* const* pieces = nullptr;
  int64_t piece_depth = 0;
  int64_t a_offset = 0;  // Added to the start of each row or piece.
};

// Called on each band [first, last) of a result's rows when it is complete, if possible while it is in cache.
using FinishRows = FunctionRef<void(int64_t, int64_t)>;

struct GemmCode;

// The right-hand side of a product, in panels of columns that the kernel reads front to back.
class PackedMatrix {
 public:
  // With room for the elements, which Pack fills.
  PackedMatrix(int64_t depth, int64_t columns);
  // For weights: packs on all threads, and notes whether every element is finite, which lets a single row skip its
  // zeros.
  static PackedMatrix OfWeights(const float* b, int64_t depth, int64_t columns, bool transposed);

  // Element (k, n) is b[k * stride + n], or b[n * stride + k] if transposed, times scale[n] if there is a scale.
  void Pack(const float* b, int64_t stride, bool transposed, const float* scale = nullptr);
  // Fills only these rows, on this thread.
  void PackRows(const float* b, int64_t stride, Range rows);

  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }
  int64_t panel_width() const;
  const float* data() const { return reinterpret_cast<const float*>(panels_.data()); }
  bool all_finite() const { return all_finite_; }

  // On this thread, for the columns [first, last). `first` is a multiple of panel_width().
  void Multiply(const Product& product, int64_t first, int64_t last) const;
  // On as many threads as pay.
  void Multiply(const Product& product, FinishRows finish) const;
  void Multiply(const Product& product) const;
  // Shares out `count` products with matrices of this size among threads, for a caller that finds its rows as it goes:
  // `multiply(rows, columns)` computes one block of each.
  void ForEachBlock(int64_t rows, int64_t count, FunctionRef<void(Range, Range)> multiply, FinishRows finish) const;

 private:
  template <class MultiplyBlock>
  void ShareOut(int64_t rows, int64_t count, const MultiplyBlock& multiply, FinishRows finish) const;

  const GemmCode* code_;
  int64_t depth_;
  int64_t columns_;
  Buffer panels_;
  bool all_finite_ = false;
};

// One instruction set's kernels.
struct GemmCode {
  int64_t panel_width;
  // Packs `columns` <= panel_width columns as one panel, padded with zeros.
  void (*pack_panel)(const float* b, int64_t stride, bool transposed, int64_t depth, int64_t columns, float* panel);
  void (*multiply)(const Product& product, const PackedMatrix& b, int64_t first, int64_t last);
};

const GemmCode& FindGemmCode();

// Rows that the kernel takes at once. Bands of a multiple of it waste nothing.
inline constexpr int kGemmRows = 6;

}  // namespace headrace::simd
