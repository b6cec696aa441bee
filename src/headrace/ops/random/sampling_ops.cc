// Random ops whose distribution an input gives.
#include <numeric>

#include "headrace/base/small_copy.h"
#include "headrace/linear/special_functions.h"
#include "headrace/ops/random/random_source.h"
#include "headrace/ops/random/random_words.h"
#include "headrace/tensor/convert_element.h"

namespace headrace {
namespace {

using simd::Philox;
using enum Seeding;

void ReadAsDoubles(const Tensor& tensor, int64_t first, std::span<double> into) {
  Dispatch(kReals + kNarrowFloats, tensor.dtype(), [&]<class T>() {
    std::ranges::transform(tensor.values<T>().subspan(first, into.size()), into.begin(), ConvertElement<double, T>);
  });
}

template <Seeding kSeeding>
void ShuffleShape(ShapeContext& c) {
  CheckSeedShapes(c, kSeeding, 1);
  if (c.Input(0).rank() > 0) c.MixesAlong(c.Input(0)[0]);
  UnchangedShape(c);
}

template <Seeding kSeeding>
Kernel MakeShuffle(const KernelSetup& setup) {
  return [source = RandomSource(setup, kSeeding, 1)](RunContext& run) {
    const Tensor& in = run.Input(0);
    if (in.size() == 0) return;
    const int64_t rows = in.rank() == 0 ? 1 : in.dim(0);
    const int64_t row_bytes = in.byte_size() / rows;
    RandomWords words(source.Reserve(run, CeilDiv(rows - 1, 4)));
    const Scratch<int64_t> order(rows);
    std::iota(order.begin(), order.end(), 0);
    for (int64_t i = 0; i < rows; ++i) {
      std::swap(order[i], order[i + words() % (rows - i)]);
      CopyBytes(in.bytes() + order[i] * row_bytes, run.Output(0).bytes() + i * row_bytes, row_bytes);
    }
  };
}

template <Seeding kSeeding>
void MultinomialShape(ShapeContext& c) {
  CheckSeedShapes(c, kSeeding, 2);
  const PartialShape logits = c.InputOfRank(0, 2);
  if (logits[1].Is(0)) throw InvalidArgument("the logits have the shape ", logits, ", but there must be a class");
  c.InputOfRank(1, 0);
  c.MixesAlong(logits[1]);
  c.SetOutput(0, {logits[0], c.InputScalar(1)});
}

// Turns logits into running sums of weights. One that is not finite has no weight.
void AccumulateWeights(std::span<double> logits) {
  double most = std::numeric_limits<double>::lowest();
  for (const double logit : logits) most = std::isfinite(logit) ? std::max(most, logit) : most;
  double total = 0;
  for (double& logit : logits) logit = total += std::isfinite(logit) ? std::exp(logit - most) : 0;
}

template <Seeding kSeeding>
Kernel MakeMultinomial(const KernelSetup& setup) {
  return [source = RandomSource(setup, kSeeding, 2)](RunContext& run) {
    const Tensor& logits = run.Input(0);
    Tensor& out = run.Output(0);
    if (out.size() == 0) return;
    const int64_t classes = logits.dim(1);
    const int64_t samples = out.dim(1);
    const int64_t reserved = out.dim(0) * RoundUp(samples, 4) * (logits.dtype() == DataType::kDouble ? 2 : 1);
    const Philox generator = source.Reserve(run, reserved * kBlocksPerDraw);
    const Scratch<int64_t> picks(out.size());
    // The rows share one stream, as they do in TensorFlow on one thread.
    ParallelFor(out.dim(0), 30 * static_cast<double>(classes + samples), [&](int64_t begin, int64_t end) {
      RandomWords words(generator.Skipped(begin * samples / 2));
      if (begin * samples % 2 != 0) DrawUniform<double>(words);
      const Scratch<double> sums(classes);
      for (int64_t row = begin; row < end; ++row) {
        ReadAsDoubles(logits, row * classes, sums);
        AccumulateWeights(sums);
        for (int64_t i = row * samples; i < (row + 1) * samples; ++i) {
          picks[i] = std::ranges::upper_bound(sums, DrawUniform<double>(words) * sums[classes - 1]) - sums.begin();
        }
      }
    });
    StoreIndices(picks, out);
  };
}

// Doubles for rejection sampling. A block gives two of one kind, and TensorFlow uses the second first.
class Variates {
 public:
  explicit Variates(Philox generator) : words_(generator) {}

