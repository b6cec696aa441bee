#include <cmath>

#include "headrace/ops/op.h"
#include "headrace/simd/scalar_arithmetic.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

constexpr auto kWeightTypes = kFloats + kIndexTypes;

// Every bincount has its size and its weights last.
Dim NumBins(ShapeContext& c, int values) {
  const int size = c.num_inputs() - 2;
  c.InputOfRank(size, 0);
  const Dim bins = c.InputScalar(size);
  if (bins.known() && bins.value() < 0) throw InvalidArgument("size is ", bins, ", but must not be negative");
  const PartialShape weights = c.Input(size + 1);
  if (weights.known() && !weights.num_elements().Is(0)) c.SameShape(c.Input(values), weights, "the values and weights");
  return bins;
}

void BincountShape(ShapeContext& c) {
  for (const Dim size : c.Input(0)) c.MixesAlong(size);
  c.SetOutput(0, {NumBins(c, 0)});
}

void DenseShape(ShapeContext& c) {
  const PartialShape values = c.Input(0);
  const Dim bins = NumBins(c, 0);
  if (values.rank() > 2) throw InvalidArgument("the input has the shape ", values, ", but must have at most rank 2");
  if (values.rank() > 0) c.MixesAlong(values.back());
  if (values.has_rank()) c.SetOutput(0, values.rank() == 2 ? PartialShape{values[0], bins} : PartialShape{bins});
}

void SparseShape(ShapeContext& c) {
  const PartialShape indices = c.InputOfRank(0, 2);
  c.SameDim(indices[0], c.InputOfRank(1, 1)[0], "number of indices and of values");
  const Dim rank = c.SameDim(indices[1], c.InputOfRank(2, 1)[0], "rank of the indices and of dense_shape");
  const Dim bins = NumBins(c, 1);
  if (rank.Is(0)) throw InvalidArgument("dense_shape must not be empty");
  if (rank.known()) c.SetOutput(0, rank.Is(1) ? PartialShape{bins} : PartialShape{c.InputAsShape(2)[0], bins});
}

void RaggedShape(ShapeContext& c) {
  const Dim splits = c.InputOfRank(0, 1)[0];
  if (splits.Is(0)) throw InvalidArgument("splits must not be empty");
  c.SetOutput(0, {splits - 1, NumBins(c, 1)});
}

// The output of a bincount while it is filled.
class Bins {
 public:
  Bins(RunContext& run, int values, bool binary)
      : values_(run.Input(values)), weights_(run.Input(run.num_inputs() - 1)), out_(run.Output(0)), binary_(binary) {
    std::fill_n(out_.bytes(), out_.byte_size(), std::byte{0});
  }

  int64_t num_values() const { return values_.size(); }
  int64_t num_rows() const { return out_.rank() == 2 ? out_.dim(0) : 1; }

  // Counts the values [begin, end) in a row. Those past the last bin are dropped.
  void Count(int64_t row, int64_t begin, int64_t end) {
    Dispatch(kWeightTypes, out_.dtype(), [&]<class T>() {
      const int64_t size = out_.shape().back();
      T* bins = out_.values<T>().data() + row * size;
      const std::span<const T> weights = weights_.values<T>();
      for (int64_t i = begin; i < end; ++i) {
        const int64_t bin = values_[i];
        if (bin < 0) throw InvalidArgument("value ", i, " is ", bin, ", but must not be negative");
        if (bin < size) bins[bin] = binary_ ? T(1) : scalar::Add(bins[bin], weights.empty() ? T(1) : weights[i]);
      }
    });
  }

 private:
  IndexView values_;
  const Tensor& weights_;
  Tensor& out_;
  bool binary_;
};

void CountDense(RunContext& run, bool binary) {
  Bins bins(run, 0, binary);
  if (bins.num_values() == 0) return;
  const int64_t width = bins.num_values() / bins.num_rows();
  ParallelFor(bins.num_rows(), 10 + 3 * static_cast<double>(width), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) bins.Count(row, row * width, (row + 1) * width);
  });
}

void CountSparse(RunContext& run, bool binary) {
  Bins bins(run, 1, binary);
  const int64_t rank = run.Input(0).dim(1);
  const std::span<const int64_t> indices = run.Input<int64_t>(0);
  for (int64_t i = 0; i < bins.num_values(); ++i) {
    const int64_t row = rank == 1 ? 0 : indices[i * rank];
    if (row < 0 || row >= bins.num_rows()) {
      throw InvalidArgument("indices[", i, ", 0] is ", row, ", but there are ", bins.num_rows(), " rows");
    }
    bins.Count(row, i, i + 1);
  }
}

