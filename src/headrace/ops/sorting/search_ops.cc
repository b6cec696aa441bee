// Ops on sequences that are in order, or are made so.
#include "headrace/ops/elementwise/elementwise_op.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

// std::upper_bound or std::lower_bound, without the branches that would be mispredicted half of the time.
template <bool kUpper, class Sorted, class T>
int64_t PlaceAmong(std::span<const Sorted> sorted, T value) {
  const auto is_before = [value](Sorted other) { return kUpper ? !(value < other) : other < value; };
  if (sorted.empty()) return 0;
  int64_t first = 0;
  for (int64_t left = std::ssize(sorted); left > 1; left -= left / 2) {
    first += static_cast<int64_t>(is_before(sorted[first + left / 2 - 1])) * (left / 2);
  }
  return first + static_cast<int64_t>(is_before(sorted[first]));
}

double SearchCycles(int64_t length) {
  return 3.0 * static_cast<double>(std::bit_width(static_cast<uint64_t>(length)) + 1);
}

void BoundShape(ShapeContext& c) {
  const PartialShape sorted = c.InputOfRank(0, 2);
  const PartialShape values = c.InputOfRank(1, 2);
  c.MixesAlong(sorted[1]);
  c.SetOutput(0, {c.SameDim(sorted[0], values[0], "number of rows"), values[1]});
}

template <bool kUpper>
void RunBound(RunContext& run) {
  const int64_t length = run.Input(0).dim(1);
  const int64_t width = run.Input(1).dim(1);
  const Scratch<int64_t> places(run.Input(1).size());
  ParallelFor(run.Input(1).size(), SearchCycles(length), [&](int64_t begin, int64_t end) {
    Dispatch(kReals, run.Input(0).dtype(), [&]<class T>() {
      const std::span<const T> values = run.Input<T>(1);
      for (int64_t row = begin / width, i = begin; i < end; ++row) {
        const std::span<const T> sorted = run.Input<T>(0).subspan(row * length, length);
        for (; i < std::min(end, (row + 1) * width); ++i) places[i] = PlaceAmong<kUpper>(sorted, values[i]);
      }
    });
  });
  StoreIndices(places, run.Output(0));
}

template <class T>
void Bucketize(std::span<const float> boundaries, const T* values, int64_t count, int32_t* buckets) {
  // Among few boundaries, comparing a block of values with each of them beats searching.
  constexpr int kBlock = 16;
  int64_t i = 0;
  for (; boundaries.size() <= 32 && i + kBlock <= count; i += kBlock) {
    std::array<int32_t, kBlock> reached{};
    for (const float boundary : boundaries) {
      for (int k = 0; k < kBlock; ++k) reached[k] += values[i + k] < boundary ? 0 : 1;
    }
    std::ranges::copy(reached, buckets + i);
  }
  for (; i < count; ++i) buckets[i] = static_cast<int32_t>(PlaceAmong<true>(boundaries, values[i]));
}

Kernel MakeBucketize(const KernelSetup& setup) {
  std::vector<float> boundaries = setup.attrs().Floats("boundaries");
  if (!std::ranges::is_sorted(boundaries)) throw InvalidArgument("the boundaries must be sorted");
  return [boundaries = std::move(boundaries)](RunContext& run) {
    const std::span<int32_t> buckets = run.Output<int32_t>(0);
    ParallelFor(std::ssize(buckets), SearchCycles(std::ssize(boundaries)), [&](int64_t begin, int64_t end) {
      Dispatch(kFloats + kIndexTypes, run.Input(0).dtype(),
               [&]<class T>() { Bucketize(boundaries, &run.Input<T>(0)[begin], end - begin, &buckets[begin]); });
    });
  };
}

void TreeBucketsShape(ShapeContext& c) {
  for (int i = 0; i < c.num_outputs(); ++i) {
    c.MixesAlong(c.Input(c.num_outputs() + i).num_elements());
    c.SetOutput(i, c.InputOfRank(i, 1));
  }
}

// What lies above the last boundary shares that boundary's bucket.
void RunTreeBuckets(RunContext& run) {
  for (int feature = 0; feature < run.num_outputs(); ++feature) {
    std::span<const float> boundaries = run.Input<float>(run.num_outputs() + feature);
    if (!boundaries.empty()) boundaries = boundaries.first(boundaries.size() - 1);
    std::ranges::transform(run.Input<float>(feature), run.Output<int32_t>(feature).begin(),
                           [&](float value) { return static_cast<int32_t>(PlaceAmong<false>(boundaries, value)); });
  }
}

