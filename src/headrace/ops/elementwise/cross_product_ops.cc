#include "headrace/graph/rewriter.h"
#include "headrace/ops/op.h"
#include "headrace/simd/scalar_arithmetic.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

void CrossShape(ShapeContext& c) {
  const PartialShape shape = c.SameShape(c.InputOfMinRank(0, 1), c.InputOfMinRank(1, 1), "a and b");
  if (shape.back().Differs(3)) throw InvalidArgument("the shape is ", shape, ", but must end in 3");
  c.MixesAlong(shape.back());
  c.SetOutput(0, shape);
}

void RunCross(RunContext& run) {
  Dispatch(kReals, run.output_type(0), [&]<class T>() {
    const std::span<const T> a = run.Input<T>(0);
    const std::span<const T> b = run.Input<T>(1);
    const std::span<T> product = run.Output<T>(0);
    const auto minor = [&](size_t i, size_t j) {
      return scalar::Subtract(scalar::Multiply(a[i], b[j]), scalar::Multiply(a[j], b[i]));
    };
    for (size_t i = 0; i < product.size(); i += 3) {
      product[i] = minor(i + 1, i + 2);
      product[i + 1] = minor(i + 2, i);
      product[i + 2] = minor(i, i + 1);
    }
  });
}

constexpr std::array kOps = {
    OpDef{.name = "Cross",
          .summary = "The cross products of vectors of three elements along the last axis.",
          .signature = "(a: T, b: T) -> (product: T)",
          .attrs = "T: {realnumbertype}",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = CrossShape,
          .kernel = Plain<RunCross>,
          .lower = ComputeNarrowFloatsAsFloat},
};

}  // namespace

OpTable CrossProductOps() { return kOps; }

}  // namespace headrace
