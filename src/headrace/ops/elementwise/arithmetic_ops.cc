#include "headrace/ops/elementwise/elementwise_op.h"
#include "headrace/ops/elementwise/sum_chain.h"
#include "headrace/ops/elementwise/tracked_dims.h"
#include "headrace/simd/arithmetic.h"
#include "headrace/simd/scalar_arithmetic.h"
#include "headrace/tensor/string_writer.h"

namespace headrace {
namespace {

using simd::Arithmetic;

template <Arithmetic kOp>
simd::Tile ArithmeticTile(const KernelSetup& setup) {
  return simd::ArithmeticTile(kOp, setup.input_type(0));
}

bool BothKnown(Dim a, Dim b) { return a.known() && b.known(); }
Dim SumOfDims(Dim a, Dim b) { return BothKnown(a, b) ? scalar::Add(a.value(), b.value()) : a + b; }
Dim DifferenceOfDims(Dim a, Dim b) { return BothKnown(a, b) ? scalar::Subtract(a.value(), b.value()) : a - b; }
Dim SameOrUnknown(Dim a, Dim b) { return a.Is(b) ? a : Dim(); }
Dim LargerDim(Dim a, Dim b) { return BothKnown(a, b) ? std::max(a.value(), b.value()) : SameOrUnknown(a, b); }
Dim SmallerDim(Dim a, Dim b) { return BothKnown(a, b) ? std::min(a.value(), b.value()) : SameOrUnknown(a, b); }

void LowerAdd(Rewriter& rw, const Node& node) {
  if (node.input(0)->dtype == DataType::kString) rw.Replace("_AddStrings", node.inputs);
}

void CopyStringViews(const void* const* inputs, void* out, int64_t count, float /*parameter*/) {
  std::copy_n(static_cast<const std::string_view*>(inputs[0]), count, static_cast<std::string_view*>(out));
}

Kernel MakeAddStrings(const KernelSetup& /*setup*/) {
  return [copy = Chain::Of({CopyStringViews}, std::array{DataType::kString}, DataType::kString)](RunContext& run) {
    Tensor& joined = run.Output(0);
    std::array sides = {Tensor(DataType::kString, joined.shape()), Tensor(DataType::kString, joined.shape())};
    for (int i = 0; i < 2; ++i) {
      const auto input = run.inputs().subspan(i, 1);
      BoundChain(copy, input, joined.shape()).Run(input, sides[i]);
    }
    const auto left = sides[0].values<std::string_view>();
    const auto right = sides[1].values<std::string_view>();
    StringWriter writer(joined);
    for (int64_t i = 0; i < joined.size(); ++i) {
      std::ranges::copy(right[i], std::ranges::copy(left[i], writer.Allocate(i, left[i].size() + right[i].size())).out);
    }
  };
}

void BiasAddShape(ShapeContext& c) {
  const PartialShape value = c.InputOfMinRank(0, 2);
  const bool channels_first = c.attrs().Has("data_format") && c.attrs().String("data_format") == "NCHW";
  const int axis = channels_first ? 1 : value.rank() - 1;
  c.SetOutput(0, value.With(axis, c.SameDim(value[axis], c.InputOfRank(1, 1)[0], "number of channels")));
}

// Where its check cannot fail it is a plain sum, which rules know how to fuse.
void LowerBiasAdd(Rewriter& rw, const Node& node) {
  const PartialShape& value = node.input(0)->shape;
  const PartialShape& bias = node.input(1)->shape;
  if (node.attrs.String("data_format") == "NHWC" && value.rank() >= 2 && bias.rank() == 1 && value.back().Is(bias[0]) &&
      StorageType(node.output()->dtype) == node.output()->dtype) {
    rw.Replace("AddV2", node.inputs);
  }
}

Kernel MakeBiasAdd(const KernelSetup& setup) {
  return [chain = SumChain(setup.input_type(0)),
          channels_first = setup.attrs().String("data_format") == "NCHW"](RunContext& run) {
    const BoundChain& bound = run.Memo([&] {
      std::array shapes = {run.Input(0).shape(), run.Input(1).shape()};
      while (channels_first && shapes[1].rank() + 1 < shapes[0].rank()) shapes[1] = shapes[1] + Shape{1};
      return BoundChain(chain, shapes, shapes[0]);
    });
    bound.Run(run.inputs(), run.Output(0));
  };
}

void AddNShape(ShapeContext& c) {
  PartialShape shape = c.Input(0);
  for (int i = 1; i < c.num_inputs(); ++i) shape = c.SameShape(shape, c.Input(i), "the terms");
  c.SetOutput(0, shape);
}

// Where its check cannot fail it is plain sums, which fuse.
void LowerAddN(Rewriter& rw, const Node& node) {
  Value* sum = node.input(0);
  const auto terms = std::span(node.inputs).subspan(1);
  if (sum->dtype == DataType::kVariant) {
    for (Value* term : terms) sum = rw.Add("_AddContainers", {sum, term});
    rw.Forward({sum});
    return;
  }
  const auto fits = [&](const Value* term) {
    return term->shape.Is(sum->shape) && !HoldsPointers(sum->dtype) && StorageType(sum->dtype) == sum->dtype;
  };
  if (!std::ranges::all_of(terms, fits)) return;
  for (Value* term : terms) sum = rw.Add("AddV2", {sum, term});
  rw.Forward({sum});
}

Kernel MakeAddN(const KernelSetup& setup) {
  return [chain = SumChain(setup.input_type(0))](RunContext& run) {
    Tensor& sum = run.Output(0);
    const BoundChain& bound =
        run.Memo([&] { return BoundChain(chain, std::array{sum.shape(), sum.shape()}, sum.shape()); });
    if (run.num_inputs() == 1) sum.CopyFrom(run.Input(0));
    for (int i = 1; i < run.num_inputs(); ++i) {
      bound.Run(std::array<const Tensor*, 2>{i == 1 ? &run.Input(0) : &sum, &run.Input(i)}, sum);
    }
  };
}

void ClipShape(ShapeContext& c) {
  for (int i = 1; i <= 2; ++i) {
    if (c.Input(i).rank() > 0) c.SameShape(c.Input(0), c.Input(i), "the tensor and a bound that is no scalar");
  }
  UnchangedShape(c);
}

// The two parts of a complex number are clipped apart.
void LowerClip(Rewriter& rw, const Node& node) {
  const DataType type = node.output()->dtype;
  if (IsComplex(type)) {
    const Attrs to_part = {{"Tout", type == DataType::kComplex64 ? DataType::kFloat : DataType::kDouble}};
    const auto clip = [&](std::string_view part) {
      std::vector<Value*> parts;
      for (Value* input : node.inputs) parts.push_back(rw.Add(part, {input}, to_part));
      return rw.Add("ClipByValue", std::move(parts));
    };
    rw.Replace("Complex", {clip("Real"), clip("Imag")}, {{"Tout", type}});
    return;
  }
  rw.Replace("Maximum", {rw.Add("Minimum", {node.input(0), node.input(2)}), node.input(1)});
}

template <Arithmetic kOp, Dim (*kCombine)(Dim, Dim)>
constexpr OpDef Binary(std::string_view name, std::string_view summary, std::string_view attrs) {
  return Elementwise(name, summary, kBinarySignature, attrs, ArithmeticTile<kOp>, TrackingShape<kCombine>);
}

constexpr std::array kOps = {
    WithLowering(
        Binary<Arithmetic::kAdd, SumOfDims>(
            "Add", "x + y. Strings are joined.",
            "T: {bfloat16, half, float, double, uint8, int8, int16, int32, int64, complex64, complex128, string}"),
        LowerAdd),
    OpDef{.name = "_AddStrings",
          .summary = "Each string of x followed by that of y.",
          .signature = "(x: string, y: string) -> (z: string)",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = BroadcastShape,
          .kernel = MakeAddStrings},
    Binary<Arithmetic::kAdd, SumOfDims>("AddV2", "x + y.", kAnyNumber),
    Binary<Arithmetic::kSubtract, DifferenceOfDims>("Sub", "x - y.", kAnyNumber),
    Binary<Arithmetic::kMultiply, WrappingProduct>("Mul", "x * y.", kAnyNumber),
    Binary<Arithmetic::kMaximum, LargerDim>("Maximum", "The larger of x and y.", kAnyReal),
    Binary<Arithmetic::kMinimum, SmallerDim>("Minimum", "The smaller of x and y.", kAnyReal),
    Elementwise("SquaredDifference", "The square of the distance between x and y.", kBinarySignature,
                "T: {bfloat16, half, float, double, int32, int64, complex64, complex128}",
                ArithmeticTile<Arithmetic::kSquaredDifference>),
    Composite("ClipByValue", "max(min(t, clip_value_max), clip_value_min).",
              "(t: T, clip_value_min: T, clip_value_max: T) -> (output: T)", "T: {numbertype}", LowerClip, ClipShape),
    OpDef{.name = "BiasAdd",
          .summary = "Adds a vector along the channel axis.",
          .signature = "(value: T, bias: T) -> (output: T)",
          .attrs = "T: {numbertype}; data_format: {'NHWC', 'NCHW'} = 'NHWC'",
          .traits = Trait::kPure | Trait::kInPlace | Trait::kRowWise,
          .shape = BiasAddShape,
          .kernel = MakeBiasAdd,
          .lower = LowerBiasAdd},
    Composite(
        "BiasAddV1", "Adds a vector along the last axis.", "(value: T, bias: T) -> (output: T)", "T: {numbertype}",
        [](Rewriter& rw, const Node& node) { rw.Replace("BiasAdd", node.inputs); }, BiasAddShape),
    OpDef{.name = "AddN",
          .summary = "The sum of tensors of one shape.",
          .signature = "(inputs: N*T) -> (sum: T)",
          .attrs = "N: int >= 1; T: {numbertype, variant}",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = AddNShape,
          .kernel = MakeAddN,
          .lower = LowerAddN},
    Composite(
        "AccumulateNV2", "The sum of tensors of one shape.", "(inputs: N*T) -> (sum: T)",
        "N: int >= 1; T: {numbertype}; shape: shape",
        [](Rewriter& rw, const Node& node) { rw.Replace("AddN", node.inputs); }, AddNShape),
};

}  // namespace

Chain SumChain(DataType type) {
  const simd::Tile tile = simd::ArithmeticTile(Arithmetic::kAdd, Widened(type));
  if (!tile) throw Unimplemented("there is no sum of tensors of ", type);
  return Chain::Of(tile, std::array{type, type}, type);
}

OpTable ArithmeticOps() { return kOps; }

}  // namespace headrace
