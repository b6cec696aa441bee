#include "headrace/ops/matmul/contraction.h"
#include "headrace/ops/op.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

void ProductShape(ShapeContext& c, const PartialShape& a, const PartialShape& b, bool transpose_a, bool transpose_b) {
  if (!a.has_rank() || !b.has_rank()) return;
  const auto matrix_axis = [](const PartialShape& shape, bool last) { return shape[shape.rank() - (last ? 1 : 2)]; };
  const Dim a_depth = matrix_axis(a, !transpose_a);
  const Dim b_depth = matrix_axis(b, transpose_b);
  if (a_depth.Differs(b_depth)) throw InvalidArgument("the shapes ", a, " and ", b, " cannot be multiplied");
  c.MixesAlong(a_depth);
  c.MixesAlong(b_depth);
  const PartialShape output = c.Broadcast(a.Sub(0, a.rank() - 2), b.Sub(0, b.rank() - 2)) +
                              PartialShape{matrix_axis(a, transpose_a), matrix_axis(b, !transpose_b)};
  c.SetOutput(0, output);
  // Broadcasting lines the batch up with another axis if an operand of lower rank has it.
  if (a.rank() < output.rank()) c.MixesAlong(a[0]);
  if (b.rank() < output.rank()) c.MixesAlong(b[0]);
  if (output.known() && a_depth.known()) {
    c.SetMultiplies(static_cast<double>(output.num_elements().value()) * static_cast<double>(a_depth.value()));
  }
}

void MatMulShape(ShapeContext& c) {
  ProductShape(c, c.InputOfRank(0, 2), c.InputOfRank(1, 2), c.attrs().Bool("transpose_a"),
               c.attrs().Bool("transpose_b"));
}

void BatchMatMulV2Shape(ShapeContext& c) {
  ProductShape(c, c.InputOfMinRank(0, 2), c.InputOfMinRank(1, 2), c.attrs().Bool("adj_x"), c.attrs().Bool("adj_y"));
}

void BatchMatMulShape(ShapeContext& c) {
  const PartialShape x = c.InputOfMinRank(0, 2);
  const PartialShape y = c.InputOfMinRank(1, 2);
  c.SameShape(x.Sub(0, x.rank() - 2), y.Sub(0, y.rank() - 2), "the batches");
  BatchMatMulV2Shape(c);
}

Contraction PlanProduct(const RunContext& run, bool transpose_a, bool transpose_b) {
  const int rank = run.Output(0).rank();
  // The batch, and then rows, columns and depth.
  std::vector<Contraction::Index> indices(rank + 1);
  const auto place = [&](const Shape& shape, Contraction::Operand operand, int first, int second, bool transposed) {
    const auto strides = StridesOf(shape);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] == 1) continue;
      const int back = shape.rank() - axis;
      Contraction::Index& index = indices[back > 2 ? rank - back : (back == 2) != transposed ? first : second];
      index.size = shape[axis];
      index.strides[operand] = strides[axis];
    }
  };
  place(run.Input(0).shape(), Contraction::kLeft, rank - 2, rank, transpose_a);
  place(run.Input(1).shape(), Contraction::kRight, rank, rank - 1, transpose_b);
  place(run.Output(0).shape(), Contraction::kResult, rank - 2, rank - 1, false);
  return {run.output_type(0), std::move(indices)};
}

Tensor Conjugate(const Tensor& tensor) {
  Tensor result = tensor.Clone();
  for (Complex128& value : result.values<Complex128>()) value = std::conj(value);
  return result;
}

Kernel MakeProduct(bool transpose_a, bool transpose_b, bool conjugates) {
  return [=](RunContext& run) {
    if (SettleEmptyProduct(run.Input(0), run.Input(1), run.Output(0))) return;
    const Tensor a = conjugates && transpose_a ? Conjugate(run.Input(0)) : Tensor();
    const Tensor b = conjugates && transpose_b ? Conjugate(run.Input(1)) : Tensor();
    const Contraction& product = run.Memo([&] { return PlanProduct(run, transpose_a, transpose_b); });
    product.Run(a.valid() ? a : run.Input(0), b.valid() ? b : run.Input(1), run.Output(0));
  };
}

Kernel MakeMatMul(const KernelSetup& setup) {
  return MakeProduct(setup.attrs().Bool("transpose_a"), setup.attrs().Bool("transpose_b"), false);
}

