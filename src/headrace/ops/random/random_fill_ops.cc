// Tensors of a given shape whose elements all have one distribution, and the generators' own ops.
#include "headrace/ops/random/random_source.h"
#include "headrace/ops/random/random_words.h"

namespace headrace {
namespace {

using simd::Philox;
using enum Seeding;

constexpr auto kAllFloats = kFloats + kNarrowFloats;

// What one run draws from.
struct Draw {
  Philox generator;
  simd::PhiloxFill fill_words;
};

// How many elements one block of words gives.
template <class T>
constexpr int64_t kPerBlock = sizeof(T) == 8 ? 2 : 4;

// For distributions that use a fixed number of words. `next(words)` gives an array of elements.
template <class T, class Next>
void FillInOrder(Draw draw, Tensor& output, double cycles_each, const Next& next) {
  constexpr int64_t kBlocks = 64;
  constexpr int64_t kBatch = kBlocks * kPerBlock<T>;
  const std::span<T> out = output.values<T>();
  ParallelFor(CeilDiv(output.size(), kBatch), cycles_each * kBatch, [&](int64_t begin, int64_t end) {
    std::array<uint32_t, 4 * kBlocks> buffer;
    std::array<T, kBatch> elements;
    for (int64_t batch = begin; batch < end; ++batch) {
      const int64_t count = std::min(kBatch, output.size() - batch * kBatch);
      draw.fill_words(draw.generator.Skipped(batch * kBlocks), CeilDiv(count, kPerBlock<T>), buffer.data());
      auto words = [word = buffer.data()]() mutable { return *word++; };
      for (T* to = elements.data(); to < elements.data() + count;) {
        for (const auto element : next(words)) *to++ = T(element);
      }
      std::copy_n(elements.begin(), count, &out[batch * kBatch]);
    }
  });
}

void FillUniform(RunContext& run, Draw draw) {
  Dispatch(kAllFloats, run.output_type(0), [&]<class T>() {
    FillInOrder<T>(draw, run.Output(0), 4, [](auto& words) { return std::array{DrawUniform<T>(words)}; });
  });
}

void FillNormal(RunContext& run, Draw draw) {
  Dispatch(kAllFloats, run.output_type(0), [&]<class T>() {
    FillInOrder<T>(draw, run.Output(0), 30, [](auto& words) { return DrawNormalPair<Wide<T>>(words); });
  });
}

// It rejects some pairs, so each block's worth of elements starts from a place of its own in the stream.
void FillTruncatedNormal(RunContext& run, Draw draw) {
  Dispatch(kAllFloats, run.output_type(0), [&]<class T>() {
    const std::span<T> out = run.Output<T>(0);
    ParallelFor(CeilDiv(std::ssize(out), kPerBlock<T>), 200, [&](int64_t begin, int64_t end) {
      for (int64_t group = begin; group < end; ++group) {
        RandomWords words(draw.generator.Skipped(group * kPerBlock<T> * kBlocksPerDraw / 4));
        const int64_t last = std::min(std::ssize(out), (group + 1) * kPerBlock<T>);
        for (int64_t i = group * kPerBlock<T>; i < last;) {
          for (const Wide<T> value : DrawNormalPair<Wide<T>>(words)) {
            if (std::abs(value) < 2 && i < last) out[i++] = T(value);
          }
        }
      }
    });
  });
}

// A range of 0 stands for all of the type.
void FillIntegers(Draw draw, Tensor& out, uint64_t lowest, uint64_t range) {
  if (!IsInteger(out.dtype()) || out.element_size() < 4) throw InvalidArgument("there is no kernel for ", out.dtype());
  const DataType stored = out.element_size() == 4 ? DataType::kUInt32 : DataType::kUInt64;
  Dispatch(Types<uint32_t, uint64_t>(), stored, [&]<class T>() {
    FillInOrder<T>(draw, out, 10, [=](auto& words) {
      T bits = words();
      if constexpr (sizeof(T) == 8) bits |= uint64_t{words()} << 32;
      return std::array{range == 0 ? bits : lowest + bits % static_cast<T>(range)};
    });
  });
}

void FillFullRange(RunContext& run, Draw draw) { FillIntegers(draw, run.Output(0), 0, 0); }

void FillRange(RunContext& run, Draw draw) {
  if (run.Output(0).size() == 0) return;
  const int64_t lowest = run.Input(run.num_inputs() - 2).IntAt(0);
  const int64_t limit = run.Input(run.num_inputs() - 1).IntAt(0);
  const uint64_t range = static_cast<uint64_t>(limit) - static_cast<uint64_t>(lowest);
  const bool rises = run.output_type(0) == DataType::kUInt64
                         ? static_cast<uint64_t>(lowest) < static_cast<uint64_t>(limit)
                         : lowest < limit;
  if (!rises) throw InvalidArgument("minval is ", lowest, ", but must be below maxval, which is ", limit);
  FillIntegers(draw, run.Output(0), lowest, range);
}

constexpr int FirstSeedInput(Seeding seeding) { return seeding == kVariable ? 0 : 1; }

template <Seeding kSeeding, bool kHasBounds>
void FillShape(ShapeContext& c) {
  CheckSeedShapes(c, kSeeding, FirstSeedInput(kSeeding));
  if (kHasBounds) {
    for (const int back : {1, 2}) c.InputOfRank(c.num_inputs() - back, 0);
  }
  c.SetOutput(0, c.InputAsShape(kSeeding == kVariable ? 2 : 0));
}

using Filler = void (*)(RunContext&, Draw);

Kernel FillKernel(const KernelSetup& setup, Seeding seeding, Filler fill) {
  return [fill, source = RandomSource(setup, seeding, FirstSeedInput(seeding)), fill_words = simd::FindPhiloxFill()](
             RunContext& run) { fill(run, {source.Reserve(run, run.Output(0).size() * kBlocksPerDraw), fill_words}); };
}

template <Seeding kSeeding, Filler kFill>
constexpr OpDef Random(std::string_view name, std::string_view signature, std::string_view attrs) {
  constexpr std::array<std::pair<Filler, std::string_view>, 5> kSummaries = {{
      {FillUniform, "Random floats in [0, 1)."},
      {FillNormal, "Standard normal random numbers."},
      {FillTruncatedNormal, "Standard normal random numbers within 2 of zero."},
      {FillRange, "Random integers in [minval, maxval)."},
      {FillFullRange, "Random integers from the whole range of a type."},
  }};
  return {.name = name,
          .summary = std::ranges::find(kSummaries, kFill, &decltype(kSummaries)::value_type::first)->second,
          .signature = signature,
          .attrs = attrs,
          .traits = TraitsOf(kSeeding),
          .shape = FillShape < kSeeding,
          kFill == FillRange >,
          .kernel = [](const KernelSetup& setup) { return FillKernel(setup, kSeeding, kFill); }};
}

constexpr int32_t kPhiloxId = 1;

void KeyCounterShape(ShapeContext& c) {
  CheckSeedShapes(c, kSeed, 0);
  ScalarShape(c);
  c.SetOutput(0, {1});
  c.SetOutput(1, {2});
}

Kernel MakeKeyCounter(const KernelSetup& setup) {
  return [source = RandomSource(setup, kSeed, 0)](RunContext& run) {
    const Philox generator = source.Reserve(run, 0);
    run.Output<uint64_t>(0)[0] = generator.key;
    std::ranges::copy(std::array{generator.low, generator.high}, run.Output<uint64_t>(1).begin());
    if (run.num_outputs() > 2) run.Output<int32_t>(2)[0] = kPhiloxId;
  };
}

void SkipShape(ShapeContext& c) {
  CheckSeedShapes(c, kVariable, 0);
  c.InputOfRank(2, 0);
  c.SetOutputs({3});
}

Kernel MakeSkip(const KernelSetup& setup) {
  return [source = RandomSource(setup, kVariable, 0)](RunContext& run) {
    const Philox before = source.Reserve(run, run.Input(2).scalar<uint64_t>() * kBlocksPerDraw);
    if (run.num_outputs() == 0) return;
    std::ranges::copy(std::array{before.low, before.high, before.key}, run.Output<uint64_t>(0).begin());
  };
}

// TensorFlow has four generations of each op.
constexpr std::string_view kOld = "(shape: T) -> (output: dtype)";
constexpr std::string_view kOldFloats =
    "seed: int = 0; seed2: int = 0; dtype: {half, bfloat16, float, double}; T: {int32, int64}";
constexpr std::string_view kSeeded = "(shape: T, seed: Tseed) -> (output: dtype)";
constexpr std::string_view kSeededFloats =
    "dtype: {half, bfloat16, float, double} = float; T: {int32, int64} = int32; Tseed: {int32, int64} = int64";
constexpr std::string_view kKeyed = "(shape: Tshape, key: uint64, counter: uint64, alg: int32) -> (output: dtype)";
constexpr std::string_view kKeyedFloats =
    "dtype: {half, bfloat16, float, double} = float; Tshape: {int32, int64} = int32";
constexpr std::string_view kStateful = "(resource: resource, algorithm: int64, shape: shape_dtype) -> (output: dtype)";
constexpr std::string_view kStatefulFloats = "dtype: type = float; shape_dtype: type = int64";
constexpr std::string_view kStatefulInts = "dtype: type = int64; shape_dtype: type = int64";

constexpr std::array kOps = {
    Random<kAttributes, FillUniform>("RandomUniform", kOld, kOldFloats),
    Random<kAttributes, FillNormal>("RandomStandardNormal", kOld, kOldFloats),
    Random<kAttributes, FillTruncatedNormal>("TruncatedNormal", kOld, kOldFloats),
    Random<kAttributes, FillRange>("RandomUniformInt", "(shape: T, minval: Tout, maxval: Tout) -> (output: Tout)",
                                   "seed: int = 0; seed2: int = 0; Tout: {int32, int64}; T: {int32, int64}"),
    Random<kAttributes, FillFullRange>("NonDeterministicInts", "(shape: shape_dtype) -> (output: dtype)",
                                       kStatefulInts),
    Random<kSeed, FillUniform>("StatelessRandomUniform", kSeeded, kSeededFloats),
    Random<kSeed, FillNormal>("StatelessRandomNormal", kSeeded, kSeededFloats),
    Random<kSeed, FillTruncatedNormal>("StatelessTruncatedNormal", kSeeded, kSeededFloats),
    Random<kSeed, FillRange>("StatelessRandomUniformInt",
                             "(shape: T, seed: Tseed, minval: dtype, maxval: dtype) -> (output: dtype)",
                             "dtype: {int32, int64}; T: {int32, int64}; Tseed: {int32, int64} = int64"),
    Random<kSeed, FillFullRange>("StatelessRandomUniformFullInt", kSeeded,
                                 "dtype: {int32, int64, uint32, uint64} = uint64; T: {int32, int64} = int32; "
                                 "Tseed: {int32, int64, uint32, uint64} = int64"),
    Random<kKeyAndCounter, FillUniform>("StatelessRandomUniformV2", kKeyed, kKeyedFloats),
    Random<kKeyAndCounter, FillNormal>("StatelessRandomNormalV2", kKeyed, kKeyedFloats),
    Random<kKeyAndCounter, FillTruncatedNormal>("StatelessTruncatedNormalV2", kKeyed, kKeyedFloats),
    Random<kKeyAndCounter, FillRange>(
        "StatelessRandomUniformIntV2",
        "(shape: Tshape, key: uint64, counter: uint64, alg: int32, minval: dtype, maxval: dtype) -> (output: dtype)",
        "dtype: {int32, int64, uint32, uint64}; Tshape: {int32, int64} = int32"),
    Random<kKeyAndCounter, FillFullRange>(
        "StatelessRandomUniformFullIntV2", kKeyed,
        "dtype: {int32, int64, uint32, uint64} = uint64; Tshape: {int32, int64} = int32"),
    Random<kVariable, FillUniform>("StatefulUniform", kStateful, kStatefulFloats),
    Random<kVariable, FillNormal>("StatefulStandardNormalV2", kStateful, kStatefulFloats),
    Random<kVariable, FillTruncatedNormal>("StatefulTruncatedNormal", kStateful, kStatefulFloats),
    Random<kVariable, FillRange>(
        "StatefulUniformInt",
        "(resource: resource, algorithm: int64, shape: shape_dtype, minval: dtype, maxval: dtype) -> (output: dtype)",
        kStatefulInts),
    Random<kVariable, FillFullRange>("StatefulUniformFullInt", kStateful,
                                     "dtype: type = uint64; shape_dtype: type = int64"),
    OpDef{.name = "StatelessRandomGetKeyCounter",
          .summary = "The key and the counter that a seed stands for.",
          .signature = "(seed: Tseed) -> (key: uint64, counter: uint64)",
          .attrs = "Tseed: {int32, int64} = int64",
          .traits = Trait::kPure,
          .shape = KeyCounterShape,
          .kernel = MakeKeyCounter},
    OpDef{.name = "StatelessRandomGetKeyCounterAlg",
          .summary = "The key and the counter that a seed stands for, and the number of the algorithm.",
          .signature = "(seed: Tseed) -> (key: uint64, counter: uint64, alg: int32)",
          .attrs = "Tseed: {int32, int64} = int64",
          .traits = Trait::kPure,
          .shape = KeyCounterShape,
          .kernel = MakeKeyCounter},
    OpDef{.name = "StatelessRandomGetAlg",
          .summary = "The number of the algorithm that suits the device, which is Philox.",
          .signature = "() -> (alg: int32)",
          .traits = Trait::kPure,
          .shape = ScalarShape,
          .kernel = Plain<+[](RunContext& run) { run.Output<int32_t>(0)[0] = kPhiloxId; }>},
    OpDef{.name = "RngReadAndSkip",
          .summary = "A generator's state, which then moves past so many draws.",
          .signature = "(resource: resource, alg: int32, delta: uint64) -> (value: int64)",
          .traits = Trait::kWritesState,
          .shape = SkipShape,
          .kernel = MakeSkip},
    OpDef{.name = "RngSkip",
          .summary = "Moves a generator's state past so many draws.",
          .signature = "(resource: resource, algorithm: int64, delta: int64) -> ()",
          .traits = Trait::kWritesState,
          .shape = SkipShape,
          .kernel = MakeSkip},
};

}  // namespace

OpTable RandomFillOps() { return kOps; }

}  // namespace headrace
