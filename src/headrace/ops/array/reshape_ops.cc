#include <algorithm>

#include "headrace/ops/op.h"

namespace headrace {
namespace {

void PassDims(ShapeContext& c, const PartialShape& output) {
  c.SetOutput(0, output);
  if (output.has_rank() && output.rank() <= 1 && c.TracksDims(0)) c.SetOutputDims(c.InputDims(0).value());
}

// A product of sizes as a number times a power of the batch size, so that the batch can be cancelled out.
struct SizeProduct {
  explicit SizeProduct(std::span<const Dim> dims) {
    for (const Dim dim : dims) {
      if (dim.known()) factor = CheckedMul(factor, dim.value());
      batches += dim.is_batch() ? 1 : 0;
      is_known &= dim.known() || dim.is_batch();
    }
  }

  int64_t factor = 1;
  int batches = 0;
  bool is_known = true;
};

// The size that -1 stands for. TensorFlow leaves zeros out of both products if the requested shape has one.
Dim MissingSize(const PartialShape& input, Dims others) {
  if (!input.has_rank()) return {};
  Dims sizes(input.begin(), input.end());
  const auto drop_zeros = [](Dims& dims) { dims.erase(std::remove(dims.begin(), dims.end(), Dim(0)), dims.end()); };
  if (std::ranges::count(others, Dim(0)) > 0) {
    if (!input.known()) return {};
    drop_zeros(others);
    drop_zeros(sizes);
  }
  const SizeProduct all(sizes);
  const SizeProduct rest(others);
  if (!all.is_known || !rest.is_known) return {};
  if (all.batches == rest.batches) return all.factor / rest.factor;
  return all.batches == rest.batches + 1 && all.factor == rest.factor ? Dim::Batch() : Dim();
}

void ReshapeShape(ShapeContext& c) {
  if (c.Input(1).rank() > 1) throw InvalidArgument("the new shape must be a vector, but has the shape ", c.Input(1));
  std::optional<Dims> dims = c.InputDims(1);
  if (!dims) return;
  const Dims asked = *dims;
  const PartialShape input = c.Input(0);
  if (std::ranges::count(asked, Dim(-1)) > 1)
    throw InvalidArgument("only one size may be -1, but the new shape is [", StrJoin(asked), "]");
  if (const auto* missing = std::ranges::find(asked, Dim(-1)); missing != asked.end()) {
    Dims others = asked;
    others.erase(others.begin() + (missing - asked.begin()));
    (*dims)[missing - asked.begin()] = MissingSize(input, std::move(others));
  }
  const PartialShape output(*dims);
  if (output.num_elements().Differs(input.num_elements())) {
    throw InvalidArgument("a tensor of shape ", input, " cannot be reshaped to [", StrJoin(asked, ","), "]");
  }
  PassDims(c, output);
}

void ExpandDimsShape(ShapeContext& c) {
  PartialShape shape = c.Input(0);
  const Dim axis = c.InputScalar(1);
  if (!shape.has_rank()) return;
  if (!axis.known()) {
    c.SetOutput(0, PartialShape::OfRank(shape.rank() + 1));
    return;
  }
  shape.Insert(NormalizeAxis(axis.value(), shape.rank() + 1), 1);
  PassDims(c, shape);
}

void SqueezeShape(ShapeContext& c) {
  const PartialShape input = c.Input(0);
  const std::vector<int64_t>& axes = c.attrs().Ints("squeeze_dims");
  if (!input.has_rank() || (axes.empty() && !input.known())) return;
  std::array<bool, kMaxRank> drop{};
  for (const int64_t given : axes) {
    const int axis = NormalizeAxis(given, input.rank());
    if (input[axis].Differs(1)) throw InvalidArgument("axis ", axis, " of the shape ", input, " is not of size 1");
    c.MixesAlong(input[axis]);
    drop[axis] = true;
  }
  PartialShape output = PartialShape::Scalar();
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (axes.empty() ? !input[axis].Is(1) : !drop[axis]) output.Append(input[axis]);
  }
  PassDims(c, output);
}

constexpr Trait kPureView = Trait::kPure | Trait::kView;

constexpr std::array kOps = {
    OpDef{.name = "Reshape",
          .summary = "The same elements under another shape, in which one size may be -1.",
          .signature = "(tensor: T, shape: Tshape) -> (output: T)",
          .attrs = "T: type; Tshape: {int32, int64} = int32",
          .traits = kPureView,
          .shape = ReshapeShape},
    OpDef{.name = "ExpandDims",
          .summary = "Inserts an axis of size 1.",
          .signature = "(input: T, dim: Tdim) -> (output: T)",
          .attrs = "T: type; Tdim: {int32, int64} = int32",
          .traits = kPureView,
          .shape = ExpandDimsShape},
    OpDef{.name = "Squeeze",
          .summary = "Removes the given axes of size 1, or all of them.",
          .signature = "(input: T) -> (output: T)",
          .attrs = "T: type; squeeze_dims: list(int) >= 0 = []",
          .traits = kPureView,
          .shape = SqueezeShape},
};

}  // namespace

OpTable ReshapeOps() { return kOps; }

}  // namespace headrace
