#include <cmath>

#include "headrace/base/small_copy.h"
#include "headrace/graph/rewriter.h"
#include "headrace/ops/array/fill.h"
#include "headrace/ops/op.h"
#include "headrace/ops/ragged/ragged_input.h"
#include "headrace/ops/sparse/sparse_tensor.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

bool StartsWithRowCount(const Attrs& attrs) {
  const std::vector<std::string>& types = attrs.Strings("row_partition_types");
  const bool has_count = !types.empty() && types[0] == "FIRST_DIM_SIZE";
  bool is_valid = std::ssize(types) == attrs.Int("num_row_partition_tensors") && types.size() > (has_count ? 1 : 0);
  for (size_t i = has_count ? 1 : 0; i < types.size(); ++i) {
    is_valid &= types[i] == "ROW_SPLITS" || (types[i] == "VALUE_ROWIDS" && i > 0);
  }
  if (!is_valid) {
    throw InvalidArgument("row_partition_types is [", StrJoin(types),
                          "], but must have ROW_SPLITS or VALUE_ROWIDS for ",
                          "each partition, and FIRST_DIM_SIZE before leading VALUE_ROWIDS");
  }
  return has_count;
}

constexpr int kFirstPartition = 3;

// A size of -1, or a scalar for the whole shape, leaves it to the data.
void RaggedToTensorShape(ShapeContext& c) {
  const bool has_count = StartsWithRowCount(c.attrs());
  const int first = kFirstPartition + (has_count ? 1 : 0);
  for (int i = kFirstPartition; i < c.num_inputs(); ++i) c.InputOfRank(i, i < first ? 0 : 1);
  const PartialShape values = c.InputOfMinRank(1, 1);
  if (!values.has_rank()) return;
  const PartialShape element = values.From(1);
  CheckBroadcastsTo(c.Input(2), element);
  const int outer_rank = c.num_inputs() - first + 1;
  PartialShape shape = PartialShape::OfRank(outer_rank) + element;
  const std::optional<Dims> wanted = c.Input(0).rank() == 0 ? Dims(shape.rank(), -1) : c.InputDims(0);
  if (wanted && c.Input(0).has_rank()) {
    c.SameDim(std::ssize(*wanted), shape.rank(), "rank of the shape and of the ragged tensor");
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const Dim size = (*wanted)[axis];
      if (size.Is(-1) || size == Dim()) continue;
      shape.Set(axis, c.SameDim(shape[axis], size, "size of each dense axis"));
    }
    if (wanted->front().Is(-1))
      shape.Set(0, has_count ? c.InputScalar(kFirstPartition) : c.InputOfRank(first, 1)[0] - 1);
  }
  c.SetOutput(0, shape);
}

// Writes a ragged tensor into a dense one, cutting rows that are too long and padding the others.
class Padder {
 public:
  Padder(std::span<const RowSplits> levels, const Tensor& values, const Tensor& padding, Tensor& dense)
      : levels_(levels), values_(values), padding_(padding), dense_(dense) {}

  void Run() const {
    const int64_t row_bytes = BytesFrom(1);
    ParallelFor(dense_.dim(0), 20 + static_cast<double>(row_bytes) / 8, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) WriteRow(0, row, dense_.bytes() + row * row_bytes);
    });
  }

 private:
  int64_t BytesFrom(int axis) const { return dense_.shape().ProductFrom(axis) * dense_.element_size(); }

  void WriteRow(int level, int64_t row, std::byte* out) const {
    const RowSplits& splits = levels_[level];
    const int64_t width = dense_.dim(level + 1);
    const int64_t length = row < splits.rows() ? std::min(splits.length(row), width) : 0;
    const int64_t item_bytes = BytesFrom(level + 2);
    if (level + 1 < std::ssize(levels_)) {
      for (int64_t i = 0; i < length; ++i) WriteRow(level + 1, splits[row] + i, out + i * item_bytes);
    } else if (length > 0) {
      CopyBytes(values_.bytes() + splits[row] * item_bytes, out, length * item_bytes);
    }
    Pad(out + length * item_bytes, (width - length) * item_bytes);
  }

  // Each copy doubles what is there.
  void Pad(std::byte* out, int64_t bytes) const {
    if (bytes == 0) return;
    CopyBytes(padding_.bytes(), out, padding_.byte_size());
    for (int64_t done = padding_.byte_size(); done < bytes; done *= 2) {
      CopyBytes(out, out + done, std::min(done, bytes - done));
    }
  }

  std::span<const RowSplits> levels_;
  const Tensor& values_;
  const Tensor& padding_;
  Tensor& dense_;
};

