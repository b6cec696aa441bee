#include <functional>

#include "headrace/graph/rewriter.h"
#include "headrace/ops/elementwise/chain.h"
#include "headrace/ops/elementwise/scalar_tile.h"
#include "headrace/simd/arithmetic.h"

namespace headrace {
namespace {

using simd::Arithmetic;

template <Arithmetic kOp, class OnComplex>
simd::Tile ArithmeticTile(const KernelSetup& setup) {
  const simd::Tile tile = simd::ArithmeticTile(kOp, setup.input_type(0));
  return tile ? tile : BinaryScalarTile(setup, kComplexes, OnComplex(), 4);
}

template <Arithmetic kOp>
simd::Tile RealTile(const KernelSetup& setup) {
  return simd::ArithmeticTile(kOp, setup.input_type(0));
}

struct SquaredDistance {
  template <class T>
  T operator()(T a, T b) const {
    return std::norm(a - b);
  }
};

void BiasAddShape(ShapeContext& c) {
  const PartialShape value = c.InputOfMinRank(0, 2);
  const int axis = c.attrs().String("data_format") == "NCHW" ? 1 : value.rank() - 1;
  c.SetOutput(0, value.With(axis, c.SameDim(value[axis], c.InputOfRank(1, 1)[0], "number of channels")));
}

// Where its check cannot fail it is a plain sum, which rules know how to fuse.
void LowerBiasAdd(Rewriter& rw, const Node& node) {
  const PartialShape& value = node.input(0)->shape;
  const PartialShape& bias = node.input(1)->shape;
  if (node.attrs.String("data_format") == "NHWC" && value.rank() >= 2 && bias.rank() == 1 && value.back().Is(bias[0])) {
    rw.Replace("AddV2", node.inputs);
  }
}

Kernel MakeBiasAdd(const KernelSetup& setup) {
  const DataType type = setup.input_type(0);
  const DataType wide = IsNarrowFloat(type) ? DataType::kFloat : type;
  const simd::Tile tile = IsNarrowFloat(type) ? simd::ArithmeticTile(Arithmetic::kAdd, wide)
                                              : ArithmeticTile<Arithmetic::kAdd, std::plus<>>(setup);
  return [chain = Chain::Of(tile, std::array{type, type}, type),
          channels_first = setup.attrs().String("data_format") == "NCHW"](RunContext& run) {
    const BoundChain& bound = run.Memo([&] {
      std::array shapes = {run.Input(0).shape(), run.Input(1).shape()};
      while (channels_first && shapes[1].rank() + 1 < shapes[0].rank()) shapes[1] = shapes[1] + Shape{1};
      return BoundChain(chain, shapes, shapes[0]);
    });
    bound.Run(run.inputs(), run.Output(0));
  };
}

constexpr OpDef Binary(std::string_view name, std::string_view summary, std::string_view attrs,
                       simd::Tile (*tile)(const KernelSetup&)) {
  return {.name = name,
          .summary = summary,
          .signature = "(x: T, y: T) -> (z: T)",
          .attrs = attrs,
          .traits = Trait::kPure,
          .shape = BroadcastShape,
          .tile = tile};
}

constexpr std::string_view kAnyNumber = "T: {realnumbertype, complex64, complex128}";
constexpr std::string_view kAnyReal = "T: {realnumbertype}";

constexpr std::array kOps = {
    Binary("Add", "x + y.",
           "T: {bfloat16, half, float, double, uint8, int8, int16, int32, int64, complex64, complex128, string}",
           ArithmeticTile<Arithmetic::kAdd, std::plus<>>),
    Binary("AddV2", "x + y.", kAnyNumber, ArithmeticTile<Arithmetic::kAdd, std::plus<>>),
    Binary("Sub", "x - y.", kAnyNumber, ArithmeticTile<Arithmetic::kSubtract, std::minus<>>),
    Binary("Mul", "x * y.", kAnyNumber, ArithmeticTile<Arithmetic::kMultiply, std::multiplies<>>),
    Binary("RealDiv", "x / y.", kAnyNumber, ArithmeticTile<Arithmetic::kDivide, std::divides<>>),
    Binary("Maximum", "The larger of x and y.", kAnyReal, RealTile<Arithmetic::kMaximum>),
    Binary("Minimum", "The smaller of x and y.", kAnyReal, RealTile<Arithmetic::kMinimum>),
    Binary("SquaredDifference", "The square of the distance between x and y.",
           "T: {bfloat16, half, float, double, int32, int64, complex64, complex128}",
           ArithmeticTile<Arithmetic::kSquaredDifference, SquaredDistance>),
    OpDef{.name = "BiasAdd",
          .summary = "Adds a vector along the channel axis.",
          .signature = "(value: T, bias: T) -> (output: T)",
          .attrs = "T: {numbertype}; data_format: {'NHWC', 'NCHW'} = 'NHWC'",
          .traits = Trait::kPure | Trait::kInPlace | Trait::kRowWise,
          .shape = BiasAddShape,
          .kernel = MakeBiasAdd,
          .lower = LowerBiasAdd},
};

}  // namespace

OpTable ArithmeticOps() { return kOps; }

}  // namespace headrace
