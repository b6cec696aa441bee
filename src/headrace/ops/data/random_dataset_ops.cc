#include <deque>
#include <numeric>

#include "headrace/base/mutex.h"
#include "headrace/ops/data/combinators.h"
#include "headrace/ops/data/dataset_op.h"
#include "headrace/ops/random/random_source.h"
#include "headrace/ops/random/random_words.h"

// Datasets that draw random numbers. A seed gives the elements, in the order, that it gives in TensorFlow.
namespace headrace {
namespace {

// Gives each pass its random words: the same ones every time, or if it `varies` others that follow from its seeds.
class SeedGenerator final : public Object {
 public:
  static constexpr std::string_view kKind = "a seed generator";

  SeedGenerator(int64_t seed, int64_t seed2, bool varies)
      : start_(SeededGenerator(seed, seed2)), varies_(varies), seeds_(start_) {}
  std::string_view kind() const override { return kKind; }

  // The one in the node's last input if that holds any, and else a new one from the inputs `first` and `first + 1`.
  static std::shared_ptr<SeedGenerator> Of(const DatasetNode& node, int first, bool varies) {
    if (node.Input(-1).dtype() == DataType::kResource) {
      if (auto shared = SharedResource<SeedGenerator>(node.Input(-1))) return shared;
    }
    if (first + 1 >= node.num_inputs()) return std::make_shared<SeedGenerator>(0, 0, true);
    return std::make_shared<SeedGenerator>(node.Int(first), node.Int(first + 1), varies);
  }

  RandomWords Fixed() const { return RandomWords(start_); }

  RandomWords ForNextPass() {
    if (!varies_) return Fixed();
    const Lock lock(mutex_);
    const uint64_t seed = seeds_();
    return RandomWords({seed, 0, seeds_()});
  }

 private:
  simd::Philox start_;
  bool varies_;
  Mutex mutex_;
  RandomWords seeds_;
};

// Each element is drawn from a buffer of the input's next ones.
class ShuffleDataset final : public Transformation {
 public:
  explicit ShuffleDataset(const DatasetNode& node)
      : Transformation(node),
        // The size is often the input's cardinality, and one that is unknown then means all of it.
        buffer_size_(node.Int(1) == kUnknown ? INT64_MAX : node.AtLeast(1, 1, "buffer_size")),
        seeds_(SeedGenerator::Of(node, 2, node.Flag("reshuffle_each_iteration"))) {}

  int64_t Cardinality(const RunState& state, Effort effort) const override {
    return input_->Cardinality(state, effort);
  }

  // Random access has an order of its own, which is a shuffle of the whole input.
  Element At(const RunState& state, int64_t index) const override {
    CheckIndex(state, index);
    return input_->At(state, PlaceInInput(index, Cardinality(state, Effort::kModerate)));
  }

 private:
  int64_t PlaceInInput(int64_t index, int64_t count) const {
    const Lock lock(mutex_);
    if (order_.size() != count || !order_.valid()) {
      order_ = Tensor(DataType::kInt64, {count});
      const std::span<int64_t> order = order_.values<int64_t>();
      std::iota(order.begin(), order.end(), 0);
      RandomWords words = seeds_->Fixed();
      for (int64_t i = 0; i < count; ++i) std::swap(order[i], order[i + words() % (count - i)]);
    }
    return order_.IntAt(index);
  }

  IteratorPtr MakeIterator(const RunState& state) const override {
    return IteratorOf([this, input = input_->Iterate(state), words = seeds_->ForNextPass(),
                       buffer = std::deque<Element>()](const RunState& state, Element& element) mutable {
      while (input && std::ssize(buffer) < buffer_size_) {
        if (input->Next(state, element)) {
          buffer.push_back(std::exchange(element, {}));
        } else {
          input = nullptr;
        }
      }
      if (buffer.empty()) return false;
      buffer.front().swap(buffer[words() % buffer.size()]);
      element = std::move(buffer.front());
      buffer.pop_front();
      return true;
    });
  }

  int64_t buffer_size_;
  std::shared_ptr<SeedGenerator> seeds_;
  mutable Mutex mutex_;
  mutable Tensor order_;
};

std::shared_ptr<Dataset> MakeShuffleAndRepeat(const DatasetNode& node) {
  return Repeated(std::make_shared<ShuffleDataset>(node), node.Tunable(1, 4, "count"));
}

class RandomDataset final : public Dataset {
 public:
  explicit RandomDataset(const DatasetNode& node)
      : Dataset({{DataType::kInt64}, {PartialShape::Scalar()}}),
        seeds_(SeedGenerator::Of(node, 0, node.Flag("rerandomize_each_iteration"))) {}

  int64_t Cardinality(const RunState& /*state*/, Effort /*effort*/) const override { return kInfinite; }