void IsotonicShape(ShapeContext& c) {
  const PartialShape input = c.InputOfMinRank(0, 1);
  c.MixesAlong(input.back());
  c.SetOutputs(input);
}

void LowerIsotonic(Rewriter& rw, const Node& node) {
  const DataType type = node.output(0)->dtype;
  if (node.input(0)->dtype == DataType::kDouble && type == DataType::kDouble) return;
  const std::vector<Value*> outputs = rw.AddNode(node.op->name, {CastTo(rw, node.input(0), DataType::kDouble)},
                                                 {{"output_dtype", DataType::kDouble}}, nullptr);
  rw.Forward({CastTo(rw, outputs[0], type), outputs[1]});
}

// Neighbours that are out of order are pooled into their mean, until none are.
void FitFalling(std::span<const double> row, double* fit, int32_t* segments) {
  struct Pool {
    double mean;
    int64_t size;
  };
  const Scratch<Pool> pools(std::ssize(row));
  int32_t count = 0;
  for (const double value : row) {
    Pool pool{value, 1};
    for (; count > 0 && pools[count - 1].mean < pool.mean; --count) {
      const Pool before = pools[count - 1];
      pool.size += before.size;
      pool.mean += (before.mean - pool.mean) * static_cast<double>(before.size) / static_cast<double>(pool.size);
    }
    pools[count++] = pool;
  }
  for (int32_t i = 0; i < count; ++i) {
    fit = std::fill_n(fit, pools[i].size, pools[i].mean);
    segments = std::fill_n(segments, pools[i].size, i);
  }
}

void RunIsotonic(RunContext& run) {
  const int64_t length = run.Input(0).shape().back();
  if (length == 0) return;
  ParallelFor(run.Input(0).size() / length, 30 * static_cast<double>(length), [&](int64_t begin, int64_t end) {
    for (int64_t at = begin * length; at < end * length; at += length) {
      FitFalling(run.Input<double>(0).subspan(at, length), &run.Output<double>(0)[at], &run.Output<int32_t>(1)[at]);
    }
  });
}

constexpr Trait kTraits = Trait::kPure | Trait::kRowWise;

template <bool kUpper>
constexpr OpDef Bound(std::string_view name, std::string_view summary) {
  return {.name = name,
          .summary = summary,
          .signature = "(sorted_inputs: T, values: T) -> (output: out_type)",
          .attrs = "T: type; out_type: {int32, int64} = int32",
          .traits = kTraits,
          .shape = BoundShape,
          .kernel = Plain<RunBound<kUpper>>,
          .lower = ComputeNarrowFloatsAsFloat};
}

constexpr std::array kOps = {
    Bound<false>("LowerBound", "The first place in a sorted row where each value could go."),
    Bound<true>("UpperBound", "The last place in a sorted row where each value could go."),
    OpDef{.name = "Bucketize",
          .summary = "How many of the boundaries each element has reached.",
          .signature = "(input: T) -> (output: int32)",
          .attrs = "T: {int32, int64, float, double}; boundaries: list(float)",
          .traits = kTraits,
          .shape = UnchangedShape,
          .kernel = MakeBucketize},
    OpDef{.name = "BoostedTreesBucketize",
          .summary = "For each feature, the first boundary that is not below each value, or else the last.",
          .signature = "(float_values: num_features*float, bucket_boundaries: num_features*float) -> "
                       "(buckets: num_features*int32)",
          .attrs = "num_features: int >= 0",
          .traits = kTraits,
          .shape = TreeBucketsShape,
          .kernel = Plain<RunTreeBuckets>},
    OpDef{.name = "IsotonicRegression",
          .summary = "The nearest sequence that never rises along the last axis, and its level stretches.",
          .signature = "(input: T) -> (output: output_dtype, segments: int32)",
          .attrs = "T: {realnumbertype}; output_dtype: {half, bfloat16, float, double} = float",
          .traits = kTraits,
          .shape = IsotonicShape,
          .kernel = Plain<RunIsotonic>,
          .lower = LowerIsotonic},
};

}  // namespace

OpTable SearchOps() { return kOps; }

}  // namespace headrace
