#include <numeric>

#include "headrace/base/small_copy.h"
#include "headrace/ops/array/fill.h"
#include "headrace/ops/op.h"
#include "headrace/ops/sparse/sparse_tensor.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

// Indices of rank 0 or 1 are positions in a vector.
void SparseToDenseShape(ShapeContext& c) {
  const PartialShape indices = c.Input(0);
  const PartialShape values = c.Input(2);
  if (indices.rank() > 2 || values.rank() > 1) {
    throw InvalidArgument("the indices have the shape ", indices, " and the values ", values,
                          ", but may have at most ranks 2 and 1");
  }
  c.InputOfRank(3, 0);
  if (indices.has_rank()) {
    c.SameDim(indices.rank() == 2 ? indices[1] : 1, c.InputOfRank(1, 1)[0], "rank of the indices and of the shape");
    if (values.rank() == 1)
      c.SameDim(indices.rank() > 0 ? indices[0] : 1, values[0], "number of indices and of values");
  }
  c.SetOutput(0, c.InputAsShape(1));
}

Kernel MakeSparseToDense(const KernelSetup& setup) {
  return [validate = setup.attrs().Bool("validate_indices")](RunContext& run) {
    Tensor& dense = run.Output(0);
    const IndexView elements = run.InputIndices(0);
    const SparseIndices indices(elements.data(), run.Input(0).rank() > 0 ? run.Input(0).dim(0) : 1, dense.rank());
    const Scratch<int64_t> offsets = indices.Offsets(dense.shape());
    // Offsets rise as the indices do, and are quicker to compare.
    if (validate && std::ranges::adjacent_find(offsets, std::greater_equal()) != offsets.end()) indices.CheckOrder();
    FillWith(run.Input(3).bytes(), dense);
    DispatchSize(dense.element_size(), [&]<class T>() {
      T* out = dense.values<T>().data();
      const T* values = run.Input<T>(2).data();
      const int64_t step = run.Input(2).rank();
      for (int64_t i = 0; i < indices.count(); ++i) out[offsets[i]] = values[i * step];
    });
  };
}

void SparseReshapeShape(ShapeContext& c) {
  SetSparseOutput(c, {SparseInput(c, 0, -1, 1).count, c.InputOfRank(2, 1)[0]}, 0, -1, 1);
}

// Works out the one size that may be -1.
Shape ResolveShape(const Shape& from, std::span<const int64_t> wanted) {
  Ints sizes(wanted.begin(), wanted.end());
  const auto open = std::ranges::find(sizes, -1);
  if (open != sizes.end()) {
    *open = 1;
    const int64_t others = Shape(sizes).num_elements();
    if (others == 0) throw InvalidArgument("the -1 in [", StrJoin(wanted), "] could stand for any size");
    *open = from.num_elements() / others;
  }
  const Shape to(sizes);
  if (to.num_elements() != from.num_elements()) {
    throw InvalidArgument("cannot reshape ", from, " to [", StrJoin(wanted), "]");
  }
  return to;
}

void SparseReshape(RunContext& run) {
  const Shape from(run.Input<int64_t>(1));
  const Shape to = ResolveShape(from, run.Input<int64_t>(2));
  run.SetOutput(1, Tensor::Vector(to.dims()));
  if (from == to) return run.SetOutput(0, run.TakeInput(0));
  const SparseIndices indices(run.Input(0));
  const Scratch<int64_t> offsets = indices.Offsets(from);
  int64_t* out = run.AllocateOutput(0, {indices.count(), to.rank()}).values<int64_t>().data();
  if (to.rank() == 0) return;
  ParallelFor(indices.count(), 10.0 * to.rank(), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      int64_t* index = out + i * to.rank();
      int64_t rest = offsets[i];
      for (int axis = to.rank() - 1; axis > 0; --axis) {
        const int64_t outer = to[axis] == 1 ? rest : rest / to[axis];
        index[axis] = rest - outer * to[axis];
        rest = outer;
      }
      index[0] = rest;
    }
  });
}