 private:
  IteratorPtr MakeIterator(const RunState& /*state*/) const override {
    return IteratorOf([words = seeds_->ForNextPass()](const RunState& /*state*/, Element& element) mutable {
      element = {Tensor::Scalar<int64_t>(words())};
      return true;
    });
  }

  std::shared_ptr<SeedGenerator> seeds_;
};

class SamplingDataset final : public Transformation {
 public:
  explicit SamplingDataset(const DatasetNode& node)
      : Transformation(node), rate_(node.Input(1).scalar<float>()), start_(SeededGenerator(node.Int(2), node.Int(3))) {}

 private:
  IteratorPtr MakeIterator(const RunState& state) const override {
    return IteratorOf([this, input = input_->Iterate(state), words = RandomWords(start_)](const RunState& state,
                                                                                          Element& element) mutable {
      while (input->Next(state, element)) {
        if (DrawUniform<float>(words) < rate_) return true;
      }
      return false;
    });
  }

  float rate_;
  simd::Philox start_;
};

void RunNewSeedGenerator(RunContext& run) {
  const bool varies = run.num_inputs() < 3 || run.Input(2).scalar<bool>();
  SetNewResource(run, std::make_shared<SeedGenerator>(run.Input(0).IntAt(0), run.Input(1).IntAt(0), varies));
}

constexpr OpDef Drawing(std::string_view name, std::string_view summary, std::string_view signature,
                        std::string_view attrs, Kernel (*kernel)(const KernelSetup&)) {
  return {.name = name,
          .summary = summary,
          .signature = signature,
          .attrs = attrs,
          .traits = kMakesStatefulDataset,
          .shape = AllAreScalars,
          .kernel = kernel};
}

#define HEADRACE_SHUFFLE(more) \
  "(input_dataset: variant, buffer_size: int64, seed: int64, seed2: int64" more ") -> (handle: variant)"

constexpr OpDef kShuffle = Drawing("ShuffleDataset", "Shuffles a dataset through a buffer.", HEADRACE_SHUFFLE(""),
                                   "reshuffle_each_iteration: bool = true; " HEADRACE_SPEC_ATTRS HEADRACE_METADATA_ATTR,
                                   Makes<ShuffleDataset>);
constexpr OpDef kShuffleAndRepeat = Drawing(
    "ShuffleAndRepeatDataset", "A dataset several times over, each shuffled.", HEADRACE_SHUFFLE(", count: int64"),
    HEADRACE_SPEC_ATTRS "; reshuffle_each_iteration: bool = true" HEADRACE_METADATA_ATTR,
    MakesBy<MakeShuffleAndRepeat>);
constexpr OpDef kRandom =
    Drawing("RandomDataset", "Random integers without end.", "(seed: int64, seed2: int64) -> (handle: variant)",
            HEADRACE_SPEC_ATTRS HEADRACE_METADATA_ATTR, Makes<RandomDataset>);
constexpr OpDef kSeedGenerator =
    Drawing("AnonymousRandomSeedGenerator", "A new source of seeds for datasets to share.",
            "(seed: int64, seed2: int64) -> (handle: resource, deleter: variant)", "", Plain<RunNewSeedGenerator>);

constexpr std::array kOps = {
    kShuffle,
    Version(kShuffle, "ShuffleDatasetV2", HEADRACE_SPEC_ATTRS HEADRACE_METADATA_ATTR,
            "(input_dataset: variant, buffer_size: int64, seed_generator: resource) -> (handle: variant)"),
    Version(kShuffle, "ShuffleDatasetV3", {}, HEADRACE_SHUFFLE(", seed_generator: resource")),
    kShuffleAndRepeat,
    Version(kShuffleAndRepeat, "ShuffleAndRepeatDatasetV2", kShuffle.attrs,
            HEADRACE_SHUFFLE(", count: int64, seed_generator: resource")),
    kRandom,
    Earlier(kRandom, "ExperimentalRandomDataset"),
    Version(kRandom, "RandomDatasetV2",
            "rerandomize_each_iteration: bool = false; " HEADRACE_SPEC_ATTRS HEADRACE_METADATA_ATTR,
            "(seed: int64, seed2: int64, seed_generator: resource) -> (handle: variant)"),
    Drawing("SamplingDataset", "Keeps each element of a dataset with some probability.",
            "(input_dataset: variant, rate: float, seed: int64, seed2: int64) -> (handle: variant)",
            HEADRACE_SPEC_ATTRS, Makes<SamplingDataset>),
    kSeedGenerator,
    Version(kSeedGenerator, "AnonymousSeedGenerator", {},
            "(seed: int64, seed2: int64, reshuffle: bool) -> (handle: resource, deleter: variant)"),
    NoResource("DummySeedGenerator"),
    Release("DeleteSeedGenerator"),
    Release("DeleteRandomSeedGenerator"),
};

}  // namespace

OpTable RandomDatasetOps() { return kOps; }

}  // namespace headrace
