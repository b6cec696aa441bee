#include "headrace/ops/op.h"
#include "headrace/ops/sparse/sparse_tensor.h"
#include "headrace/simd/scalar_arithmetic.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

// How the values to count are divided into rows. They are input 0 of a dense op, and input 1 of the others.
enum class Layout { kDense, kSparse, kRagged };

constexpr int ValuesInput(Layout layout) { return layout == Layout::kDense ? 0 : 1; }

// The rank of the counts: 1 if the values are a single row, and otherwise 2.
Dim CheckCounted(ShapeContext& c, Layout layout) {
  const PartialShape values = c.Input(ValuesInput(layout));
  const PartialShape weights = c.Input(c.num_inputs() - 1);
  if (weights.num_elements().Differs(0)) c.SameShape(values, weights, "values and weights");
  if (layout == Layout::kRagged) return 2;
  if (layout == Layout::kDense) {
    if (values.rank() == 0 || values.rank() > 2)
      throw InvalidArgument("the values are ", values, ", not of rank 1 or 2");
    return values.has_rank() ? Dim(values.rank()) : Dim();
  }
  const SparseDims dims = SparseInput(c);
  CheckMinRank(dims, 1);
  return dims.rank.known() ? Dim(std::min<int64_t>(dims.rank.value(), 2)) : Dim();
}

struct Counted {
  Counted(const RunContext& run, Layout layout)
      : values(run.Input(ValuesInput(layout))), weights(*run.inputs().back()), row_ids(values.size()) {
    for (const int64_t value : values) {
      if (value < 0) throw InvalidArgument("cannot count ", value, ", which is negative");
    }
    const Tensor& first = run.Input(0);
    if (layout == Layout::kSparse) {
      const SparseIndices indices(first);
      indices.CheckBounds(run.Input<int64_t>(2));
      has_rows = indices.rank() > 1;
      rows = has_rows ? run.Input(2).IntAt(0) : 1;
      for (int64_t i = 0; i < indices.count(); ++i) row_ids[i] = has_rows ? indices[i][0] : 0;
      return;
    }
    has_rows = layout == Layout::kRagged || first.rank() == 2;
    const RowSplits splits = layout == Layout::kRagged
                                 ? RowSplits(first, values.size())
                                 : RowSplits::Uniform(has_rows ? first.dim(0) : 1, first.shape().back());
    rows = splits.rows();
    for (int64_t row = 0; row < rows; ++row) std::fill_n(&row_ids[splits[row]], splits.length(row), row);
  }

  // Adds each value's weight to counts[bins[i]], unless that bin is -1.
  void AddTo(Tensor& counts, std::span<const int64_t> bins, bool binary) const {
    std::memset(counts.bytes(), 0, counts.byte_size());
    Dispatch(kFloats + kIndexTypes, counts.dtype(), [&]<class T>() {
      const std::span<T> out = counts.values<T>();
      const std::span<const T> weight = weights.values<T>();
      for (size_t i = 0; i < bins.size(); ++i) {
        if (bins[i] >= 0) out[bins[i]] = binary ? 1 : scalar::Add<T>(out[bins[i]], weight.empty() ? 1 : weight[i]);
      }
    });
  }

  IndexView values;
  const Tensor& weights;
  Scratch<int64_t> row_ids;
  bool has_rows = false;
  int64_t rows = 0;
};

template <Layout kLayout>
void BincountShape(ShapeContext& c) {
  const Dim rank = CheckCounted(c, kLayout);
  c.InputOfRank(c.num_inputs() - 2, 0);
  const Dim bins = c.InputScalar(c.num_inputs() - 2);
  if (rank.Is(1)) c.SetOutput(0, {bins});
  if (rank.Is(2))
    c.SetOutput(0, {kLayout == Layout::kRagged ? c.InputOfRank(0, 1)[0] - 1 : c.InputAsShape(2)[0], bins});
}

Kernel BincountKernel(const Attrs& attrs, Layout layout) {
  return [layout, binary = attrs.Bool("binary_output")](RunContext& run) {
    const Counted counted(run, layout);
    const int64_t size = run.Output(0).shape().back();
    const Scratch<int64_t> bins(counted.values.size());
    for (int64_t i = 0; i < counted.values.size(); ++i) {
      bins[i] = counted.values[i] < size ? counted.row_ids[i] * size + counted.values[i] : -1;
    }
    counted.AddTo(run.Output(0), bins, binary);
  };
}

template <Layout kLayout>
void CountShape(ShapeContext& c) {
  SetSparseOutput(c, {Dim(), CheckCounted(c, kLayout)});
}

