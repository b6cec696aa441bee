// Ops that round floats to a grid. Each lowers to an op that works out the grid, which usually folds away, and to
// elementwise ops, which fuse.
#include <cmath>

#include "headrace/ops/elementwise/elementwise_op.h"
#include "headrace/ops/quantize/channels.h"
#include "headrace/ops/reduction/reducer.h"
#include "headrace/simd/unary.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

// The outputs of both grid ops.
enum Grid { kLow, kHigh, kStep, kStepsPerUnit, kZeroLevel };

Value* Clamp(Rewriter& rw, Value* x, std::span<Value* const> grid) {
  return rw.Add("Maximum", {rw.Add("Minimum", {x, grid[kHigh]}), grid[kLow]});
}

Value* RoundHalfUp(Rewriter& rw, Value* x) { return rw.Add("Floor", {rw.Add("AddV2", {x, ScalarLike(rw, x, 0.5)})}); }

void NudgedGridShape(ShapeContext& c) {
  const int64_t bits = c.attrs().Int("num_bits");
  if (bits < 2 || bits > 16) throw InvalidArgument("num_bits is ", bits, ", but must be from 2 to 16");
  const int rank = c.attrs().Bool("per_channel") ? 1 : 0;
  c.SetOutputs(c.SameShape(c.InputOfRank(0, rank), c.InputOfRank(1, rank), "min and max"));
}

// The range is moved a little, so that zero is one of its levels.
Kernel MakeNudgedGrid(const KernelSetup& setup) {
  return [bits = setup.attrs().Int("num_bits"),
          first = setup.attrs().Bool("narrow_range") ? 1.0F : 0.0F](RunContext& run) {
    const auto last = static_cast<float>((1 << bits) - 1);
    for (int64_t i = 0; i < run.Input(0).size(); ++i) {
      const float min = run.Input<float>(0)[i];
      const float max = run.Input<float>(1)[i];
      const float step = (max - min) / (last - first);
      const float per_unit = (last - first) / (max - min);
      const float zero = std::round(std::clamp(first - min / step, first, last));
      const float low = (first - zero) * step;
      std::array grid = {low, (last - zero) * step, step, per_unit, std::floor(0.5F - low * per_unit)};
      if (min == 0 && max == 0) grid = {0, 0, 1, 1, 0};
      for (int k = 0; k < std::ssize(grid); ++k) run.Output<float>(k)[i] = grid[k];
    }
  };
}

void PerChannelShape(ShapeContext& c) {
  const PartialShape input = c.InputOfMinRank(0, 1);
  c.SameDim(input.back(), c.InputOfRank(1, 1)[0], "number of channels and of ranges");
  c.SetOutput(0, input);
}

void LowerFakeQuant(Rewriter& rw, const Node& node) {
  std::vector<Value*> range(node.inputs.begin() + 1, node.inputs.end());
  if (range.empty()) {
    const float min = node.attrs.Float("min");
    const float max = node.attrs.Float("max");
    if (!(min < max)) throw InvalidArgument("min is ", min, ", but must be below max, which is ", max);
    range = {rw.Scalar(DataType::kFloat, min), rw.Scalar(DataType::kFloat, max)};
  }
  const std::vector<Value*> grid = rw.AddNode("_NudgedGrid", std::move(range),
                                              {{"num_bits", node.attrs.Get("num_bits")},
                                               {"narrow_range", node.attrs.Get("narrow_range")},
                                               {"per_channel", node.Is("FakeQuantWithMinMaxVarsPerChannel")}},
                                              nullptr);
  // One of TensorFlow's three divides where the others multiply, which decides some ties.
  const bool divide = node.Is("FakeQuantWithMinMaxVars");
  Value* level =
      rw.Add("_GridLevel",
             {Clamp(rw, node.input(0), grid), grid[kLow], grid[divide ? kStep : kStepsPerUnit], grid[kZeroLevel]},
             {{"divide", divide}});
  rw.Replace("Mul", {level, grid[kStep]});
}

void ScaledGridShape(ShapeContext& c) {
  const int64_t axis = c.attrs().Int("axis");
  const PartialShape input = c.Input(0);
  PartialShape shape = RangeShapeFor(input, axis);
  c.InputOfRank(3, 0);
  if (c.attrs().Bool("range_given")) {
    CheckRangeInputs(c, axis);
  } else {
    for (int k = 0; k < input.rank(); ++k) c.MixesAlong(k == axis ? Dim() : input[k]);
  }
  if (axis != kWholeTensor && !input.has_rank()) return;
  while (axis != kWholeTensor && axis + shape.rank() < input.rank()) shape.Append(1);
  c.SetOutputs(shape);
}

