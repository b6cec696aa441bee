#include <atomic>

#include "absl/container/flat_hash_map.h"
#include "headrace/base/mutex.h"
#include "headrace/base/parallel.h"
#include "headrace/ops/lookup/table.h"
#include "headrace/tensor/index_view.h"
#include "headrace/tensor/tensor_text.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

constexpr double kCyclesPerLookup = 40;

// Key is std::string_view, or int64_t for every integer type.
template <class Key>
class StaticTable final : public Table {
 public:
  using Table::Table;

  int64_t size() const override { return is_filled_.load(std::memory_order_acquire) ? std::ssize(rows_) : 0; }

  void Find(const Tensor& keys, const Tensor& fallback, Tensor& values) const override {
    if (!is_filled_.load(std::memory_order_acquire))
      throw FailedPrecondition("the table is used before it is initialized");
    if (fallback.size() != 1)
      throw InvalidArgument("the default must be a scalar, but has the shape ", fallback.shape());
    WithKeys(keys, [&](std::span<const Key> wanted) {
      DispatchSize(values.element_size(), [&]<class T>() {
        const T* stored = values_.values<T>().data();
        const T* missing = fallback.values<T>().data();
        T* found = values.values<T>().data();
        ParallelFor(keys.size(), kCyclesPerLookup, [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) {
            const auto entry = rows_.find(wanted[i]);
            found[i] = *(entry == rows_.end() ? missing : stored + entry->second);
          }
        });
      });
    });
    values.Keep(std::array{&values_, &fallback});
  }

  void Import(const Tensor& keys, const Tensor& values) override {
    if (keys.shape() != values.shape()) {
      throw InvalidArgument("the keys have the shape ", keys.shape(), ", but the values ", values.shape());
    }
    const Lock lock(mutex_);
    if (is_filled_.load()) {
      // Initializing twice with the same data is common, and harmless.
      if (Identical(keys, keys_) && Identical(values, values_)) return;
      throw FailedPrecondition("the table is already initialized with other data");
    }
    keys_ = keys;
    values_ = values;
    rows_.clear();
    rows_.reserve(keys.size());
    WithKeys(keys_, [&](std::span<const Key> given) {
      for (int64_t i = 0; i < keys.size(); ++i) {
        const int64_t row = rows_.emplace(given[i], i).first->second;
        if (row == i || Identical(values_.View({}, row), values_.View({}, i))) continue;
        throw FailedPrecondition("the key ", ElementsToString(keys_.View({}, i), 1), " is given two different values");
      }
    });
    is_filled_.store(true, std::memory_order_release);
  }

 private:
  template <class Use>
  static void WithKeys(const Tensor& keys, const Use& use) {
    if constexpr (std::is_same_v<Key, int64_t>) {
      use(IndexView(keys).span());
    } else {
      use(keys.values<Key>());
    }
  }

  Mutex mutex_;
  std::atomic<bool> is_filled_{false};
  Tensor keys_;
  Tensor values_;
  absl::flat_hash_map<Key, int64_t> rows_;
};

}  // namespace

std::shared_ptr<Table> MakeStaticTable(DataType key_type, DataType value_type) {
  if (key_type == DataType::kString) return std::make_shared<StaticTable<std::string_view>>(key_type, value_type);
  if (IsInteger(key_type)) return std::make_shared<StaticTable<int64_t>>(key_type, value_type);
  throw InvalidArgument("a table's keys cannot be ", key_type);
}

}  // namespace headrace
