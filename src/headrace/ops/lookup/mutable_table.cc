#include <bit>
#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "headrace/base/arithmetic.h"
#include "headrace/base/mutex.h"
#include "headrace/ops/lookup/table.h"
#include "headrace/ops/strings/hashes.h"
#include "headrace/tensor/string_writer.h"
#include "headrace/tensor/tensor_text.h"

namespace headrace {
namespace {

// Keys and values of every type and shape are kept as bytes. Strings, unless there is only one, follow their lengths.
class RowReader {
 public:
  RowReader(const Tensor& tensor, const Shape& row) : tensor_(tensor), width_(row.num_elements()) {}

  // Valid until the next call.
  std::string_view operator[](int64_t row) {
    if (tensor_.dtype() != DataType::kString) {
      const size_t size = width_ * tensor_.element_size();
      return {reinterpret_cast<const char*>(tensor_.bytes()) + row * size, size};
    }
    const auto strings = tensor_.values<std::string_view>().subspan(row * width_, width_);
    if (width_ == 1) return strings[0];
    joined_.clear();
    for (const std::string_view text : strings) {
      const size_t size = text.size();
      joined_.append(reinterpret_cast<const char*>(&size), sizeof(size)).append(text);
    }
    return joined_;
  }

 private:
  const Tensor& tensor_;
  int64_t width_;
  std::string joined_;
};

// The reverse. Objects need a Keep once all are in place.
class RowWriter {
 public:
  RowWriter(Tensor& tensor, const Shape& row) : tensor_(tensor), width_(row.num_elements()) {
    if (tensor.dtype() == DataType::kString) strings_.emplace(tensor);
  }

  void Set(int64_t row, std::string_view bytes) {
    if (!strings_) {
      bytes.copy(reinterpret_cast<char*>(tensor_.bytes()) + row * bytes.size(), bytes.size());
      return;
    }
    for (int64_t i = 0; i < width_; ++i) {
      size_t size = bytes.size();
      if (width_ > 1) bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&size), sizeof(size)));
      strings_->Set(row * width_ + i, bytes.substr(0, size));
      bytes.remove_prefix(size);
    }
  }

 private:
  Tensor& tensor_;
  int64_t width_;
  std::optional<StringWriter> strings_;
};

void KeepObjects(Tensor& tensor) {
  if (HoldsObjects(tensor.dtype())) tensor.Keep(tensor);
}

class MutableTable : public Table {
 public:
  using Table::Table;

  bool is_mutable() const override { return true; }

  int64_t size() const override {
    const Lock lock(mutex_);
    return std::ssize(entries_);
  }

  void Find(const Tensor& keys, const Tensor& fallback, Tensor& values) const override {
    CheckKeys(keys);
    RowReader wanted(keys, layout().key_shape);
    RowReader fallbacks(fallback, layout().value_shape);
    RowWriter found(values, layout().value_shape);
    const bool has_fallback_per_key = fallback.shape() != layout().value_shape;
    const Lock lock(mutex_);
    for (int64_t i = 0, count = CountOf(keys); i < count; ++i) {
      const auto entry = entries_.find(AsKey(wanted[i]));
      found.Set(i, entry != entries_.end() ? entry->second.bytes : fallbacks[has_fallback_per_key ? i : 0]);
    }
    KeepObjects(values);
  }

  void Insert(const Tensor& keys, const Tensor& values) override {
    CheckValuePerKey(keys, values);
    CheckKeys(keys);
    const Lock lock(mutex_);
    Put(keys, values);
  }

  void Remove(const Tensor& keys) override {
    ShapeOfValues(keys.shape());
    CheckKeys(keys);
    RowReader gone(keys, layout().key_shape);
    const Lock lock(mutex_);
    for (int64_t i = 0, count = CountOf(keys); i < count; ++i) entries_.erase(AsKey(gone[i]));
  }

  void Import(const Tensor& keys, const Tensor& values) override {
    CheckValuePerKey(keys, values);
    const Lock lock(mutex_);
    entries_.clear();
    Put(keys, values);
  }

