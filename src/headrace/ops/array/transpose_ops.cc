#include "headrace/graph/rewriter.h"
#include "headrace/ops/array/transpose.h"
#include "headrace/ops/op.h"

namespace headrace {
namespace {

void TransposeShape(ShapeContext& c) {
  c.InputOfRank(1, 1);
  const std::optional<Dims> permutation = c.InputDims(1);
  if (!permutation) return;
  PartialShape output = PartialShape::OfRank(std::ssize(*permutation));
  const PartialShape input = c.InputOfRank(0, output.rank());
  std::array<bool, kMaxRank> seen{};
  for (int axis = 0; axis < output.rank(); ++axis) {
    if (!(*permutation)[axis].known()) continue;
    const int source = NormalizeAxis((*permutation)[axis].value(), output.rank());
    if (std::exchange(seen[source], true)) throw InvalidArgument("axis ", source, " is in the permutation twice");
    output.Set(axis, input[source]);
  }
  c.SetOutput(0, output);
}

void RunTranspose(RunContext& run) {
  const Tensor& input = run.Input(0);
  const StridedCopy& copy =
      run.Memo([&] { return Transposer(input.shape(), run.InputIndices(1).span(), input.element_size()); });
  copy.Run(input.bytes(), run.Output(0).bytes());
}

void LowerConjugateTranspose(Rewriter& rw, const Node& node) {
  Value* x = IsComplex(node.input(0)->dtype) ? rw.Add("Conj", {node.input(0)}) : node.input(0);
  rw.Replace("Transpose", {x, node.input(1)});
}

constexpr std::array kOps = {
    OpDef{.name = "Transpose",
          .summary = "Reorders the axes.",
          .signature = "(x: T, perm: Tperm) -> (y: T)",
          .attrs = "T: type; Tperm: {int32, int64} = int32",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = TransposeShape,
          .kernel = Plain<RunTranspose>},
    OpDef{.name = "ConjugateTranspose",
          .summary = "Transpose of the complex conjugate.",
          .signature = "(x: T, perm: Tperm) -> (y: T)",
          .attrs = "T: type; Tperm: {int32, int64} = int32",
          .traits = Trait::kPure,
          .shape = TransposeShape,
          .lower = LowerConjugateTranspose},
};

}  // namespace

OpTable TransposeOps() { return kOps; }

}  // namespace headrace
