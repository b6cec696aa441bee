#include <algorithm>

#include "headrace/ops/matmul/fused_tail.h"
#include "headrace/ops/op.h"

namespace headrace {
namespace {

void DenseShape(ShapeContext& c) {
  const PartialShape weights = c.InputOfRank(1, 2);
  const bool transposed = c.attrs().Bool("transpose_b");
  const Dim depth = weights[transposed ? 1 : 0];
  const PartialShape input = c.attrs().Bool("is_matrix") ? c.InputOfRank(0, 2) : c.InputOfMinRank(0, 2);
  if (input.back().Differs(depth))
    throw InvalidArgument("the shapes ", input, " and ", weights, " cannot be multiplied");
  c.MixesAlong(input.back());
  const PartialShape output = input.With(input.rank() - 1, weights[transposed ? 0 : 1]);
  c.SetOutput(0, output);
  if (output.known())
    c.SetMultiplies(static_cast<double>(output.num_elements().value()) * static_cast<double>(depth.value()));
}

// A product that is wider than tall shares out its columns. But if each thread would have enough rows to pay for
// reading all the weights, rows are better: they stay in one core's cache for the tail and for the layers that follow.
int64_t PartsByRows(const simd::PackedMatrix& weights, int64_t rows) {
  constexpr int64_t kFewestRows = 48;
  constexpr int64_t kFewestWeights = 1 << 14;
  const bool is_wide = rows < weights.columns() && weights.depth() * weights.columns() >= kFewestWeights;
  return is_wide && rows >= kFewestRows * CurrentThreads() ? CurrentThreads() : 1;
}

Kernel MakeDense(const KernelSetup& setup) {
  const Tensor& weights = *setup.Constant(1);
  const bool transposed = setup.attrs().Bool("transpose_b");
  const auto packed = setup.Derived<simd::PackedMatrix>(weights, transposed ? "packed transposed" : "packed", [&] {
    return simd::PackedMatrix::OfWeights(weights.values<float>().data(), weights.dim(transposed ? 1 : 0),
                                         weights.dim(transposed ? 0 : 1), transposed);
  });
  return [packed, tail = FusedTail::From(setup.detail())](RunContext& run) {
    Tensor& output = run.Output(0);
    const TailRun tail_run(tail, run, run.Memo([] { return std::optional<BoundChain>(); }));
    const simd::Product product = {.a = run.Input<float>(0).data(),
                                   .a_stride = packed->depth(),
                                   .rows = output.shape().Product(0, output.rank() - 1),
                                   .c = output.values<float>().data(),
                                   .c_stride = output.rank() == 2 ? run.output_row_stride() : packed->columns(),
                                   .epilogue = tail_run.epilogue()};
    const int64_t parts = PartsByRows(*packed, product.rows);
    if (parts == 1) {
      packed->Multiply(product, [&](int64_t first, int64_t last) { tail_run.Finish(first, last); });
      return;
    }
    const int64_t part_rows = RoundUp(CeilDiv(product.rows, parts), simd::kGemmRows);
    ParallelTasks(CeilDiv(product.rows, part_rows), [&](int64_t i) {
      const int64_t start = i * part_rows;
      simd::Product part = product;
      part.a += start * part.a_stride;
      part.c += start * part.c_stride;
      part.rows = std::min(part_rows, product.rows - start);
      part.epilogue = part.epilogue.At(start, 0);
      packed->Multiply(part, [&](int64_t first, int64_t last) { tail_run.Finish(start + first, start + last); });
    });
  };
}

void RegroupShape(ShapeContext& c) {
  const PartialShape& from = c.attrs().ShapeOf("from");
  const PartialShape input = c.InputOfMinRank(0, from.rank());
  const int kept = input.rank() - from.rank();
  c.SameShape(input.From(kept), from, "the input's last axes and the weights' axes");
  c.SetOutput(0, input.Sub(0, kept) + c.attrs().ShapeOf("to"));
}

constexpr OpDef Dense(std::string_view name, std::string_view summary, Trait traits) {
  return {.name = name,
          .summary = summary,
          .signature = "(input: float, weights: float, tail: Ttail) -> (output: float)",
          .attrs = "transpose_b: bool; is_matrix: bool; Ttail: list(type)",
          .traits = Trait::kPure | traits,
          .shape = DenseShape,
          .kernel = MakeDense};
}

constexpr std::array kOps = {
    Dense("_Dense", "The last axis times constant weights, packed once, with a fused tail.", Trait::kTakesTail),
    Dense("_DenseRows", "A _Dense of a matrix with no chain in its tail, whose rows may lie apart.",
          Trait::kStridedOutput),
    OpDef{.name = "_Regroup",
          .summary = "Reshapes the last axes, whose sizes are known, and keeps those before them.",
          .signature = "(input: T) -> (output: T)",
          .attrs = "T: type; from: shape; to: shape",
          .traits = Trait::kPure | Trait::kView,
          .shape = RegroupShape},
};

}  // namespace

OpTable DenseOps() { return kOps; }

}  // namespace headrace
