#include <algorithm>
#include <cmath>
#include <limits>

#include "headrace/ops/nn/window_spec.h"
#include "headrace/ops/op.h"
#include "headrace/simd/pooling.h"

namespace headrace {
namespace {

// In training, the running statistics are only read to be averaged with the batch's.
bool ReadsStatistics(const Attrs& attrs) {
  return !attrs.Bool("is_training") || attrs.Float("exponential_avg_factor") != 1;
}

void BatchNormShape(ShapeContext& c) {
  PartialShape x = c.Input(0);
  if (x.has_rank() && x.rank() != 4 && x.rank() != 5)
    throw InvalidArgument("x has the shape ", x, ", but needs rank 4 or 5");
  const int axis = IsChannelsFirst(c.attrs()) ? 1 : x.rank() - 1;
  Dim channels = x[axis];
  for (int i = 1; i < 5; ++i) {
    const Dim length = c.InputOfRank(i, 1)[0];
    if (i < 3 || ReadsStatistics(c.attrs())) channels = c.SameDim(channels, length, "number of channels");
  }
  if (c.attrs().Bool("is_training")) {
    for (const Dim size : x.has_rank() ? x : PartialShape{Dim::Batch()}) c.MixesAlong(size);
  }
  c.SetOutputs({channels});
  c.SetOutput(0, x.With(axis, channels));
  if (c.num_outputs() == 6) c.SetOutput(5, PartialShape::Scalar());
}

// x * factor + shift, the form that rules fold into the weights of the layer before.
Value* AddNormalization(Rewriter& rw, Value* x, Value* factor, Value* mean, Value* offset, const Ints& layout) {
  Value* shift = rw.Add("Sub", {offset, rw.Add("Mul", {mean, factor})});
  const auto laid_out = [&](Value* vector) { return rw.Add("Reshape", {vector, rw.IntVector(layout)}); };
  return rw.Add("AddV2", {rw.Add("Mul", {x, laid_out(factor)}), laid_out(shift)});
}

Value* AddInverseDeviation(Rewriter& rw, Value* variance, float epsilon) {
  return rw.Add("Rsqrt", {rw.Add("AddV2", {variance, rw.Scalar(variance->dtype, epsilon)})});
}

// Where its checks cannot fail, inference is plain arithmetic.
void LowerBatchNorm(Rewriter& rw, const Node& node) {
  Value* x = node.input(0);
  const int rank = x->shape.rank();
  const bool channels_first = IsChannelsFirst(node.attrs);
  const Dim channels = x->shape[channels_first ? 1 : rank - 1];
  const bool is_checked = std::all_of(node.inputs.begin() + 1, node.inputs.end(),
                                      [&](const Value* vector) { return vector->shape.Is({channels}); });
  if (!is_checked || node.attrs.Bool("is_training") || x->dtype != DataType::kFloat ||
      node.input(1)->dtype != DataType::kFloat) {
    return ComputeNarrowFloatsAsFloat(rw, node);
  }
  Value* mean = node.input(3);
  Value* variance = node.input(4);
  Value* factor = rw.Add("Mul", {node.input(1), AddInverseDeviation(rw, variance, node.attrs.Float("epsilon"))});
  Ints layout(channels_first ? rank - 1 : 1, 1);
  layout[0] = -1;
  std::vector outputs = {AddNormalization(rw, x, factor, mean, node.input(2), layout), mean, variance, mean, variance};
  if (node.outputs.size() == 6) outputs.push_back(rw.Scalar(DataType::kFloat, 0));
  rw.Forward(std::move(outputs));
}

// A tensor as [outer, channels, inner].
struct ChannelLayout {
  // Calls visit(element, channel) for the elements of the outer rows [first, last).
  template <class Visit>
  void ForEach(int64_t first, int64_t last, const Visit& visit) const {
    for (int64_t at = first * channels * inner; first < last; ++first) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        for (const int64_t end = at + inner; at < end; ++at) visit(at, channel);
      }
    }
  }

