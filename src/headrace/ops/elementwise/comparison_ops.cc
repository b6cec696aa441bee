#include <functional>

#include "headrace/ops/elementwise/elementwise_op.h"
#include "headrace/ops/elementwise/scalar_tile.h"
#include "headrace/simd/arithmetic.h"

namespace headrace {
namespace {

using simd::Comparison;

template <Comparison kOp>
simd::Tile OrderTile(const KernelSetup& setup) {
  return simd::ComparisonTile(kOp, setup.input_type(0));
}

template <bool kEqual>
simd::Tile EqualityTile(const KernelSetup& setup) {
  const DataType type = Widened(setup.input_type(0));
  const simd::Tile tile = simd::ComparisonTile(kEqual ? Comparison::kEqual : Comparison::kNotEqual, type);
  return tile ? tile
              : BinaryScalarTile(setup, kStrings + kComplexes, [](auto x, auto y) { return (x == y) == kEqual; }, 4);
}

// Nothing if that depends on what is unknown.
std::optional<bool> CanBroadcast(const PartialShape& a, const PartialShape& b) {
  if (a.rank() == 0 || b.rank() == 0) return true;
  if (!a.has_rank() || !b.has_rank()) return std::nullopt;
  std::optional<bool> answer = true;
  for (int back = 1; back <= std::min(a.rank(), b.rank()); ++back) {
    const Dim x = a[a.rank() - back];
    const Dim y = b[b.rank() - back];
    if (x.Is(1) || y.Is(1) || x.Is(y)) continue;
    if (x.Differs(y)) return false;
    answer.reset();
  }
  return answer;
}

// Tensors that do not broadcast are unequal as a whole.
void LenientShape(ShapeContext& c) {
  const std::optional<bool> fits = CanBroadcast(c.Input(0), c.Input(1));
  if (fits) (*fits ? BroadcastShape : ScalarShape)(c);
}

void EqualityShape(ShapeContext& c) { (c.attrs().Bool("incompatible_shape_error") ? BroadcastShape : LenientShape)(c); }

void LowerEquality(Rewriter& rw, const Node& node) {
  if (node.attrs.Bool("incompatible_shape_error") || CanBroadcast(node.input(0)->shape, node.input(1)->shape) == true) {
    return;
  }
  rw.Replace(node.Is("Equal") ? "_LenientEqual" : "_LenientNotEqual", node.inputs);
}

template <bool kEqual>
Kernel MakeLenient(const KernelSetup& setup) {
  const DataType type = setup.input_type(0);
  return [compare = MakeChainKernel(Chain::Of(EqualityTile<kEqual>(setup), std::array{type, type}, DataType::kBool))](
             RunContext& run) {
    if (run.Output(0).rank() < std::max(run.Input(0).rank(), run.Input(1).rank())) {
      run.Output<bool>(0)[0] = !kEqual;
    } else {
      compare(run);
    }
  };
}

void ApproximateShape(ShapeContext& c) { c.SetOutput(0, c.SameShape(c.Input(0), c.Input(1), "x and y")); }

void LowerApproximateEqual(Rewriter& rw, const Node& node) {
  Value* distance = rw.Add("Abs", {rw.Add("Sub", node.inputs)});
  rw.Replace("LessEqual", {distance, ScalarLike(rw, distance, node.attrs.Float("tolerance"))});
}

void LowerIsNan(Rewriter& rw, const Node& node) { rw.Replace("NotEqual", {node.input(0), node.input(0)}); }

void LowerInfinityTest(Rewriter& rw, const Node& node) {
  rw.Replace(node.Is("IsInf") ? "Equal" : "Less",
             {rw.Add("Abs", node.inputs), ScalarLike(rw, node.input(0), std::numeric_limits<double>::infinity())});
}

simd::Tile SelectTile(const KernelSetup& setup) { return simd::SelectTile(SizeOf(Widened(setup.output_type(0)))); }

void SelectShape(ShapeContext& c) {
  const PartialShape condition = c.Input(0);
  PartialShape shape = c.SameShape(c.Input(1), c.Input(2), "t and e");
  if (condition.rank() == 1 && shape.rank() != 0) {
    shape.Set(0, c.SameDim(shape[0], condition[0], "number of rows of the condition and of t"));
  } else if (condition.rank() > 0) {
    shape = c.SameShape(shape, condition, "t and the condition");
  }
  c.SetOutput(0, shape);
}

// Where its check cannot fail and it broadcasts as SelectV2 does, it is that, which fuses.
void LowerSelect(Rewriter& rw, const Node& node) {
  const PartialShape& condition = node.input(0)->shape;
  const PartialShape& shape = node.input(1)->shape;
  if (shape.Is(node.input(2)->shape) && (condition.rank() == 0 || condition.Is(shape)))
    rw.Replace("SelectV2", node.inputs);
}

Kernel MakeSelect(const KernelSetup& setup) {
  const DataType type = setup.output_type(0);
  return [chain = Chain::Of(SelectTile(setup), std::array{DataType::kBool, type, type}, type)](RunContext& run) {
    const BoundChain& bound = run.Memo([&] {
      const Shape& shape = run.Output(0).shape();
      Shape condition = run.Input(0).shape();
      while (condition.rank() < shape.rank()) condition = condition + Shape{1};
      return BoundChain(chain, std::array{condition, shape, shape}, shape);
    });
    bound.Run(run.inputs(), run.Output(0));
  };
}

constexpr std::string_view kComparison = "(x: T, y: T) -> (z: bool)";
constexpr std::string_view kTest = "(x: T) -> (y: bool)";
constexpr std::string_view kSelection = "(condition: bool, t: T, e: T) -> (output: T)";

template <Comparison kOp>
constexpr OpDef Ordering(std::string_view name, std::string_view summary) {
  return Elementwise(name, summary, kComparison, kAnyReal, OrderTile<kOp>);
}

template <bool kEqual>
constexpr OpDef Equality(std::string_view name, std::string_view summary) {
  return WithLowering(Elementwise(name, summary, kComparison, "T: type; incompatible_shape_error: bool = true",
                                  EqualityTile<kEqual>, EqualityShape),
                      LowerEquality);
}

template <bool kEqual>
constexpr OpDef Lenient(std::string_view name) {
  return {.name = name,
          .summary = "A comparison that gives a scalar if x and y do not broadcast.",
          .signature = kComparison,
          .attrs = "T: type",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = LenientShape,
          .kernel = MakeLenient<kEqual>};
}

constexpr std::array kOps = {
    Ordering<Comparison::kLess>("Less", "x < y."),
    Ordering<Comparison::kLessEqual>("LessEqual", "x <= y."),
    Ordering<Comparison::kGreater>("Greater", "x > y."),
    Ordering<Comparison::kGreaterEqual>("GreaterEqual", "x >= y."),
    Equality<true>("Equal", "x == y."),
    Equality<false>("NotEqual", "x != y."),
    Lenient<true>("_LenientEqual"),
    Lenient<false>("_LenientNotEqual"),
    Composite("ApproximateEqual", "Whether x and y are within a tolerance of each other.", kComparison,
              "T: {numbertype}; tolerance: float = 1e-05", LowerApproximateEqual, ApproximateShape),
    Composite("IsNan", "Whether x is NaN.", kTest, kAnyFloat, LowerIsNan),
    Composite("IsInf", "Whether x is infinite.", kTest, kAnyFloat, LowerInfinityTest),
    Composite("IsFinite", "Whether x is neither infinite nor NaN.", kTest, kAnyFloat, LowerInfinityTest),
    Elementwise("SelectV2", "t where the condition holds and e elsewhere, all broadcast together.", kSelection,
                "T: type", SelectTile),
    OpDef{.name = "Select",
          .summary = "t where the condition holds and e elsewhere. A vector of conditions picks whole rows.",
          .signature = kSelection,
          .attrs = "T: type",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = SelectShape,
          .kernel = MakeSelect,
          .lower = LowerSelect},
};

}  // namespace

OpTable ComparisonOps() { return kOps; }

}  // namespace headrace