// Zero is a level, and the step is the smallest with which the levels from `first` to `last` cover the range.
template <class T>
std::array<T, 4> ScaledGrid(T min, T max, T first, T last) {
  const T below = first * min > 0 ? first / min : std::numeric_limits<T>::max();
  const T above = last * max > 0 ? last / max : std::numeric_limits<T>::max();
  if (below < above) return {min, last * (min / first), min / first, below};
  return {first * (max / last), max, max / last, above};
}

struct ScaledGridKernel {
  void operator()(RunContext& run) const {
    const int64_t bits = run.Input(3).IntAt(0);
    const int most = is_signed ? 61 : 62;
    if (bits < 1 || bits > most) throw InvalidArgument("num_bits is ", bits, ", but must be from 1 to ", most);
    const int64_t last = (int64_t{1} << (is_signed ? bits - 1 : bits)) - 1;
    const int64_t first = is_signed ? -last - (is_narrow ? 0 : 1) : 0;
    if (!is_given) {
      AxisSet others = AxisSet().set();
      if (axis != kWholeTensor) others.reset(axis);
      smallest.Reduce(run.Input(0), others, run.Output(kLow));
      largest.Reduce(run.Input(0), others, run.Output(kHigh));
    }
    Dispatch(kFloats, run.output_type(0), [&]<class T>() {
      for (int64_t i = 0; i < run.Output(0).size(); ++i) {
        const T min = is_given ? run.Input<T>(1)[i] : run.Output<T>(kLow)[i];
        const T max = is_given ? run.Input<T>(2)[i] : run.Output<T>(kHigh)[i];
        if (is_given && min > max)
          throw InvalidArgument("the range goes from ", min, " to ", max, ", but must not fall");
        const std::array grid = ScaledGrid(min, max, static_cast<T>(first), static_cast<T>(last));
        for (int k = 0; k < std::ssize(grid); ++k) run.Output<T>(k)[i] = grid[k];
      }
    });
  }

  Reducer smallest;
  Reducer largest;
  int64_t axis;
  bool is_signed;
  bool is_narrow;
  bool is_given;
};

Kernel MakeScaledGrid(const KernelSetup& setup) {
  const Attrs& attrs = setup.attrs();
  return ScaledGridKernel{{simd::Arithmetic::kMinimum, setup.input_type(0)},
                          {simd::Arithmetic::kMaximum, setup.input_type(0)},
                          attrs.Int("axis"),
                          attrs.Bool("signed_input"),
                          attrs.Bool("narrow_range"),
                          attrs.Bool("range_given")};
}

void LowerQuantizeAndDequantize(Rewriter& rw, const Node& node) {
  const DataType type = Widened(node.output()->dtype);
  Value* x = CastTo(rw, node.input(0), type);
  const auto end = [&](int input, std::string_view attribute) {
    return node.num_inputs() > 1 ? CastTo(rw, node.input(input), type) : rw.Scalar(type, node.attrs.Float(attribute));
  };
  Value* min = end(1, "input_min");
  Value* max = end(2, "input_max");
  Value* bits = node.num_inputs() > 3 ? node.input(3) : rw.Constant(Tensor::Scalar(node.attrs.Int("num_bits")));
  Attrs attrs;
  for (const std::string_view name : {"signed_input", "range_given", "narrow_range", "axis"}) {
    if (node.attrs.Has(name)) attrs.Set(name, node.attrs.Get(name));
  }
  // One given range needs nothing of the input, and folds if it is not shown it.
  const bool is_given = node.attrs.Bool("range_given");
  const bool is_single = !attrs.Has("axis") || attrs.Int("axis") == kWholeTensor;
  const std::vector<Value*> grid =
      rw.AddNode("_ScaledGrid", {is_given && is_single ? min : x, min, max, CastTo(rw, bits, DataType::kInt64)},
                 std::move(attrs), nullptr);
  Value* level = rw.Add("Mul", {is_given ? Clamp(rw, x, grid) : x, grid[kStepsPerUnit]});
  const bool half_up = node.attrs.Has("round_mode") && node.attrs.String("round_mode") == "HALF_UP";
  Value* rounded = half_up ? RoundHalfUp(rw, level) : rw.Add("Round", {level});
  rw.Forward({CastTo(rw, rw.Add("Mul", {rounded, grid[kStep]}), node.output()->dtype)});
}

