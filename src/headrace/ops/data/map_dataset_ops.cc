#include <deque>

#include "headrace/ops/data/combinators.h"
#include "headrace/ops/data/dataset_op.h"

// Datasets that call a function on each element.
namespace headrace {
namespace {

// Older graphs end a dataset by having its function fail with OUT_OF_RANGE. Newer ones have promised not to.
std::optional<Element> CallOrEnd(const BoundFunction& function, const RunState& state, Element args,
                                 bool preserves_cardinality) {
  try {
    return function(state, std::move(args));
  } catch (const Error& error) {
    if (error.code() != Code::kOutOfRange) throw;
    if (!preserves_cardinality) return std::nullopt;
    throw Error(Code::kInvalidArgument, error.message());
  }
}

class MapDataset final : public Transformation {
 public:
  // An error in a `fused` batch loses the elements after it too.
  MapDataset(const DatasetNode& node, int64_t parallel_calls, bool fused = false)
      : Transformation(node),
        function_(node.Bind("f")),
        preserves_cardinality_(node.Flag("preserve_cardinality")),
        parallel_calls_(parallel_calls),
        fused_(fused) {}

  int64_t Cardinality(const RunState& state, Effort effort) const override {
    return preserves_cardinality_ ? input_->Cardinality(state, effort) : kUnknown;
  }

  Element At(const RunState& state, int64_t index) const override {
    CheckIndex(state, index);
    return function_(state, input_->At(state, index));
  }

 private:
  class Iterator final : public DatasetIterator {
   public:
    Iterator(const MapDataset& map, IteratorPtr input) : map_(map), input_(std::move(input)) {}

    bool Next(const RunState& state, Element& element) override {
      if (ahead_.empty()) MapAhead(state);
      if (ahead_.empty()) return false;
      std::optional<Fetched> next = std::move(ahead_.front());
      ahead_.pop_front();
      ++handed_out_;
      if (!next) return false;
      next->RethrowError();
      element = std::move(next->element);
      return true;
    }

    bool NextBatch(const RunState& state, int64_t count, Element& batch) override {
      handed_out_ = 0;
      try {
        return DatasetIterator::NextBatch(state, count, batch);
      } catch (const LastingError&) {
        throw;
      } catch (const Error&) {
        for (int64_t i = handed_out_; map_.fused_ && i < count && Fetched::From(*this, state);) ++i;
        throw;
      }
    }

   private:
    // Several calls for each thread even out the ones that take longer.
    static constexpr int64_t kCallsPerThread = 8;

    void MapAhead(const RunState& state) {
      const int64_t most = map_.parallel_calls_ == kAutotune ? INT64_MAX : map_.parallel_calls_;
      const auto threads = static_cast<int>(std::min<int64_t>(CurrentThreads(), most));
      const int64_t count = threads == 1 ? 1 : threads * kCallsPerThread;
      while (std::ssize(ahead_) < count) {
        std::optional<Fetched> next = Fetched::From(*input_, state);
        if (!next) break;
        if (ahead_.emplace_back(std::move(next))->error) break;
      }
      const ScopedThreads limit(count == 1 ? CurrentThreads() : threads);
      ParallelTasks(std::ssize(ahead_), [&](int64_t i) { Apply(state, ahead_[i]); });
    }

    void Apply(const RunState& state, std::optional<Fetched>& item) const {
      if (item->error) return;
      try {
        std::optional<Element> result =
            CallOrEnd(map_.function_, state, std::move(item->element), map_.preserves_cardinality_);
        if (result) {
          item->element = std::move(*result);
        } else {
          item.reset();
        }
      } catch (const Error&) {
        item->error = std::current_exception();
      }
    }

    const MapDataset& map_;
    IteratorPtr input_;
    std::deque<std::optional<Fetched>> ahead_;  // Nothing where the function ended the dataset.
    int64_t handed_out_ = 0;                    // Of the batch that is being made.
  };

  IteratorPtr MakeIterator(const RunState& state) const override {
    return std::make_unique<Iterator>(*this, input_->Iterate(state));
  }