void SetFilledOutputs(ShapeContext& c, const PartialShape& indices, Dim rows, Dim count) {
  c.InputOfRank(3, 0);
  c.SetOutput(0, indices);
  c.SetOutput(1, {Dim()});
  c.SetOutput(2, {rows});
  c.SetOutput(3, {count});
}

void SparseFillEmptyRowsShape(ShapeContext& c) {
  const SparseDims dims = SparseInput(c);
  CheckMinRank(dims, 1);
  SetFilledOutputs(c, {Dim(), dims.rank}, c.TracksDims(2) ? c.InputDims(2)->front() : Dim(), dims.count);
}

void RaggedFillEmptyRowsShape(ShapeContext& c) {
  c.InputOfRank(2, 0);
  const Dim count = c.SameDim(c.InputOfRank(0, 1)[0], c.InputOfRank(1, 1)[0], "number of row ids and of values");
  SetFilledOutputs(c, {Dim()}, Dim(), count);
}

// Row ids serve as indices of rank 1, and the number of rows as their shape.
void FillEmptyRows(RunContext& run) {
  const std::span<const int64_t> indices = run.Input<int64_t>(0);
  const int64_t rank = run.Input(2).size();
  const int64_t rows = run.Input<int64_t>(2)[0];
  bool sorted = true;
  const RowSplits given = RowSplits::OfRowIds(indices, rank, rows, &sorted);
  const std::span<bool> is_empty = run.AllocateOutput(2, {rows}).values<bool>();
  const std::span<int64_t> places = run.AllocateOutput(3, {given.total()}).values<int64_t>();
  const RowSplits filled = RowSplits::OfLengths(rows, [&](std::span<int64_t> lengths) {
    for (int64_t row = 0; row < rows; ++row) {
      is_empty[row] = given.length(row) == 0;
      lengths[row] = std::max<int64_t>(given.length(row), 1);
    }
  });
  if (sorted && filled.total() == given.total()) {
    std::iota(places.begin(), places.end(), 0);
    run.SetOutput(0, run.TakeInput(0));
    run.SetOutput(1, run.TakeInput(1));
    return;
  }
  filled.PlaceByRow(indices, rank, places);
  int64_t* new_indices = run.AllocateOutput(0, run.Input(0).shape().With(0, filled.total())).values<int64_t>().data();
  Tensor& new_values = run.AllocateOutput(1, {filled.total()});
  const int64_t size = new_values.element_size();
  for (int64_t i = 0; i < given.total(); ++i) {
    CopyBytes(&indices[i * rank], new_indices + places[i] * rank, rank * sizeof(int64_t));
    CopyBytes(run.Input(1).bytes() + i * size, new_values.bytes() + places[i] * size, size);
  }
  for (int64_t row = 0; row < rows; ++row) {
    if (!is_empty[row]) continue;
    for (int64_t axis = 0; axis < rank; ++axis) new_indices[filled[row] * rank + axis] = axis == 0 ? row : 0;
    CopyBytes(run.Input(3).bytes(), new_values.bytes() + filled[row] * size, size);
  }
}

void SparseReorderShape(ShapeContext& c) { SetSparseOutput(c, SparseInput(c), 0, 1, -1); }

void SparseReorder(RunContext& run) {
  SparseTensor sorted = SparseInput(run).Sorted();
  run.SetOutput(0, std::move(sorted.indices));
  run.SetOutput(1, std::move(sorted.values));
}

void SparseConcatShape(ShapeContext& c) {
  const int parts = c.num_inputs() / 3;
  SparseDims all = {0, Dim()};
  for (int i = 0; i < parts; ++i) {
    const SparseDims part = SparseInput(c, i, parts + i, 2 * parts + i);
    all = {all.count + part.count, c.SameDim(all.rank, part.rank, "rank of each sparse tensor")};
  }
  SetSparseOutput(c, all);
}