  std::pair<Tensor, Tensor> Export() const override {
    const Lock lock(mutex_);
    return Entries();
  }

 protected:
  struct Value {
    std::string bytes;
    std::vector<std::shared_ptr<Object>> objects;  // Those that the bytes point at.
  };

  // Abseil may have a string_view of its own.
  static absl::string_view AsKey(std::string_view bytes) { return {bytes.data(), bytes.size()}; }
  int64_t CountOf(const Tensor& keys) const { return keys.size() / layout().key_shape.num_elements(); }
  virtual void CheckKeys(const Tensor& /*keys*/) const {}
  virtual bool IsReserved(std::string_view /*key*/) const { return false; }

  // These two need the lock.
  virtual void Put(const Tensor& keys, const Tensor& values) {
    RowReader key_rows(keys, layout().key_shape);
    RowReader value_rows(values, layout().value_shape);
    const int64_t width = layout().value_shape.num_elements();
    for (int64_t i = 0, count = CountOf(keys); i < count; ++i) {
      const std::string_view key = key_rows[i];
      if (IsReserved(key)) continue;
      Value& value = entries_[AsKey(key)];
      value.bytes = value_rows[i];
      if (!HoldsObjects(values.dtype())) continue;
      value.objects.clear();
      for (Object* object : values.values<Object*>().subspan(i * width, width)) {
        if (object != nullptr) value.objects.push_back(object->shared_from_this());
      }
    }
  }

  std::pair<Tensor, Tensor> Entries() const {
    Tensor keys(layout().key_type, Shape{std::ssize(entries_)} + layout().key_shape);
    Tensor values(layout().value_type, Shape{std::ssize(entries_)} + layout().value_shape);
    RowWriter key_rows(keys, layout().key_shape);
    RowWriter value_rows(values, layout().value_shape);
    int64_t row = 0;
    for (const auto& [key, value] : entries_) {
      key_rows.Set(row, key);
      value_rows.Set(row++, value.bytes);
    }
    KeepObjects(values);
    return {std::move(keys), std::move(values)};
  }

  mutable Mutex mutex_;
  absl::flat_hash_map<std::string, Value> entries_;
};

// TensorFlow restores buckets as they are, so a key must be saved where TensorFlow's hash would look for it.
uint64_t BucketHash(const Tensor& key) {
  const auto part = [&](int64_t i) -> uint64_t {
    return key.dtype() == DataType::kString ? LegacyHash(key.values<std::string_view>()[i]) : key.IntAt(i);
  };
  if (key.size() == 1) return part(0);
  uint64_t hash = 0;
  for (int64_t i = 0; i < key.size(); ++i) hash ^= part(i) + 0x9E3779B97F4A7800U + (hash << 10) + (hash >> 4);
  return hash;
}

class DenseTable final : public MutableTable {
 public:
  DenseTable(const Layout& layout, BucketOptions options) : MutableTable(layout), options_(std::move(options)) {
    for (const Tensor* key : {&options_.empty_key, &options_.deleted_key}) {
      if (key->valid()) reserved_.emplace_back(RowReader(*key, layout.key_shape)[0]);
    }
  }

  void Import(const Tensor& keys, const Tensor& values) override {
    const int64_t buckets = keys.rank() > 0 ? keys.dim(0) : 0;
    if (keys.shape() != KeysShape(buckets) || values.shape() != ValuesShape(buckets)) {
      throw InvalidArgument("the buckets have the shapes ", keys.shape(), " and ", values.shape(), ", but must have ",
                            KeysShape(buckets), " and ", ValuesShape(buckets));
    }
    const Lock lock(mutex_);
    entries_.clear();
    MutableTable::Put(keys, values);
    options_.buckets = static_cast<int64_t>(std::bit_ceil(std::max<size_t>(buckets, entries_.size() + 1)));
  }