constexpr OpDef FakeQuant(std::string_view name, std::string_view signature, std::string_view attrs,
                          void (*shape)(ShapeContext&) = UnchangedShape) {
  return Composite(name, "Rounds to the nearest of some evenly spaced levels between min and max.", signature, attrs,
                   LowerFakeQuant, shape);
}

constexpr OpDef QuantizeAndDequantize(std::string_view name, std::string_view signature, std::string_view attrs) {
  return Composite(name, "Rounds to the nearest multiple of a step that a range, or the input's own, sets.", signature,
                   attrs, LowerQuantizeAndDequantize, UnchangedShape);
}

constexpr std::string_view kWithMinAndMax = "(inputs: float, min: float, max: float) -> (outputs: float)";
constexpr std::string_view kLevels = "num_bits: int = 8; narrow_range: bool = false";
constexpr std::string_view kWithRange = "(input: T, input_min: T, input_max: T) -> (output: T)";
constexpr std::string_view kRounding =
    "signed_input: bool = true; num_bits: int = 8; range_given: bool = false; T: {bfloat16, half, float, double}; "
    "round_mode: {'HALF_TO_EVEN', 'HALF_UP'} = 'HALF_TO_EVEN'; narrow_range: bool = false; axis: int = -1";

constexpr std::array kOps = {
    FakeQuant("FakeQuantWithMinMaxArgs", "(inputs: float) -> (outputs: float)",
              "min: float = -6.0; max: float = 6.0; num_bits: int = 8; narrow_range: bool = false"),
    FakeQuant("FakeQuantWithMinMaxVars", kWithMinAndMax, kLevels),
    FakeQuant("FakeQuantWithMinMaxVarsPerChannel", kWithMinAndMax, kLevels, PerChannelShape),
    QuantizeAndDequantize("QuantizeAndDequantize", "(input: T) -> (output: T)",
                          "signed_input: bool = true; num_bits: int = 8; range_given: bool = false; "
                          "input_min: float = 0.0; input_max: float = 0.0; T: {bfloat16, half, float, double}"),
    QuantizeAndDequantize("QuantizeAndDequantizeV2", kWithRange, kRounding),
    QuantizeAndDequantize("QuantizeAndDequantizeV3",
                          "(input: T, input_min: T, input_max: T, num_bits: int32) -> (output: T)",
                          "signed_input: bool = true; range_given: bool = true; T: {bfloat16, half, float, double}; "
                          "narrow_range: bool = false; axis: int = -1"),
    QuantizeAndDequantize("QuantizeAndDequantizeV4", kWithRange, kRounding),
    Elementwise("_GridLevel", "The nearest level of a nudged grid, counted from the one at zero.",
                "(x: float, low: float, factor: float, zero_level: float) -> (level: float)", "divide: bool",
                [](const KernelSetup& setup) { return simd::GridLevelTile(setup.attrs().Bool("divide")); }),
    OpDef{.name = "_NudgedGrid",
          .summary = "The levels of the FakeQuant ops.",
          .signature = "(min: float, max: float) -> "
                       "(low: float, high: float, step: float, steps_per_unit: float, zero_level: float)",
          .attrs = "num_bits: int; narrow_range: bool; per_channel: bool",
          .traits = Trait::kPure,
          .shape = NudgedGridShape,
          .kernel = MakeNudgedGrid},
    OpDef{.name = "_ScaledGrid",
          .summary = "The levels of the QuantizeAndDequantize ops, shaped to broadcast against the input.",
          .signature = "(input: T, min: T, max: T, num_bits: int64) -> (low: T, high: T, step: T, steps_per_unit: T)",
          .attrs =
              "T: {float, double}; signed_input: bool; range_given: bool; narrow_range: bool = false; axis: int = -1",
          .traits = Trait::kPure,
          .shape = ScaledGridShape,
          .kernel = MakeScaledGrid},
};

}  // namespace

OpTable FakeQuantizeOps() { return kOps; }

}  // namespace headrace