  int64_t outer;
  int64_t channels;
  int64_t inner;
};

// Outputs 3 and 4 become the batch's mean and variance, and 1 and 2 the running ones, whose variance is unbiased.
void MeasureBatch(RunContext& run, const ChannelLayout& layout, float weight) {
  const std::span<const float> x = run.Input<float>(0);
  const auto count = static_cast<double>(layout.outer * layout.inner);
  std::vector<double> means(layout.channels);
  std::vector<double> squares(layout.channels);
  layout.ForEach(0, layout.outer, [&](int64_t at, int64_t channel) { means[channel] += x[at]; });
  for (double& mean : means) mean /= count;
  layout.ForEach(0, layout.outer, [&](int64_t at, int64_t channel) {
    squares[channel] += (x[at] - means[channel]) * (x[at] - means[channel]);
  });
  for (int64_t i = 0; i < layout.channels; ++i) {
    const auto running = [&](int input, double value) {
      return static_cast<float>(weight == 1 ? value : (1 - weight) * run.Input<float>(input)[i] + weight * value);
    };
    run.Output<float>(3)[i] = static_cast<float>(means[i]);
    run.Output<float>(4)[i] = static_cast<float>(squares[i] / count);
    run.Output<float>(1)[i] = running(3, means[i]);
    run.Output<float>(2)[i] = running(4, squares[i] / (count > 1 ? count - 1 : count));
  }
}

Kernel MakeBatchNorm(const KernelSetup& setup) {
  const Attrs& attrs = setup.attrs();
  return [channels_first = IsChannelsFirst(attrs), is_training = attrs.Bool("is_training"),
          epsilon = attrs.Float("epsilon"), weight = attrs.Float("exponential_avg_factor")](RunContext& run) {
    const Shape& shape = run.Input(0).shape();
    const int axis = channels_first ? 1 : shape.rank() - 1;
    const ChannelLayout layout = {shape.num_elements() == 0 ? 0 : shape.Product(0, axis), shape[axis],
                                  shape.ProductFrom(axis + 1)};
    if (is_training) {
      MeasureBatch(run, layout, weight);
    } else {
      for (int i = 1; i < 5; ++i) run.Output(i).CopyFrom(run.Input(i % 2 == 1 ? 3 : 4));
    }
    if (run.num_outputs() == 6) run.Output<float>(5)[0] = 0;
    const Scratch<float> factors(layout.channels);
    for (int64_t i = 0; i < layout.channels; ++i) {
      factors[i] = run.Input<float>(1)[i] / std::sqrt(run.Output<float>(4)[i] + epsilon);
    }
    const std::span<const float> x = run.Input<float>(0);
    const std::span<const float> offsets = run.Input<float>(2);
    const std::span<const float> means = run.Output<float>(3);
    const std::span<float> y = run.Output<float>(0);
    ParallelFor(layout.outer, static_cast<double>(shape.ProductFrom(axis)), [&](int64_t first, int64_t last) {
      layout.ForEach(first, last, [&](int64_t at, int64_t i) { y[at] = (x[at] - means[i]) * factors[i] + offsets[i]; });
    });
  };
}

void GlobalNormShape(ShapeContext& c) {
  const PartialShape input = c.InputOfRank(0, 4);
  Dim channels = input[3];
  for (int i = 1; i < 5; ++i) channels = c.SameDim(channels, c.InputOfRank(i, 1)[0], "number of channels");
  c.SetOutput(0, input.With(3, channels));
}

void LowerGlobalNorm(Rewriter& rw, const Node& node) {
  Value* factor = AddInverseDeviation(rw, node.input(2), node.attrs.Float("variance_epsilon"));
  if (node.attrs.Bool("scale_after_normalization")) factor = rw.Add("Mul", {factor, node.input(4)});
  rw.Forward({AddNormalization(rw, node.input(0), factor, node.input(1), node.input(3), {-1})});
}

