#include "absl/container/flat_hash_set.h"
#include "headrace/ops/data/combinators.h"
#include "headrace/ops/data/dataset_op.h"

// Datasets that pick, repeat and join the elements of others without looking inside them.
namespace headrace {
namespace {

class TakeDataset final : public Transformation {
 public:
  explicit TakeDataset(const DatasetNode& node) : Transformation(node), count_(node.Int(1)) {}

  int64_t Cardinality(const RunState& state, Effort effort) const override {
    const int64_t size = input_->Cardinality(state, effort);
    if (size == kUnknown || count_ < 0) return size;
    return size == kInfinite ? count_ : std::min(size, count_);
  }

  Element At(const RunState& state, int64_t index) const override {
    CheckIndex(state, index);
    return input_->At(state, index);
  }

 private:
  IteratorPtr MakeIterator(const RunState& state) const override {
    if (count_ == 0) return EmptyIterator();
    if (count_ < 0) return input_->Iterate(state);
    return IteratorOf([input = input_->Iterate(state), left = count_](const RunState& state, Element& element) mutable {
      if (left == 0 || !input->Next(state, element)) return false;
      --left;
      return true;
    });
  }

  int64_t count_;
};

// A negative count skips everything.
class SkipDataset final : public Transformation {
 public:
  explicit SkipDataset(const DatasetNode& node) : Transformation(node), count_(node.Int(1)) {}

  int64_t Cardinality(const RunState& state, Effort effort) const override {
    return FromInputCardinality(state, effort,
                                [&](int64_t size) { return count_ < 0 ? 0 : std::max<int64_t>(0, size - count_); });
  }

  Element At(const RunState& state, int64_t index) const override {
    CheckIndex(state, index);
    return input_->At(state, index + count_);
  }

 private:
  class Iterator final : public DatasetIterator {
   public:
    Iterator(IteratorPtr input, int64_t count) : input_(std::move(input)), to_skip_(count) {}

    bool Next(const RunState& state, Element& element) override { return Start(state) && input_->Next(state, element); }
    bool NextBatch(const RunState& state, int64_t count, Element& batch) override {
      return Start(state) && input_->NextBatch(state, count, batch);
    }

   private:
    bool Start(const RunState& state) {
      if (to_skip_ > 0 && !input_->Skip(state, to_skip_)) return false;
      to_skip_ = 0;
      return true;
    }

    IteratorPtr input_;
    int64_t to_skip_;
  };

  IteratorPtr MakeIterator(const RunState& state) const override {
    if (count_ < 0) return EmptyIterator();
    return std::make_unique<Iterator>(input_->Iterate(state), count_);
  }

  int64_t count_;
};

class RepeatDataset final : public Transformation {
 public:
  RepeatDataset(const DatasetPtr& input, int64_t count) : Transformation(input->spec(), input), count_(count) {}

  int64_t Cardinality(const RunState& state, Effort effort) const override {
    const int64_t size = input_->Cardinality(state, effort);
    if (size == 0 || count_ == 0) return 0;
    if (count_ < 0) return kInfinite;
    int64_t product = 0;
    return size < 0 ? size : __builtin_mul_overflow(size, count_, &product) ? kUnknown : product;
  }

  Element At(const RunState& state, int64_t index) const override {
    CheckIndex(state, index);
    return input_->At(state, index % input_->Cardinality(state, Effort::kModerate));
  }

 private:
  IteratorPtr MakeIterator(const RunState& state) const override {
    if (count_ == 0) return EmptyIterator();
    return IteratorOf([this, pass = input_->Iterate(state), passes = int64_t{1}, is_new = true](
                          const RunState& state, Element& element) mutable {
      while (pass) {
        if (pass->Next(state, element)) {
          is_new = false;
          return true;
        }
        pass = nullptr;
        // An empty pass ends a repetition that nothing else would.
        if (count_ < 0 ? is_new : passes++ == count_) break;
        pass = input_->Iterate(state);
        is_new = true;
      }
      return false;
    });
  }

