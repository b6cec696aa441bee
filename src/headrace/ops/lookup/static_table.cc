#include <atomic>

#include "headrace/base/mutex.h"
#include "headrace/base/parallel.h"
#include "headrace/ops/lookup/key_index.h"
#include "headrace/ops/lookup/table.h"
#include "headrace/tensor/tensor_text.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

constexpr double kCyclesPerLookup = 16;

// Calls visit(i, position) for the elements [begin, end) of `keys`.
template <class Visit>
void VisitPositions(const KeyIndex& index, const Tensor& keys, int64_t begin, int64_t end, const Visit& visit) {
  std::array<int32_t, KeyIndex::kBatch> positions;
  for (int64_t first = begin; first < end; first += KeyIndex::kBatch) {
    const int64_t count = std::min(KeyIndex::kBatch, end - first);
    index.Find(keys, first, std::span(positions).first(count));
    for (int64_t i = 0; i < count; ++i) visit(first + i, positions[i]);
  }
}

class StaticTable final : public Table {
 public:
  using Table::Table;

  bool is_mutable() const override { return false; }
  int64_t size() const override { return is_filled() ? size_ : 0; }

  // Only the fallback's first element counts, as in TensorFlow.
  void Find(const Tensor& keys, const Tensor& fallback, Tensor& values) const override {
    if (!is_filled()) throw FailedPrecondition("the table is used before it is initialized");
    DispatchSize(values.element_size(), [&]<class T>() {
      const std::array<const T*, 2> sources = {values_.values<T>().data(), fallback.values<T>().data()};
      T* found = values.values<T>().data();
      ParallelFor(keys.size(), kCyclesPerLookup, [&](int64_t begin, int64_t end) {
        VisitPositions(*index_, keys, begin, end, [sources, found](int64_t i, int32_t position) {
          found[i] = sources[position < 0 ? 1 : 0][std::max(position, 0)];
        });
      });
    });
    values.Keep(std::array{&values_, &fallback});
  }

  void Import(const Tensor& keys, const Tensor& values) override {
    CheckValuePerKey(keys, values);
    if (keys.size() == 0) throw InvalidArgument("a static table cannot be filled with no keys");
    const Lock lock(mutex_);
    if (is_filled()) {
      // Initializing twice is common. TensorFlow compares only the number of keys, and keeps what it has.
      if (keys.size() == size_ || keys.size() == values_.size()) return;
      throw FailedPrecondition("the table is already initialized with other data");
    }
    index_ = std::make_unique<KeyIndex>(keys);
    values_ = values;
    size_ = 0;
    VisitPositions(*index_, keys, 0, keys.size(), [&](int64_t i, int32_t position) {
      size_ += position == i ? 1 : 0;
      if (position == i || Identical(values.View({}, position), values.View({}, i))) return;
      throw FailedPrecondition("the key ", ElementsToString(keys.View({}, i), 1), " is given two different values");
    });
    is_filled_.store(true, std::memory_order_release);
  }

  std::pair<Tensor, Tensor> Export() const override {
    if (!is_filled()) throw Error(Code::kAborted, "the table is exported before it is initialized");
    const Tensor& all_keys = index_->keys();
    Tensor keys(all_keys.dtype(), {size_});
    Tensor values(values_.dtype(), {size_});
    int64_t row = 0;
    VisitPositions(*index_, all_keys, 0, all_keys.size(), [&](int64_t i, int32_t position) {
      if (position != i) return;
      keys.CopyFrom(all_keys.View({}, i), row);
      values.CopyFrom(values_.View({}, i), row++);
    });
    keys.Keep(all_keys);
    values.Keep(values_);
    return {std::move(keys), std::move(values)};
  }

 private:
  bool is_filled() const { return is_filled_.load(std::memory_order_acquire); }

  Mutex mutex_;
  std::atomic<bool> is_filled_{false};
  std::unique_ptr<KeyIndex> index_;
  Tensor values_;
  int64_t size_ = 0;  // Of distinct keys.
};

}  // namespace

std::shared_ptr<Table> MakeStaticTable(DataType key_type, DataType value_type) {
  if (!(kStrings + kIndexTypes).Contains(key_type)) {
    throw InvalidArgument("a static table's keys are ", key_type, ", but must be string, int32 or int64");
  }
  return std::make_shared<StaticTable>(Table::Layout{key_type, value_type});
}

}  // namespace headrace
