#include <bit>
#include <cmath>

#include "headrace/graph/rewriter.h"
#include "headrace/ops/op.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

// An element of any real type, as a number that sorts as it does. A NaN is above all others.
template <class T>
uint64_t KeyOf(T value) {
  constexpr uint64_t kTop = uint64_t{1} << 63;
  if constexpr (std::is_floating_point_v<T>) {
    // Adding zero makes the two zeros one.
    const auto bits = std::bit_cast<int64_t>(static_cast<double>(value) + 0.0);
    return std::isnan(value) ? UINT64_MAX : static_cast<uint64_t>(bits) ^ (static_cast<uint64_t>(bits >> 63) | kTop);
  } else {
    return static_cast<uint64_t>(value) ^ (std::is_signed_v<T> ? kTop : 0);
  }
}

// Entries sort from the largest element down, and equal ones by their place.
struct Entry {
  uint64_t key;
  int64_t place;

  bool operator<(const Entry& other) const { return key != other.key ? key > other.key : place < other.place; }
};

// The best k of the entries that are offered in order of place.
class Leaders {
 public:
  Leaders(int64_t k, int64_t length) : k_(k), entries_(k <= kFew ? k : std::min(length, 2 * k)) {}

  // Returns the place of an element that any later one must beat, or -1 if there is nothing new to say of that.
  int64_t Offer(Entry entry) {
    if (k_ <= kFew) return Insert(entry);
    entries_[size_++] = entry;
    if (size_ < 2 * k_) return -1;
    DropLosers();
    return entries_[k_ - 1].place;
  }

  // Writes the places from the best down, and starts afresh.
  void Take(int64_t* places) {
    if (k_ > kFew) {
      DropLosers();
      std::sort(entries_.begin(), entries_.begin() + k_);
    }
    for (int64_t i = 0; i < k_; ++i) places[i] = entries_[i].place;
    size_ = 0;
  }

 private:
  // So few are kept in order. More are piled up, and halved whenever there are twice too many.
  static constexpr int64_t kFew = 32;

  int64_t Insert(Entry entry) {
    if (size_ == k_ && entry.key <= entries_[k_ - 1].key) return -1;
    size_ = std::min(size_ + 1, k_);
    int64_t at = size_ - 1;
    for (; at > 0 && entries_[at - 1].key < entry.key; --at) entries_[at] = entries_[at - 1];
    entries_[at] = entry;
    return size_ == k_ ? entries_[k_ - 1].place : -1;
  }

  void DropLosers() {
    if (size_ > k_) std::nth_element(entries_.begin(), entries_.begin() + k_ - 1, entries_.begin() + size_);
    size_ = k_;
  }

  int64_t k_;
  Scratch<Entry> entries_;
  int64_t size_ = 0;
};

template <class T>
void OfferRow(const T* row, int64_t length, Leaders& leaders) {
  int64_t i = 0;
  int64_t last = -1;
  for (; i < length && last < 0; ++i) last = leaders.Offer({KeyOf(row[i]), i});
  if (last < 0) return;
  T bar = row[last];
  // Soon most blocks have nothing above the bar, which vector code can tell.
  constexpr int kBlock = 16;
  for (; i < length; i += kBlock) {
    if (i + kBlock <= length) {
      int below = 0;
      for (int j = 0; j < kBlock; ++j) below += row[i + j] <= bar ? 1 : 0;
      if (below == kBlock) continue;
    }
    for (int64_t j = i; j < std::min(length, i + kBlock); ++j) {
      if (row[j] <= bar) continue;
      last = leaders.Offer({KeyOf(row[j]), j});
      if (last >= 0) bar = row[last];
    }
  }
}

// Fills `out` with the elements at `places` in each of the rows [begin, end) of `in`, `each` for a row.
void PickFromRows(const Tensor& in, const int64_t* places, int64_t each, int64_t begin, int64_t end, Tensor& out) {
  DispatchSize(in.element_size(), [&]<class T>() {
    T* to = out.values<T>().data();
    for (int64_t row = begin; row < end; ++row) {
      const T* from = in.values<T>().data() + row * in.shape().back();
      for (int64_t i = row * each; i < (row + 1) * each; ++i) to[i] = from[places[i]];
    }
  });
}

void TopShape(ShapeContext& c, Dim k) {
  const PartialShape input = c.InputOfMinRank(0, 1);
  if (k.known() && (k.value() < 0 || (input.back().known() && k.value() > input.back().value()))) {
    throw InvalidArgument("k is ", k, ", but the last axis has ", input.back(), " elements");
  }
  c.MixesAlong(input.back());
  c.SetOutputs(input.With(input.rank() - 1, k));
}

void TopKV2Shape(ShapeContext& c) {
  c.InputOfRank(1, 0);
  TopShape(c, c.InputScalar(1));
}

void RunTopK(RunContext& run) {
  const Tensor& in = run.Input(0);
  Tensor& values = run.Output(0);
  if (values.size() == 0) return;
  const int64_t length = in.shape().back();
  const int64_t k = values.shape().back();
  const DataType index_type = run.output_type(1);
  if (index_type != DataType::kInt64 && length > (index_type == DataType::kInt16 ? INT16_MAX : INT32_MAX)) {
    throw InvalidArgument("the last axis has ", length, " elements, which is too many for ", index_type);
  }
  const Scratch<int64_t> places(values.size());
  ParallelFor(values.size() / k, static_cast<double>(length + 200 * k), [&](int64_t begin, int64_t end) {
    Leaders leaders(k, length);
    for (int64_t row = begin; row < end; ++row) {
      Dispatch(kReals, in.dtype(), [&]<class T>() { OfferRow(in.values<T>().data() + row * length, length, leaders); });
      leaders.Take(&places[row * k]);
    }
    PickFromRows(in, places.data(), k, begin, end, values);
  });
  StoreIndices(places, run.Output(1));
}