  int64_t count_;
};

std::shared_ptr<Dataset> MakeRepeat(const DatasetNode& node) { return Repeated(node.Source(), node.Int(1)); }

class ShardDataset final : public Transformation {
 public:
  explicit ShardDataset(const DatasetNode& node)
      : Transformation(node),
        shards_(node.AtLeast(1, 1, "num_shards")),
        index_(node.AtLeast(0, 2, "index")),
        require_non_empty_(node.Flag("require_non_empty")) {
    if (index_ >= shards_) throw InvalidArgument("index is ", index_, ", but there are ", shards_, " shards");
  }

  int64_t Cardinality(const RunState& state, Effort effort) const override {
    return FromInputCardinality(state, effort,
                                [&](int64_t size) { return size / shards_ + (index_ < size % shards_ ? 1 : 0); });
  }

  Element At(const RunState& state, int64_t index) const override {
    CheckIndex(state, index);
    return input_->At(state, index_ + shards_ * index);
  }

 private:
  IteratorPtr MakeIterator(const RunState& state) const override {
    return IteratorOf([this, input = input_->Iterate(state), gap = index_, must_fill = require_non_empty_](
                          const RunState& state, Element& element) mutable {
      const bool found = input->Skip(state, std::exchange(gap, shards_ - 1)) && input->Next(state, element);
      if (!std::exchange(must_fill, false)) return found;
      if (!found || !input->Skip(state, shards_ - 1 - index_)) {
        throw InvalidArgument("the dataset has too few elements to give one to each of ", shards_, " shards");
      }
      gap = index_;
      return true;
    });
  }

  int64_t shards_;
  int64_t index_;
  bool require_non_empty_;
};

class ConcatenateDataset final : public Transformation {
 public:
  explicit ConcatenateDataset(const DatasetNode& node) : Transformation(node), second_(node.Source(1)) {
    if (input_->spec().types == second_->spec().types) return;
    throw InvalidArgument("cannot join a dataset of (", StrJoin(input_->spec().types), ") and one of (",
                          StrJoin(second_->spec().types), ")");
  }

  int64_t Cardinality(const RunState& state, Effort effort) const override {
    const int64_t first = input_->Cardinality(state, effort);
    const int64_t second = second_->Cardinality(state, effort);
    if (first == kInfinite || second == kInfinite) return kInfinite;
    return first == kUnknown || second == kUnknown || first > INT64_MAX - second ? kUnknown : first + second;
  }

  Element At(const RunState& state, int64_t index) const override {
    CheckIndex(state, index);
    const int64_t first = input_->Cardinality(state, Effort::kModerate);
    return index < first ? input_->At(state, index) : second_->At(state, index - first);
  }

 private:
  IteratorPtr MakeIterator(const RunState& state) const override {
    return IteratorOf(
        [this, input = input_->Iterate(state), is_first = true](const RunState& state, Element& element) mutable {
          if (input->Next(state, element)) return true;
          if (!is_first) return false;
          input = second_->Iterate(state);
          is_first = false;
          return input->Next(state, element);
        });
  }

  DatasetPtr second_;
};

class ZipDataset final : public Dataset {
 public:
  explicit ZipDataset(const DatasetNode& node) : Dataset(node.spec()) {
    for (int i = 0; i < node.num_inputs(); ++i) inputs_.push_back(node.Source(i));
  }

  int64_t Cardinality(const RunState& state, Effort effort) const override {
    int64_t least = kInfinite;
    for (const DatasetPtr& input : inputs_) {
      const int64_t size = input->Cardinality(state, effort);
      if (size == kUnknown) return kUnknown;
      if (size != kInfinite && (least == kInfinite || size < least)) least = size;
    }
    return least;
  }

