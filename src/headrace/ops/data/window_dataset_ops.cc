#include <deque>
#include <map>

#include "headrace/ops/data/dataset_op.h"

// Datasets that gather elements into windows, by position or by key.
namespace headrace {
namespace {

// A window has `size` elements that are `stride` apart, and starts `shift` after the one before.
class Windows : public Transformation {
 public:
  Windows(const DatasetNode& node, bool drop_remainder)
      : Transformation(node),
        shift_(node.AtLeast(1, 2, "the window's shift")),
        stride_(node.AtLeast(1, 3, "the window's stride")),
        span_(CheckedAdd(CheckedMul(node.AtLeast(1, 1, "the window's size") - 1, stride_), 1)),
        drop_remainder_(drop_remainder) {}

  int64_t Cardinality(const RunState& state, Effort effort) const final {
    return FromInputCardinality(state, effort, [&](int64_t count) {
      if (!drop_remainder_) return CeilDiv(count, shift_);
      return count < span_ ? 0 : (count - span_) / shift_ + 1;
    });
  }

 private:
  virtual Element Join(std::span<const Element> elements) const = 0;

  IteratorPtr MakeIterator(const RunState& state) const final {
    return IteratorOf([this, input = input_->Iterate(state), buffer = std::deque<Fetched>()](const RunState& state,
                                                                                             Element& window) mutable {
      const auto fetch = [&] {
        std::optional<Fetched> next = Fetched::From(*input, state);
        if (!next) input = EmptyIterator();
        return next;
      };
      while (std::ssize(buffer) < span_) {
        std::optional<Fetched> next = fetch();
        if (!next) break;
        buffer.push_back(std::move(*next));
      }
      if (buffer.empty() || (drop_remainder_ && std::ssize(buffer) < span_)) return false;
      // An error fails the windows that hold its element, and no others.
      std::vector<Element> elements;
      std::exception_ptr error;
      for (size_t i = 0; i < buffer.size() && !error; i += stride_) {
        elements.push_back(buffer[i].element);
        error = buffer[i].error;
      }
      for (int64_t i = std::ssize(buffer); i < shift_ && fetch();) ++i;
      buffer.erase(buffer.begin(), buffer.begin() + std::min(shift_, std::ssize(buffer)));
      if (error) std::rethrow_exception(error);
      window = Join(elements);
      return true;
    });
  }

  int64_t shift_;
  int64_t stride_;
  int64_t span_;
  bool drop_remainder_;
};

// Each component of a window is a dataset.
class WindowDataset final : public Windows {
 public:
  explicit WindowDataset(const DatasetNode& node) : Windows(node, node.Bool(4)) {}

 private:
  Element Join(std::span<const Element> elements) const override {
    const ElementSpec& all = input_->spec();
    for (const Element& element : elements) ElementSpec{all.types, {}}.Check(element);
    Element window;
    for (size_t c = 0; c < all.types.size(); ++c) {
      std::vector<Element> parts;
      parts.reserve(elements.size());
      for (const Element& element : elements) parts.push_back({element[c]});
      const PartialShape shape = c < all.shapes.size() ? all.shapes[c] : PartialShape();
      window.push_back(TensorOf(DatasetOf({{all.types[c]}, {shape}}, std::move(parts))));
    }
    return window;
  }
};

class SlidingWindowDataset final : public Windows {
 public:
  explicit SlidingWindowDataset(const DatasetNode& node)
      : Windows(node, !node.attrs().Has("drop_remainder") || node.Flag("drop_remainder")) {}

 private:
  Element Join(std::span<const Element> elements) const override { return Stack(elements); }
};

// Binds the functions of a node whose captures follow each other.
class FunctionBinder {
 public:
  explicit FunctionBinder(const DatasetNode& node) : node_(node) {}

  BoundFunction Next(std::string_view function) {
    const std::string types = StrCat("T", function, "_other_arguments");
    return node_.Bind(function, std::exchange(first_, first_ + node_.Length(types)), types);
  }

