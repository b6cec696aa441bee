#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "headrace/graph/attr_value.h"
#include "headrace/tensor/partial_shape.h"

namespace headrace {

// The elements of a small integer tensor, some of which may be unknown, and the same when all are known.
using Dims = absl::InlinedVector<Dim, kMaxRank>;
using Ints = absl::InlinedVector<int64_t, kMaxRank>;

// Nothing unless all are known.
std::optional<Ints> AllKnown(const Dims& dims);

// What a shape rule has said about a node, apart from its outputs' shapes.
struct ShapeFacts {
  std::optional<Dims> output_ints;
  bool mixes_rows = false;
  int join_axis = -1;
  int join_first = 0;
  int join_count = 0;
  double multiplies = 0;
};

// What a shape rule sees. The same rule serves the builder, the compiler, the planner and the run, so any shape, rank
// or value may be unknown: check what is known, say what follows, and leave the rest. Before a kernel runs, its rule
// has passed with everything known. Whatever the rule then gives a full shape is allocated for the kernel.
class ShapeContext {
 public:
  virtual ~ShapeContext() = default;

  const Attrs& attrs() const { return attrs_; }
  int num_inputs() const { return num_inputs_; }
  int num_outputs() const { return static_cast<int>(outputs_.size()); }
  virtual DataType input_type(int i) const = 0;

  virtual PartialShape Input(int i) const = 0;
  // These throw if the rank is another. An unknown rank becomes `rank` in the first and stays unknown in the second.
  PartialShape InputOfRank(int i, int rank) const;
  PartialShape InputOfMinRank(int i, int rank) const;

  // Null if unknown. A rule that asks for a value which varies runs on every run, so ask only for what shapes depend
  // on.
  virtual const Tensor* InputValue(int i) = 0;
  // The elements of an integer input of any rank. Nothing if not even their number is known.
  std::optional<Dims> InputDims(int i);
  std::optional<Ints> InputInts(int i);
  // An integer input that has one element.
  Dim InputScalar(int i);
  // An integer vector read as a shape. Negative sizes throw.
  PartialShape InputAsShape(int i);

  // What two sizes or shapes that must be equal say together. `what` names them in the error.
  static Dim SameDim(Dim a, Dim b, std::string_view what);
  static PartialShape SameShape(const PartialShape& a, const PartialShape& b, std::string_view what);
  static PartialShape Broadcast(const PartialShape& a, const PartialShape& b);

  void SetOutput(int i, const PartialShape& shape) { outputs_[i] = shape; }
  // The same for every output.
  void SetOutputs(const PartialShape& shape);

  // Whether the caller follows small integer values through the graph, and input i is one: of rank 0 or 1, and with
  // a known length. Only then is SetOutputDims worth the work.
  bool TracksDims(int i) const;
  // The elements of output 0, for ops that shapes are computed with.
  void SetOutputDims(Dims dims) { facts_.output_ints = std::move(dims); }

  // Says that elements along an axis of this size are combined, reordered or selected.
  void MixesAlong(Dim size) { facts_.mixes_rows |= size.is_batch(); }
  // Says that output 0 is `count` inputs from `first` on, side by side along its `axis`. The planner may then have them
  // written in place, so the kernel must skip an input whose bytes() are its destination.
  void JoinsInputs(int first, int count, int axis);
  // For ops whose time goes into multiply-adds rather than into moving their inputs and outputs.
  void SetMultiplies(double count) { facts_.multiplies = count; }

  const ShapeFacts& facts() const { return facts_; }

 protected:
  ShapeContext(const Attrs& attrs, int num_inputs, std::span<PartialShape> outputs)
      : attrs_(attrs), num_inputs_(num_inputs), outputs_(outputs) {}

  virtual bool tracks_dims() const { return false; }
  // What an earlier rule's SetOutputDims said of input i.
  virtual const Dims* TrackedDims(int /*i*/) const { return nullptr; }

 private:
  const Attrs& attrs_;
  int num_inputs_;
  std::span<PartialShape> outputs_;
  ShapeFacts facts_;
};

// Rules that many ops share.
void UnchangedShape(ShapeContext& c);  // Output 0 is shaped as input 0.
void BroadcastShape(ShapeContext& c);  // Output 0 is shaped as all inputs broadcast together.
void ScalarShape(ShapeContext& c);     // Every output is a scalar.

}  // namespace headrace
