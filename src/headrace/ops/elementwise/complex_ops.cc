#include <cmath>

#include "headrace/ops/elementwise/elementwise_op.h"
#include "headrace/ops/elementwise/scalar_tile.h"
#include "headrace/simd/unary.h"

namespace headrace {
namespace {

// The signatures let the two types be chosen apart.
void CheckPrecisions(DataType whole, DataType part) {
  if (SizeOf(whole) != 2 * SizeOf(part)) throw InvalidArgument("the parts of a ", whole, " are not of the type ", part);
}

template <auto kPart>
simd::Tile PartTile(const KernelSetup& setup) {
  CheckPrecisions(setup.input_type(0), setup.output_type(0));
  return UnaryScalarTile(setup, kComplexes, kPart, 2);
}

simd::Tile SizeTile(const KernelSetup& setup) {
  CheckPrecisions(setup.input_type(0), setup.output_type(0));
  if (setup.input_type(0) == DataType::kComplex64) return simd::ComplexSizeTile();
  return UnaryScalarTile<Complex128>([](Complex128 z) { return std::abs(z); }, 20);
}

simd::Tile ComplexTile(const KernelSetup& setup) {
  CheckPrecisions(setup.output_type(0), setup.input_type(0));
  return BinaryScalarTile(setup, kFloats, [](auto real, auto imag) { return std::complex(real, imag); }, 1);
}

simd::Tile ConjugateTile(const KernelSetup& setup) {
  return UnaryScalarTile(setup, kComplexes, [](auto z) { return std::conj(z); }, 1);
}

void LowerAngle(Rewriter& rw, const Node& node) {
  rw.Replace("Atan2", {rw.Add("Imag", node.inputs, node.attrs), rw.Add("Real", node.inputs, node.attrs)});
}

constexpr std::string_view kToPart = "(input: T) -> (output: Tout)";
constexpr std::string_view kPartTypes = "T: {complex64, complex128} = complex64; Tout: {float, double} = float";

constexpr std::array kOps = {
    Elementwise("Real", "The real part.", kToPart, kPartTypes, PartTile<[](auto z) { return z.real(); }>),
    Elementwise("Imag", "The imaginary part.", kToPart, kPartTypes, PartTile<[](auto z) { return z.imag(); }>),
    Elementwise("ComplexAbs", "The distance from zero.", "(x: T) -> (y: Tout)", kPartTypes, SizeTile),
    Composite("Angle", "The argument of a complex number.", kToPart, kPartTypes, LowerAngle),
    Elementwise("Complex", "A complex number from its parts.", "(real: T, imag: T) -> (out: Tout)",
                "T: {float, double} = float; Tout: {complex64, complex128} = complex64", ComplexTile),
    Elementwise("Conj", "The complex conjugate.", "(input: T) -> (output: T)",
                "T: {complex64, complex128, variant} = complex64", ConjugateTile),
};

}  // namespace

OpTable ComplexOps() { return kOps; }

}  // namespace headrace
