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

// How much a slice takes of an axis. A size of -1 is all that follows `begin`.
Dim SliceSize(Dim axis_size, Dim begin, Dim size, int axis) {
  const Dim count = size.Is(-1) ? axis_size - begin : size;
  const auto is_negative = [](Dim value) { return value.known() && value.value() < 0; };
  if (is_negative(begin) || is_negative(count) || is_negative(axis_size - begin - count)) {
    throw InvalidArgument("a slice of size ", size, " from ", begin, " does not fit axis ", axis, ", which has size ",
                          axis_size);
  }
  return count;
}

void SliceShape(ShapeContext& c) {
  const Dim rank = c.SameDim(c.InputOfRank(1, 1)[0], c.InputOfRank(2, 1)[0], "length of begin and size");
  if (rank.known()) CheckRank(rank.value());
  const PartialShape input = rank.known() ? c.InputOfRank(0, static_cast<int>(rank.value())) : c.Input(0);
  if (!input.has_rank()) return;
  const Dims begin = c.InputDims(1).value_or(Dims(input.rank()));
  const Dims size = c.InputDims(2).value_or(Dims(input.rank()));
  PartialShape output = input;
  for (int axis = 0; axis < input.rank(); ++axis) {
    output.Set(axis, SliceSize(input[axis], begin[axis], size[axis], axis));
    if (!output[axis].Is(input[axis])) c.MixesAlong(input[axis]);
  }
  c.SetOutput(0, output);
  if (input.rank() != 1 || !begin[0].known() || !output.known() || !c.TracksDims(0)) return;
  const Dims all = c.InputDims(0).value();
  c.SetOutputDims(Dims(all.begin() + begin[0].value(), all.begin() + begin[0].value() + output[0].value()));
}

void RunSlice(RunContext& run) {
  const Tensor& input = run.Input(0);
  Tensor& output = run.Output(0);
  const StridedCopy& copy = run.Memo(
      [&] { return BoxExtractor(output.shape(), input.shape(), run.InputIndices(1).span(), input.element_size()); });
  copy.Run(input.bytes(), output.bytes());
}

constexpr std::array kOps = {
    OpDef{.name = "Slice",
          .summary = "The box of a size that starts at a corner.",
          .signature = "(input: T, begin: Index, size: Index) -> (output: T)",
          .attrs = "T: type; Index: {int32, int64}",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = SliceShape,
          .kernel = Plain<RunSlice>},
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