  Element At(const RunState& state, int64_t index) const override {
    CheckIndex(state, index);
    Element element;
    for (const DatasetPtr& input : inputs_) std::ranges::move(input->At(state, index), std::back_inserter(element));
    return element;
  }

 private:
  IteratorPtr MakeIterator(const RunState& state) const override {
    std::vector<IteratorPtr> inputs;
    for (const DatasetPtr& input : inputs_) inputs.push_back(input->Iterate(state));
    return IteratorOf([inputs = std::move(inputs)](const RunState& state, Element& element) mutable {
      // Every input is asked, whatever the others gave, so that an error leaves them in step.
      Fetched zipped;
      bool ended = inputs.empty();
      for (const IteratorPtr& input : inputs) {
        std::optional<Fetched> part = Fetched::From(*input, state);
        if (part && !ended && !zipped.error) zipped.error = part->error;
        if (part) std::ranges::move(part->element, std::back_inserter(zipped.element));
        ended |= !part;
      }
      if (ended) inputs.clear();
      zipped.RethrowError();
      element = std::move(zipped.element);
      return !ended;
    });
  }

  std::vector<DatasetPtr> inputs_;
};

class IgnoreErrorsDataset final : public Transformation {
 public:
  explicit IgnoreErrorsDataset(const DatasetNode& node) : Transformation(node) {}

 private:
  IteratorPtr MakeIterator(const RunState& state) const override {
    return IteratorOf([input = input_->Iterate(state)](const RunState& state, Element& element) {
      while (true) {
        try {
          return input->Next(state, element);
        } catch (const LastingError&) {
          throw;
        } catch (const Error&) {
          continue;
        }
      }
    });
  }
};

class UniqueDataset final : public Transformation {
 public:
  explicit UniqueDataset(const DatasetNode& node) : Transformation(node) {
    const std::vector<DataType>& types = input_->spec().types;
    if (types.size() == 1 && (types[0] == DataType::kInt32 || types[0] == DataType::kInt64)) return;
    if (types.size() == 1 && types[0] == DataType::kString) return;
    throw InvalidArgument("unique takes one component of int32, int64 or string, but got (", StrJoin(types), ")");
  }

 private:
  static std::string KeyOf(const Tensor& tensor) {
    if (tensor.dtype() != DataType::kString) {
      return {reinterpret_cast<const char*>(tensor.bytes()), static_cast<size_t>(tensor.byte_size())};
    }
    std::string key;
    for (const std::string_view text : tensor.values<std::string_view>()) key += StrCat(text.size(), ':', text);
    return key;
  }

  IteratorPtr MakeIterator(const RunState& state) const override {
    return IteratorOf([this, input = input_->Iterate(state), seen = absl::flat_hash_set<std::string>()](
                          const RunState& state, Element& element) mutable {
      while (input->Next(state, element)) {
        input_->spec().Check(element);
        if (seen.insert(KeyOf(element[0])).second) return true;
      }
      return false;
    });
  }
};

class AssertCardinalityDataset final : public Transformation {
 public:
  explicit AssertCardinalityDataset(const DatasetNode& node) : Transformation(node), size_(node.Int(1)) {}

  int64_t Cardinality(const RunState& /*state*/, Effort /*effort*/) const override { return size_; }
  Element At(const RunState& state, int64_t index) const override { return input_->At(state, index); }

 private:
  IteratorPtr MakeIterator(const RunState& state) const override {
    return IteratorOf([this, input = input_->Iterate(state), count = int64_t{0}](const RunState& state,
                                                                                 Element& element) mutable {
      const bool found = input->Next(state, element);
      if (found ? ++count <= size_ || size_ == kInfinite : count == size_) return found;
      const Error error =
          FailedPrecondition("the dataset was said to have ", size_ == kInfinite ? StrCat("endless") : StrCat(size_),
                             " elements, but has ", found ? "at least " : "only ", count);
      throw LastingError(error);
    });
  }

