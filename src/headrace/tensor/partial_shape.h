#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <span>
#include <string>

#include "headrace/base/export.h"
#include "headrace/tensor/shape.h"

namespace headrace {

// An integer that may be unknown: the size of an axis, or an element of a small tensor such as a shape.
// One unknown has a name, the batch size, so that it can be followed through a graph.
class HEADRACE_API Dim {
 public:
  constexpr Dim() = default;
  // The two lowest values stand for the unknowns and read as the third. No size or index tells the difference.
  constexpr Dim(int64_t value) : value_(value < kLowest ? kLowest : value) {}
  static constexpr Dim Batch() {
    Dim dim;
    dim.value_ = kBatch;
    return dim;
  }

  constexpr bool known() const { return value_ >= kLowest; }
  constexpr bool is_batch() const { return value_ == kBatch; }
  // Only if known.
  constexpr int64_t value() const { return value_; }

  // Whether both are surely the same number. The opposite is not `Differs`.
  constexpr bool Is(Dim other) const { return value_ == other.value_ && value_ != kUnknown; }
  // Whether both are known, and different.
  constexpr bool Differs(Dim other) const { return known() && other.known() && value_ != other.value_; }
  // Whether both say the same, "unknown" included.
  bool operator==(const Dim&) const = default;

 private:
  static constexpr int64_t kUnknown = std::numeric_limits<int64_t>::min();
  static constexpr int64_t kBatch = kUnknown + 1;
  static constexpr int64_t kLowest = kUnknown + 2;

  int64_t value_ = kUnknown;
};

// The result is unknown if an operand is, unless the other settles it. Overflow and division by zero throw.
HEADRACE_API Dim operator+(Dim a, Dim b);
HEADRACE_API Dim operator-(Dim a, Dim b);
HEADRACE_API Dim operator*(Dim a, Dim b);
HEADRACE_API Dim operator/(Dim a, Dim b);
HEADRACE_API std::string ToString(Dim dim);

// A shape whose sizes, or whose rank too, may be unknown. A known size is never negative.
class HEADRACE_API PartialShape {
 public:
  // Of unknown rank. Beware that `{}` means this; a scalar is Scalar().
  PartialShape() = default;
  PartialShape(std::initializer_list<Dim> dims) : PartialShape(std::span(dims.begin(), dims.size())) {}
  explicit PartialShape(std::span<const Dim> dims);
  PartialShape(const Shape& shape);
  static PartialShape Scalar() { return OfRank(0); }
  static PartialShape OfRank(int64_t rank);
  // As TensorFlow writes shapes, with -1 for an unknown size.
  static PartialShape FromSizes(std::span<const int64_t> sizes);

  bool has_rank() const { return rank_ >= 0; }
  // -1 if unknown.
  int rank() const { return rank_; }
  bool known() const;
  // Only if known.
  Shape ToShape() const;

  // Unknown if the rank is.
  Dim operator[](int axis) const { return has_rank() ? dims_[axis] : Dim(); }
  Dim back() const { return (*this)[rank_ - 1]; }
  const Dim* begin() const { return dims_.data(); }
  const Dim* end() const { return dims_.data() + (has_rank() ? rank_ : 0); }
  Dim num_elements() const;

  // These leave a shape of unknown rank as it is, or give one.
  void Set(int axis, Dim size);
  void Append(Dim size) { Insert(rank_, size); }
  void Insert(int axis, Dim size);
  void Erase(int axis);
  PartialShape With(int axis, Dim size) const;
  PartialShape Sub(int first, int last) const;
  PartialShape From(int first) const { return Sub(first, rank_); }
  PartialShape operator+(const PartialShape& other) const;

  // Whether some tensor could have both shapes.
  bool Admits(const PartialShape& other) const;
  // Whether both are surely the same shape.
  bool Is(const PartialShape& other) const;
  // Whether both say the same.
  bool operator==(const PartialShape& other) const;

 private:
  int rank_ = -1;
  std::array<Dim, kMaxRank> dims_;
};

// Such as [?,3], or [...] for an unknown rank.
HEADRACE_API std::string ToString(const PartialShape& shape);

}  // namespace headrace
