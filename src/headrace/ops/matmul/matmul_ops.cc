#include "headrace/graph/rewriter.h"
#include "headrace/ops/array/transpose.h"
#include "headrace/ops/op.h"
#include "headrace/simd/gemm.h"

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

Tensor SwapLastAxes(const Tensor& tensor) {
  Ints permutation;
  for (int axis = 0; axis < tensor.rank(); ++axis) permutation.push_back(axis);
  std::swap(permutation[tensor.rank() - 1], permutation[tensor.rank() - 2]);
  return Transpose(tensor, permutation);
}

// Which of an operand's matrices goes into the output's matrix `index`.
int64_t MatrixIndex(const Shape& operand, const Shape& output, int64_t index) {
  if (operand.rank() == output.rank() && operand.Product(0, operand.rank() - 2) == output.Product(0, output.rank() - 2))
    return index;
  int64_t found = 0;
  int64_t stride = 1;
  for (int back = 3; back <= operand.rank(); ++back) {
    const int64_t size = operand[operand.rank() - back];
    if (size != 1) found += index % size * stride;
    index /= output[output.rank() - back];
    stride *= size;
  }
  return found;
}

void MultiplyFloats(const Tensor& a, const Tensor& b, bool transpose_b, Tensor& output) {
  const int64_t depth = a.shape().back();
  const int64_t columns = output.shape().back();
  // One right-hand side for all the matrices on the left makes them one tall matrix.
  const bool is_one_product = b.size() == depth * columns && a.size() * columns == output.size() * depth;
  const int64_t rows = is_one_product ? output.size() / columns : output.dim(output.rank() - 2);
  const int64_t count = output.size() / (rows * columns);
  const auto multiply = [&](int64_t begin, int64_t end) {
    simd::PackedMatrix packed(depth, columns);
    int64_t packed_index = -1;
    for (int64_t i = begin; i < end; ++i) {
      const int64_t b_index = MatrixIndex(b.shape(), output.shape(), i);
      if (std::exchange(packed_index, b_index) != b_index) {
        packed.Pack(b.values<float>().data() + b_index * depth * columns, b.shape().back(), transpose_b);
      }
      packed.Multiply({.a = a.values<float>().data() + MatrixIndex(a.shape(), output.shape(), i) * rows * depth,
                       .a_stride = depth,
                       .rows = rows,
                       .c = output.values<float>().data() + i * rows * columns,
                       .c_stride = columns});
    }
  };
  // A few large products share out their own rows or columns better.
  if (count < 4 * int64_t{CurrentThreads()} && count % CurrentThreads() != 0) {
    multiply(0, count);
  } else {
    ParallelFor(count, static_cast<double>(depth * columns) * (1 + static_cast<double>(rows) / 16), multiply);
  }
}

Kernel MakeProduct(const KernelSetup& setup, bool transpose_a, bool transpose_b) {
  if (setup.input_type(0) != DataType::kFloat)
    throw Unimplemented("products of ", setup.input_type(0), " are not supported");
  return [=](RunContext& run) {
    if (run.Output(0).size() == 0) return;
    const Tensor swapped = transpose_a ? SwapLastAxes(run.Input(0)) : Tensor();
    MultiplyFloats(transpose_a ? swapped : run.Input(0), run.Input(1), transpose_b, run.Output(0));
  };
}

Kernel MakeMatMul(const KernelSetup& setup) {
  return MakeProduct(setup, setup.attrs().Bool("transpose_a"), setup.attrs().Bool("transpose_b"));
}

Kernel MakeBatchMatMul(const KernelSetup& setup) {
  return MakeProduct(setup, setup.attrs().Bool("adj_x"), setup.attrs().Bool("adj_y"));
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
          .kernel = MakeMatMul},
    OpDef{.name = "BatchMatMulV2",
          .summary = "Products of the matrices in the last two axes, with the others broadcast.",
          .signature = "(x: T, y: T) -> (output: T)",
          .attrs = "T: {bfloat16, half, float, double, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, "
                   "complex128}; adj_x: bool = false; adj_y: bool = false; grad_x: bool = false; grad_y: bool = false",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = BatchMatMulV2Shape,
          .kernel = MakeBatchMatMul},
};

}  // namespace

OpTable MatmulOps() { return kOps; }

}  // namespace headrace
