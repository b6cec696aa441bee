#pragma once

#include <span>
#include <vector>

#include "headrace/graph/shape_context.h"
#include "headrace/tensor/strided_copy.h"
#include "headrace/tensor/tensor.h"

// Paddings are two amounts for each axis, before and after, none of them negative.
namespace headrace {

// Surrounds a tensor with a border. Make one per shape, in a kernel's memo.
class Padder {
 public:
  // A reflection leaves the edge out of the mirror image. The image must fit the input.
  enum class Border { kConstant, kReflect, kSymmetric };

  Padder(const Shape& input, std::span<const int64_t> paddings, int64_t element_size, Border border);

  // `value` is the element of a constant border.
  void Run(const std::byte* from, const std::byte* value, std::byte* to) const;

 private:
  StridedCopy interior_;
  std::vector<StridedCopy> sides_;  // The innermost axis first, since a mirror image includes the borders within it.
  bool mirrors_;
};

// Where the input starts in the padded tensor.
std::array<int64_t, kMaxRank> AmountsBefore(std::span<const int64_t> paddings);
Shape PaddedShape(const Shape& input, std::span<const int64_t> paddings);

// For a kernel that needs a border of zeros on the way. The result is valid only as long as the input.
Tensor PadWithZeros(const Tensor& input, std::span<const int64_t> paddings);

// For a shape rule: input i as paddings for so many axes, as far as they are known. Throws if one is negative.
std::optional<Dims> InputPaddings(ShapeContext& c, int i, Dim axes);

}  // namespace headrace
