#include "headrace/graph/shape_context.h"

#include <algorithm>

namespace headrace {
namespace {

// Enough for shapes, paddings and splits; a longer tensor is data.
constexpr int64_t kLongestTracked = 64;

Dim BroadcastDim(Dim a, Dim b) {
  if (a.Is(1) || a == b) return b;
  if (b.Is(1) || a.known()) return a;
  return b.known() ? b : Dim();
}

}  // namespace

std::optional<Ints> AllKnown(const Dims& dims) {
  Ints ints;
  for (const Dim dim : dims) {
    if (!dim.known()) return std::nullopt;
    ints.push_back(dim.value());
  }
  return ints;
}

PartialShape ShapeContext::InputOfRank(int i, int rank) const {
  const PartialShape shape = Input(i);
  if (!shape.has_rank()) return PartialShape::OfRank(rank);
  if (shape.rank() != rank) throw InvalidArgument("input ", i, " has the shape ", shape, ", but must have rank ", rank);
  return shape;
}

PartialShape ShapeContext::InputOfMinRank(int i, int rank) const {
  const PartialShape shape = Input(i);
  if (shape.has_rank() && shape.rank() < rank) {
    throw InvalidArgument("input ", i, " has the shape ", shape, ", but must have at least rank ", rank);
  }
  return shape;
}

std::optional<Dims> ShapeContext::InputDims(int i) {
  if (const Tensor* value = InputValue(i)) {
    Dims dims(value->size());
    for (int64_t k = 0; k < value->size(); ++k) dims[k] = value->IntAt(k);
    return dims;
  }
  if (const Dims* tracked = TrackedDims(i)) return *tracked;
  const Dim count = Input(i).num_elements();
  if (!count.known() || count.value() > kLongestTracked) return std::nullopt;
  return Dims(count.value());
}

std::optional<Ints> ShapeContext::InputInts(int i) {
  const std::optional<Dims> dims = InputDims(i);
  return dims ? AllKnown(*dims) : std::nullopt;
}

Dim ShapeContext::InputScalar(int i) {
  if (Input(i).num_elements().Differs(1)) {
    throw InvalidArgument("input ", i, " has the shape ", Input(i), ", but must be a scalar");
  }
  const std::optional<Dims> dims = InputDims(i);
  return dims ? dims->front() : Dim();
}

PartialShape ShapeContext::InputAsShape(int i) {
  InputOfRank(i, 1);
  const std::optional<Dims> dims = InputDims(i);
  return dims ? PartialShape(*dims) : PartialShape();
}

Dim ShapeContext::SameDim(Dim a, Dim b, std::string_view what) {
  if (a.Differs(b)) throw InvalidArgument("the ", what, " must be the same, but is ", a, " and ", b);
  return a.known() || b == Dim() ? a : b;
}

PartialShape ShapeContext::SameShape(const PartialShape& a, const PartialShape& b, std::string_view what) {
  if (!a.Admits(b)) throw InvalidArgument("the shapes of ", what, " must be the same, but are ", a, " and ", b);
  PartialShape both = a.has_rank() ? a : b;
  for (int axis = 0; axis < both.rank(); ++axis) both.Set(axis, SameDim(a[axis], b[axis], what));
  return both;
}

PartialShape ShapeContext::Broadcast(const PartialShape& a, const PartialShape& b) {
  if (!a.has_rank() || !b.has_rank()) return {};
  PartialShape result = a.rank() >= b.rank() ? a : b;
  const PartialShape& shorter = a.rank() >= b.rank() ? b : a;
  for (int k = 0; k < shorter.rank(); ++k) {
    const int axis = result.rank() - shorter.rank() + k;
    if (result[axis].Differs(shorter[k]) && !result[axis].Is(1) && !shorter[k].Is(1)) {
      throw InvalidArgument("the shapes ", a, " and ", b, " do not broadcast");
    }
    result.Set(axis, BroadcastDim(result[axis], shorter[k]));
  }
  return result;
}

void ShapeContext::SetOutputs(const PartialShape& shape) { std::ranges::fill(outputs_, shape); }

bool ShapeContext::TracksDims(int i) const {
  if (!tracks_dims() || (input_type(i) != DataType::kInt32 && input_type(i) != DataType::kInt64)) return false;
  const PartialShape shape = Input(i);
  return shape.known() && shape.rank() <= 1 && shape.num_elements().value() <= kLongestTracked;
}

void ShapeContext::JoinsInputs(int first, int count, int axis) {
  facts_.join_first = first;
  facts_.join_count = count;
  facts_.join_axis = axis;
}

void UnchangedShape(ShapeContext& c) { c.SetOutput(0, c.Input(0)); }

void BroadcastShape(ShapeContext& c) {
  PartialShape shape = c.Input(0);
  for (int i = 1; i < c.num_inputs(); ++i) shape = ShapeContext::Broadcast(shape, c.Input(i));
  c.SetOutput(0, shape);
}

void ScalarShape(ShapeContext& c) { c.SetOutputs(PartialShape::Scalar()); }

}  // namespace headrace