  BoundFunction function_;
  bool preserves_cardinality_;
  int64_t parallel_calls_;
  bool fused_;
};

std::shared_ptr<Dataset> MakeMap(const DatasetNode& node) { return std::make_shared<MapDataset>(node, 1); }

std::shared_ptr<Dataset> MakeParallelMap(const DatasetNode& node) {
  return std::make_shared<MapDataset>(node, node.Tunable(1, -1, "num_parallel_calls"));
}

std::shared_ptr<Dataset> MakeMapAndBatch(const DatasetNode& node) {
  const auto map = std::make_shared<MapDataset>(node, node.Tunable(1, -2, "num_parallel_calls"), true);
  return Batched(node.spec(), map, node.AtLeast(1, -3, "batch_size"), node.Bool(-1));
}

// The elements that pass a test: all of them, or those before the first that fails.
class FilterDataset final : public Transformation {
 public:
  FilterDataset(const DatasetNode& node, bool stops)
      : Transformation(node), predicate_(node.Bind("predicate")), stops_(stops) {}

 private:
  IteratorPtr MakeIterator(const RunState& state) const override {
    return IteratorOf([this, input = input_->Iterate(state)](const RunState& state, Element& element) mutable {
      while (input->Next(state, element)) {
        if (predicate_.Scalar(state, element, DataType::kBool, "the predicate").scalar<bool>()) return true;
        if (stops_) input = EmptyIterator();
      }
      return false;
    });
  }

  BoundFunction predicate_;
  bool stops_;
};

std::shared_ptr<Dataset> MakeFilter(const DatasetNode& node) { return std::make_shared<FilterDataset>(node, false); }

std::shared_ptr<Dataset> MakeParallelFilter(const DatasetNode& node) {
  node.Tunable(1, -1, "num_parallel_calls");
  return MakeFilter(node);
}

std::shared_ptr<Dataset> MakeTakeWhile(const DatasetNode& node) { return std::make_shared<FilterDataset>(node, true); }

// The function takes a state and an element, and gives the next state and an element.
class ScanDataset final : public Transformation {
 public:
  explicit ScanDataset(const DatasetNode& node)
      : Transformation(node),
        initial_(node.Inputs(1, node.Length("Tstate"))),
        carried_{node.attrs().Types("Tstate"), {}},
        function_(node.Bind("f", 1 + node.Length("Tstate"))),
        preserves_cardinality_(node.Flag("preserve_cardinality")) {}

  int64_t Cardinality(const RunState& state, Effort effort) const override {
    return preserves_cardinality_ ? input_->Cardinality(state, effort) : kUnknown;
  }

 private:
  IteratorPtr MakeIterator(const RunState& state) const override {
    return IteratorOf(
        [this, input = input_->Iterate(state), carry = initial_](const RunState& state, Element& element) mutable {
          if (!input->Next(state, element)) return false;
          element.insert(element.begin(), carry.begin(), carry.end());
          std::optional<Element> results = CallOrEnd(function_, state, std::move(element), preserves_cardinality_);
          if (!results) return false;
          const size_t split = std::min(carry.size(), results->size());
          element.assign(std::move_iterator(results->begin() + split), std::move_iterator(results->end()));
          results->resize(split);
          carried_.Check(*results);
          spec().Check(element);
          carry = std::move(*results);
          return true;
        });
  }

