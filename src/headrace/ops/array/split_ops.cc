#include "headrace/graph/rewriter.h"
#include "headrace/ops/op.h"
#include "headrace/tensor/strided_copy.h"

namespace headrace {
namespace {

// The axis that input `axis_input` gives. If it is unknown there is none, and the outputs have only their rank.
std::optional<int> SplitAxis(ShapeContext& c, const PartialShape& input, int axis_input) {
  const Dim given = c.InputScalar(axis_input);
  if (!input.has_rank()) return std::nullopt;
  c.SetOutputs(PartialShape::OfRank(input.rank()));
  if (!given.known()) return std::nullopt;
  const int axis = NormalizeAxis(given.value(), input.rank());
  if (c.num_outputs() > 1) c.MixesAlong(input[axis]);
  return axis;
}

void SplitShape(ShapeContext& c) {
  c.InputOfRank(0, 0);
  const PartialShape input = c.Input(1);
  const std::optional<int> axis = SplitAxis(c, input, 0);
  if (!axis) return;
  const Dim size = input[*axis];
  if (size.known() && size.value() % c.num_outputs() != 0) {
    throw InvalidArgument("axis ", *axis, " of the shape ", input, " does not split evenly into ", c.num_outputs());
  }
  c.SetOutputs(input.With(*axis, size / c.num_outputs()));
}

// One of the sizes may be -1, for what the others leave.
void SplitVShape(ShapeContext& c) {
  c.SameDim(c.InputOfRank(1, 1)[0], c.num_outputs(), "number of sizes and of outputs");
  const PartialShape input = c.Input(0);
  const std::optional<int> axis = SplitAxis(c, input, 2);
  if (!axis) return;
  const Dims sizes = c.InputDims(1).value_or(Dims(c.num_outputs()));
  const auto open = std::ranges::count(sizes, Dim(-1));
  if (open > 1) throw InvalidArgument("only one size may be -1, but they are [", StrJoin(sizes), "]");
  Dim taken = 0;
  for (const Dim size : sizes) taken = taken + (size.Is(-1) ? 0 : size);
  const Dim rest = input[*axis] - taken;
  if (rest.known() && (open == 0 ? rest.value() != 0 : rest.value() < 0)) {
    throw InvalidArgument("the sizes [", StrJoin(sizes), "] do not add up to axis ", *axis, " of the shape ", input);
  }
  for (int i = 0; i < c.num_outputs(); ++i) c.SetOutput(i, input.With(*axis, sizes[i].Is(-1) ? rest : sizes[i]));
}

void UnpackShape(ShapeContext& c) {
  PartialShape shape = c.Input(0);
  if (!shape.has_rank()) return;
  const int axis = NormalizeAxis(c.attrs().Int("axis"), shape.rank());
  c.SameDim(shape[axis], c.num_outputs(), "size of the axis and the number of outputs");
  c.MixesAlong(shape[axis]);
  shape.Erase(axis);
  c.SetOutputs(shape);
}

// Treats the input as the outputs side by side along an axis, and deals each its part of every row.
void Deal(const Tensor& input, int64_t axis, RunContext& run) {
  if (input.size() == 0) return;
  const int64_t rows = input.shape().Product(0, NormalizeAxis(axis, input.rank()));
  const int64_t stride = input.byte_size() / rows;
  // Bands of rows that fit L1, so that narrow outputs do not each sweep the whole input.
  const int64_t band = std::max<int64_t>(1, 16384 / stride);
  ParallelFor(rows, static_cast<double>(stride) / 8, [&](int64_t begin, int64_t end) {
    for (; begin < end; begin += band) {
      const int64_t last = std::min(end, begin + band);
      const std::byte* column = input.bytes();
      for (int i = 0; i < run.num_outputs(); ++i) {
        const int64_t width = run.Output(i).byte_size() / rows;
        CopyRows(column + begin * stride, stride, run.Output(i).bytes() + begin * width, width, last - begin, width);
        column += width;
      }
    }
  });
}

void RunSplit(RunContext& run) { Deal(run.Input(1), run.Input(0).IntAt(0), run); }

void RunSplitV(RunContext& run) { Deal(run.Input(0), run.Input(2).IntAt(0), run); }

Kernel MakeUnpack(const KernelSetup& setup) {
  return [axis = setup.attrs().Int("axis")](RunContext& run) { Deal(run.Input(0), axis, run); };
}

// The elements of a shape become nodes of their own, since only a node's first output can carry a tracked value.
void LowerUnpack(Rewriter& rw, const Node& node) {
  Value* input = node.input(0);
  if (!input->dims || input->is_constant() || !input->shape.Is({std::ssize(node.outputs)})) return;
  std::vector<Value*> elements;
  for (const Value* output : node.outputs) {
    Value* index = rw.Scalar(DataType::kInt32, output->index);
    elements.push_back(rw.Add("GatherV2", {input, index, rw.Scalar(DataType::kInt32, 0)}));
  }
  rw.Forward(std::move(elements));
}

constexpr Trait kRowWise = Trait::kPure | Trait::kRowWise;

constexpr std::array kOps = {
    OpDef{.name = "Split",
          .summary = "Cuts a tensor into equal parts along an axis.",
          .signature = "(split_dim: int32, value: T) -> (output: num_split*T)",
          .attrs = "num_split: int >= 1; T: type",
          .traits = kRowWise,
          .shape = SplitShape,
          .kernel = Plain<RunSplit>},
    OpDef{.name = "SplitV",
          .summary = "Cuts a tensor into parts of given sizes along an axis.",
          .signature = "(value: T, size_splits: Tlen, split_dim: int32) -> (output: num_split*T)",
          .attrs = "num_split: int >= 1; T: type; Tlen: {int8, int32, int64} = int64",
          .traits = kRowWise,
          .shape = SplitVShape,
          .kernel = Plain<RunSplitV>},
    OpDef{.name = "Unpack",
          .summary = "The slices of a tensor along an axis, without that axis.",
          .signature = "(value: T) -> (output: num*T)",
          .attrs = "num: int >= 0; T: type; axis: int = 0",
          .traits = kRowWise,
          .shape = UnpackShape,
          .kernel = MakeUnpack,
          .lower = LowerUnpack},
};

}  // namespace

OpTable SplitOps() { return kOps; }

}  // namespace headrace