void LocalResponseShape(ShapeContext& c) {
  const int64_t radius = c.attrs().Int("depth_radius");
  if (radius < 0 || radius > std::numeric_limits<int32_t>::max()) {
    throw InvalidArgument("depth_radius is ", radius, ", but must be in [0, 2^31)");
  }
  const PartialShape input = c.InputOfRank(0, 4);
  c.MixesAlong(input[3]);
  c.SetOutput(0, input);
}

Kernel MakeLocalResponse(const KernelSetup& setup) {
  const Attrs& attrs = setup.attrs();
  const simd::LocalResponse response = {attrs.Int("depth_radius"), attrs.Float("bias"), attrs.Float("alpha"),
                                        attrs.Float("beta")};
  return [response, normalize = simd::FindPoolingCode().normalize](RunContext& run) {
    const int64_t channels = run.Input(0).dim(3);
    if (channels == 0) return;
    ParallelFor(run.Input(0).size() / channels, 5 * static_cast<double>(channels), [&](int64_t first, int64_t last) {
      normalize(response, &run.Input<float>(0)[first * channels], &run.Output<float>(0)[first * channels], last - first,
                channels);
    });
  };
}

constexpr OpDef BatchNorm(std::string_view name, std::string_view signature, std::string_view attrs) {
  return {.name = name,
          .summary = "Normalizes each channel by given statistics, or in training by the batch's.",
          .signature = signature,
          .attrs = attrs,
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = BatchNormShape,
          .kernel = MakeBatchNorm,
          .lower = LowerBatchNorm};
}

constexpr std::array kOps = {
    BatchNorm("FusedBatchNorm",
              "(x: T, scale: T, offset: T, mean: T, variance: T) -> "
              "(y: T, batch_mean: T, batch_variance: T, reserve_space_1: T, reserve_space_2: T)",
              "T: {float}; epsilon: float = 1e-04; exponential_avg_factor: float = 1.0; "
              "data_format: {'NHWC', 'NCHW'} = 'NHWC'; is_training: bool = true"),
    BatchNorm("FusedBatchNormV2",
              "(x: T, scale: U, offset: U, mean: U, variance: U) -> "
              "(y: T, batch_mean: U, batch_variance: U, reserve_space_1: U, reserve_space_2: U)",
              "T: {half, bfloat16, float}; U: {float}; epsilon: float = 1e-04; exponential_avg_factor: float = 1.0; "
              "data_format: {'NHWC', 'NCHW'} = 'NHWC'; is_training: bool = true"),
    BatchNorm("FusedBatchNormV3",
              "(x: T, scale: U, offset: U, mean: U, variance: U) -> "
              "(y: T, batch_mean: U, batch_variance: U, reserve_space_1: U, reserve_space_2: U, reserve_space_3: U)",
              "T: {half, bfloat16, float}; U: {bfloat16, float}; epsilon: float = 1e-04; "
              "exponential_avg_factor: float = 1.0; data_format: {'NHWC', 'NCHW', 'NDHWC', 'NCDHW'} = 'NHWC'; "
              "is_training: bool = true"),
    OpDef{.name = "BatchNormWithGlobalNormalization",
          .summary = "The first form of batch normalization, by given statistics.",
          .signature = "(t: T, m: T, v: T, beta: T, gamma: T) -> (result: T)",
          .attrs = "T: {numbertype}; variance_epsilon: float; scale_after_normalization: bool",
          .traits = Trait::kPure,
          .shape = GlobalNormShape,
          .lower = LowerGlobalNorm},
    OpDef{.name = "LRN",
          .summary = "Divides each element by a power of the summed squares of nearby channels.",
          .signature = "(input: T) -> (output: T)",
          .attrs = "depth_radius: int = 5; bias: float = 1.0; alpha: float = 1.0; beta: float = 0.5; "
                   "T: {half, bfloat16, float} = float",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = LocalResponseShape,
          .kernel = MakeLocalResponse,
          .lower = ComputeNarrowFloatsAsFloat},
};

}  // namespace

OpTable NormalizationOps() { return kOps; }

}  // namespace headrace
