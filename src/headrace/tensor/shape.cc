#include "headrace/tensor/shape.h"

#include "headrace/base/error.h"

namespace headrace {

Shape::Shape(std::span<const int64_t> dims) : rank_(static_cast<int>(dims.size())) {
  CheckRank(std::ssize(dims));
  // Zeros are left out of the overflow check, so that the product of any subset of the axes is safe too.
  int64_t nonzero = 1;
  bool empty = false;
  for (int axis = 0; axis < rank_; ++axis) {
    const int64_t size = dims[axis];
    if (size < 0) throw InvalidArgument("the shape [", StrJoin(dims, ","), "] has a negative size");
    if (size != 0 && __builtin_mul_overflow(nonzero, size, &nonzero)) {
      throw InvalidArgument("the shape [", StrJoin(dims, ","), "] has more elements than 64 bits can count");
    }
    empty |= size == 0;
    dims_[axis] = size;
  }
  num_elements_ = empty ? 0 : nonzero;
}

Shape Shape::With(int axis, int64_t size) const {
  std::array<int64_t, kMaxRank> dims = dims_;
  dims[axis] = size;
  return Shape(std::span(dims).first(rank_));
}

Shape Shape::operator+(const Shape& other) const {
  std::array<int64_t, size_t{2} * kMaxRank> dims;
  std::ranges::copy(other, std::ranges::copy(*this, dims.begin()).out);
  return Shape(std::span(dims).first(rank_ + other.rank_));
}

std::string ToString(const Shape& shape) { return StrCat("[", StrJoin(shape, ","), "]"); }

void CheckRank(int64_t rank) {
  if (rank > kMaxRank) throw Unimplemented("a tensor has ", rank, " axes, and the limit is ", kMaxRank);
}

int NormalizeAxis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    throw InvalidArgument("axis ", axis, " is not in [", -rank, ", ", rank, ")");
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

}  // namespace headrace
