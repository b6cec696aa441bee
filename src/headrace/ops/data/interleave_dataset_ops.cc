#include "headrace/base/cpu_count.h"
#include "headrace/ops/data/dataset_op.h"

// Datasets that draw from several others in turn. The parallel versions give the order of the sequential one, which
// is among those that they allow.
namespace headrace {
namespace {

// Keeps `cycle` datasets open, each made by a function of one input element, and takes `block` elements from each.
class InterleaveDataset : public Transformation {
 public:
  // In TensorFlow's parallel versions, an error takes the turn of an element, and an endless input is taken to give
  // endless output.
  InterleaveDataset(const DatasetNode& node, int64_t cycle, int64_t block, bool is_parallel)
      : Transformation(node), function_(node.Bind("f")), cycle_(cycle), block_(block), is_parallel_(is_parallel) {}

  int64_t Cardinality(const RunState& state, Effort effort) const override {
    return is_parallel_ && input_->Cardinality(state, effort) == kInfinite ? kInfinite : kUnknown;
  }

 protected:
  BoundFunction function_;

 private:
  class Iterator final : public DatasetIterator {
   public:
    Iterator(const InterleaveDataset& dataset, IteratorPtr input) : dataset_(dataset), input_(std::move(input)) {}

    bool Next(const RunState& state, Element& element) override {
      try {
        if (!Draw(state, element)) return false;
      } catch (const Error&) {
        if (dataset_.is_parallel_) {
          if (!slots_[turn_]) Fill(EmptyIterator());
          CountElement();
        }
        throw;
      }
      CountElement();
      return true;
    }

   private:
    bool Draw(const RunState& state, Element& element) {
      while (input_ || open_ > 0) {
        if (turn_ == std::ssize(slots_)) slots_.emplace_back();
        if (slots_[turn_]) {
          if (slots_[turn_]->Next(state, element)) return true;
          slots_[turn_] = nullptr;
          --open_;
          EndTurn();
        } else if (!input_) {
          EndTurn();
        } else if (input_->Next(state, element)) {
          Fill(dataset_.function_.MakeDataset(state, std::move(element))->Iterate(state));
        } else {
          input_ = nullptr;
        }
      }
      return false;
    }

    void Fill(IteratorPtr iterator) {
      slots_[turn_] = std::move(iterator);
      ++open_;
    }

    void CountElement() {
      if (++taken_ == dataset_.block_) EndTurn();
    }

    void EndTurn() {
      taken_ = 0;
      if (++turn_ == (input_ ? dataset_.cycle_ : std::ssize(slots_))) turn_ = 0;
    }

    const InterleaveDataset& dataset_;
    IteratorPtr input_;               // Null once it has ended.
    std::vector<IteratorPtr> slots_;  // It grows to the cycle's length only if the input is that long.
    int64_t open_ = 0;
    int64_t turn_ = 0;
    int64_t taken_ = 0;
  };

  IteratorPtr MakeIterator(const RunState& state) const override {
    return std::make_unique<Iterator>(*this, input_->Iterate(state));
  }

  int64_t cycle_;
  int64_t block_;
  bool is_parallel_;
};

class FlatMapDataset final : public InterleaveDataset {
 public:
  explicit FlatMapDataset(const DatasetNode& node) : InterleaveDataset(node, 1, INT64_MAX, false) {}

  int64_t Cardinality(const RunState& state, Effort effort) const override {
    if (effort == Effort::kLow) return kUnknown;
    if (input_->Cardinality(state, effort) == kInfinite) return kInfinite;
    int64_t total = 0;
    const IteratorPtr input = input_->Iterate(state);
    for (Element element; input->Next(state, element);) {
      const int64_t size = function_.MakeDataset(state, std::exchange(element, {}))->Cardinality(state, effort);
      if (size < 0) return size;
      if (__builtin_add_overflow(total, size, &total)) return kUnknown;
    }
    return total;
  }
};

// The cycle's and the block's lengths come right after the function's captures in every version.
std::shared_ptr<Dataset> Interleave(const DatasetNode& node, int64_t default_cycle, bool is_parallel) {
  const int first = 1 + node.Length("Targuments");
  const int64_t cycle = node.Tunable(1, first, "cycle_length");
  return std::make_shared<InterleaveDataset>(node, cycle == kAutotune ? default_cycle : cycle,
                                             node.AtLeast(1, first + 1, "block_length"), is_parallel);
}

std::shared_ptr<Dataset> MakeInterleave(const DatasetNode& node) { return Interleave(node, AvailableCpus(), false); }

std::shared_ptr<Dataset> MakeParallelInterleave(const DatasetNode& node) {
  const int64_t calls = node.Tunable(1, -1, "num_parallel_calls");
  const int64_t cycle = node.Int(1 + node.Length("Targuments"));
  if (cycle != kAutotune && calls > cycle) {
    throw InvalidArgument("num_parallel_calls is ", calls, ", but must be at most cycle_length, which is ", cycle);
  }
  return Interleave(node, std::min<int64_t>(calls == kAutotune ? INT64_MAX : calls, AvailableCpus()), true);
}

std::shared_ptr<Dataset> MakeLegacyInterleave(const DatasetNode& node) {
  node.Tunable(1, -2, "buffer_output_elements");
  node.Tunable(0, -1, "prefetch_input_elements");
  return Interleave(node, AvailableCpus(), true);
}

// The first input's elements say which of the others to draw from.
class DirectedInterleaveDataset final : public Transformation {
 public:
  explicit DirectedInterleaveDataset(const DatasetNode& node)
      : Transformation(node), stops_on_empty_(node.Flag("stop_on_empty_dataset")) {
    Selectors().Check(input_->spec());
    for (int i = 1; i < node.num_inputs(); ++i) {
      const DatasetPtr& choice = choices_.emplace_back(node.Source(i));
      ElementSpec{choices_[0]->spec().types, {}}.Check(choice->spec());
    }
  }

