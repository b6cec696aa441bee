#include "headrace/linear/special_functions.h"
#include "headrace/ops/elementwise/elementwise_op.h"
#include "headrace/ops/elementwise/scalar_tile.h"

namespace headrace {
namespace {

constexpr float kCycles = 200;

// Floats are computed in double too.
template <class T, auto kFunction, size_t... kOperands>
void SpecialLoop(const void* const* inputs, void* out, int64_t count, float /*parameter*/) {
  for (int64_t i = 0; i < count; ++i) {
    static_cast<T*>(out)[i] = static_cast<T>(kFunction(static_cast<const T*>(inputs[kOperands])[i]...));
  }
}

template <auto kFunction, size_t... kOperands>
simd::Tile SpecialTile(const KernelSetup& setup) {
  return Dispatch(kFloats, setup.input_type(0),
                  []<class T>() { return simd::Tile{SpecialLoop<T, kFunction, kOperands...>, 0, kCycles}; });
}

template <double (*kFunction)(double)>
constexpr OpDef Special(std::string_view name, std::string_view summary) {
  return Elementwise(name, summary, kUnarySignature, kAnyFloat, SpecialTile<kFunction, 0>);
}

void BetaincShape(ShapeContext& c) {
  PartialShape shared;
  for (int i = 0; i < 3; ++i) {
    if (c.Input(i).rank() > 0) shared = c.SameShape(shared, c.Input(i), "those of a, b and x that are no scalars");
  }
  if (shared.has_rank()) {
    c.SetOutput(0, shared);
  } else {
    BroadcastShape(c);
  }
}

constexpr std::string_view kOfAAndX = "(a: T, x: T) -> (z: T)";
constexpr std::string_view kWideFloats = "T: {float, double}";

constexpr std::array kOps = {
    Special<special::LogGamma>("Lgamma", "The logarithm of the size of the gamma function."),
    Special<special::Digamma>("Digamma", "The derivative of Lgamma."),
    Special<special::NormalQuantile>("Ndtri", "The inverse of the standard normal distribution function."),
    Special<special::InverseErf>("Erfinv", "The inverse of the error function."),
    Special<special::Dawson>("Dawsn", "Dawson's integral."),
    Special<special::ExponentialIntegral>("Expint", "The exponential integral Ei."),
    Special<special::FresnelCos>("FresnelCos", "Fresnel's cosine integral."),
    Special<special::FresnelSin>("FresnelSin", "Fresnel's sine integral."),
    Special<special::Spence>("Spence", "The dilogarithm of 1 - x."),
    Special<special::BesselI0>("BesselI0", "The modified Bessel function of the first kind and order 0."),
    Special<special::BesselI1>("BesselI1", "The modified Bessel function of the first kind and order 1."),
    Special<special::BesselI0Scaled>("BesselI0e", "BesselI0(x) / exp(|x|)."),
    Special<special::BesselI1Scaled>("BesselI1e", "BesselI1(x) / exp(|x|)."),
    Special<special::BesselJ0>("BesselJ0", "The Bessel function of the first kind and order 0."),
    Special<special::BesselJ1>("BesselJ1", "The Bessel function of the first kind and order 1."),
    Special<special::BesselK0>("BesselK0", "The modified Bessel function of the second kind and order 0."),
    Special<special::BesselK1>("BesselK1", "The modified Bessel function of the second kind and order 1."),
    Special<special::BesselK0Scaled>("BesselK0e", "BesselK0(x) * exp(x)."),
    Special<special::BesselK1Scaled>("BesselK1e", "BesselK1(x) * exp(x)."),
    Special<special::BesselY0>("BesselY0", "The Bessel function of the second kind and order 0."),
    Special<special::BesselY1>("BesselY1", "The Bessel function of the second kind and order 1."),
    Elementwise("Igamma", "The lower regularized incomplete gamma function.", kOfAAndX, kAnyFloat,
                SpecialTile<special::LowerGamma, 0, 1>),
    Elementwise("Igammac", "The upper regularized incomplete gamma function.", kOfAAndX, kAnyFloat,
                SpecialTile<special::UpperGamma, 0, 1>),
    Elementwise("Polygamma", "The derivative of Digamma of order a.", kOfAAndX, kWideFloats,
                SpecialTile<special::Polygamma, 0, 1>),
    Elementwise("Zeta", "Hurwitz's zeta function.", "(x: T, q: T) -> (z: T)", kWideFloats,
                SpecialTile<special::Zeta, 0, 1>),
    Elementwise("Betainc", "The regularized incomplete beta function.", "(a: T, b: T, x: T) -> (z: T)", kWideFloats,
                SpecialTile<special::IncompleteBeta, 0, 1, 2>, BetaincShape),
};

}  // namespace

OpTable SpecialFunctionOps() { return kOps; }

}  // namespace headrace