Kernel CountKernel(const Attrs& attrs, Layout layout) {
  return [layout, binary = attrs.Bool("binary_output"), least = attrs.Int("minlength"),
          most = attrs.Int("maxlength")](RunContext& run) {
    const Counted counted(run, layout);
    std::vector<std::array<int64_t, 3>> entries;  // The row, the value and its position.
    int64_t largest = 0;
    for (int64_t i = 0; i < counted.values.size(); ++i) {
      if (most >= 0 && counted.values[i] >= most) continue;
      entries.push_back({counted.row_ids[i], counted.values[i], i});
      largest = std::max(largest, counted.values[i]);
    }
    std::ranges::sort(entries);
    const int64_t rank = counted.has_rows ? 2 : 1;
    std::vector<int64_t> indices;
    std::vector<int64_t> bins(counted.values.size(), -1);
    int64_t count = 0;
    for (size_t k = 0; k < entries.size(); ++k) {
      const auto [row, value, position] = entries[k];
      if (k == 0 || row != entries[k - 1][0] || value != entries[k - 1][1]) {
        if (counted.has_rows) indices.push_back(row);
        indices.push_back(value);
        ++count;
      }
      bins[position] = count - 1;
    }
    const std::array shape = {counted.rows, most >= 0 ? most : std::max(CheckedAdd(largest, 1), least)};
    run.SetOutput(0, Tensor::Of<int64_t>({count, rank}, indices));
    counted.AddTo(run.AllocateOutput(1, {count}), bins, binary);
    run.SetOutput(2, Tensor::Vector<int64_t>(std::span(shape).last(rank)));
  };
}

template <Kernel (*kMake)(const Attrs&, Layout), Layout kLayout>
Kernel Make(const KernelSetup& setup) {
  return kMake(setup.attrs(), kLayout);
}

constexpr std::array kOps = {
    OpDef{.name = "SparseBincount",
          .summary = "How often each row of a sparse tensor has each value, or the sum of its weights.",
          .signature = "(indices: int64, values: Tidx, dense_shape: int64, size: Tidx, weights: T) -> (output: T)",
          .attrs = "Tidx: {int32, int64}; T: {int32, int64, float, double}; binary_output: bool = false",
          .traits = Trait::kPure,
          .shape = BincountShape<Layout::kSparse>,
          .kernel = Make<BincountKernel, Layout::kSparse>},
    OpDef{.name = "RaggedBincount",
          .summary = "How often each row of a ragged tensor has each value, or the sum of its weights.",
          .signature = "(splits: int64, values: Tidx, size: Tidx, weights: T) -> (output: T)",
          .attrs = "Tidx: {int32, int64}; T: {int32, int64, float, double}; binary_output: bool = false",
          .traits = Trait::kPure,
          .shape = BincountShape<Layout::kRagged>,
          .kernel = Make<BincountKernel, Layout::kRagged>},
    OpDef{.name = "DenseCountSparseOutput",
          .summary = "How often each row has each value, as a sparse tensor.",
          .signature = "(values: T, weights: output_type) -> (output_indices: int64, output_values: output_type, "
                       "output_dense_shape: int64)",
          .attrs = "T: {int32, int64}; minlength: int >= -1 = -1; maxlength: int >= -1 = -1; binary_output: bool; "
                   "output_type: {int32, int64, float, double}",
          .traits = Trait::kPure,
          .shape = CountShape<Layout::kDense>,
          .kernel = Make<CountKernel, Layout::kDense>},
    OpDef{.name = "SparseCountSparseOutput",
          .summary = "How often each row of a sparse tensor has each value, as a sparse tensor.",
          .signature = "(indices: int64, values: T, dense_shape: int64, weights: output_type) -> (output_indices: "
                       "int64, output_values: output_type, output_dense_shape: int64)",
          .attrs = "T: {int32, int64}; minlength: int >= -1 = -1; maxlength: int >= -1 = -1; binary_output: bool; "
                   "output_type: {int32, int64, float, double}",
          .traits = Trait::kPure,
          .shape = CountShape<Layout::kSparse>,
          .kernel = Make<CountKernel, Layout::kSparse>},
    OpDef{.name = "RaggedCountSparseOutput",
          .summary = "How often each row of a ragged tensor has each value, as a sparse tensor.",
          .signature = "(splits: int64, values: T, weights: output_type) -> (output_indices: int64, output_values: "
                       "output_type, output_dense_shape: int64)",
          .attrs = "T: {int32, int64}; minlength: int >= -1 = -1; maxlength: int >= -1 = -1; binary_output: bool; "
                   "output_type: {int32, int64, float, double}",
          .traits = Trait::kPure,
          .shape = CountShape<Layout::kRagged>,
          .kernel = Make<CountKernel, Layout::kRagged>},
};

}  // namespace

OpTable SparseCountOps() { return kOps; }

}  // namespace headrace
