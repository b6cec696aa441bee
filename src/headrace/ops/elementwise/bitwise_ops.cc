#include <bit>

#include "headrace/ops/elementwise/elementwise_op.h"
#include "headrace/ops/elementwise/scalar_tile.h"
#include "headrace/simd/arithmetic.h"

namespace headrace {
namespace {

using simd::Bitwise;

template <Bitwise kOp>
simd::Tile BitwiseTile(const KernelSetup& setup) {
  return simd::BitwiseTile(kOp, SizeOf(setup.input_type(0)));
}

void LowerLogicalNot(Rewriter& rw, const Node& node) {
  rw.Replace("Equal", {node.input(0), rw.Constant(Tensor::Scalar(false))});
}

void LowerInvert(Rewriter& rw, const Node& node) {
  Value* all_ones = CastTo(rw, rw.Scalar(DataType::kInt64, -1), node.input(0)->dtype);
  rw.Replace("BitwiseXor", {node.input(0), all_ones});
}

// TensorFlow clamps the distance to [0, bits - 1].
template <bool kLeft>
simd::Tile ShiftTile(const KernelSetup& setup) {
  const auto shift = []<class T>(T x, T y) {
    const T distance = std::clamp<T>(y, 0, 8 * sizeof(T) - 1);
    return static_cast<T>(kLeft ? x << distance : x >> distance);
  };
  return BinaryScalarTile(setup, kIntegers, shift, 1);
}

simd::Tile PopulationCountTile(const KernelSetup& setup) {
  const auto count = []<class T>(T x) { return static_cast<uint8_t>(std::popcount(std::make_unsigned_t<T>(x))); };
  return UnaryScalarTile(setup, kIntegers, count, 4);
}

constexpr std::string_view kLogical = "(x: bool, y: bool) -> (z: bool)";
constexpr std::string_view kAnyInteger = "T: {int8, int16, int32, int64, uint8, uint16, uint32, uint64}";

constexpr std::array kOps = {
    Elementwise("LogicalAnd", "x and y.", kLogical, "", BitwiseTile<Bitwise::kAnd>),
    Elementwise("LogicalOr", "x or y.", kLogical, "", BitwiseTile<Bitwise::kOr>),
    Composite("LogicalNot", "Not x.", "(x: bool) -> (y: bool)", "", LowerLogicalNot),
    Elementwise("BitwiseAnd", "x & y.", kBinarySignature, kAnyInteger, BitwiseTile<Bitwise::kAnd>),
    Elementwise("BitwiseOr", "x | y.", kBinarySignature, kAnyInteger, BitwiseTile<Bitwise::kOr>),
    Elementwise("BitwiseXor", "x ^ y.", kBinarySignature, kAnyInteger, BitwiseTile<Bitwise::kXor>),
    Composite("Invert", "~x.", kUnarySignature, kAnyInteger, LowerInvert),
    Elementwise("LeftShift", "x << y.", kBinarySignature, kAnyInteger, ShiftTile<true>),
    Elementwise("RightShift", "x >> y.", kBinarySignature, kAnyInteger, ShiftTile<false>),
    Elementwise("PopulationCount", "How many bits are set.", "(x: T) -> (y: uint8)", kAnyInteger, PopulationCountTile),
};

}  // namespace

OpTable BitwiseOps() { return kOps; }

}  // namespace headrace
