#include <cmath>

#include "headrace/ops/op.h"
#include "headrace/simd/scalar_arithmetic.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

constexpr auto kWeightTypes = kFloats + kIndexTypes;

Dim NumBins(ShapeContext& c) {
  c.InputOfRank(1, 0);
  const Dim bins = c.InputScalar(1);
  if (bins.known() && bins.value() < 0) throw InvalidArgument("size is ", bins, ", but must not be negative");
  const PartialShape weights = c.Input(2);
  if (weights.known() && !weights.num_elements().Is(0)) c.SameShape(c.Input(0), weights, "the values and weights");
  return bins;
}

void BincountShape(ShapeContext& c) {
  for (const Dim size : c.Input(0)) c.MixesAlong(size);
  c.SetOutput(0, {NumBins(c)});
}

void DenseShape(ShapeContext& c) {
  const PartialShape values = c.Input(0);
  const Dim bins = NumBins(c);
  if (values.rank() > 2) throw InvalidArgument("the input has the shape ", values, ", but must have at most rank 2");
  if (values.rank() > 0) c.MixesAlong(values.back());
  if (values.has_rank()) c.SetOutput(0, values.rank() == 2 ? PartialShape{values[0], bins} : PartialShape{bins});
}

// The output of a bincount while it is filled.
class Bins {
 public:
  Bins(RunContext& run, bool binary)
      : values_(run.Input(0)), weights_(run.Input(2)), out_(run.Output(0)), binary_(binary) {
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
  Bins bins(run, binary);
  if (bins.num_values() == 0) return;
  const int64_t width = bins.num_values() / bins.num_rows();
  ParallelFor(bins.num_rows(), 10 + 3 * static_cast<double>(width), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) bins.Count(row, row * width, (row + 1) * width);
  });
}

Kernel MakeBincount(const KernelSetup& setup) {
  return [binary = setup.attrs().Has("binary_output") && setup.attrs().Bool("binary_output")](RunContext& run) {
    CountDense(run, binary);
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

constexpr std::array kOps = {
    OpDef{.name = "Bincount",
          .summary = "How often each integer occurs, or the sum of its weights.",
          .signature = "(arr: int32, size: int32, weights: T) -> (bins: T)",
          .attrs = "T: {int32, int64, float, double}",
          .traits = Trait::kPure,
          .shape = BincountShape,
          .kernel = MakeBincount},
    OpDef{.name = "DenseBincount",
          .summary = "Bincount of a vector, or of each row of a matrix.",
          .signature = "(input: Tidx, size: Tidx, weights: T) -> (output: T)",
          .attrs = "Tidx: {int32, int64}; T: {int32, int64, float, double}; binary_output: bool = false",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = DenseShape,
          .kernel = MakeBincount},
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