  std::pair<Tensor, Tensor> Export() const override {
    const Lock lock(mutex_);
    const auto [keys, values] = Entries();
    const int64_t buckets = options_.buckets;
    Tensor key_buckets(keys.dtype(), KeysShape(buckets));
    Tensor value_buckets = Tensor::Zeros(values.dtype(), ValuesShape(buckets));
    for (int64_t i = 0; i < buckets; ++i) key_buckets.CopyFrom(options_.empty_key, i * key_buckets.dim(1));
    std::vector<bool> is_taken(buckets);
    for (int64_t row = 0; row < keys.dim(0); ++row) {
      auto bucket = static_cast<int64_t>(BucketHash(keys.Row(row)) & (buckets - 1));
      for (int64_t step = 1; is_taken[bucket]; ++step) bucket = (bucket + step) & (buckets - 1);
      is_taken[bucket] = true;
      key_buckets.CopyFrom(keys.Row(row), bucket * key_buckets.dim(1));
      value_buckets.CopyFrom(values.Row(row), bucket * value_buckets.dim(1));
    }
    key_buckets.Keep(std::array{&keys, &options_.empty_key});
    value_buckets.Keep(values);
    return {std::move(key_buckets), std::move(value_buckets)};
  }

 private:
  Shape KeysShape(int64_t buckets) const { return {buckets, layout().key_shape.num_elements()}; }
  Shape ValuesShape(int64_t buckets) const { return {buckets, layout().value_shape.num_elements()}; }

  bool IsReserved(std::string_view key) const override { return std::ranges::find(reserved_, key) != reserved_.end(); }

  void CheckKeys(const Tensor& keys) const override {
    const Shape& key_shape = layout().key_shape;
    const int64_t count = keys.rank() > 0 ? keys.dim(0) : 1;
    if (CountOf(keys) != count) {
      throw InvalidArgument("the keys have the shape ", keys.shape(), ", but must have ", Shape{count} + key_shape);
    }
    RowReader rows(keys, key_shape);
    for (int64_t i = 0; i < count; ++i) {
      if (!IsReserved(rows[i])) continue;
      throw InvalidArgument("key ", i, " is the table's empty_key or deleted_key, which cannot be used");
    }
  }

  // As TensorFlow does, this makes room as if every key were new.
  void Put(const Tensor& keys, const Tensor& values) override {
    const auto most = static_cast<float>(std::ssize(entries_) + CountOf(keys));
    while (most > static_cast<float>(options_.buckets) * options_.max_load_factor)
      options_.buckets = CheckedMul(options_.buckets, 2);
    MutableTable::Put(keys, values);
  }

  BucketOptions options_;
  std::vector<std::string> reserved_;
};

void CheckLayout(const Table::Layout& layout) {
  if (layout.key_type != DataType::kString && !IsInteger(layout.key_type)) {
    throw InvalidArgument("a table's keys are ", layout.key_type, ", but must be strings or integers");
  }
  if (layout.key_shape.rank() > 1 || layout.key_shape.num_elements() == 0 || layout.value_shape.rank() > 1) {
    throw InvalidArgument("a key has the shape ", layout.key_shape, " and a value ", layout.value_shape,
                          ", but each must be a scalar or a vector, and a key not empty");
  }
}

}  // namespace

std::shared_ptr<Table> MakeMutableTable(const Table::Layout& layout) {
  CheckLayout(layout);
  return std::make_shared<MutableTable>(layout);
}

std::shared_ptr<Table> MakeDenseTable(const Table::Layout& layout, BucketOptions options) {
  CheckLayout(layout);
  const bool load_is_valid = options.max_load_factor > 0 && options.max_load_factor < 1;
  if (!load_is_valid)
    throw InvalidArgument("max_load_factor is ", options.max_load_factor, ", but must be between 0 and 1");
  if (options.buckets < 4 || !std::has_single_bit(static_cast<uint64_t>(options.buckets))) {
    throw InvalidArgument("initial_num_buckets is ", options.buckets, ", but must be a power of two from 4 on");
  }
  const Tensor& deleted = options.deleted_key;
  if (deleted.valid() && (deleted.shape() != layout.key_shape || Identical(deleted, options.empty_key))) {
    throw InvalidArgument("empty_key is ", options.empty_key, " and deleted_key ", deleted,
                          ", but they must have one shape and differ");
  }
  return std::make_shared<DenseTable>(layout, std::move(options));
}

}  // namespace headrace
