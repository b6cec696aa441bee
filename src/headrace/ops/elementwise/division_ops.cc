// Quotients, remainders and powers, and the products that are guarded against zero.
#include <cmath>
#include <functional>

#include "headrace/ops/elementwise/elementwise_op.h"
#include "headrace/ops/elementwise/scalar_tile.h"
#include "headrace/ops/elementwise/tracked_dims.h"
#include "headrace/simd/arithmetic.h"
#include "headrace/simd/scalar_arithmetic.h"
#include "headrace/simd/unary.h"

namespace headrace {
namespace {

[[noreturn]] void ThrowDivisionByZero() { throw InvalidArgument("an integer is divided by zero"); }

// Dividing the lowest integer by -1 would trap, so -1 never reaches the instruction.
constexpr auto kQuotient = []<class T>(T x, T y) {
  if (y == 0) ThrowDivisionByZero();
  // Doubles divide several times as fast, and exactly enough below 2^52.
  const auto wide = static_cast<double>(x);
  if (std::abs(wide) < 0x1p52) return static_cast<T>(static_cast<int64_t>(wide / static_cast<double>(y)));
  return std::is_signed_v<T> && y == T(-1) ? scalar::Negate(x) : static_cast<T>(x / y);
};

constexpr auto kRemainder = []<class T>(T x, T y) {
  if constexpr (std::is_integral_v<T>) {
    return scalar::Subtract(x, scalar::Multiply(kQuotient(x, y), y));
  } else {
    return std::fmod(x, y);
  }
};

// 1 or 0, without a branch that mixed signs would mispredict.
template <class T>
T RoundedUp(T remainder, T y) {
  return static_cast<T>(static_cast<int>(remainder != 0) &
                        static_cast<int>(std::less()(remainder, T(0)) != std::less()(y, T(0))));
}

constexpr auto kFloorQuotient = []<class T>(T x, T y) {
  return static_cast<T>(kQuotient(x, y) - RoundedUp(kRemainder(x, y), y));
};

constexpr auto kFloorRemainder = []<class T>(T x, T y) {
  const T remainder = kRemainder(x, y);
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(remainder + RoundedUp(remainder, y) * y);
  } else {
    return RoundedUp(remainder, y) != 0 ? remainder + y : remainder;
  }
};

constexpr auto kPower = []<class T>(T x, T y) {
  if constexpr (std::is_integral_v<T>) {
    if (y < 0) throw InvalidArgument("an integer is raised to the power ", y, ", which must not be negative");
    T power = 1;
    for (; y != 0; y >>= 1, x = scalar::Multiply(x, x)) {
      if ((y & 1) != 0) power = scalar::Multiply(power, x);
    }
    return power;
  } else {
    return y == T(0) ? T(1) : std::pow(x, y);
  }
};

// Division by zero is left for the kernel to report.
template <auto kDivide>
Dim DivideDims(Dim x, Dim y) {
  if (x.known() && y.known() && y.value() != 0) return kDivide(x.value(), y.value());
  return y.Is(1) && kDivide(1, 1) == 1 ? x : Dim();
}

simd::Tile DivideTile(const KernelSetup& setup) {
  const simd::Tile tile = simd::ArithmeticTile(simd::Arithmetic::kDivide, setup.input_type(0));
  return tile ? tile : BinaryScalarTile(setup, kIntegers, kQuotient, 6);
}

template <auto kFunction, auto kTypes>
simd::Tile ScalarTile(const KernelSetup& setup) {
  return BinaryScalarTile(setup, kTypes, kFunction, 10);
}

template <simd::Tile (*kOfFloats)(), auto kFunction, auto kOthers>
simd::Tile VectorOrScalarTile(const KernelSetup& setup) {
  if (setup.input_type(0) == DataType::kFloat) return kOfFloats();
  return BinaryScalarTile(setup, kOthers, kFunction, 40);
}

simd::Tile TruncateDivideTile(const KernelSetup& setup) {
  if (!IsFloating(setup.input_type(0))) return DivideTile(setup);
  return BinaryScalarTile(setup, kFloats, [](auto x, auto y) { return std::trunc(x / y); }, 6);
}

void LowerFloorDivOfFloats(Rewriter& rw, const Node& node) {
  if (IsFloating(node.output()->dtype)) rw.Replace("Floor", {rw.Add("RealDiv", node.inputs)});
}

void LowerCommonPowers(Rewriter& rw, const Node& node) {
  Value* x = node.input(0);
  const std::optional<double> y = rw.KnownScalar(node.input(1));
  if (!y || node.input(1)->shape.rank() != 0) return;
  if (*y == 1) rw.Forward({x});
  if (*y == 2) rw.Replace("Square", {x});
  if (*y == 3) rw.Replace("Mul", {rw.Add("Square", {x}), x});
  if (*y == 4) rw.Replace("Square", {rw.Add("Square", {x})});
  if (*y == 0.5) rw.Replace("Sqrt", {x});
  if (*y == -0.5) rw.Replace("Rsqrt", {x});
}

// The node is `result`, but zero wherever `guard` is.
void ReplaceUnlessZero(Rewriter& rw, Value* guard, Value* result) {
  Value* zero = ScalarLike(rw, guard, 0);
  rw.Replace("SelectV2", {rw.Add("Equal", {guard, zero}), zero, result});
}

void LowerDivNoNan(Rewriter& rw, const Node& node) {
  Value* y = node.input(1);
  // A complex divisor counts as zero as soon as the square of its size does.
  Value* guard = IsComplex(y->dtype) ? rw.Add("Mul", {y, rw.Add("Conj", {y})}) : y;
  ReplaceUnlessZero(rw, guard, rw.Add("RealDiv", node.inputs));
}

void LowerMulNoNan(Rewriter& rw, const Node& node) { ReplaceUnlessZero(rw, node.input(1), rw.Add("Mul", node.inputs)); }
void LowerXdivy(Rewriter& rw, const Node& node) {
  ReplaceUnlessZero(rw, node.input(0), rw.Add("RealDiv", node.inputs));
}

void LowerTimesLogarithm(Rewriter& rw, const Node& node) {
  Value* logarithm = rw.Add(node.Is("Xlogy") ? "Log" : "Log1p", {node.input(1)});
  ReplaceUnlessZero(rw, node.input(0), rw.Add("Mul", {node.input(0), logarithm}));
}

template <auto kDivide>
constexpr OpDef Division(std::string_view name, std::string_view summary, std::string_view attrs,
                         simd::Tile (*tile)(const KernelSetup&)) {
  return Elementwise(name, summary, kBinarySignature, attrs, tile, TrackingShape<DivideDims<kDivide>>);
}

constexpr OpDef Remainder(std::string_view name) {
  return Division<kRemainder>(name, "The remainder of x / y that has the sign of x.",
                              "T: {int32, int64, bfloat16, half, float, double}",
                              ScalarTile<kRemainder, kFloats + kIndexTypes>);
}

constexpr OpDef Guarded(std::string_view name, std::string_view summary, void (*lower)(Rewriter&, const Node&)) {
  return Composite(name, summary, kBinarySignature, kAnyFloatOrComplex, lower);
}

constexpr auto kAtan2 = [](double y, double x) { return std::atan2(y, x); };
constexpr auto kNextAfter = [](auto from, auto to) { return std::nextafter(from, to); };

constexpr std::array kOps = {
    Division<kQuotient>("RealDiv", "x / y.", kAnyNumber, DivideTile),
    Division<kQuotient>("Div", "x / y. Integers are rounded towards zero.", kAnyNumber, DivideTile),
    Division<kQuotient>("TruncateDiv", "x / y, rounded towards zero.", kAnyNumber, TruncateDivideTile),
    WithLowering(
        Division<kFloorQuotient>("FloorDiv", "x / y, rounded down.", kAnyNumber, ScalarTile<kFloorQuotient, kIntegers>),
        LowerFloorDivOfFloats),
    Division<kFloorRemainder>("FloorMod", "The remainder of x / y that has the sign of y.", kAnyReal,
                              ScalarTile<kFloorRemainder, kReals>),
    Remainder("Mod"),
    Remainder("TruncateMod"),
    WithLowering(
        Elementwise("Pow", "x to the power y.", kBinarySignature, kAnySignedNumber,
                    VectorOrScalarTile<simd::PowerTile, kPower, Types<double>() + kSignedIntegers + kComplexes>),
        LowerCommonPowers),
    Elementwise("Atan2", "The angle of the point (x, y).", "(y: T, x: T) -> (z: T)", kAnyFloat,
                VectorOrScalarTile<simd::Atan2Tile, kAtan2, Types<double>{}>),
    Elementwise("NextAfter", "The next float after x1 in the direction of x2.", "(x1: T, x2: T) -> (output: T)",
                "T: {double, float} = float", ScalarTile<kNextAfter, kFloats>),
    Guarded("DivNoNan", "x / y, or 0 where y is 0.", LowerDivNoNan),
    Guarded("MulNoNan", "x * y, or 0 where y is 0.", LowerMulNoNan),
    Guarded("Xdivy", "x / y, or 0 where x is 0.", LowerXdivy),
    Guarded("Xlogy", "x * log(y), or 0 where x is 0.", LowerTimesLogarithm),
    Guarded("Xlog1py", "x * log(1 + y), or 0 where x is 0.", LowerTimesLogarithm),
};

}  // namespace

OpTable DivisionOps() { return kOps; }

}  // namespace headrace
