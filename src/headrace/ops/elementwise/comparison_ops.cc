#include "headrace/ops/op.h"
#include "headrace/simd/arithmetic.h"

namespace headrace {
namespace {

using simd::Comparison;

template <Comparison kOp>
simd::Tile OrderTile(const KernelSetup& setup) {
  return simd::ComparisonTile(kOp, setup.input_type(0));
}

simd::Tile SelectTile(const KernelSetup& setup) { return simd::SelectTile(SizeOf(setup.output_type(0))); }

template <Comparison kOp>
constexpr OpDef Ordering(std::string_view name, std::string_view summary) {
  return {.name = name,
          .summary = summary,
          .signature = "(x: T, y: T) -> (z: bool)",
          .attrs = "T: {realnumbertype}",
          .traits = Trait::kPure,
          .shape = BroadcastShape,
          .tile = OrderTile<kOp>};
}

constexpr std::array kOps = {
    Ordering<Comparison::kLess>("Less", "x < y."),
    Ordering<Comparison::kLessEqual>("LessEqual", "x <= y."),
    Ordering<Comparison::kGreater>("Greater", "x > y."),
    Ordering<Comparison::kGreaterEqual>("GreaterEqual", "x >= y."),
    OpDef{.name = "SelectV2",
          .summary = "t where the condition holds and e elsewhere, all broadcast together.",
          .signature = "(condition: bool, t: T, e: T) -> (output: T)",
          .attrs = "T: type",
          .traits = Trait::kPure,
          .shape = BroadcastShape,
          .tile = SelectTile},
};

}  // namespace

OpTable ComparisonOps() { return kOps; }

}  // namespace headrace