void CountRagged(RunContext& run, bool binary) {
  Bins bins(run, 1, binary);
  const std::span<const int64_t> splits = run.Input<int64_t>(0);
  if (splits.front() != 0 || splits.back() != bins.num_values() || !std::ranges::is_sorted(splits)) {
    throw InvalidArgument("splits must rise from 0 to the number of values, which is ", bins.num_values());
  }
  for (int64_t row = 0; row < bins.num_rows(); ++row) bins.Count(row, splits[row], splits[row + 1]);
}

template <void (*kCount)(RunContext&, bool)>
Kernel MakeBincount(const KernelSetup& setup) {
  return [binary = setup.attrs().Has("binary_output") && setup.attrs().Bool("binary_output")](RunContext& run) {
    kCount(run, binary);
  };
}

void HistogramShape(ShapeContext& c) {
  for (const Dim size : c.Input(0)) c.MixesAlong(size);
  c.SameShape(c.Input(1), {2}, "value_range and a pair");
  c.InputOfRank(2, 0);
  const Dim bins = c.InputScalar(2);
  if (bins.known() && bins.value() <= 0) throw InvalidArgument("nbins is ", bins, ", but must be positive");
  c.SetOutput(0, {bins});
}

void RunHistogram(RunContext& run) {
  std::vector<int64_t> counts(run.Output(0).size());
  Dispatch(kWeightTypes, run.Input(0).dtype(), [&]<class T>() {
    const auto low = static_cast<double>(run.Input<T>(1)[0]);
    const auto high = static_cast<double>(run.Input<T>(1)[1]);
    if (!(low < high)) throw InvalidArgument("value_range goes from ", low, " to ", high, ", but must rise");
    const auto bins = static_cast<double>(counts.size());
    const double step = high / bins - low / bins;
    for (const T value : run.Input<T>(0)) {
      if (std::isnan(value)) throw InvalidArgument("a value is NaN, which belongs in no bin");
      const double bin = (static_cast<double>(value) - low) / step;
      ++counts[bin > 0 ? static_cast<size_t>(std::min(bin, bins - 1)) : 0];
    }
  });
  StoreIndices(counts, run.Output(0));
}

constexpr std::string_view kBincountAttrs =
    "Tidx: {int32, int64}; T: {int32, int64, float, double}; binary_output: bool = false";

constexpr std::array kOps = {
    OpDef{.name = "Bincount",
          .summary = "How often each integer occurs, or the sum of its weights.",
          .signature = "(arr: int32, size: int32, weights: T) -> (bins: T)",
          .attrs = "T: {int32, int64, float, double}",
          .traits = Trait::kPure,
          .shape = BincountShape,
          .kernel = MakeBincount<CountDense>},
    OpDef{.name = "DenseBincount",
          .summary = "Bincount of a vector, or of each row of a matrix.",
          .signature = "(input: Tidx, size: Tidx, weights: T) -> (output: T)",
          .attrs = kBincountAttrs,
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = DenseShape,
          .kernel = MakeBincount<CountDense>},
    OpDef{.name = "SparseBincount",
          .summary = "Bincount of a sparse vector, or of each row of a sparse matrix.",
          .signature = "(indices: int64, values: Tidx, dense_shape: int64, size: Tidx, weights: T) -> (output: T)",
          .attrs = kBincountAttrs,
          .traits = Trait::kPure,
          .shape = SparseShape,
          .kernel = MakeBincount<CountSparse>},
    OpDef{.name = "RaggedBincount",
          .summary = "Bincount of each row of a ragged tensor.",
          .signature = "(splits: int64, values: Tidx, size: Tidx, weights: T) -> (output: T)",
          .attrs = kBincountAttrs,
          .traits = Trait::kPure,
          .shape = RaggedShape,
          .kernel = MakeBincount<CountRagged>},
    OpDef{.name = "HistogramFixedWidth",
          .summary = "How many values fall into each of some equal bins. The outer bins take what lies beyond.",
          .signature = "(values: T, value_range: T, nbins: int32) -> (out: dtype)",
          .attrs = "T: {int32, int64, float, double}; dtype: {int32, int64} = int32",
          .traits = Trait::kPure,
          .shape = HistogramShape,
          .kernel = Plain<RunHistogram>},
};

}  // namespace

OpTable BincountOps() { return kOps; }

}  // namespace headrace