Kernel MakeRaggedToTensor(const KernelSetup& setup) {
  const bool has_count = StartsWithRowCount(setup.attrs());
  std::vector<bool> is_splits(kFirstPartition);
  for (const std::string& type : setup.attrs().Strings("row_partition_types"))
    is_splits.push_back(type == "ROW_SPLITS");
  return [has_count, is_splits](RunContext& run) {
    const Tensor& values = run.Input(1);
    const auto rows_in = [&](int i) { return run.Input(i).size() - (is_splits[i] ? 1 : 0); };
    Ints sizes = {has_count ? run.Input(kFirstPartition).IntAt(0) : rows_in(kFirstPartition)};
    std::vector<RowSplits> levels;
    for (int i = kFirstPartition + (has_count ? 1 : 0); i < run.num_inputs(); ++i) {
      const int64_t limit = i + 1 < run.num_inputs() ? INT64_MAX : values.dim(0);
      if (is_splits[i]) {
        levels.emplace_back(run.Input(i), limit, RowSplits::Cover::kSomeValues);
      } else if (rows_in(i) <= limit) {
        const int64_t rows = levels.empty() ? sizes[0] : levels.back().total();
        levels.push_back(RowSplits::OfRowIds(run.InputIndices(i).span(), 1, rows));
      } else {
        throw InvalidArgument("there are ", rows_in(i), " row ids for ", limit, " values");
      }
      sizes.push_back(levels.back().Longest());
    }
    for (size_t axis = 0; axis < sizes.size() && run.Input(0).rank() > 0; ++axis) {
      if (const int64_t wanted = run.Input(0).IntAt(static_cast<int64_t>(axis)); wanted >= 0) sizes[axis] = wanted;
    }
    const Shape element = values.shape().From(1);
    Tensor& dense = run.AllocateOutput(0, Shape(sizes) + element);
    if (dense.size() == 0) return;
    const Tensor padding = BroadcastTo(run.Input(2), element);
    Padder(levels, values, padding, dense).Run();
    dense.Keep(std::array{&values, &padding});
  };
}

void RaggedToSparseShape(ShapeContext& c) {
  const int ragged_rank = c.num_inputs() - 1;
  const PartialShape values = RaggedValues(c, ragged_rank);
  SetSparseOutput(c, {values.num_elements(), values.has_rank() ? Dim(ragged_rank + values.rank()) : Dim()});
}

void RaggedToSparse(RunContext& run) {
  const int ragged_rank = run.num_inputs() - 1;
  const Tensor& values = run.Input(ragged_rank);
  std::vector<RowSplits> levels = NestedSplits(run, ragged_rank, RowSplits::Cover::kAllValues);
  Ints shape = {levels[0].rows()};
  for (const RowSplits& level : levels) shape.push_back(level.Longest());
  for (int axis = 1; axis < values.rank(); ++axis) {
    shape.push_back(values.dim(axis));
    if (values.size() > 0) levels.push_back(RowSplits::Uniform(levels.back().total(), values.dim(axis)));
  }
  Tensor indices(DataType::kInt64, {values.size(), std::ssize(shape)});
  int64_t* index = indices.values<int64_t>().data();
  Ints rows(levels.size());  // At each level, the row that holds the value.
  for (int64_t i = 0; i < values.size(); ++i, index += shape.size()) {
    int64_t item = i;
    for (size_t level = levels.size(); level-- > 0; item = rows[level]) {
      while (levels[level][rows[level] + 1] <= item) ++rows[level];
      index[level + 1] = item - levels[level][rows[level]];
    }
    index[0] = item;
  }
  SetSparseOutput(run, {std::move(indices), values.View({values.size()}), Tensor::Vector<int64_t>(shape)});
}