  double Uniform() {
    if (uniforms_used_ % 2 == 0) uniforms_ = {DrawUniform<double>(words_), DrawUniform<double>(words_)};
    return uniforms_[++uniforms_used_ % 2];
  }
  double Normal() {
    if (normals_used_ % 2 == 0) normals_ = DrawNormalPair<double>(words_);
    return normals_[++normals_used_ % 2];
  }

 private:
  RandomWords words_;
  std::array<double, 2> uniforms_{};
  std::array<double, 2> normals_{};
  int uniforms_used_ = 0;
  int normals_used_ = 0;
};

// Marsaglia and Tsang's method. A shape below 1 is drawn as one more, and then scaled down.
double DrawGamma(double alpha, Variates& variates) {
  if (std::abs(alpha - 1) < std::numeric_limits<double>::epsilon()) return -std::log(1 - variates.Uniform());
  const double d = alpha + (alpha < 1 ? 2.0 / 3 : -1.0 / 3);
  const double c = 1.0 / 3 / std::sqrt(d);
  while (true) {
    const double x = variates.Normal();
    const double root = 1 + c * x;
    if (root <= 0) continue;
    const double v = root * root * root;
    const double u = variates.Uniform();
    if (u < 1 - 0.0331 * x * x * x * x || std::log(u) < 0.5 * x * x + d * (1 - v + std::log(v))) {
      return alpha < 1 ? d * v * std::pow(variates.Uniform(), 1 / alpha) : d * v;
    }
  }
}

// Knuth's product of uniforms for small rates, and Hormann's transformed rejection for the others.
double DrawPoisson(double rate, Variates& variates) {
  if (rate < 10) {
    const double bound = std::exp(-rate);
    int count = 0;
    for (double product = variates.Uniform(); product > bound; product *= variates.Uniform()) ++count;
    return count;
  }
  if (!std::isfinite(rate)) return rate;
  const double b = 0.931 + 2.53 * std::sqrt(rate);
  const double a = -0.059 + 0.02483 * b;
  while (true) {
    const double u = variates.Uniform() - 0.5;
    const double v = variates.Uniform();
    const double margin = 0.5 - std::abs(u);
    const double k = std::floor((2 * a / margin + b) * u + rate + 0.43);
    if (margin >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2)) return k;
    if (k < 0 || (margin < 0.013 && v > margin)) continue;
    const double height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b);
    if (std::log(height) <= k * std::log(rate) - rate - special::LogGamma(k + 1)) return k;
  }
}

// The parameters come last. A stateless op's shape includes theirs, and the others' is put in front of it.
template <Seeding kSeeding>
void ParameterizedShape(ShapeContext& c) {
  CheckSeedShapes(c, kSeeding, 1);
  const PartialShape shape = c.InputAsShape(0);
  const PartialShape parameters = c.Input(c.num_inputs() - 1);
  if (kSeeding != kAttributes && shape.has_rank() && parameters.has_rank()) {
    c.SameShape(shape.From(std::max(0, shape.rank() - parameters.rank())), parameters,
                "the last axes and the parameters");
  }
  c.SetOutput(0, kSeeding == kAttributes ? shape + parameters : shape);
}

void FillParameterized(RunContext& run, const RandomSource& source, double (*draw)(double, Variates&)) {
  Tensor& out = run.Output(0);
  if (out.size() == 0) return;
  const Tensor& given = run.Input(run.num_inputs() - 1);
  const Scratch<double> parameters(given.size());
  ReadAsDoubles(given, 0, parameters);
  const int64_t samples = out.size() / given.size();
  const Philox generator = source.Reserve(run, out.size() * kBlocksPerDraw);
  const Scratch<double> drawn(out.size());
  ParallelFor(out.size(), 300, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      Variates variates(generator.Skipped(i * kBlocksPerDraw));
      drawn[i % samples * given.size() + i / samples] = draw(parameters[i / samples], variates);
    }
  });
  Dispatch(kFloats + kIndexTypes + Types<Half>(), out.dtype(),
           [&]<class T>() { std::ranges::transform(drawn, out.values<T>().begin(), ConvertElement<T, double>); });
}

