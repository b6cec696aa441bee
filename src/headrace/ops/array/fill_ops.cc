#include "headrace/graph/rewriter.h"
#include "headrace/ops/array/fill.h"
#include "headrace/ops/op.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

// Old graphs give a scalar for a shape of one axis, and a vector of one element for the value.
void FillShape(ShapeContext& c) {
  if (c.Input(0).rank() > 1) throw InvalidArgument("dims must be a vector, but has the shape ", c.Input(0));
  if (c.Input(1).rank() > 1 || c.Input(1).num_elements().Differs(1)) {
    throw InvalidArgument("the value must be a scalar, but has the shape ", c.Input(1));
  }
  if (const std::optional<Dims> dims = c.InputDims(0)) c.SetOutput(0, PartialShape(*dims));
}

void RunFill(RunContext& run) { FillWith(run.Input(1).bytes(), run.Output(0)); }

void RunZeros(RunContext& run) {
  if (HoldsObjects(run.output_type(0))) throw InvalidArgument("there is no zero of ", run.output_type(0));
  FillWith(kZeroElement.data(), run.Output(0));
}

void LowerZerosLike(Rewriter& rw, const Node& node) {
  if (node.output()->dtype == DataType::kVariant) rw.Replace("_ZerosLikeContainer", node.inputs);
}

void LowerOnesLike(Rewriter& rw, const Node& node) {
  const DataType dtype = node.output()->dtype;
  Value* one = dtype == DataType::kBool ? rw.Constant(Tensor::Scalar(true)) : rw.Scalar(dtype, 1);
  rw.Replace("Fill", {rw.Add("Shape", {node.input(0)}, {{"out_type", DataType::kInt64}}), one});
}

void EmptyShape(ShapeContext& c) { c.SetOutput(0, c.InputAsShape(0)); }

void OneHotShape(ShapeContext& c) {
  for (int i = 1; i < 4; ++i) c.InputOfRank(i, 0);
  const Dim depth = c.InputScalar(1);
  if (depth.known() && depth.value() < 0) throw InvalidArgument("the depth is ", depth, ", but must not be negative");
  PartialShape shape = c.Input(0);
  if (!shape.has_rank()) return;
  const int64_t axis = c.attrs().Int("axis");
  if (axis < -1 || axis > shape.rank()) {
    throw InvalidArgument("the axis is ", axis, ", but must be -1 or from 0 to ", shape.rank());
  }
  shape.Insert(axis == -1 ? shape.rank() : static_cast<int>(axis), depth);
  c.SetOutput(0, shape);
}

// The indices are [outer, inner] and the output [outer, depth, inner]. An index out of range leaves its line off.
Kernel MakeOneHot(const KernelSetup& setup) {
  return [given_axis = setup.attrs().Int("axis")](RunContext& run) {
    Tensor& output = run.Output(0);
    if (output.size() == 0) return;
    FillWith(run.Input(3).bytes(), output);
    const int axis = NormalizeAxis(given_axis, output.rank());
    const int64_t depth = output.dim(axis);
    const int64_t inner = output.shape().ProductFrom(axis + 1);
    const IndexView indices = run.InputIndices(0);
    DispatchSize(output.element_size(), [&]<class T>() {
      const T on = run.Input<T>(2)[0];
      T* out = run.Output<T>(0).data();
      for (int64_t first = 0; first < indices.size(); first += inner, out += depth * inner) {
        for (int64_t i = 0; i < inner; ++i) {
          const int64_t index = indices[first + i];
          if (index >= 0 && index < depth) out[index * inner + i] = on;
        }
      }
    });
  };
}

constexpr Trait kRowWise = Trait::kPure | Trait::kRowWise;

constexpr std::array kOps = {
    OpDef{.name = "Fill",
          .summary = "A tensor of a shape, filled with one value.",
          .signature = "(dims: index_type, value: T) -> (output: T)",
          .attrs = "T: type; index_type: {int32, int64} = int32",
          .traits = kRowWise,
          .shape = FillShape,
          .kernel = Plain<RunFill>},
    OpDef{.name = "ZerosLike",
          .summary = "Zeros of a tensor's shape and type.",
          .signature = "(x: T) -> (y: T)",
          .attrs = "T: type",
          .traits = kRowWise | Trait::kShapeOnly,
          .shape = UnchangedShape,
          .kernel = Plain<RunZeros>,
          .lower = LowerZerosLike},
    OpDef{.name = "OnesLike",
          .summary = "Ones of a tensor's shape and type.",
          .signature = "(x: T) -> (y: T)",
          .attrs = "T: {realnumbertype, complex64, complex128, bool}",
          .traits = Trait::kPure,
          .shape = UnchangedShape,
          .lower = LowerOnesLike},
    OpDef{.name = "Empty",
          .summary = "A tensor of a shape. It holds zeros whether or not init asks for them.",
          .signature = "(shape: int32) -> (output: dtype)",
          .attrs = "dtype: type; init: bool = false",
          .traits = kRowWise,
          .shape = EmptyShape,
          .kernel = Plain<RunZeros>},
    OpDef{.name = "OneHot",
          .summary = "Along a new axis, on_value at each index and off_value elsewhere.",
          .signature = "(indices: TI, depth: int32, on_value: T, off_value: T) -> (output: T)",
          .attrs = "axis: int = -1; T: type; TI: {uint8, int8, int32, int64} = int64",
          .traits = kRowWise,
          .shape = OneHotShape,
          .kernel = MakeOneHot},
};

}  // namespace

OpTable FillOps() { return kOps; }

}  // namespace headrace
