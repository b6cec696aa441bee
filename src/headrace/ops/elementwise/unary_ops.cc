#include <cmath>

#include "headrace/ops/elementwise/elementwise_op.h"
#include "headrace/ops/elementwise/scalar_tile.h"
#include "headrace/simd/arithmetic.h"
#include "headrace/simd/scalar_arithmetic.h"
#include "headrace/simd/unary.h"

namespace headrace {
namespace {

using simd::Unary;

constexpr Types<double> kDoubles;

// Vector code where there is some, and else a function of one element.
template <Unary kOp, auto kFunction, auto kOthers, int kCycles>
simd::Tile UnaryTile(const KernelSetup& setup) {
  if (setup.input_type(0) == DataType::kFloat) return simd::UnaryTile(kOp);
  const simd::Tile tile = setup.input_type(0) == DataType::kDouble ? simd::UnaryTileOfDoubles(kOp) : simd::Tile();
  return tile ? tile : UnaryScalarTile(setup, kOthers, kFunction, kCycles);
}

template <Unary kOp, auto kFunction>
constexpr OpDef Math(std::string_view name, std::string_view summary) {
  return Elementwise(name, summary, kUnarySignature, kAnyFloatOrComplex,
                     UnaryTile<kOp, kFunction, kDoubles + kComplexes, 30>);
}

template <Unary kOp, auto kFunction>
constexpr OpDef RealMath(std::string_view name, std::string_view summary) {
  return Elementwise(name, summary, kUnarySignature, kAnyFloat, UnaryTile<kOp, kFunction, kDoubles, 10>);
}

template <auto kFunction>
constexpr OpDef RareMath(std::string_view name, std::string_view summary) {
  return Elementwise(name, summary, kUnarySignature, kAnyFloatOrComplex, [](const KernelSetup& setup) {
    return UnaryScalarTile(setup, kFloats + kComplexes, kFunction, 40);
  });
}

template <Unary kOp, auto kFunction, auto kOthers = kDoubles + kSignedIntegers + kComplexes>
constexpr OpDef Signed(std::string_view name, std::string_view summary, std::string_view attrs = kAnySignedNumber) {
  return Elementwise(name, summary, kUnarySignature, attrs, UnaryTile<kOp, kFunction, kOthers, 1>);
}

constexpr std::string_view kActivationSignature = "(features: T) -> (activations: T)";

template <Unary kOp, auto kFunction>
constexpr OpDef Activation(std::string_view name, std::string_view summary) {
  return Elementwise(name, summary, kActivationSignature, kAnyFloat, UnaryTile<kOp, kFunction, kDoubles, 30>);
}

constexpr auto kNegate = [](auto x) { return scalar::Negate(x); };
constexpr auto kAbs = []<class T>(T x) { return std::signbit(x) ? scalar::Negate(x) : x; };
constexpr auto kSign = []<class T>(T x) {
  if constexpr (kIsComplex<T>) {
    return x == T(0) ? T(0) : x / std::abs(x);
  } else {
    return std::isnan(x) ? x : static_cast<T>((x > 0) - (x < 0));
  }
};
constexpr auto kRound = []<class T>(T x) {
  if constexpr (std::is_integral_v<T>) {
    return x;
  } else {
    return std::nearbyint(x);
  }
};
constexpr auto kReciprocal = []<class T>(T x) {
  if (std::is_integral_v<T> && x == T(0)) throw InvalidArgument("an integer is divided by zero");
  return static_cast<T>(T(1) / x);
};

constexpr auto kExpm1 = []<class T>(T x) {
  if constexpr (kIsComplex<T>) {
    const auto half_sine = std::sin(x.imag() / 2);
    return T(std::expm1(x.real()) * std::cos(x.imag()) - 2 * half_sine * half_sine,
             std::exp(x.real()) * std::sin(x.imag()));
  } else {
    return std::expm1(x);
  }
};
constexpr auto kLog1p = []<class T>(T x) {
  if constexpr (kIsComplex<T>) {
    // The quotient undoes the rounding of 1 + x.
    const T sum = T(1) + x;
    if (sum == T(1)) return x;
    return std::abs(x) < 0.5 ? std::log(sum) * (x / (sum - T(1))) : std::log(sum);
  } else {
    return std::log1p(x);
  }
};
constexpr auto kSelu = [](double x) { return x < 0 ? simd::kSeluFloor * std::expm1(x) : simd::kSeluScale * x; };
constexpr auto kSoftplus = [](double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); };

simd::Tile SquareTile(const KernelSetup& setup) {
  return simd::ArithmeticTile(simd::Arithmetic::kSquare, setup.input_type(0));
}

void LeakyReluOfDoubles(const void* const* inputs, void* out, int64_t count, float slope) {
  const auto* x = static_cast<const double*>(inputs[0]);
  for (int64_t i = 0; i < count; ++i) static_cast<double*>(out)[i] = x[i] > 0 ? x[i] : x[i] * slope;
}

simd::Tile LeakyReluTile(const KernelSetup& setup) {
  simd::Tile tile = simd::UnaryTile(Unary::kLeakyRelu);
  if (setup.input_type(0) == DataType::kDouble) tile.run = LeakyReluOfDoubles;
  tile.parameter = setup.attrs().Float("alpha");
  return tile;
}

void LowerRelu(Rewriter& rw, const Node& node) {
  Value* x = node.input(0);
  const DataType stored = StorageType(x->dtype);
  rw.Forward({CastTo(rw, rw.Add("Maximum", {CastTo(rw, x, stored), rw.Scalar(stored, 0)}), x->dtype)});
}

void LowerRelu6(Rewriter& rw, const Node& node) {
  rw.Replace("Minimum", {rw.Add("Relu", node.inputs), ScalarLike(rw, node.input(0), 6)});
}

constexpr std::array kOps = {
    Signed<Unary::kNegate, kNegate>("Neg", "-x."),
    Signed<Unary::kAbs, kAbs, kDoubles + kSignedIntegers>(
        "Abs", "The absolute value.", "T: {bfloat16, half, float, double, int8, int16, int32, int64}"),
    Signed<Unary::kSign, kSign>("Sign", "x / |x|, or 0."),
    Signed<Unary::kRound, kRound, kDoubles + kSignedIntegers>("Round", "The nearest integer, or the even one of two."),
    Signed<Unary::kReciprocal, kReciprocal>("Reciprocal", "1 / x."),
    Signed<Unary::kReciprocal, kReciprocal>("Inv", "1 / x."),
    Elementwise("Square", "x * x.", kUnarySignature, kAnyNumber, SquareTile),
    RealMath<Unary::kRound, kRound>("Rint", "The nearest integer, or the even one of two."),
    RealMath<Unary::kFloor, [](double x) { return std::floor(x); }>("Floor", "The largest integer not above x."),
    RealMath<Unary::kCeil, [](double x) { return std::ceil(x); }>("Ceil", "The smallest integer not below x."),
    RealMath<Unary::kErf, [](double x) { return std::erf(x); }>("Erf", "The error function."),
    RealMath<Unary::kErfc, [](double x) { return std::erfc(x); }>("Erfc", "1 - erf(x)."),
    Math<Unary::kSqrt, [](auto x) { return std::sqrt(x); }>("Sqrt", "The square root."),
    Math<Unary::kRsqrt, []<class T>(T x) { return T(1) / std::sqrt(x); }>("Rsqrt", "One over the square root."),
    Math<Unary::kExp, [](auto x) { return std::exp(x); }>("Exp", "e to the power x."),
    Math<Unary::kExpm1, kExpm1>("Expm1", "exp(x) - 1."),
    Math<Unary::kLog, [](auto x) { return std::log(x); }>("Log", "The natural logarithm."),
    Math<Unary::kLog1p, kLog1p>("Log1p", "log(1 + x)."),
    Math<Unary::kSin, [](auto x) { return std::sin(x); }>("Sin", "The sine."),
    Math<Unary::kCos, [](auto x) { return std::cos(x); }>("Cos", "The cosine."),
    Math<Unary::kTan, [](auto x) { return std::tan(x); }>("Tan", "The tangent."),
    Math<Unary::kAsin, [](auto x) { return std::asin(x); }>("Asin", "The inverse sine."),
    Math<Unary::kAcos, [](auto x) { return std::acos(x); }>("Acos", "The inverse cosine."),
    Math<Unary::kAtan, [](auto x) { return std::atan(x); }>("Atan", "The inverse tangent."),
    Math<Unary::kSinh, [](auto x) { return std::sinh(x); }>("Sinh", "The hyperbolic sine."),
    Math<Unary::kCosh, [](auto x) { return std::cosh(x); }>("Cosh", "The hyperbolic cosine."),
    Math<Unary::kTanh, [](auto x) { return std::tanh(x); }>("Tanh", "The hyperbolic tangent."),
    RareMath<[](auto x) { return std::asinh(x); }>("Asinh", "The inverse hyperbolic sine."),
    RareMath<[](auto x) { return std::acosh(x); }>("Acosh", "The inverse hyperbolic cosine."),
    Math<Unary::kAtanh, [](auto x) { return std::atanh(x); }>("Atanh", "The inverse hyperbolic tangent."),
    Math<Unary::kSigmoid, []<class T>(T x) { return T(1) / (T(1) + std::exp(-x)); }>("Sigmoid", "1 / (1 + exp(-x))."),
    Activation<Unary::kElu, [](double x) { return x < 0 ? std::expm1(x) : x; }>("Elu",
                                                                                "exp(x) - 1 below zero, and x above."),
    Activation<Unary::kSelu, kSelu>("Selu", "Elu, scaled so that it keeps a mean of 0 and a variance of 1."),
    Activation<Unary::kSoftplus, kSoftplus>("Softplus", "log(1 + exp(x))."),
    Activation<Unary::kSoftsign, [](double x) { return x / (std::abs(x) + 1); }>("Softsign", "x / (|x| + 1)."),
    Elementwise("LeakyRelu", "alpha * x below zero, and x above.", kActivationSignature,
                "alpha: float = 0.2; T: {half, bfloat16, float, double} = float", LeakyReluTile),
    Composite("Relu", "max(x, 0).", kActivationSignature, "T: {realnumbertype, qint8}", LowerRelu),
    Composite("Relu6", "min(max(x, 0), 6).", kActivationSignature, kAnyReal, LowerRelu6),
};

}  // namespace

OpTable UnaryOps() { return kOps; }

}  // namespace headrace
