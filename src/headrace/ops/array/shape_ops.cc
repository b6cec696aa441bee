#include <limits>

#include "headrace/graph/rewriter.h"
#include "headrace/ops/op.h"

namespace headrace {
namespace {

void StoreSizes(std::span<const int64_t> sizes, Tensor& into) {
  for (const int64_t size : sizes) {
    if (into.dtype() == DataType::kInt32 && size > std::numeric_limits<int32_t>::max()) {
      throw InvalidArgument("the size ", size, " does not fit int32; use out_type int64");
    }
  }
  StoreIndices(sizes, into);
}

void SetSizes(ShapeContext& c, const Dims& sizes) {
  const auto fits = [](Dim size) { return !size.known() || size.value() <= std::numeric_limits<int32_t>::max(); };
  if (std::ranges::all_of(sizes, fits)) c.SetOutputDims(sizes);
}

void ShapeShape(ShapeContext& c) {
  const PartialShape input = c.Input(0);
  c.SetOutput(0, {input.has_rank() ? Dim(input.rank()) : Dim()});
  if (input.has_rank()) SetSizes(c, Dims(input.begin(), input.end()));
}

void RunShape(RunContext& run) { StoreSizes(run.Input(0).shape().dims(), run.Output(0)); }

void ShapeNShape(ShapeContext& c) {
  for (int i = 0; i < c.num_inputs(); ++i) c.SetOutput(i, {c.Input(i).has_rank() ? Dim(c.Input(i).rank()) : Dim()});
}

void LowerShapeN(Rewriter& rw, const Node& node) {
  std::vector<Value*> shapes;
  for (Value* input : node.inputs)
    shapes.push_back(rw.Add("Shape", {input}, {{"out_type", node.attrs.Get("out_type")}}));
  rw.Forward(std::move(shapes));
}

void SizeShape(ShapeContext& c) {
  ScalarShape(c);
  SetSizes(c, {c.Input(0).num_elements()});
}

void RunSize(RunContext& run) { StoreSizes(std::array{run.Input(0).size()}, run.Output(0)); }

void RankShape(ShapeContext& c) {
  ScalarShape(c);
  if (c.Input(0).has_rank()) SetSizes(c, {c.Input(0).rank()});
}

void RunRank(RunContext& run) { run.Output<int32_t>(0)[0] = run.Input(0).rank(); }

constexpr Trait kReadsShape = Trait::kPure | Trait::kShapeOnly;

constexpr std::array kOps = {
    OpDef{.name = "Shape",
          .summary = "A tensor's shape.",
          .signature = "(input: T) -> (output: out_type)",
          .attrs = "T: type; out_type: {int32, int64} = int32",
          .traits = kReadsShape,
          .shape = ShapeShape,
          .kernel = Plain<RunShape>},
    OpDef{.name = "ShapeN",
          .summary = "The shapes of several tensors.",
          .signature = "(input: N*T) -> (output: N*out_type)",
          .attrs = "N: int >= 1; T: type; out_type: {int32, int64} = int32",
          .traits = kReadsShape,
          .shape = ShapeNShape,
          .lower = LowerShapeN},
    OpDef{.name = "Size",
          .summary = "How many elements a tensor has.",
          .signature = "(input: T) -> (output: out_type)",
          .attrs = "T: type; out_type: {int32, int64} = int32",
          .traits = kReadsShape,
          .shape = SizeShape,
          .kernel = Plain<RunSize>},
    OpDef{.name = "Rank",
          .summary = "How many axes a tensor has.",
          .signature = "(input: T) -> (output: int32)",
          .attrs = "T: type",
          .traits = kReadsShape,
          .shape = RankShape,
          .kernel = Plain<RunRank>},
};

}  // namespace

OpTable ShapeOps() { return kOps; }

}  // namespace headrace
