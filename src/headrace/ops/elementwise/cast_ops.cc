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

constexpr std::array kOps = {
    OpDef{.name = "Cast",
          .summary = "Converts each element to another type.",
          .signature = "(x: SrcT) -> (y: DstT)",
          .attrs = "SrcT: type; DstT: type; Truncate: bool = false",
          .traits = Trait::kPure,
          .shape = CastShape,
          .tile = CastTile},
};

}  // namespace

OpTable CastOps() { return kOps; }

}  // namespace headrace