template <Seeding kSeeding, double (*kDraw)(double, Variates&)>
constexpr OpDef Parameterized(std::string_view name, std::string_view summary, std::string_view signature,
                              std::string_view attrs) {
  return {.name = name,
          .summary = summary,
          .signature = signature,
          .attrs = attrs,
          .traits = TraitsOf(kSeeding),
          .shape = ParameterizedShape<kSeeding>,
          .kernel = [](const KernelSetup& setup) -> Kernel {
            return
                [source = RandomSource(setup, kSeeding, 1)](RunContext& run) { FillParameterized(run, source, kDraw); };
          }};
}

template <Seeding kSeeding>
constexpr OpDef Shuffle(std::string_view name, std::string_view signature, std::string_view attrs) {
  return {.name = name,
          .summary = "The rows in a random order.",
          .signature = signature,
          .attrs = attrs,
          .traits = TraitsOf(kSeeding),
          .shape = ShuffleShape<kSeeding>,
          .kernel = MakeShuffle<kSeeding>};
}

template <Seeding kSeeding>
constexpr OpDef Multinomial(std::string_view name, std::string_view signature, std::string_view attrs) {
  return {.name = name,
          .summary = "Random classes for each row of logits.",
          .signature = signature,
          .attrs = attrs,
          .traits = TraitsOf(kSeeding),
          .shape = MultinomialShape<kSeeding>,
          .kernel = MakeMultinomial<kSeeding>};
}

constexpr std::string_view kGamma = "Random numbers from gamma distributions.";
constexpr std::string_view kPoisson = "Random numbers from Poisson distributions.";

constexpr std::array kOps = {
    Shuffle<kAttributes>("RandomShuffle", "(value: T) -> (output: T)", "seed: int = 0; seed2: int = 0; T: type"),
    Shuffle<kKeyAndCounter>("StatelessShuffle", "(value: T, key: uint64, counter: uint64, alg: int32) -> (output: T)",
                            "T: type"),
    Multinomial<kAttributes>(
        "Multinomial", "(logits: T, num_samples: int32) -> (output: output_dtype)",
        "seed: int = 0; seed2: int = 0; T: {realnumbertype}; output_dtype: {int32, int64} = int64"),
    Multinomial<kSeed>("StatelessMultinomial", "(logits: T, num_samples: int32, seed: Tseed) -> (output: output_dtype)",
                       "T: {realnumbertype}; Tseed: {int32, int64} = int64; output_dtype: {int32, int64} = int64"),
    Parameterized<kAttributes, DrawGamma>("RandomGamma", kGamma, "(shape: S, alpha: T) -> (output: T)",
                                          "seed: int = 0; seed2: int = 0; S: {int32, int64}; T: {half, float, double}"),
    Parameterized<kSeed, DrawGamma>("StatelessRandomGammaV2", kGamma,
                                    "(shape: T, seed: Tseed, alpha: dtype) -> (output: dtype)",
                                    "dtype: {half, float, double}; T: {int32, int64}; Tseed: {int32, int64} = int64"),
    Parameterized<kKeyAndCounter, DrawGamma>(
        "StatelessRandomGammaV3", kGamma,
        "(shape: shape_dtype, key: uint64, counter: uint64, alg: int32, alpha: dtype) -> (output: dtype)",
        "dtype: {half, float, double}; shape_dtype: {int32, int64} = int32"),
    Parameterized<kAttributes, DrawPoisson>(
        "RandomPoisson", kPoisson, "(shape: S, rate: dtype) -> (output: dtype)",
        "seed: int = 0; seed2: int = 0; S: {int32, int64}; dtype: {half, float, double}"),
    Parameterized<kAttributes, DrawPoisson>(
        "RandomPoissonV2", kPoisson, "(shape: S, rate: R) -> (output: dtype)",
        "seed: int = 0; seed2: int = 0; S: {int32, int64}; R: {half, float, double, int32, int64} = double; "
        "dtype: {half, float, double, int32, int64} = int64"),
    Parameterized<kSeed, DrawPoisson>(
        "StatelessRandomPoisson", kPoisson, "(shape: T, seed: Tseed, lam: Rtype) -> (output: dtype)",
        "Rtype: {half, float, double, int32, int64}; dtype: {half, float, double, int32, int64}; T: {int32, int64}; "
        "Tseed: {int32, int64} = int64"),
};

}  // namespace

OpTable SamplingOps() { return kOps; }

}  // namespace headrace
