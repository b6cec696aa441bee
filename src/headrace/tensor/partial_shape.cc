#include "headrace/tensor/partial_shape.h"

#include <algorithm>

#include "headrace/base/arithmetic.h"

namespace headrace {
namespace {

Dim CheckSize(Dim size) {
  if (size.known() && size.value() < 0) throw InvalidArgument("an axis cannot have the size ", size.value());
  return size;
}

}  // namespace

Dim operator+(Dim a, Dim b) {
  if (a.known() && b.known()) return CheckedAdd(a.value(), b.value());
  if (a.Is(0)) return b;
  return b.Is(0) ? a : Dim();
}

Dim operator-(Dim a, Dim b) { return b.known() ? a + Dim(-b.value()) : Dim(); }

Dim operator*(Dim a, Dim b) {
  if (a.known() && b.known()) return CheckedMul(a.value(), b.value());
  if (a.Is(0) || b.Is(1)) return a;
  return b.Is(0) || a.Is(1) ? b : Dim();
}

Dim operator/(Dim a, Dim b) {
  if (b.Is(0)) throw InvalidArgument("the size ", a, " is divided by zero");
  if (a.known() && b.known()) return a.value() / b.value();
  return b.Is(1) ? a : Dim();
}

std::string ToString(Dim dim) { return dim.known() ? StrCat(dim.value()) : "?"; }

PartialShape::PartialShape(std::span<const Dim> dims) : rank_(static_cast<int>(dims.size())) {
  CheckRank(std::ssize(dims));
  std::ranges::transform(dims, dims_.begin(), CheckSize);
}

PartialShape::PartialShape(const Shape& shape) : rank_(shape.rank()) { std::ranges::copy(shape, dims_.begin()); }

PartialShape PartialShape::OfRank(int64_t rank) {
  HEADRACE_CHECK(rank >= 0);
  CheckRank(rank);
  PartialShape shape;
  shape.rank_ = static_cast<int>(rank);
  return shape;
}

PartialShape PartialShape::FromSizes(std::span<const int64_t> sizes) {
  PartialShape shape = Scalar();
  for (const int64_t size : sizes) shape.Append(size == -1 ? Dim() : Dim(size));
  return shape;
}

bool PartialShape::known() const {
  return has_rank() && std::all_of(begin(), end(), [](Dim dim) { return dim.known(); });
}

Shape PartialShape::ToShape() const {
  HEADRACE_CHECK(known());
  std::array<int64_t, kMaxRank> sizes;
  for (int axis = 0; axis < rank_; ++axis) sizes[axis] = dims_[axis].value();
  return Shape(std::span(sizes).first(rank_));
}

Dim PartialShape::num_elements() const {
  Dim product = has_rank() ? Dim(1) : Dim();
  for (const Dim dim : *this) product = product * dim;
  return product;
}

void PartialShape::Set(int axis, Dim size) {
  if (!has_rank()) return;
  HEADRACE_CHECK(axis >= 0 && axis < rank_);
  dims_[axis] = CheckSize(size);
}

void PartialShape::Insert(int axis, Dim size) {
  if (!has_rank()) return;
  HEADRACE_CHECK(axis >= 0 && axis <= rank_);
  CheckRank(rank_ + 1);
  for (int i = rank_++; i > axis; --i) dims_[i] = dims_[i - 1];
  dims_[axis] = CheckSize(size);
}

void PartialShape::Erase(int axis) {
  if (!has_rank()) return;
  HEADRACE_CHECK(axis >= 0 && axis < rank_);
  for (int i = axis + 1; i < rank_; ++i) dims_[i - 1] = dims_[i];
  --rank_;
}

PartialShape PartialShape::With(int axis, Dim size) const {
  PartialShape shape = *this;
  shape.Set(axis, size);
  return shape;
}

PartialShape PartialShape::Sub(int first, int last) const {
  if (!has_rank()) return {};
  HEADRACE_CHECK(0 <= first && first <= last && last <= rank_);
  return PartialShape(std::span(begin() + first, begin() + last));
}

PartialShape PartialShape::operator+(const PartialShape& other) const {
  if (!other.has_rank()) return {};
  PartialShape shape = *this;
  for (const Dim dim : other) shape.Append(dim);
  return shape;
}

bool PartialShape::Admits(const PartialShape& other) const {
  return !has_rank() || !other.has_rank() ||
         std::ranges::equal(*this, other, [](Dim a, Dim b) { return !a.Differs(b); });
}

bool PartialShape::Is(const PartialShape& other) const {
  return has_rank() && other.has_rank() && std::ranges::equal(*this, other, [](Dim a, Dim b) { return a.Is(b); });
}

bool PartialShape::operator==(const PartialShape& other) const {
  return rank_ == other.rank_ && std::ranges::equal(*this, other);
}

std::string ToString(const PartialShape& shape) {
  return shape.has_rank() ? StrCat("[", StrJoin(shape, ","), "]") : "[...]";
}

}  // namespace headrace
