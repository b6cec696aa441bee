#include <bitset>
#include <vector>

#include "headrace/ops/op.h"
#include "headrace/tensor/strided_copy.h"

namespace headrace {
namespace {

using AxisSet = std::bitset<kMaxRank>;

// Reverse has a flag for each axis, and ReverseV2 a list of them. A scalar has nothing to reverse, whatever is asked.
AxisSet ReversedAxes(const Tensor& which, int rank) {
  AxisSet axes;
  for (int64_t i = 0; i < which.size() && rank > 0; ++i) {
    if (which.dtype() == DataType::kBool) {
      axes[i] = which.values<bool>()[i];
      continue;
    }
    const int axis = NormalizeAxis(which.IntAt(i), rank);
    if (axes[axis]) throw InvalidArgument("axis ", axis, " is given twice");
    axes[axis] = true;
  }
  return axes;
}

void ReverseShape(ShapeContext& c) {
  const PartialShape input = c.Input(0);
  c.SetOutput(0, input);
  if (input.rank() <= 0) return;
  const Dim count = c.InputOfRank(1, 1)[0];
  if (c.input_type(1) == DataType::kBool) c.SameDim(count, input.rank(), "number of flags and of axes");
  const Tensor* which = c.InputValue(1);
  const AxisSet axes = which != nullptr ? ReversedAxes(*which, input.rank()) : AxisSet().set();
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (axes[axis]) c.MixesAlong(input[axis]);
  }
}

StridedCopy Reverser(const Tensor& input, AxisSet reversed) {
  const std::array<int64_t, kMaxRank> strides = StridesOf(input.shape());
  std::array<StridedCopy::Axis, kMaxRank> axes{};
  int64_t first = 0;
  for (int axis = 0; axis < input.rank(); ++axis) {
    axes[axis] = {input.dim(axis), reversed[axis] ? -strides[axis] : strides[axis], strides[axis]};
    if (reversed[axis]) first += (input.dim(axis) - 1) * strides[axis];
  }
  return {std::span(axes).first(input.rank()), input.element_size(), first};
}

void RunReverse(RunContext& run) {
  const Tensor& input = run.Input(0);
  if (input.size() == 0) return;
  const StridedCopy& copy = run.Memo([&] { return Reverser(input, ReversedAxes(run.Input(1), input.rank())); });
  copy.Run(input.bytes(), run.Output(0).bytes());
}

void ReverseSequenceShape(ShapeContext& c) {
  const PartialShape input = c.Input(0);
  const Dim lengths = c.InputOfRank(1, 1)[0];
  const int64_t batch_axis = c.attrs().Int("batch_dim");
  const int64_t time_axis = c.attrs().Int("seq_dim");
  if (batch_axis == time_axis || std::min(batch_axis, time_axis) < 0 ||
      (input.has_rank() && std::max(batch_axis, time_axis) >= input.rank())) {
    throw InvalidArgument("batch_dim ", batch_axis, " and seq_dim ", time_axis, " must be two axes of the shape ",
                          input);
  }
  c.SetOutput(0, input);
  if (!input.has_rank()) return;
  c.SameDim(input[static_cast<int>(batch_axis)], lengths, "number of sequences and of lengths");
  c.MixesAlong(input[static_cast<int>(time_axis)]);
}

// The tensor is rows of the axes after both the batch's and the sequence's. Each comes from another step of its
// sequence.
void ReverseSequences(const Tensor& input, const IndexView& lengths, int batch_axis, int time_axis, Tensor& output) {
  const int last = std::max(batch_axis, time_axis);
  const int64_t width = input.shape().ProductFrom(last + 1) * input.element_size();
  const int64_t rows_per_sequence = input.shape().Product(batch_axis + 1, last + 1);
  const int64_t rows_per_step = input.shape().Product(time_axis + 1, last + 1);
  const int64_t steps = input.dim(time_axis);
  const int64_t stride = rows_per_step * width;
  const int64_t lines = input.shape().Product(0, last + 1) / steps;
  ParallelFor(lines, static_cast<double>(steps * (8 + width)) / 8, [&](int64_t begin, int64_t end) {
    for (int64_t line = begin; line < end; ++line) {
      const int64_t row = line / rows_per_step * rows_per_step * steps + line % rows_per_step;
      const int64_t length = lengths[row / rows_per_sequence % lengths.size()];
      const std::byte* from = input.bytes() + row * width;
      std::byte* to = output.bytes() + row * width;
      if (length > 0) CopyRows(from + (length - 1) * stride, -stride, to, stride, length, width);
      if (length < steps) CopyRows(from + length * stride, stride, to + length * stride, stride, steps - length, width);
    }
  });
}

Kernel MakeReverseSequence(const KernelSetup& setup) {
  return [batch_axis = static_cast<int>(setup.attrs().Int("batch_dim")),
          time_axis = static_cast<int>(setup.attrs().Int("seq_dim"))](RunContext& run) {
    const Tensor& input = run.Input(0);
    const IndexView lengths = run.InputIndices(1);
    for (int64_t i = 0; i < lengths.size(); ++i) {
      if (lengths[i] < 0 || lengths[i] > input.dim(time_axis)) {
        throw InvalidArgument("seq_lengths[", i, "] is ", lengths[i], ", but must be from 0 to ", input.dim(time_axis));
      }
    }
    if (input.size() > 0) ReverseSequences(input, lengths, batch_axis, time_axis, run.Output(0));
  };
}

void RollShape(ShapeContext& c) {
  const PartialShape input = c.InputOfMinRank(0, 1);
  if (c.SameShape(c.Input(1), c.Input(2), "shift and axis").rank() > 1) {
    throw InvalidArgument("shift and axis must be scalars or vectors, but have the shape ", c.Input(1));
  }
  c.SetOutput(0, input);
  c.InputValue(1);  // The kernel's memo depends on it.
  const std::optional<Ints> axes = c.InputInts(2);
  if (!input.has_rank() || !axes) {
    for (const Dim size : input) c.MixesAlong(size);
    return;
  }
  for (const int64_t axis : *axes) c.MixesAlong(input[NormalizeAxis(axis, input.rank())]);
}

// Each shifted axis is cut in two, and every box that this leaves moves as a whole.
std::vector<StridedCopy> Rollers(const Tensor& input, const IndexView& amounts, const IndexView& given_axes) {
  std::array<int64_t, kMaxRank> shifts{};
  for (int64_t i = 0; i < amounts.size(); ++i) {
    const int axis = NormalizeAxis(given_axes[i], input.rank());
    const int64_t size = input.dim(axis);
    shifts[axis] = (shifts[axis] + amounts[i] % size + size) % size;
  }
  AxisSet shifted;
  for (int axis = 0; axis < input.rank(); ++axis) shifted[axis] = shifts[axis] != 0;
  const std::array<int64_t, kMaxRank> strides = StridesOf(input.shape());
  std::vector<StridedCopy> boxes;
  for (uint64_t bits = 0; bits <= shifted.to_ullong(); ++bits) {
    const AxisSet wraps(bits);
    if ((wraps & ~shifted).any()) continue;
    std::array<StridedCopy::Axis, kMaxRank> axes{};
    int64_t from = 0;
    int64_t to = 0;
    for (int axis = 0; axis < input.rank(); ++axis) {
      const int64_t cut = input.dim(axis) - shifts[axis];
      axes[axis] = {wraps[axis] ? shifts[axis] : cut, strides[axis], strides[axis]};
      from += wraps[axis] ? cut * strides[axis] : 0;
      to += wraps[axis] ? 0 : shifts[axis] * strides[axis];
    }
    boxes.emplace_back(std::span(axes).first(input.rank()), input.element_size(), from, to);
  }
  return boxes;
}

void RunRoll(RunContext& run) {
  const Tensor& input = run.Input(0);
  if (input.size() == 0) return;
  for (const StridedCopy& box : run.Memo([&] { return Rollers(input, run.InputIndices(1), run.InputIndices(2)); })) {
    box.Run(input.bytes(), run.Output(0).bytes());
  }
}

constexpr Trait kRowWise = Trait::kPure | Trait::kRowWise;

constexpr std::array kOps = {
    OpDef{.name = "ReverseV2",
          .summary = "Reverses a tensor along some axes.",
          .signature = "(tensor: T, axis: Tidx) -> (output: T)",
          .attrs = "Tidx: {int32, int64} = int32; T: {realnumbertype, bool, complex64, complex128, string}",
          .traits = kRowWise,
          .shape = ReverseShape,
          .kernel = Plain<RunReverse>},
    OpDef{.name = "Reverse",
          .summary = "ReverseV2 with a flag for each axis.",
          .signature = "(tensor: T, dims: bool) -> (output: T)",
          .attrs = "T: {realnumbertype, bool, complex64, complex128, string}",
          .traits = kRowWise,
          .shape = ReverseShape,
          .kernel = Plain<RunReverse>},
    OpDef{.name = "ReverseSequence",
          .summary = "Reverses the first steps of each sequence of a batch.",
          .signature = "(input: T, seq_lengths: Tlen) -> (output: T)",
          .attrs = "seq_dim: int; batch_dim: int = 0; T: type; Tlen: {int32, int64} = int64",
          .traits = kRowWise,
          .shape = ReverseSequenceShape,
          .kernel = MakeReverseSequence},
    OpDef{.name = "Roll",
          .summary = "Shifts the elements along some axes, with those that leave one end entering at the other.",
          .signature = "(input: T, shift: Tshift, axis: Taxis) -> (output: T)",
          .attrs = "T: type; Tshift: {int32, int64}; Taxis: {int32, int64}",
          .traits = kRowWise,
          .shape = RollShape,
          .kernel = Plain<RunRoll>},
};

}  // namespace

OpTable ReverseOps() { return kOps; }

}  // namespace headrace