void RaggedGatherShape(ShapeContext& c) {
  const int ragged_rank = c.num_inputs() - 2;
  const PartialShape values = RaggedValues(c, ragged_rank);
  c.InputOfRank(ragged_rank + 1, std::max(c.num_outputs() - ragged_rank, 0));
  if (c.num_outputs() < ragged_rank) throw InvalidArgument("OUTPUT_RAGGED_RANK is too low for the params");
  c.SetOutputs({Dim()});
  c.SetOutput(c.num_outputs() - 1, values.With(0, Dim()));
}

void RaggedGather(RunContext& run) {
  const int ragged_rank = run.num_inputs() - 2;
  const std::vector<RowSplits> levels = NestedSplits(run, ragged_rank, RowSplits::Cover::kSomeValues);
  const Shape& picks = run.Input(ragged_rank + 1).shape();
  const IndexView indices = run.InputIndices(ragged_rank + 1);
  for (int64_t i = 0; i < indices.size(); ++i) {
    if (indices[i] < 0 || indices[i] >= levels[0].rows()) {
      throw InvalidArgument("indices[", i, "] is ", indices[i], ", but params has ", levels[0].rows(), " rows");
    }
  }
  int output = 0;
  const auto add_splits = [&](const RowSplits& splits) {
    run.SetOutput(output, splits.ToTensor(run.output_type(output)));
    ++output;
  };
  for (int axis = 1; axis < picks.rank(); ++axis) add_splits(RowSplits::Uniform(picks.Product(0, axis), picks[axis]));

  // The rows to take at one level, and then the items in them, which are the rows of the next.
  Tensor taken = Tensor::Vector(indices.span());
  for (const RowSplits& level : levels) {
    const std::span<const int64_t> rows = taken.values<int64_t>();
    const RowSplits splits = RowSplits::OfLengths(taken.size(), [&](std::span<int64_t> lengths) {
      std::ranges::transform(rows, lengths.begin(), [&](int64_t row) { return level.length(row); });
    });
    // A scalar index picks one row, which needs no splits.
    if (picks.rank() > 0 || &level != levels.data()) add_splits(splits);
    Tensor items(DataType::kInt64, {splits.total()});
    int64_t* next = items.values<int64_t>().data();
    for (const int64_t row : rows) {
      for (int64_t item = level[row], end = level[row + 1]; item < end; ++item) *next++ = item;
    }
    taken = std::move(items);
  }
  run.SetOutput(output, TakeRows(run.Input(ragged_rank), taken.values<int64_t>()));
}

void RaggedRangeShape(ShapeContext& c) {
  Dim rows;
  int scalars = 0;
  for (int i = 0; i < 3; ++i) {
    const PartialShape shape = c.Input(i);
    if (shape.rank() > 0) rows = c.SameDim(rows, c.InputOfRank(i, 1)[0], "number of starts, limits and deltas");
    scalars += shape.rank() == 0 ? 1 : 0;
  }
  c.SetOutput(0, {scalars == 3 ? 2 : rows + 1});
  c.SetOutput(1, {Dim()});
}

template <class T>
int64_t RangeLength(T start, T limit, T delta) {
  if (delta == 0) throw InvalidArgument("a delta is 0");
  if (delta > 0 ? limit <= start : limit >= start) return 0;
  if constexpr (std::is_integral_v<T>) {
    const auto distance = [](int64_t a, int64_t b) { return static_cast<uint64_t>(std::max(a, b)) - std::min(a, b); };
    const uint64_t steps = (distance(start, limit) - 1) / distance(delta, 0);
    if (steps < INT64_MAX) return static_cast<int64_t>(steps) + 1;
  } else if (const T length = std::ceil(std::abs((limit - start) / delta)); length < 0x1p63) {
    return static_cast<int64_t>(length);
  }
  throw InvalidArgument("the range from ", start, " to ", limit, " by ", delta, " has no length that fits 64 bits");
}