void NthElementShape(ShapeContext& c) {
  const PartialShape input = c.InputOfMinRank(0, 1);
  c.InputOfRank(1, 0);
  const Dim n = c.InputScalar(1);
  if (n.known() && (n.value() < 0 || (input.back().known() && n.value() >= input.back().value()))) {
    throw InvalidArgument("n is ", n, ", but the last axis has ", input.back(), " elements");
  }
  c.MixesAlong(input.back());
  c.SetOutput(0, input.Sub(0, input.rank() - 1));
}

Kernel MakeNthElement(const KernelSetup& setup) {
  return [reverse = setup.attrs().Bool("reverse")](RunContext& run) {
    const Tensor& in = run.Input(0);
    const int64_t length = in.shape().back();
    const int64_t rank = reverse ? run.Input(1).IntAt(0) : length - 1 - run.Input(1).IntAt(0);
    const Scratch<int64_t> places(run.Output(0).size());
    ParallelFor(run.Output(0).size(), 20 * static_cast<double>(length), [&](int64_t begin, int64_t end) {
      const Scratch<Entry> entries(length);
      for (int64_t row = begin; row < end; ++row) {
        Dispatch(kReals, in.dtype(), [&]<class T>() {
          const T* values = in.values<T>().data() + row * length;
          for (int64_t i = 0; i < length; ++i) entries[i] = {KeyOf(values[i]), i};
        });
        std::nth_element(entries.begin(), entries.begin() + rank, entries.end());
        places[row] = entries[rank].place;
      }
      PickFromRows(in, places.data(), 1, begin, end, run.Output(0));
    });
  };
}

void InTopKShape(ShapeContext& c) {
  if (c.num_inputs() > 2) c.InputOfRank(2, 0);
  c.SetOutput(0, {c.SameDim(c.InputOfRank(0, 2)[0], c.InputOfRank(1, 1)[0], "batch size")});
}

// Ties count in the target's favour. A row with a NaN or an infinity is a miss, and so is an unknown class.
bool IsInTopK(std::span<const float> row, int64_t target, int64_t k) {
  if (target < 0 || target >= std::ssize(row)) return false;
  int64_t better = 0;
  for (const float score : row) {
    if (!std::isfinite(score)) return false;
    better += score > row[target] ? 1 : 0;
  }
  return better < k;
}

Kernel MakeInTopK(const KernelSetup& setup) {
  return [fixed_k = setup.num_inputs() > 2 ? 0 : setup.attrs().Int("k")](RunContext& run) {
    const int64_t k = run.num_inputs() > 2 ? run.Input(2).IntAt(0) : fixed_k;
    const int64_t classes = run.Input(0).dim(1);
    const IndexView targets = run.InputIndices(1);
    ParallelFor(targets.size(), 2 * static_cast<double>(classes), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        run.Output<bool>(0)[i] = IsInTopK(run.Input<float>(0).subspan(i * classes, classes), targets[i], k);
      }
    });
  };
}

constexpr Trait kTraits = Trait::kPure | Trait::kRowWise;

constexpr std::array kOps = {
    OpDef{.name = "TopK",
          .summary = "The k largest elements along the last axis, and their places.",
          .signature = "(input: T) -> (values: T, indices: int32)",
          .attrs = "k: int >= 0; sorted: bool = true; T: {realnumbertype}",
          .traits = kTraits,
          .shape = [](ShapeContext& c) { TopShape(c, c.attrs().Int("k")); },
          .kernel = Plain<RunTopK>,
          .lower = ComputeNarrowFloatsAsFloat},
    OpDef{.name = "TopKV2",
          .summary = "The k largest elements along the last axis, and their places.",
          .signature = "(input: T, k: Tk) -> (values: T, indices: index_type)",
          .attrs = "sorted: bool = true; T: {realnumbertype}; Tk: {int16, int32, int64} = int32; "
                   "index_type: {int16, int32, int64} = int32",
          .traits = kTraits,
          .shape = TopKV2Shape,
          .kernel = Plain<RunTopK>,
          .lower = ComputeNarrowFloatsAsFloat},
    OpDef{.name = "NthElement",
          .summary = "The element that sorting along the last axis would put in place n.",
          .signature = "(input: T, n: int32) -> (values: T)",
          .attrs = "reverse: bool = false; T: {realnumbertype}",
          .traits = kTraits,
          .shape = NthElementShape,
          .kernel = MakeNthElement,
          .lower = ComputeNarrowFloatsAsFloat},
    OpDef{.name = "InTopK",
          .summary = "Whether each target is among the k best predictions of its row.",
          .signature = "(predictions: float, targets: T) -> (precision: bool)",
          .attrs = "k: int; T: {int32, int64} = int32",
          .traits = kTraits,
          .shape = InTopKShape,
          .kernel = MakeInTopK},
    OpDef{.name = "InTopKV2",
          .summary = "Whether each target is among the k best predictions of its row.",
          .signature = "(predictions: float, targets: T, k: T) -> (precision: bool)",
          .attrs = "T: {int32, int64} = int32",
          .traits = kTraits,
          .shape = InTopKShape,
          .kernel = MakeInTopK},
};

}  // namespace

OpTable TopKOps() { return kOps; }

}  // namespace headrace