Kernel MakeSparseConcat(const KernelSetup& setup) {
  return [given_axis = setup.attrs().Int("concat_dim"), parts = setup.num_inputs() / 3](RunContext& run) {
    const Shape first(run.Input<int64_t>(2 * parts));
    const int axis = NormalizeAxis(given_axis, first.rank());
    int64_t count = 0;
    for (int i = 0; i < parts; ++i) count += run.Input(i).dim(0);
    SparseTensor joined = {Tensor(DataType::kInt64, {count, first.rank()}), Tensor(run.output_type(1), {count}), {}};
    int64_t size = 0;
    for (int64_t i = 0, at = 0; i < parts; ++i) {
      const SparseTensor part = SparseInput(run, static_cast<int>(i), parts);
      const Shape shape(part.shape.values<int64_t>());
      if (shape.With(axis, 0) != first.With(axis, 0)) {
        throw InvalidArgument("the shapes ", first, " and ", shape, " must differ only along axis ", axis);
      }
      joined.indices.CopyFrom(part.indices, at * first.rank());
      joined.values.CopyFrom(part.values, at);
      for (const int64_t end = at + part.values.size(); at < end; ++at) {
        int64_t& index = joined.indices.values<int64_t>()[at * first.rank() + axis];
        index = CheckedAdd(index, size);
      }
      size = CheckedAdd(size, shape[axis]);
    }
    joined.values.Keep(run.inputs());
    joined.shape = Tensor::Vector(first.With(axis, size).dims());
    SetSparseOutput(run, joined.Sorted());
  };
}

// The entries at `positions`, in a box of this shape that begins at `start`.
SparseTensor TakeBox(const SparseTensor& input, std::span<const int64_t> positions, std::span<const int64_t> start,
                     std::span<const int64_t> shape) {
  SparseTensor box = input.Take(positions);
  box.shape = Tensor::Vector(shape);
  int64_t* index = box.indices.values<int64_t>().data();
  for (size_t i = 0; i < positions.size(); ++i) {
    for (const int64_t first : start) *index++ -= first;
  }
  return box;
}

void SparseSliceShape(ShapeContext& c) {
  Dim rank = SparseInput(c).rank;
  for (const int i : {3, 4}) rank = c.SameDim(rank, c.InputOfRank(i, 1)[0], "rank of the sparse tensor and of the box");
  SetSparseOutput(c, {Dim(), rank});
}

void SparseSlice(RunContext& run) {
  const std::span<const int64_t> shape = run.Input<int64_t>(2);
  const std::span<const int64_t> start = run.Input<int64_t>(3);
  const std::span<const int64_t> size = run.Input<int64_t>(4);
  Ints clipped(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] < 0 || size[axis] < 0) {
      throw InvalidArgument("cannot take the sizes [", StrJoin(size), "] from the shape [", StrJoin(shape), "]");
    }
    clipped[axis] = CheckedAdd(start[axis], size[axis]) < shape[axis] ? size[axis]
                                                                      : std::max<int64_t>(shape[axis] - start[axis], 0);
  }
  const SparseIndices indices(run.Input(0));
  const Scratch<int64_t> inside(indices.count());
  size_t count = 0;
  for (int64_t i = 0; i < indices.count(); ++i) {
    bool is_inside = true;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      is_inside &= indices[i][axis] >= start[axis] && indices[i][axis] < start[axis] + size[axis];
    }
    inside[count] = i;
    count += is_inside ? 1 : 0;
  }
  SetSparseOutput(run, TakeBox(SparseInput(run), {inside.data(), count}, start, clipped));
}

void SparseSplitShape(ShapeContext& c) {
  c.InputOfRank(0, 0);
  const SparseDims dims = {Dim(), SparseInput(c, 1, 2, 3).rank};
  const int parts = c.num_outputs() / 3;
  for (int i = 0; i < parts; ++i) SetSparseOutput(c, dims, i, parts + i, 2 * parts + i);
}

// When the parts cannot be equal, the first ones are longer by one.
void SparseSplit(RunContext& run) {
  const SparseTensor input = SparseInput(run, 1);
  const Shape shape(input.shape.values<int64_t>());
  const int axis = NormalizeAxis(run.Input(0).IntAt(0), shape.rank());
  const int parts = run.num_outputs() / 3;
  if (parts > shape[axis]) throw InvalidArgument("cannot split axis ", axis, " of ", shape, " into ", parts, " parts");
  const SparseIndices indices(input.indices);
  indices.CheckBounds(shape.dims());
  const int64_t size = shape[axis] / parts;
  const int64_t longer = shape[axis] % parts;
  std::vector<std::vector<int64_t>> members(parts);
  for (int64_t i = 0; i < indices.count(); ++i) {
    const int64_t at = indices[i][axis];
    members[at - longer < longer * size ? at / (size + 1) : (at - longer) / size].push_back(i);
  }
  Ints start(shape.rank());
  for (int part = 0; part < parts; ++part) {
    const Shape box = shape.With(axis, size + (part < longer ? 1 : 0));
    SetSparseOutput(run, TakeBox(input, members[part], start, box.dims()), part, parts);
    start[axis] += box[axis];
  }
}

