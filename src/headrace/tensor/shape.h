#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#include "headrace/base/export.h"
#include "headrace/base/limits.h"

namespace headrace {

// The sizes of a tensor's axes. None is negative and their product fits 64 bits; what would break that throws.
class HEADRACE_API Shape {
 public:
  // A scalar's.
  Shape() = default;
  Shape(std::initializer_list<int64_t> dims) : Shape(std::span(dims.begin(), dims.size())) {}
  explicit Shape(std::span<const int64_t> dims);

  int rank() const { return rank_; }
  int64_t num_elements() const { return num_elements_; }
  int64_t operator[](int axis) const { return dims_[axis]; }
  int64_t back() const { return dims_[rank_ - 1]; }
  const int64_t* begin() const { return dims_.data(); }
  const int64_t* end() const { return dims_.data() + rank_; }
  std::span<const int64_t> dims() const { return {begin(), end()}; }

  // The product of the axes in [first, last).
  int64_t Product(int first, int last) const {
    int64_t product = 1;
    for (int axis = first; axis < last; ++axis) product *= dims_[axis];
    return product;
  }
  int64_t ProductFrom(int first) const { return Product(first, rank_); }

  Shape Sub(int first, int last) const { return Shape(dims().subspan(first, last - first)); }
  Shape From(int first) const { return Sub(first, rank_); }
  Shape With(int axis, int64_t size) const;
  // These axes followed by the other's.
  Shape operator+(const Shape& other) const;

  bool operator==(const Shape& other) const {
    if (rank_ != other.rank_) return false;
    for (int axis = 0; axis < rank_; ++axis) {
      if (dims_[axis] != other.dims_[axis]) return false;
    }
    return true;
  }

 private:
  int rank_ = 0;
  int64_t num_elements_ = 1;
  std::array<int64_t, kMaxRank> dims_{};
};

// Such as [2,3].
HEADRACE_API std::string ToString(const Shape& shape);

// Throws unless a shape may have this many axes.
HEADRACE_API void CheckRank(int64_t rank);

// An axis that may count from the end, as one in [0, rank). Throws if it is out of range.
HEADRACE_API int NormalizeAxis(int64_t axis, int rank);

}  // namespace headrace
