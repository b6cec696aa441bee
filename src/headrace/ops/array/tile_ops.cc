#include "headrace/ops/array/fill.h"
#include "headrace/ops/op.h"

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

void RunRepeat(RunContext& run) {
  Tensor& output = run.Output(0);
  if (output.size() == 0) return;
  run.Memo([&] { return Repeater(run.Input(0), output.shape()); }).Run(run.Input(0).bytes(), output.bytes());
}

void BroadcastToShape(ShapeContext& c) {
  const PartialShape input = c.Input(0);
  const PartialShape output = c.InputAsShape(1);
  c.SetOutput(0, output);
  CheckBroadcastsTo(input, output);
  // The rows stay rows only if no axis comes in front of them.
  if (input.rank() > 0 && output.rank() > input.rank()) c.MixesAlong(input[0]);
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
