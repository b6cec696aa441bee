#include "headrace/ops/array/slice_spec.h"
#include "headrace/ops/op.h"

namespace headrace {
namespace {

void StridedSliceShape(ShapeContext& c) {
  const PartialShape input = c.Input(0);
  const std::optional<SliceSpec> spec = SliceSpecOf(c, input, 1);
  if (!spec) return;
  c.SetOutput(0, spec->output);
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (!spec->ranges[axis].is_whole) c.MixesAlong(input[axis]);
  }
  if (input.rank() != 1 || spec->output.rank() > 1 || !c.TracksDims(0)) return;
  const SliceSpec::Range& range = spec->ranges[0];
  if (!range.first.known() || !range.count.known() || !range.step.known()) return;
  const Dims all = c.InputDims(0).value();
  Dims taken;
  for (int64_t i = 0; i < range.count.value(); ++i) taken.push_back(all[range.first.value() + i * range.step.value()]);
  c.SetOutputDims(std::move(taken));
}

Kernel MakeStridedSlice(const KernelSetup& setup) {
  return [masks = SliceMasks(setup.attrs())](RunContext& run) {
    const Tensor& input = run.Input(0);
    const StridedCopy& copy = run.Memo([&] {
      return SliceSpec(input.shape(), run.Input(1), run.Input(2), run.Input(3), masks)
          .Copier(input.shape(), input.element_size());
    });
    copy.Run(input.bytes(), run.Output(0).bytes());
  };
}

constexpr std::array kOps = {
    OpDef{.name = "StridedSlice",
          .summary = "A slice as Python writes it, with steps, single indices, new axes and an ellipsis.",
          .signature = "(input: T, begin: Index, end: Index, strides: Index) -> (output: T)",
          .attrs =
              "T: type; Index: {int16, int32, int64}; begin_mask: int = 0; end_mask: int = 0; ellipsis_mask: int = 0; "
              "new_axis_mask: int = 0; shrink_axis_mask: int = 0",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = StridedSliceShape,
          .kernel = MakeStridedSlice},
};

}  // namespace

OpTable SliceOps() { return kOps; }

}  // namespace headrace
