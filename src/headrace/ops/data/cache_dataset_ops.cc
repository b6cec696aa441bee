#include <deque>
#include <filesystem>

#include "absl/strings/str_format.h"
#include "headrace/base/mutex.h"
#include "headrace/formats/checkpoint.h"
#include "headrace/formats/checkpoint_writer.h"
#include "headrace/ops/data/dataset_op.h"

namespace headrace {
namespace {

// The elements of the first pass that reached its end.
class MemoryCache final : public Object {
 public:
  static constexpr std::string_view kKind = "a dataset's cache";
  std::string_view kind() const override { return kKind; }

  // Null until it is filled.
  DatasetPtr Get() const {
    const Lock lock(mutex_);
    return elements_;
  }

  void Fill(DatasetPtr elements) {
    const Lock lock(mutex_);
    if (!elements_) elements_ = std::move(elements);
  }

 private:
  mutable Mutex mutex_;
  DatasetPtr elements_;
};

// A pass that finds the cache empty reads the input, and fills the cache if it gets to the end.
class CacheDataset : public Transformation {
 public:
  explicit CacheDataset(const DatasetNode& node) : Transformation(node) {}

  int64_t Cardinality(const RunState& state, Effort effort) const final { return input_->Cardinality(state, effort); }

 private:
  // Null if the cache is empty.
  virtual IteratorPtr ReadCache(const RunState& state) const = 0;
  virtual void FillCache(const RunState& state, std::vector<Element> elements) const = 0;

  IteratorPtr MakeIterator(const RunState& state) const final {
    if (IteratorPtr cached = ReadCache(state)) return cached;
    return IteratorOf([this, input = input_->Iterate(state), size = input_->Cardinality(state, Effort::kLow),
                       seen = std::optional(std::vector<Element>())](const RunState& state, Element& element) mutable {
      const bool found = input->Next(state, element);
      if (!seen) return found;
      if (found) seen->push_back(element);
      if (!found || std::ssize(*seen) == size) FillCache(state, *std::exchange(seen, std::nullopt));
      return found;
    });
  }
};

class MemoryCacheDataset final : public CacheDataset {
 public:
  explicit MemoryCacheDataset(const DatasetNode& node) : CacheDataset(node) {
    if (node.num_inputs() > 2) cache_ = SharedResource<MemoryCache>(node.Input(2));
    if (!cache_) cache_ = std::make_shared<MemoryCache>();
  }

  // The input need have neither random access nor an end: it is read as far as has been asked.
  Element At(const RunState& state, int64_t index) const override {
    if (index < 0) throw InvalidArgument("the index is ", index, ", which is negative");
    const Lock lock(mutex_);
    if (!reader_) reader_ = input_->Iterate(state);
    for (Element element; std::ssize(read_) <= index; read_.push_back(element)) {
      if (!reader_->Next(state, element)) {
        throw OutOfRange("the index is ", index, ", but there are ", read_.size(), " elements");
      }
    }
    return read_[index];
  }

 private:
  IteratorPtr ReadCache(const RunState& state) const override {
    const DatasetPtr cached = cache_->Get();
    return cached ? cached->Iterate(state) : nullptr;
  }

  void FillCache(const RunState& /*state*/, std::vector<Element> elements) const override {
    cache_->Fill(DatasetOf(spec(), std::move(elements)));
  }

  std::shared_ptr<MemoryCache> cache_;
  mutable Mutex mutex_;
  mutable IteratorPtr reader_;
  mutable std::vector<Element> read_;
};

// The cache is a checkpoint, as TensorFlow's is, so either can read the other's.
class FileCacheDataset final : public CacheDataset {
 public:
  explicit FileCacheDataset(const DatasetNode& node) : CacheDataset(node), prefix_(node.Text(1)) {}

 private:
  std::string KeyOf(size_t element, size_t component) const {
    const auto digits = static_cast<int>(StrCat(spec().types.size() - 1).size());
    return absl::StrFormat("%7d_%*d", element, digits, component);
  }

  IteratorPtr ReadCache(const RunState& state) const override {
    const std::string index = prefix_ + ".index";
    state.CheckAccess(Access::kRead, index);
    if (std::error_code ignored; !std::filesystem::exists(index, ignored)) return nullptr;
    // The reader opens its files as it needs them, on behalf of whichever run is asking.
    const auto asking = std::make_shared<const RunState*>(&state);
    const auto check = [asking](const std::string& path) { (*asking)->CheckAccess(Access::kRead, path); };
    return IteratorOf([this, asking, reader = std::make_unique<CheckpointReader>(prefix_, check), next = size_t{0}](
                          const RunState& state, Element& element) mutable {
      *asking = &state;
      if (!reader->Contains(KeyOf(next, 0))) return false;
      const size_t position = next++;
      element.clear();
      for (size_t c = 0; c < spec().types.size(); ++c) element.push_back(reader->Read(KeyOf(position, c), ""));
      return true;
    });
  }

  void FillCache(const RunState& state, std::vector<Element> elements) const override {
    std::deque<std::string> keys;
    std::vector<SavedTensor> tensors;
    for (size_t i = 0; i < elements.size(); ++i) {
      for (size_t c = 0; c < elements[i].size(); ++c) {
        tensors.push_back({keys.emplace_back(KeyOf(i, c)), "", &elements[i][c]});
      }
    }
    WriteCheckpoint(prefix_, tensors, [&](const std::string& path) { state.CheckAccess(Access::kWrite, path); });
  }

  std::string prefix_;
};

std::shared_ptr<Dataset> MakeCache(const DatasetNode& node) {
  if (node.Text(1).empty()) return std::make_shared<MemoryCacheDataset>(node);
  return std::make_shared<FileCacheDataset>(node);
}

void RunNewCache(RunContext& run) { SetNewResource(run, std::make_shared<MemoryCache>()); }

constexpr OpDef kCache = {.name = "CacheDataset",
                          .summary = "Keeps the elements of a dataset for later passes, in memory or in files.",
                          .signature = "(input_dataset: variant, filename: string) -> (handle: variant)",
                          .attrs = HEADRACE_SPEC_ATTRS HEADRACE_METADATA_ATTR,
                          .traits = kMakesStatefulDataset,
                          .shape = AllAreScalars,
                          .kernel = MakesBy<MakeCache>};

constexpr std::array kOps = {
    kCache,
    Version(kCache, "CacheDatasetV2", {},
            "(input_dataset: variant, filename: string, cache: resource) -> (handle: variant)"),
    OpDef{.name = "AnonymousMemoryCache",
          .summary = "A new cache for datasets to share.",
          .signature = "() -> (handle: resource, deleter: variant)",
          .traits = kMakesStatefulDataset,
          .shape = ScalarShape,
          .kernel = Plain<RunNewCache>},
    NoResource("DummyMemoryCache"),
    Release("DeleteMemoryCache"),
};

}  // namespace

OpTable CacheDatasetOps() { return kOps; }

}  // namespace headrace
