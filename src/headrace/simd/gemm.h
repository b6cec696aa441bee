#pragma once

#include <cstdint>
#include <limits>

#include "headrace/base/function_ref.h"
#include "headrace/tensor/buffer.h"

// Float32 matrix products. Each result adds its terms in order, whatever the number of rows or threads.
namespace headrace::simd {

// What is done to a product while it is still in registers: clamp(product + bias + residual).
struct Epilogue {
  const float* bias = nullptr;      // By column.
  const float* residual = nullptr;  // Shaped as the result, and apart from it.
  int64_t residual_stride = 0;
  float lowest = -std::numeric_limits<float>::infinity();
  float highest = std::numeric_limits<float>::infinity();
};

// c = epilogue(a * b) for a packed b. Strides are in floats, from one row to the next.
struct Product {
  const float* a = nullptr;
  int64_t a_stride = 0;
  int64_t rows = 0;
  float* c = nullptr;
  int64_t c_stride = 0;
  Epilogue epilogue = {};
};

struct GemmCode;

// The right-hand side of a product, in panels of columns that the kernel reads front to back.
class PackedMatrix {
 public:
  // With room for the elements, which Pack fills.
  PackedMatrix(int64_t depth, int64_t columns);
  // For weights: packs on all threads, and notes whether every element is finite, which lets a single row skip its
  // zeros.
  static PackedMatrix OfWeights(const float* b, int64_t depth, int64_t columns, bool transposed);

  // Element (k, n) is b[k * stride + n], or b[n * stride + k] if transposed.
  void Pack(const float* b, int64_t stride, bool transposed);

  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }
  int64_t panel_width() const;
  const float* data() const { return reinterpret_cast<const float*>(panels_.data()); }
  bool all_finite() const { return all_finite_; }

  // On this thread, for the columns [first, last). `first` is a multiple of panel_width().
  void Multiply(const Product& product, int64_t first, int64_t last) const;
  // On as many threads as pay. `finish(first, last)` is called on each band of whole rows, if possible while it is in
  // cache.
  void Multiply(const Product& product, FunctionRef<void(int64_t, int64_t)> finish) const;
  void Multiply(const Product& product) const;

 private:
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
