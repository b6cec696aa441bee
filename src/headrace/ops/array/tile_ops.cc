#include "headrace/ops/op.h"
#include "headrace/tensor/strided_copy.h"

namespace headrace {
namespace {

void TileShape(ShapeContext& c) {
  c.InputOfRank(1, 1);
  const std::optional<Dims> multiples = c.InputDims(1);
  if (!multiples) {
    if (c.Input(0).has_rank()) c.SetOutput(0, PartialShape::OfRank(c.Input(0).rank()));
    return;
  }
  const PartialShape times(*multiples);
  PartialShape shape = c.InputOfRank(0, times.rank());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (!times[axis].Is(1)) c.MixesAlong(shape[axis]);
    shape.Set(axis, shape[axis] * times[axis]);
  }
  c.SetOutput(0, shape);
}

// Tile and BroadcastTo: each axis of the output is some copies of the input's, which is 1 where the input has none.
StridedCopy Repeater(const Tensor& input, const Shape& output) {
  std::array<StridedCopy::Axis, size_t{2} * kMaxRank> axes{};
  const int added = output.rank() - input.rank();
  for (int axis = 0; axis < output.rank(); ++axis) {
    const int64_t size = axis < added ? 1 : input.dim(axis - added);
    const int64_t stride = output.ProductFrom(axis + 1);
    axes[size_t{2} * axis] = {output[axis] / size, 0, size * stride};
    axes[size_t{2} * axis + 1] = {size, input.shape().ProductFrom(std::max(axis - added + 1, 0)), stride};
  }
  return {std::span(axes).first(size_t{2} * output.rank()), input.element_size()};
}

void RunRepeat(RunContext& run) {
  Tensor& output = run.Output(0);
  if (output.size() == 0) return;
  run.Memo([&] { return Repeater(run.Input(0), output.shape()); }).Run(run.Input(0).bytes(), output.bytes());
}

void BroadcastToShape(ShapeContext& c) {
  const PartialShape input = c.Input(0);
  const PartialShape output = c.InputAsShape(1);
  c.SetOutput(0, output);
  if (!input.has_rank() || !output.has_rank()) return;
  const int added = output.rank() - input.rank();
  bool fits = added >= 0;
  for (int axis = 0; fits && axis < input.rank(); ++axis) {
    fits = input[axis].Is(1) || !input[axis].Differs(output[added + axis]);
  }
  if (!fits) throw InvalidArgument("the shape ", input, " does not broadcast to ", output);
  // The rows stay rows only if no axis comes in front of them.
  if (added > 0 && input.rank() > 0) c.MixesAlong(input[0]);
}

constexpr std::array kOps = {
    OpDef{.name = "Tile",
          .summary = "Repeats a tensor along each axis.",
          .signature = "(input: T, multiples: Tmultiples) -> (output: T)",
          .attrs = "T: type; Tmultiples: {int32, int64} = int32",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = TileShape,
          .kernel = Plain<RunRepeat>},
    OpDef{.name = "BroadcastTo",
          .summary = "Broadcasts a tensor to a shape.",
          .signature = "(input: T, shape: Tidx) -> (output: T)",
          .attrs = "T: type; Tidx: {int32, int64} = int32",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = BroadcastToShape,
          .kernel = Plain<RunRepeat>},
};

}  // namespace

OpTable TileOps() { return kOps; }

}  // namespace headrace