  int64_t Cardinality(const RunState& state, Effort effort) const override {
    const auto is_endless = [&](const DatasetPtr& choice) { return choice->Cardinality(state, effort) == kInfinite; };
    return std::ranges::any_of(choices_, is_endless) ? kInfinite : kUnknown;
  }

 private:
  static ElementSpec Selectors() { return {{DataType::kInt64}, {PartialShape::Scalar()}}; }

  IteratorPtr MakeIterator(const RunState& state) const override {
    IteratorPtr selector = input_->Iterate(state);
    std::vector<IteratorPtr> choices;
    for (const DatasetPtr& choice : choices_) choices.push_back(choice->Iterate(state));
    return IteratorOf([this, selector = std::move(selector), choices = std::move(choices), open = choices_.size(),
                       selectors = Selectors()](const RunState& state, Element& element) mutable {
      while (open > 0 && selector->Next(state, element)) {
        selectors.Check(element);
        const auto index = element[0].scalar<int64_t>();
        if (index < 0 || index >= std::ssize(choices)) {
          throw InvalidArgument("the selector is ", index, ", but there are ", choices.size(), " datasets");
        }
        if (!choices[index]) continue;
        if (choices[index]->Next(state, element)) return true;
        choices[index] = nullptr;
        open = stops_on_empty_ ? 0 : open - 1;
      }
      return false;
    });
  }

  std::vector<DatasetPtr> choices_;
  bool stops_on_empty_;
};

#define HEADRACE_FUNCTION_ATTRS "f: func; Targuments: list(type) >= 0; " HEADRACE_SPEC_ATTRS
#define HEADRACE_INTERLEAVE(more)                                                                       \
  "(input_dataset: variant, other_arguments: Targuments, cycle_length: int64, block_length: int64" more \
  ") -> (handle: variant)"
#define HEADRACE_BUFFER_INPUTS ", buffer_output_elements: int64, prefetch_input_elements: int64"

constexpr std::string_view kPlainAttrs = HEADRACE_FUNCTION_ATTRS HEADRACE_METADATA_ATTR;
constexpr std::string_view kOrderedAttrs =
    "f: func; deterministic: string = 'default'; Targuments: list(type) >= 0; " HEADRACE_SPEC_ATTRS
        HEADRACE_METADATA_ATTR;

template <int kScalars, DatasetNode::Make kMake>
constexpr OpDef Interleaving(std::string_view name, std::string_view signature, std::string_view attrs) {
  return {.name = name,
          .summary = "Makes a dataset of each element, and draws from several of them in turn.",
          .signature = signature,
          .attrs = attrs,
          .traits = kMakesDataset,
          .shape = LastAreScalars<kScalars>,
          .kernel = MakesBy<kMake>};
}

constexpr OpDef kFirstParallel = Interleaving<5, MakeLegacyInterleave>(
    "ParallelInterleaveDataset", HEADRACE_INTERLEAVE(", sloppy: bool" HEADRACE_BUFFER_INPUTS), kPlainAttrs);

constexpr OpDef kDirected = {
    .name = "DirectedInterleaveDataset",
    .summary = "Draws from the datasets that another dataset's elements select.",
    .signature = "(selector_input_dataset: variant, data_input_datasets: N*variant) -> (handle: variant)",
    .attrs = HEADRACE_SPEC_ATTRS "; N: int >= 1; stop_on_empty_dataset: bool = false",
    .traits = kMakesDataset,
    .shape = AllAreScalars,
    .kernel = Makes<DirectedInterleaveDataset>};

constexpr std::array kOps = {
    OpDef{.name = "FlatMapDataset",
          .summary = "Makes a dataset of each element, and joins them.",
          .signature = "(input_dataset: variant, other_arguments: Targuments) -> (handle: variant)",
          .attrs = kPlainAttrs,
          .traits = kMakesDataset,
          .shape = ScalarShape,
          .kernel = Makes<FlatMapDataset>},
    Interleaving<2, MakeInterleave>("InterleaveDataset", HEADRACE_INTERLEAVE(""), kPlainAttrs),
    kFirstParallel,
    Earlier(kFirstParallel, "ExperimentalParallelInterleaveDataset"),
    Interleaving<4, MakeLegacyInterleave>("LegacyParallelInterleaveDatasetV2",
                                          HEADRACE_INTERLEAVE(HEADRACE_BUFFER_INPUTS), kOrderedAttrs),
    Interleaving<3, MakeParallelInterleave>("ParallelInterleaveDatasetV2",
                                            HEADRACE_INTERLEAVE(", num_parallel_calls: int64"),
                                            HEADRACE_FUNCTION_ATTRS "; sloppy: bool = false" HEADRACE_METADATA_ATTR),
    Interleaving<3, MakeParallelInterleave>("ParallelInterleaveDatasetV3",
                                            HEADRACE_INTERLEAVE(", num_parallel_calls: int64"), kOrderedAttrs),
    Interleaving<5, MakeParallelInterleave>("ParallelInterleaveDatasetV4",
                                            HEADRACE_INTERLEAVE(HEADRACE_BUFFER_INPUTS ", num_parallel_calls: int64"),
                                            kOrderedAttrs),
    kDirected,
    Earlier(kDirected, "ExperimentalDirectedInterleaveDataset", "stop_on_empty_dataset"),
};

}  // namespace

OpTable InterleaveDatasetOps() { return kOps; }

}  // namespace headrace
