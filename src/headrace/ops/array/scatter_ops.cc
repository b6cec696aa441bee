#include <algorithm>
#include <numeric>

#include "headrace/ops/array/fill.h"
#include "headrace/ops/array/scatter.h"
#include "headrace/ops/array/slice_spec.h"
#include "headrace/ops/op.h"

namespace headrace {
namespace {

// Unlike the ops on variables, these do not read a vector as indices of one coordinate each.
void CheckTensorScatter(const PartialShape& indices, const PartialShape& updates, const PartialShape& target) {
  if (indices.rank() == 1 && indices[0].Differs(0)) {
    throw InvalidArgument("the indices have the shape ", indices, ", but must have at least rank 2");
  }
  CheckScatterTuples(indices, updates, target);
}

void ScatterNdShape(ShapeContext& c) {
  const PartialShape output = c.InputAsShape(2);
  CheckTensorScatter(c.Input(0), c.Input(1), output);
  c.SetOutput(0, output);
}

Kernel MakeScatterNd(const KernelSetup& setup) {
  return [bad = BadIndicesOf(setup.attrs())](RunContext& run) {
    FillWith(kZeroElement.data(), run.Output(0));
    ScatterTuples(Combine::kAdd, run.Input(0), bad, run.Input(1), run.Output(0));
  };
}

void TensorScatterShape(ShapeContext& c) {
  CheckTensorScatter(c.Input(1), c.Input(2), c.Input(0));
  UnchangedShape(c);
}

void NonAliasingAddShape(ShapeContext& c) {
  CheckScatterTuples(c.Input(1), c.Input(2), c.Input(0));
  UnchangedShape(c);
}

template <Combine kCombine>
Kernel MakeTensorScatter(const KernelSetup& setup) {
  return [bad = BadIndicesOf(setup.attrs())](RunContext& run) {
    Tensor target = TakeAsTarget(run, 0);
    ScatterTuples(kCombine, run.Input(1), bad, run.Input(2), target);
    run.SetOutput(0, std::move(target));
  };
}

void InplaceShape(ShapeContext& c) {
  const PartialShape x = c.InputOfMinRank(0, 1);
  const Dim count = c.InputOfRank(1, 1)[0];
  c.SameShape(c.Input(2), x.With(0, count), "v and the rows of x");
  c.SetOutput(0, x);
}

// A row number wraps around.
template <Combine kCombine>
void RunInplace(RunContext& run) {
  Tensor target = TakeAsTarget(run, 0);
  if (target.size() > 0) {
    const Scratch<int64_t> rows(run.Input(1).size());
    std::ranges::transform(run.Input<int32_t>(1), rows.begin(),
                           [count = target.dim(0)](int32_t row) { return (row % count + count) % count; });
    ScatterRows(kCombine, rows, target.shape().ProductFrom(1), run.Input(2), target);
  }
  run.SetOutput(0, std::move(target));
}

void SliceUpdateShape(ShapeContext& c) {
  SliceSpecOf(c, c.Input(0), 1);
  UnchangedShape(c);
}

Kernel MakeSliceUpdate(const KernelSetup& setup) {
  return [masks = SliceMasks(setup.attrs())](RunContext& run) {
    Tensor target = TakeAsTarget(run, 0);
    SliceSpec(target.shape(), run.Input(1), run.Input(2), run.Input(3), masks).Assign(run.Input(4), target);
    run.SetOutput(0, std::move(target));
  };
}

// The axes of `data` after those of the indices that it must start with.
PartialShape RowShape(const PartialShape& data, const PartialShape& indices) {
  if (!data.has_rank() || !indices.has_rank()) return {};
  if (data.rank() < indices.rank() || !data.Sub(0, indices.rank()).Admits(indices)) {
    throw InvalidArgument("the data has the shape ", data, ", but must start with that of its indices, ", indices);
  }
  return data.From(indices.rank());
}

void PartitionShape(ShapeContext& c) { c.SetOutputs(PartialShape{Dim()} + RowShape(c.Input(0), c.Input(1))); }

// A counting sort of the rows by their partition.
void RunPartition(RunContext& run) {
  const Tensor& data = run.Input(0);
  const std::span<const int32_t> partitions = run.Input<int32_t>(1);
  Ints starts(run.num_outputs() + 1, 0);
  for (int64_t i = 0; i < std::ssize(partitions); ++i) {
    if (partitions[i] < 0 || partitions[i] >= run.num_outputs()) {
      throw InvalidArgument("partitions[", i, "] is ", partitions[i], ", but must be in [0, ", run.num_outputs(), ")");
    }
    ++starts[partitions[i] + 1];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  const Scratch<int64_t> sorted(std::ssize(partitions));
  Ints ends = starts;
  for (int64_t i = 0; i < std::ssize(partitions); ++i) sorted[ends[partitions[i]]++] = i;

  const Shape row = data.shape().From(run.Input(1).rank());
  for (int i = 0; i < run.num_outputs(); ++i) {
    const std::span<const int64_t> rows(sorted.data() + starts[i], sorted.data() + ends[i]);
    Tensor& output = run.AllocateOutput(i, Shape{std::ssize(rows)} + row);
    if (output.size() > 0) GatherRows(data.bytes(), rows, row.num_elements() * data.element_size(), output.bytes());
  }
}

void StitchShape(ShapeContext& c) {
  const int parts = c.num_inputs() / 2;
  PartialShape row;
  for (int i = 0; i < parts; ++i) row = c.SameShape(row, RowShape(c.Input(parts + i), c.Input(i)), "the data's rows");
  c.SetOutput(0, PartialShape{Dim()} + row);
}

// A row that no index names is zero, and one that several do comes from the last.
void RunStitch(RunContext& run) {
  const int parts = run.num_inputs() / 2;
  int64_t rows = 0;
  for (int part = 0; part < parts; ++part) {
    for (const int64_t index : run.Input<int32_t>(part)) {
      if (index < 0) throw InvalidArgument("input ", part, " has the index ", index, ", but none may be negative");
      rows = std::max(rows, index + 1);
    }
  }
  const Shape row = run.Input(parts).shape().From(run.Input(0).rank());
  Tensor& output = run.AllocateOutput(0, Shape{rows} + row);
  FillWith(kZeroElement.data(), output);
  for (int part = 0; part < parts; ++part) {
    ScatterRows(Combine::kAssign, run.InputIndices(part).span(), row.num_elements(), run.Input(parts + part), output);
  }
}

constexpr Trait kChangesInput = Trait::kPure | Trait::kPassesTensors;

template <Combine kCombine>
constexpr OpDef TensorScatter(
    std::string_view name, std::string_view summary,
    std::string_view attrs = "T: type; Tindices: {int32, int64}; bad_indices_policy: string = ''") {
  return {.name = name,
          .summary = summary,
          .signature = "(tensor: T, indices: Tindices, updates: T) -> (output: T)",
          .attrs = attrs,
          .traits = kChangesInput,
          .shape = TensorScatterShape,
          .kernel = MakeTensorScatter<kCombine>};
}

template <Combine kCombine>
constexpr OpDef Inplace(std::string_view name, std::string_view summary) {
  return {.name = name,
          .summary = summary,
          .signature = "(x: T, i: int32, v: T) -> (y: T)",
          .attrs = "T: type",
          .traits = kChangesInput,
          .shape = InplaceShape,
          .kernel = Plain<RunInplace<kCombine>>};
}

constexpr OpDef Stitch(std::string_view name) {
  return {.name = name,
          .summary = "One tensor from the rows of several, each at its index.",
          .signature = "(indices: N*int32, data: N*T) -> (merged: T)",
          .attrs = "N: int >= 1; T: type",
          .traits = Trait::kPure,
          .shape = StitchShape,
          .kernel = Plain<RunStitch>};
}

constexpr std::array kOps = {
    OpDef{.name = "ScatterNd",
          .summary = "Zeros of a shape, with updates added at tuples of coordinates.",
          .signature = "(indices: Tindices, updates: T, shape: Tindices) -> (output: T)",
          .attrs = "T: type; Tindices: {int16, int32, int64}; bad_indices_policy: string = ''",
          .traits = Trait::kPure,
          .shape = ScatterNdShape,
          .kernel = MakeScatterNd},
    TensorScatter<Combine::kAssign>(
        "TensorScatterUpdate", "A tensor with the slices at tuples of coordinates replaced.",
        "T: type; Tindices: {int16, int32, int64, uint16}; bad_indices_policy: string = ''"),
    TensorScatter<Combine::kAdd>("TensorScatterAdd", "TensorScatterUpdate that adds."),
    TensorScatter<Combine::kSubtract>("TensorScatterSub", "TensorScatterUpdate that subtracts."),
    TensorScatter<Combine::kMinimum>("TensorScatterMin", "TensorScatterUpdate that keeps the lesser."),
    TensorScatter<Combine::kMaximum>("TensorScatterMax", "TensorScatterUpdate that keeps the greater."),
    OpDef{.name = "ScatterNdNonAliasingAdd",
          .summary = "TensorScatterAdd under an earlier name.",
          .signature = "(input: T, indices: Tindices, updates: T) -> (output: T)",
          .attrs = "T: {numbertype, bool}; Tindices: {int32, int64}; bad_indices_policy: string = ''",
          .traits = kChangesInput,
          .shape = NonAliasingAddShape,
          .kernel = MakeTensorScatter<Combine::kAdd>},
    Inplace<Combine::kAssign>("InplaceUpdate",
                              "A tensor with some rows replaced. Other users of x do not see the change."),
    Inplace<Combine::kAdd>("InplaceAdd", "InplaceUpdate that adds."),
    Inplace<Combine::kSubtract>("InplaceSub", "InplaceUpdate that subtracts."),
    OpDef{.name = "TensorStridedSliceUpdate",
          .summary = "A tensor with a strided slice replaced.",
          .signature = "(input: T, begin: Index, end: Index, strides: Index, value: T) -> (output: T)",
          .attrs = kSliceAssignmentAttrs,
          .traits = kChangesInput,
          .shape = SliceUpdateShape,
          .kernel = MakeSliceUpdate},
    OpDef{.name = "DynamicPartition",
          .summary = "Deals the rows of a tensor to the outputs that their partitions name.",
          .signature = "(data: T, partitions: int32) -> (outputs: num_partitions*T)",
          .attrs = "num_partitions: int >= 1; T: type",
          .traits = Trait::kPure,
          .shape = PartitionShape,
          .kernel = Plain<RunPartition>},
    Stitch("DynamicStitch"),
    Stitch("ParallelDynamicStitch"),
};

}  // namespace

OpTable ScatterOps() { return kOps; }

}  // namespace headrace
