#include "headrace/graph/rewriter.h"
#include "headrace/ops/op.h"
#include "headrace/tensor/strided_copy.h"

namespace headrace {
namespace {

void JoinDims(ShapeContext& c, int count) {
  Dims joined;
  for (int i = 0; i < count; ++i) {
    if (!c.TracksDims(i)) return;
    const Dims dims = c.InputDims(i).value();
    joined.insert(joined.end(), dims.begin(), dims.end());
  }
  c.SetOutputDims(std::move(joined));
}

// The `count` inputs from `first` on, joined along the axis that input `axis_input` gives.
void ConcatShapeOf(ShapeContext& c, int first, int count, int axis_input) {
  const Dim given = c.InputScalar(axis_input);
  PartialShape output;
  for (int i = first; i < first + count && !output.has_rank(); ++i) output = c.Input(i);
  if (!output.has_rank()) return;
  if (!given.known()) {
    c.SetOutput(0, PartialShape::OfRank(output.rank()));
    return;
  }
  const int axis = NormalizeAxis(given.value(), output.rank());
  Dim total = 0;
  output.Set(axis, Dim());
  for (int i = first; i < first + count; ++i) {
    const PartialShape input = c.InputOfRank(i, output.rank());
    output = c.SameShape(output, input.With(axis, Dim()), "the inputs apart from the joined axis");
    total = total + input[axis];
    c.MixesAlong(input[axis]);
  }
  c.SetOutput(0, output.With(axis, total));
  c.JoinsInputs(first, count, axis);
  if (first == 0) JoinDims(c, count);
}

void ConcatV2Shape(ShapeContext& c) { ConcatShapeOf(c, 0, c.num_inputs() - 1, c.num_inputs() - 1); }

void ConcatShape(ShapeContext& c) { ConcatShapeOf(c, 1, c.num_inputs() - 1, 0); }

void PackShape(ShapeContext& c) {
  PartialShape shape;
  for (int i = 0; i < c.num_inputs(); ++i) shape = c.SameShape(shape, c.Input(i), "the inputs");
  if (!shape.has_rank()) return;
  const int axis = NormalizeAxis(c.attrs().Int("axis"), shape.rank() + 1);
  if (shape.rank() == 0) JoinDims(c, c.num_inputs());
  shape.Insert(axis, c.num_inputs());
  c.SetOutput(0, shape);
  c.JoinsInputs(0, c.num_inputs(), axis);
}

// Treats every input as `rows` rows, and lays them side by side.
void Join(std::span<const Tensor* const> inputs, int64_t rows, Tensor& output) {
  if (output.size() == 0) return;
  const int64_t stride = rows == 1 ? output.byte_size() : output.byte_size() / rows;
  // Bands of rows that fit L1, so that narrow inputs do not each sweep the whole output.
  const int64_t band = rows == 1 ? 1 : std::max<int64_t>(1, 16384 / stride);
  ParallelFor(rows, static_cast<double>(stride) / 8, [&](int64_t begin, int64_t end) {
    for (; begin < end; begin += band) {
      const int64_t last = std::min(end, begin + band);
      std::byte* column = output.bytes();
      for (const Tensor* input : inputs) {
        const int64_t width = rows == 1 ? input->byte_size() : input->byte_size() / rows;
        const std::byte* from = input->bytes();
        if (from != column) CopyRows(from + begin * width, width, column + begin * stride, stride, last - begin, width);
        column += width;
      }
    }
  });
}

void RunConcat(RunContext& run) {
  Tensor& output = run.Output(0);
  const int64_t rows =
      run.Memo([&] { return output.shape().Product(0, NormalizeAxis(run.inputs().back()->IntAt(0), output.rank())); });
  Join(run.inputs().first(run.num_inputs() - 1), rows, output);
}

Kernel MakePack(const KernelSetup& setup) {
  return [axis = setup.attrs().Int("axis")](RunContext& run) {
    Tensor& output = run.Output(0);
    Join(run.inputs(), output.shape().Product(0, NormalizeAxis(axis, output.rank())), output);
  };
}

void LowerConcat(Rewriter& rw, const Node& node) {
  std::vector<Value*> inputs(node.inputs.begin() + 1, node.inputs.end());
  inputs.push_back(node.input(0));
  rw.Replace("ConcatV2", std::move(inputs));
}

void ParallelConcatShape(ShapeContext& c) {
  const PartialShape& shape = c.attrs().ShapeOf("shape");
  if (!shape.known() || shape.rank() == 0)
    throw InvalidArgument("the shape is ", shape, ", but must be known and have rows");
  c.SameDim(shape[0], c.num_inputs(), "number of rows and of inputs");
  for (int i = 0; i < c.num_inputs(); ++i) c.SameShape(c.Input(i), shape.With(0, 1), "each input and one row");
  c.SetOutput(0, shape);
}

void RunParallelConcat(RunContext& run) { Join(run.inputs(), 1, run.Output(0)); }

constexpr std::array kOps = {
    OpDef{.name = "ConcatV2",
          .summary = "Joins tensors along an axis.",
          .signature = "(values: N*T, axis: Tidx) -> (output: T)",
          .attrs = "N: int >= 2; T: type; Tidx: {int32, int64} = int32",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = ConcatV2Shape,
          .kernel = Plain<RunConcat>},
    OpDef{.name = "Concat",
          .summary = "ConcatV2 with the axis first.",
          .signature = "(concat_dim: int32, values: N*T) -> (output: T)",
          .attrs = "N: int >= 2; T: type",
          .traits = Trait::kPure,
          .shape = ConcatShape,
          .lower = LowerConcat},
    OpDef{.name = "Pack",
          .summary = "Stacks tensors of one shape along a new axis.",
          .signature = "(values: N*T) -> (output: T)",
          .attrs = "N: int >= 1; T: type; axis: int = 0",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = PackShape,
          .kernel = MakePack},
    OpDef{.name = "ParallelConcat",
          .summary = "Joins tensors of one row each.",
          .signature = "(values: N*T) -> (output: T)",
          .attrs = "N: int >= 1; T: type; shape: shape",
          .traits = Trait::kPure,
          .shape = ParallelConcatShape,
          .kernel = Plain<RunParallelConcat>},
};

}  // namespace

OpTable ConcatOps() { return kOps; }

}  // namespace headrace