void RaggedRange(RunContext& run) {
  Dispatch(kFloats + kIndexTypes, run.output_type(1), [&]<class T>() {
    const auto argument = [&](int i, int64_t row) { return run.Input<T>(i)[run.Input(i).rank() == 0 ? 0 : row]; };
    const RowSplits rows = RowSplits::OfLengths(run.Output(0).size() - 1, [&](std::span<int64_t> lengths) {
      for (int64_t row = 0; row < std::ssize(lengths); ++row) {
        lengths[row] = RangeLength(argument(0, row), argument(1, row), argument(2, row));
      }
    });
    run.SetOutput(0, rows.ToTensor(run.output_type(0)));
    const std::span<T> values = run.AllocateOutput(1, {rows.total()}).values<T>();
    for (int64_t row = 0; row < rows.rows(); ++row) {
      const T delta = argument(2, row);
      for (int64_t i = rows[row]; i < rows[row + 1]; ++i) {
        values[i] = i == rows[row] ? argument(0, row) : values[i - 1] + delta;
      }
    }
  });
}

constexpr std::array kOps = {
    OpDef{.name = "RaggedTensorToTensor",
          .summary = "A ragged tensor as a dense one, with its rows cut or padded to fit.",
          .signature = "(shape: Tshape, values: T, default_value: T, row_partition_tensors: "
                       "num_row_partition_tensors*Tindex) -> (result: T)",
          .attrs = "T: type; Tindex: {int64, int32}; Tshape: {int64, int32}; num_row_partition_tensors: int >= 1; "
                   "row_partition_types: list(string)",
          .traits = Trait::kPure,
          .shape = RaggedToTensorShape,
          .kernel = MakeRaggedToTensor},
    OpDef{.name = "RaggedTensorToSparse",
          .summary = "A ragged tensor as a sparse one.",
          .signature = "(rt_nested_splits: RAGGED_RANK*Tsplits, rt_dense_values: T) -> (sparse_indices: int64, "
                       "sparse_values: T, sparse_dense_shape: int64)",
          .attrs = "RAGGED_RANK: int >= 1; T: type; Tsplits: {int32, int64} = int64",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .shape = RaggedToSparseShape,
          .kernel = Plain<RaggedToSparse>},
    OpDef{.name = "RaggedGather",
          .summary = "The rows of a ragged tensor at the indices.",
          .signature = "(params_nested_splits: PARAMS_RAGGED_RANK*Tsplits, params_dense_values: Tvalues, indices: "
                       "Tindices) -> (output_nested_splits: OUTPUT_RAGGED_RANK*Tsplits, output_dense_values: Tvalues)",
          .attrs = "Tvalues: type; Tindices: {int32, int64}; Tsplits: {int32, int64} = int64; PARAMS_RAGGED_RANK: int "
                   ">= 1; OUTPUT_RAGGED_RANK: int >= 0",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .shape = RaggedGatherShape,
          .kernel = Plain<RaggedGather>},
    OpDef{.name = "RaggedRange",
          .summary = "A ragged matrix whose rows count from a start to a limit.",
          .signature = "(starts: T, limits: T, deltas: T) -> (rt_nested_splits: Tsplits, rt_dense_values: T)",
          .attrs = "T: {bfloat16, float, double, int32, int64} = int32; Tsplits: {int32, int64} = int64",
          .traits = Trait::kPure,
          .shape = RaggedRangeShape,
          .kernel = Plain<RaggedRange>,
          .lower = ComputeNarrowFloatsAsFloat},
};

}  // namespace

OpTable RaggedOps() { return kOps; }

}  // namespace headrace