  int64_t size_;
};

constexpr OpDef Counted(std::string_view name, std::string_view summary, Kernel (*kernel)(const KernelSetup&)) {
  return {.name = name,
          .summary = summary,
          .signature = "(input_dataset: variant, count: int64) -> (handle: variant)",
          .attrs = HEADRACE_SPEC_ATTRS HEADRACE_METADATA_ATTR,
          .traits = kMakesDataset,
          .shape = AllAreScalars,
          .kernel = kernel};
}

constexpr OpDef kIgnoreErrors = {.name = "IgnoreErrorsDataset",
                                 .summary = "A dataset without the elements that fail.",
                                 .signature = "(input_dataset: variant) -> (handle: variant)",
                                 .attrs = HEADRACE_SPEC_ATTRS "; log_warning: bool = false",
                                 .traits = kMakesDataset,
                                 .shape = AllAreScalars,
                                 .kernel = Makes<IgnoreErrorsDataset>};

constexpr OpDef kUnique = {.name = "UniqueDataset",
                           .summary = "A dataset without the elements that came before.",
                           .signature = "(input_dataset: variant) -> (handle: variant)",
                           .attrs = HEADRACE_SPEC_ATTRS HEADRACE_METADATA_ATTR,
                           .traits = kMakesDataset,
                           .shape = AllAreScalars,
                           .kernel = Makes<UniqueDataset>};

constexpr std::array kOps = {
    Counted("TakeDataset", "The first elements of a dataset.", Makes<TakeDataset>),
    Counted("SkipDataset", "A dataset without its first elements.", Makes<SkipDataset>),
    Counted("RepeatDataset", "A dataset several times over.", MakesBy<MakeRepeat>),
    OpDef{.name = "ShardDataset",
          .summary = "Every nth element of a dataset.",
          .signature = "(input_dataset: variant, num_shards: int64, index: int64) -> (handle: variant)",
          .attrs = "require_non_empty: bool = false; " HEADRACE_SPEC_ATTRS HEADRACE_METADATA_ATTR,
          .traits = kMakesDataset,
          .shape = AllAreScalars,
          .kernel = Makes<ShardDataset>},
    OpDef{.name = "ConcatenateDataset",
          .summary = "One dataset after another.",
          .signature = "(input_dataset: variant, another_dataset: variant) -> (handle: variant)",
          .attrs = HEADRACE_SPEC_ATTRS HEADRACE_METADATA_ATTR,
          .traits = kMakesDataset,
          .shape = AllAreScalars,
          .kernel = Makes<ConcatenateDataset>},
    OpDef{.name = "ZipDataset",
          .summary = "Datasets side by side, until the shortest ends.",
          .signature = "(input_datasets: N*variant) -> (handle: variant)",
          .attrs = HEADRACE_SPEC_ATTRS "; N: int >= 1" HEADRACE_METADATA_ATTR,
          .traits = kMakesDataset,
          .shape = AllAreScalars,
          .kernel = Makes<ZipDataset>},
    OpDef{.name = "AssertCardinalityDataset",
          .summary = "A dataset that fails unless it has a given number of elements.",
          .signature = "(input_dataset: variant, cardinality: int64) -> (handle: variant)",
          .attrs = HEADRACE_SPEC_ATTRS,
          .traits = kMakesDataset,
          .shape = AllAreScalars,
          .kernel = Makes<AssertCardinalityDataset>},
    kIgnoreErrors,
    Earlier(kIgnoreErrors, "ExperimentalIgnoreErrorsDataset"),
    kUnique,
    Earlier(kUnique, "ExperimentalUniqueDataset"),
};

}  // namespace

std::shared_ptr<Dataset> Repeated(DatasetPtr input, int64_t count) {
  return std::make_shared<RepeatDataset>(input, count);
}

OpTable SequenceDatasetOps() { return kOps; }

}  // namespace headrace
