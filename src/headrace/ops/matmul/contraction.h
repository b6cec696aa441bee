#pragma once

#include <array>
#include <optional>
#include <vector>

#include "headrace/graph/rewriter.h"
#include "headrace/linear/product.h"
#include "headrace/tensor/strided_copy.h"

namespace headrace {

// Sums of products of two tensors' elements, as a batch of matrix products: all of MatMul, BatchMatMul and Einsum.
// An operand is read where it lies if its strides allow that. Make one per shape, in a kernel's memo.
class Contraction {
 public:
  enum Operand { kLeft, kRight, kResult };

  // One index of the sum. Strides are in elements, and 0 where an operand does not have the index.
  struct Index {
    int64_t size = 1;
    std::array<int64_t, 3> strides{};
  };

  // No size is 0. The type is one that LowerToContractedTypes leaves.
  Contraction(DataType dtype, std::vector<Index> indices);

  // On as many threads as pay.
  void Run(const Tensor& left, const Tensor& right, Tensor& result) const;

 private:
  // The way between an operand and a copy of it in a layout that the products can take.
  struct Detour {
    StridedCopy copy;
    int64_t size;
  };

  void MakeDense(Operand operand, std::initializer_list<std::vector<Index>*> groups);
  Index TakeInnermostRun(std::vector<Index>& group);
  std::array<int64_t, 3> OffsetsOf(int64_t product) const;
  template <class T>
  void MultiplyRange(const T* a, const T* b, T* c, int64_t begin, int64_t end) const;
  void Multiply(const std::byte* a, const std::byte* b, std::byte* c) const;

  DataType dtype_;
  bool swapped_ = false;
  std::array<std::optional<Detour>, 3> detours_;
  std::vector<Index> batch_;
  linear::ProductLayout layout_;
  bool right_is_transposed_ = false;
};

// For OpDef::lower: leaves float, double, complex128 and int64, whose sums wrap as those of any other integers would.
void LowerToContractedTypes(Rewriter& rw, const Node& node);

// Whether there is nothing to multiply, in which case this fills the result with zeros.
bool SettleEmptyProduct(const Tensor& left, const Tensor& right, Tensor& result);

}  // namespace headrace