 private:
  const DatasetNode& node_;
  int first_ = 1;
};

int64_t KeyOf(const BoundFunction& key_function, const RunState& state, const Element& element) {
  return key_function.Scalar(state, element, DataType::kInt64, "key_func").scalar<int64_t>();
}

// A key's window is reduced as soon as it is full. At the end the others are, in the order of their keys.
class GroupByWindowDataset final : public Transformation {
 public:
  explicit GroupByWindowDataset(const DatasetNode& node) : GroupByWindowDataset(node, FunctionBinder(node)) {}

  int64_t Cardinality(const RunState& state, Effort effort) const override {
    return input_->Cardinality(state, effort) == kInfinite ? kInfinite : kUnknown;
  }

 private:
  GroupByWindowDataset(const DatasetNode& node, FunctionBinder functions)
      : Transformation(node),
        key_(functions.Next("key_func")),
        reduce_(functions.Next("reduce_func")),
        window_size_(functions.Next("window_size_func")) {}

  class Iterator final : public DatasetIterator {
   public:
    Iterator(const GroupByWindowDataset& dataset, IteratorPtr input) : dataset_(dataset), input_(std::move(input)) {}

    bool Next(const RunState& state, Element& element) override {
      while (!reduced_->Next(state, element)) {
        const std::optional<int64_t> key = FillWindow(state);
        if (!key) return false;
        const auto window = DatasetOf(dataset_.input_->spec(), std::move(windows_.extract(*key).mapped()));
        reduced_ = dataset_.reduce_.MakeDataset(state, {Tensor::Scalar(*key), TensorOf(window)})->Iterate(state);
      }
      return true;
    }

   private:
    // Returns the key of the next window to reduce.
    std::optional<int64_t> FillWindow(const RunState& state) {
      for (Element element; input_->Next(state, element);) {
        const int64_t key = KeyOf(dataset_.key_, state, element);
        const int64_t size = SizeOfWindow(state, key);
        std::vector<Element>& window = windows_[key];
        window.push_back(std::exchange(element, {}));
        if (std::ssize(window) == size) return key;
      }
      input_ = EmptyIterator();
      if (windows_.empty()) return std::nullopt;
      return windows_.begin()->first;
    }

    int64_t SizeOfWindow(const RunState& state, int64_t key) {
      if (const auto known = sizes_.find(key); known != sizes_.end()) return known->second;
      const int64_t size =
          dataset_.window_size_.Scalar(state, {Tensor::Scalar(key)}, DataType::kInt64, "window_size_func").IntAt(0);
      if (size <= 0)
        throw InvalidArgument("the window of key ", key, " has the size ", size, ", which is not positive");
      return sizes_[key] = size;
    }

    const GroupByWindowDataset& dataset_;
    IteratorPtr input_;
    IteratorPtr reduced_ = EmptyIterator();
    std::map<int64_t, std::vector<Element>> windows_;
    std::map<int64_t, int64_t> sizes_;
  };

  IteratorPtr MakeIterator(const RunState& state) const override {
    return std::make_unique<Iterator>(*this, input_->Iterate(state));
  }

  BoundFunction key_;
  BoundFunction reduce_;
  BoundFunction window_size_;
};

// Folds the elements of each key, and gives the results in the order of the keys.
class GroupByReducerDataset final : public Transformation {
 public:
  explicit GroupByReducerDataset(const DatasetNode& node) : GroupByReducerDataset(node, FunctionBinder(node)) {}

 private:
  GroupByReducerDataset(const DatasetNode& node, FunctionBinder functions)
      : Transformation(node),
        key_(functions.Next("key_func")),
        init_(functions.Next("init_func")),
        reduce_(functions.Next("reduce_func")),
        finalize_(functions.Next("finalize_func")) {}

