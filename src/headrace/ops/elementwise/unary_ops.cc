#include <cmath>

#include "headrace/graph/rewriter.h"
#include "headrace/ops/elementwise/scalar_tile.h"
#include "headrace/simd/unary.h"

namespace headrace {
namespace {

using simd::Unary;

// Vector code for float32, and the standard library for double and the complex types.
template <Unary kOp, auto kFunction>
simd::Tile MathTile(const KernelSetup& setup) {
  if (setup.input_type(0) == DataType::kFloat) return simd::UnaryTile(kOp);
  return UnaryScalarTile(setup, Types<double>() + kComplexes, kFunction, 30);
}

template <Unary kOp, auto kFunction>
constexpr OpDef Math(std::string_view name, std::string_view summary) {
  return {.name = name,
          .summary = summary,
          .signature = "(x: T) -> (y: T)",
          .attrs = "T: {bfloat16, half, float, double, complex64, complex128}",
          .traits = Trait::kPure,
          .shape = UnchangedShape,
          .tile = MathTile<kOp, kFunction>};
}

void LowerRelu(Rewriter& rw, const Node& node) {
  rw.Replace("Maximum", {node.input(0), rw.Scalar(node.input(0)->dtype, 0)});
}

void LowerRelu6(Rewriter& rw, const Node& node) {
  rw.Replace("Minimum", {rw.Add("Relu", node.inputs), rw.Scalar(node.input(0)->dtype, 6)});
}

constexpr OpDef Activation(std::string_view name, std::string_view summary, std::string_view attrs,
                           void (*lower)(Rewriter&, const Node&)) {
  return {.name = name,
          .summary = summary,
          .signature = "(features: T) -> (activations: T)",
          .attrs = attrs,
          .traits = Trait::kPure,
          .shape = UnchangedShape,
          .lower = lower};
}

constexpr auto kExp = [](auto x) { return std::exp(x); };
constexpr auto kLog = [](auto x) { return std::log(x); };
constexpr auto kSqrt = [](auto x) { return std::sqrt(x); };
constexpr auto kRsqrt = []<class T>(T x) { return T(1) / std::sqrt(x); };
constexpr auto kSigmoid = []<class T>(T x) { return T(1) / (T(1) + std::exp(-x)); };
constexpr auto kTanh = [](auto x) { return std::tanh(x); };

constexpr std::array kOps = {
    Math<Unary::kExp, kExp>("Exp", "e to the power x."),
    Math<Unary::kLog, kLog>("Log", "The natural logarithm."),
    Math<Unary::kSqrt, kSqrt>("Sqrt", "The square root."),
    Math<Unary::kRsqrt, kRsqrt>("Rsqrt", "One over the square root."),
    Math<Unary::kSigmoid, kSigmoid>("Sigmoid", "1 / (1 + exp(-x))."),
    Math<Unary::kTanh, kTanh>("Tanh", "The hyperbolic tangent."),
    Activation("Relu", "max(x, 0).", "T: {realnumbertype, qint8}", LowerRelu),
    Activation("Relu6", "min(max(x, 0), 6).", "T: {realnumbertype}", LowerRelu6),
};

}  // namespace

OpTable UnaryOps() { return kOps; }

}  // namespace headrace
