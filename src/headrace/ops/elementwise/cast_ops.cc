#include <bit>
#include <cmath>

#include "headrace/ops/elementwise/elementwise_op.h"
#include "headrace/ops/elementwise/scalar_tile.h"
#include "headrace/simd/convert.h"
#include "headrace/tensor/convert_element.h"

namespace headrace {
namespace {

void CastShape(ShapeContext& c) {
  UnchangedShape(c);
  if (!c.TracksDims(0)) return;
  const DataType to = c.attrs().Type("DstT");
  if (to != DataType::kInt32 && to != DataType::kInt64) return;
  Dims dims = c.InputDims(0).value();
  for (Dim& dim : dims) {
    if (dim.known() && to == DataType::kInt32) dim = static_cast<int32_t>(dim.value());
  }
  c.SetOutputDims(std::move(dims));
}

simd::Tile CastTile(const KernelSetup& setup) {
  const DataType from = StorageType(setup.input_type(0));
  const DataType to = StorageType(setup.output_type(0));
  if (const simd::Tile tile = simd::ConvertTile(from, to)) return tile;
  if (!(kNumbers + kBools).Contains(from) || !(kNumbers + kBools).Contains(to)) {
    throw Unimplemented("there is no cast from ", from, " to ", to);
  }
  return Dispatch(kNumbers + kBools, from, [&]<class From>() {
    return Dispatch(kNumbers + kBools, to, []<class To>() {
      return UnaryScalarTile<From>([](From value) { return ConvertElement<To>(value); }, 1);
    });
  });
}

// The digits of a float type, or of each part of a complex one. Other types have none.
int SignificantBits(DataType type) {
  if (IsNarrowFloat(type)) return type == DataType::kHalf ? 11 : 8;
  if (type == DataType::kFloat || type == DataType::kComplex64) return std::numeric_limits<float>::digits;
  return type == DataType::kDouble || type == DataType::kComplex128 ? std::numeric_limits<double>::digits : 0;
}

void LowerTruncatingCast(Rewriter& rw, const Node& node) {
  const DataType to = node.output()->dtype;
  const int kept = SignificantBits(to);
  if (!node.attrs.Bool("Truncate") || kept == 0 || kept >= SignificantBits(node.input(0)->dtype)) return;
  rw.Forward({CastTo(rw, rw.Add("_KeepLeadingBits", node.inputs, {{"bits", kept}}), to)});
}

template <class T, int kParts>
void KeepLeadingBits(const void* const* inputs, void* out, int64_t count, float bits) {
  using Word = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  const Word mask = ~Word{0} << (std::numeric_limits<T>::digits - static_cast<int>(bits));
  for (int64_t i = 0; i < count * kParts; ++i) {
    const T x = static_cast<const T*>(inputs[0])[i];
    static_cast<T*>(out)[i] = std::isnan(x) ? x : std::bit_cast<T>(std::bit_cast<Word>(x) & mask);
  }
}

simd::Tile LeadingBitsTile(const KernelSetup& setup) {
  return Dispatch(kFloats + kComplexes, setup.input_type(0), [&]<class T>() {
    using Part = decltype(std::real(T()));
    return simd::Tile{KeepLeadingBits<Part, (kIsComplex<T> ? 2 : 1)>, static_cast<float>(setup.attrs().Int("bits")), 1};
  });
}

constexpr std::array kOps = {
    Elementwise("_KeepLeadingBits", "Rounds floats towards zero, to fewer significant bits.", kUnarySignature,
                "T: type; bits: int", LeadingBitsTile),
    OpDef{.name = "Cast",
          .summary = "Converts each element to another type.",
          .signature = "(x: SrcT) -> (y: DstT)",
          .attrs = "SrcT: type; DstT: type; Truncate: bool = false",
          .traits = Trait::kPure,
          .shape = CastShape,
          .tile = CastTile,
          .lower = LowerTruncatingCast},
};

}  // namespace

OpTable CastOps() { return kOps; }

}  // namespace headrace