  IteratorPtr MakeIterator(const RunState& state) const override {
    return IteratorOf([this, input = input_->Iterate(state), totals = std::map<int64_t, Element>()](
                          const RunState& state, Element& element) mutable {
      while (input->Next(state, element)) {
        const int64_t key = KeyOf(key_, state, element);
        if (!totals.contains(key)) totals.emplace(key, init_(state, {Tensor::Scalar(key)}));
        Element& total = totals[key];
        element.insert(element.begin(), total.begin(), total.end());
        total = reduce_(state, std::exchange(element, {}));
      }
      input = EmptyIterator();
      if (totals.empty()) return false;
      element = finalize_(state, std::move(totals.extract(totals.begin()).mapped()));
      return true;
    });
  }

  BoundFunction key_;
  BoundFunction init_;
  BoundFunction reduce_;
  BoundFunction finalize_;
};

constexpr OpDef kSlidingWindow = {
    .name = "SlidingWindowDataset",
    .summary = "Stacks the elements under a sliding window.",
    .signature =
        "(input_dataset: variant, window_size: int64, window_shift: int64, window_stride: int64) -> (handle: variant)",
    .attrs = "drop_remainder: bool = true; " HEADRACE_SPEC_ATTRS,
    .traits = kMakesDataset,
    .shape = AllAreScalars,
    .kernel = Makes<SlidingWindowDataset>};

constexpr OpDef kGroupByWindow = {
    .name = "GroupByWindowDataset",
    .summary = "Gathers elements into windows by key, and joins the datasets that a function makes of those.",
    .signature =
        "(input_dataset: variant, key_func_other_arguments: Tkey_func_other_arguments, reduce_func_other_arguments: "
        "Treduce_func_other_arguments, window_size_func_other_arguments: Twindow_size_func_other_arguments) -> "
        "(handle: variant)",
    .attrs =
        "key_func: func; reduce_func: func; window_size_func: func; Tkey_func_other_arguments: list(type) >= 0; "
        "Treduce_func_other_arguments: list(type) >= 0; Twindow_size_func_other_arguments: list(type) >= "
        "0; " HEADRACE_SPEC_ATTRS HEADRACE_METADATA_ATTR,
    .traits = kMakesDataset,
    .shape = ScalarShape,
    .kernel = Makes<GroupByWindowDataset>};

constexpr OpDef kGroupByReducer = {
    .name = "GroupByReducerDataset",
    .summary = "Folds the elements of each key into one.",
    .signature =
        "(input_dataset: variant, key_func_other_arguments: Tkey_func_other_arguments, init_func_other_arguments: "
        "Tinit_func_other_arguments, reduce_func_other_arguments: Treduce_func_other_arguments, "
        "finalize_func_other_arguments: Tfinalize_func_other_arguments) -> (handle: variant)",
    .attrs =
        "key_func: func; init_func: func; reduce_func: func; finalize_func: func; Tkey_func_other_arguments: "
        "list(type) >= 0; Tinit_func_other_arguments: list(type) >= 0; Treduce_func_other_arguments: list(type) >= 0; "
        "Tfinalize_func_other_arguments: list(type) >= 0; " HEADRACE_SPEC_ATTRS,
    .traits = kMakesDataset,
    .shape = ScalarShape,
    .kernel = Makes<GroupByReducerDataset>};

constexpr std::array kOps = {
    OpDef{.name = "WindowDataset",
          .summary = "A dataset of the datasets under a sliding window.",
          .signature = "(input_dataset: variant, size: int64, shift: int64, stride: int64, drop_remainder: bool) -> "
                       "(handle: variant)",
          .attrs = HEADRACE_SPEC_ATTRS HEADRACE_METADATA_ATTR,
          .traits = kMakesDataset,
          .shape = AllAreScalars,
          .kernel = Makes<WindowDataset>},
    kSlidingWindow,
    Version(kSlidingWindow, "ExperimentalSlidingWindowDataset", HEADRACE_SPEC_ATTRS),
    kGroupByWindow,
    Earlier(kGroupByWindow, "ExperimentalGroupByWindowDataset"),
    kGroupByReducer,
    Earlier(kGroupByReducer, "ExperimentalGroupByReducerDataset"),
};

}  // namespace

OpTable WindowDatasetOps() { return kOps; }

}  // namespace headrace