constexpr std::array kOps = {
    OpDef{.name = "SparseToDense",
          .summary = "A dense tensor that has the values at the indices and a default elsewhere.",
          .signature =
              "(sparse_indices: Tindices, output_shape: Tindices, sparse_values: T, default_value: T) -> (dense: T)",
          .attrs = "validate_indices: bool = true; T: type; Tindices: {int32, int64}",
          .traits = Trait::kPure,
          .shape = SparseToDenseShape,
          .kernel = MakeSparseToDense},
    OpDef{.name = "SparseReshape",
          .summary = "The indices that a sparse tensor's values have under another shape.",
          .signature = "(input_indices: int64, input_shape: int64, new_shape: int64) -> (output_indices: int64, "
                       "output_shape: int64)",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .shape = SparseReshapeShape,
          .kernel = Plain<SparseReshape>},
    OpDef{.name = "SparseFillEmptyRows",
          .summary = "Gives each empty row of a sparse tensor one default value.",
          .signature = "(indices: int64, values: T, dense_shape: int64, default_value: T) -> (output_indices: int64, "
                       "output_values: T, empty_row_indicator: bool, reverse_index_map: int64)",
          .attrs = "T: type",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .shape = SparseFillEmptyRowsShape,
          .kernel = Plain<FillEmptyRows>},
    OpDef{.name = "RaggedFillEmptyRows",
          .summary = "Gives each empty row of a ragged tensor one default value.",
          .signature = "(value_rowids: int64, values: T, nrows: int64, default_value: T) -> (output_value_rowids: "
                       "int64, output_values: T, empty_row_indicator: bool, reverse_index_map: int64)",
          .attrs = "T: type",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .shape = RaggedFillEmptyRowsShape,
          .kernel = Plain<FillEmptyRows>},
    OpDef{
        .name = "SparseReorder",
        .summary = "Sorts a sparse tensor's entries into row-major order.",
        .signature =
            "(input_indices: int64, input_values: T, input_shape: int64) -> (output_indices: int64, output_values: T)",
        .attrs = "T: type",
        .traits = Trait::kPure | Trait::kPassesTensors,
        .shape = SparseReorderShape,
        .kernel = Plain<SparseReorder>},
    OpDef{.name = "SparseConcat",
          .summary = "Joins sparse tensors along an axis.",
          .signature = "(indices: N*int64, values: N*T, shapes: N*int64) -> (output_indices: int64, output_values: T, "
                       "output_shape: int64)",
          .attrs = "concat_dim: int; N: int >= 2; T: type",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .shape = SparseConcatShape,
          .kernel = MakeSparseConcat},
    OpDef{.name = "SparseSlice",
          .summary = "The part of a sparse tensor that lies in a box.",
          .signature = "(indices: int64, values: T, shape: int64, start: int64, size: int64) -> (output_indices: "
                       "int64, output_values: T, output_shape: int64)",
          .attrs = "T: type",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .shape = SparseSliceShape,
          .kernel = Plain<SparseSlice>},
    OpDef{.name = "SparseSplit",
          .summary = "Cuts a sparse tensor into nearly equal parts along an axis.",
          .signature = "(split_dim: int64, indices: int64, values: T, shape: int64) -> (output_indices: "
                       "num_split*int64, output_values: num_split*T, output_shape: num_split*int64)",
          .attrs = "num_split: int >= 1; T: type",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .shape = SparseSplitShape,
          .kernel = Plain<SparseSplit>},
};

}  // namespace

OpTable SparseLayoutOps() { return kOps; }

}  // namespace headrace