Kernel MakeBatchMatMul(const KernelSetup& setup) {
  return MakeProduct(setup.attrs().Bool("adj_x"), setup.attrs().Bool("adj_y"), IsComplex(setup.output_type(0)));
}

// Casts both operands to the result's type, and keeps two attributes.
void LowerMixedProduct(Rewriter& rw, const Node& node, std::string_view op, const char* first, const char* second) {
  std::vector<Value*> inputs = node.inputs;
  const DataType type = node.output()->dtype;
  for (Value*& input : inputs) {
    if (input->dtype != type) input = rw.Add("Cast", {input}, {{"DstT", type}});
  }
  rw.Replace(op, std::move(inputs), {{first, node.attrs.Get(first)}, {second, node.attrs.Get(second)}});
}

void LowerBatchMatMulV3(Rewriter& rw, const Node& node) {
  LowerMixedProduct(rw, node, "BatchMatMulV2", "adj_x", "adj_y");
}

// The first version does not broadcast, so it keeps its own shape rule wherever that may still find a fault.
void LowerBatchMatMul(Rewriter& rw, const Node& node) {
  const PartialShape& x = node.input(0)->shape;
  const PartialShape& y = node.input(1)->shape;
  if (x.Sub(0, x.rank() - 2).Is(y.Sub(0, y.rank() - 2))) {
    LowerBatchMatMulV3(rw, node);
  } else {
    LowerToContractedTypes(rw, node);
  }
}

void LowerSparseMatMul(Rewriter& rw, const Node& node) {
  LowerMixedProduct(rw, node, "MatMul", "transpose_a", "transpose_b");
}

constexpr std::array kOps = {
    OpDef{.name = "MatMul",
          .summary = "The product of two matrices.",
          .signature = "(a: T, b: T) -> (product: T)",
          .attrs =
              "transpose_a: bool = false; transpose_b: bool = false; T: {bfloat16, half, float, double, int32, int64, "
              "uint8, uint16, uint32, uint64, complex64, complex128}; grad_a: bool = false; grad_b: bool = false",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = MatMulShape,
          .kernel = MakeMatMul,
          .lower = LowerToContractedTypes},
    OpDef{.name = "SparseMatMul",
          .summary = "MatMul of float or bfloat16 matrices, with hints about zeros that are ignored.",
          .signature = "(a: Ta, b: Tb) -> (product: float)",
          .attrs = "transpose_a: bool = false; transpose_b: bool = false; a_is_sparse: bool = false; "
                   "b_is_sparse: bool = false; Ta: {float, bfloat16} = float; Tb: {float, bfloat16} = float",
          .traits = Trait::kPure,
          .shape = MatMulShape,
          .lower = LowerSparseMatMul},
    OpDef{.name = "BatchMatMul",
          .summary = "Products of the matrices in the last two axes.",
          .signature = "(x: T, y: T) -> (output: T)",
          .attrs = "T: {bfloat16, half, float, double, int32, int64, complex64, complex128}; adj_x: bool = false; "
                   "adj_y: bool = false; grad_x: bool = false; grad_y: bool = false",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = BatchMatMulShape,
          .kernel = MakeBatchMatMul,
          .lower = LowerBatchMatMul},
    OpDef{.name = "BatchMatMulV2",
          .summary = "Products of the matrices in the last two axes, with the others broadcast.",
          .signature = "(x: T, y: T) -> (output: T)",
          .attrs = "T: {bfloat16, half, float, double, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, "
                   "complex128}; adj_x: bool = false; adj_y: bool = false; grad_x: bool = false; grad_y: bool = false",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = BatchMatMulV2Shape,
          .kernel = MakeBatchMatMul,
          .lower = LowerToContractedTypes},
    OpDef{.name = "BatchMatMulV3",
          .summary = "BatchMatMulV2 with a type for each operand and for the result.",
          .signature = "(x: Ta, y: Tb) -> (output: Tout)",
          .attrs = "Ta: {bfloat16, half, float, double, uint8, int8, int16, int32, int64, complex64, complex128}; "
                   "Tb: {bfloat16, half, float, double, uint8, int8, int16, int32, int64, complex64, complex128}; "
                   "Tout: {bfloat16, half, float, double, int16, int32, int64, complex64, complex128}; "
                   "adj_x: bool = false; adj_y: bool = false; grad_x: bool = false; grad_y: bool = false",
          .traits = Trait::kPure,
          .shape = BatchMatMulV2Shape,
          .lower = LowerBatchMatMulV3},
};

}  // namespace

OpTable MatmulOps() { return kOps; }

}  // namespace headrace