  Element initial_;
  ElementSpec carried_;
  BoundFunction function_;
  bool preserves_cardinality_;
};

#define HEADRACE_MAP_ATTRS "f: func; Targuments: list(type) >= 0; " HEADRACE_SPEC_ATTRS

constexpr OpDef kMap = {.name = "MapDataset",
                        .summary = "Applies a function to each element of a dataset.",
                        .signature = "(input_dataset: variant, other_arguments: Targuments) -> (handle: variant)",
                        .attrs = HEADRACE_MAP_ATTRS
                        "; use_inter_op_parallelism: bool = true; preserve_cardinality: bool = false; "
                        "force_synchronous: bool = false" HEADRACE_METADATA_ATTR,
                        .traits = kMakesDataset,
                        .shape = ScalarShape,
                        .kernel = MakesBy<MakeMap>};

constexpr OpDef kParallelMap = {
    .name = "ParallelMapDatasetV2",
    .summary = "Applies a function to several elements of a dataset at once, and keeps their order.",
    .signature =
        "(input_dataset: variant, other_arguments: Targuments, num_parallel_calls: int64) -> (handle: variant)",
    .attrs = HEADRACE_MAP_ATTRS
    "; use_inter_op_parallelism: bool = true; deterministic: string = 'default'; preserve_cardinality: bool = false; "
    "use_unbounded_threadpool: bool = false" HEADRACE_METADATA_ATTR,
    .traits = kMakesDataset,
    .shape = LastAreScalars<1>,
    .kernel = MakesBy<MakeParallelMap>};

constexpr OpDef kMapAndBatch = {
    .name = "MapAndBatchDataset",
    .summary = "Applies a function to each element of a dataset, and batches the results.",
    .signature =
        "(input_dataset: variant, other_arguments: Targuments, batch_size: int64, num_parallel_calls: int64, "
        "drop_remainder: bool) -> (handle: variant)",
    .attrs = HEADRACE_MAP_ATTRS "; preserve_cardinality: bool = false" HEADRACE_METADATA_ATTR,
    .traits = kMakesDataset,
    .shape = LastAreScalars<3>,
    .kernel = MakesBy<MakeMapAndBatch>};

constexpr OpDef Tested(std::string_view name, std::string_view summary, Kernel (*kernel)(const KernelSetup&)) {
  return {.name = name,
          .summary = summary,
          .signature = kMap.signature,
          .attrs = "predicate: func; Targuments: list(type) >= 0; " HEADRACE_SPEC_ATTRS HEADRACE_METADATA_ATTR,
          .traits = kMakesDataset,
          .shape = ScalarShape,
          .kernel = kernel};
}

constexpr OpDef kFilter = Tested("FilterDataset", "The elements of a dataset that pass a test.", MakesBy<MakeFilter>);
constexpr OpDef kTakeWhile =
    Tested("TakeWhileDataset", "The elements of a dataset before the first that fails a test.", MakesBy<MakeTakeWhile>);

constexpr OpDef kScan = {
    .name = "ScanDataset",
    .summary = "Applies a function to each element of a dataset, and carries a state from one call to the next.",
    .signature = "(input_dataset: variant, initial_state: Tstate, other_arguments: Targuments) -> (handle: variant)",
    .attrs = "f: func; Tstate: list(type) >= 1; Targuments: list(type) >= 0; " HEADRACE_SPEC_ATTRS
             "; preserve_cardinality: bool = false; use_default_device: bool = true" HEADRACE_METADATA_ATTR,
    .traits = kMakesDataset,
    .shape = ScalarShape,
    .kernel = Makes<ScanDataset>};

constexpr std::array kOps = {
    kMap,
    Earlier(kMap, "ExperimentalMapDataset"),
    kParallelMap,
    Version(kParallelMap, "ParallelMapDataset",
            HEADRACE_MAP_ATTRS "; use_inter_op_parallelism: bool = true; sloppy: bool = false; "
                               "preserve_cardinality: bool = false" HEADRACE_METADATA_ATTR,
            "(input_dataset: variant, other_arguments: Targuments, num_parallel_calls: int32) -> (handle: variant)"),
    kMapAndBatch,
    Earlier(kMapAndBatch, "ExperimentalMapAndBatchDataset"),
    kFilter,
    OpDef{.name = "ParallelFilterDataset",
          .summary = kFilter.summary,
          .signature = kParallelMap.signature,
          .attrs =
              "predicate: func; deterministic: string = 'default'; Targuments: list(type) >= 0; " HEADRACE_SPEC_ATTRS
                  HEADRACE_METADATA_ATTR,
          .traits = kMakesDataset,
          .shape = LastAreScalars<1>,
          .kernel = MakesBy<MakeParallelFilter>},
    kTakeWhile,
    Earlier(kTakeWhile, "ExperimentalTakeWhileDataset"),
    kScan,
    Earlier(kScan, "ExperimentalScanDataset", "use_default_device"),
};

}  // namespace

OpTable MapDatasetOps() { return kOps; }

}  // namespace headrace
