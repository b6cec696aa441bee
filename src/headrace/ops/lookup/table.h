#pragma once

#include <memory>
#include <string_view>
#include <utility>

#include "headrace/tensor/partial_shape.h"
#include "headrace/tensor/tensor.h"

namespace headrace {

// A lookup table from keys of one shape to values of another. Safe from many threads.
// Callers have checked the dtypes and shapes of what they pass against the table's.
class Table : public Object {
 public:
  static constexpr std::string_view kKind = "a lookup table";

  struct Layout {
    DataType key_type;
    DataType value_type;
    Shape key_shape = {};
    Shape value_shape = {};
  };

  explicit Table(const Layout& layout) : layout_(layout) {}
  std::string_view kind() const override { return kKind; }
  const Layout& layout() const { return layout_; }

  // Throws unless these are the table's types.
  void CheckTypes(DataType key_type, DataType value_type) const;
  // Throws if the table is mutable, which the ops that initialize one do not take.
  void CheckStatic() const;
  // The shape of the values that go with such keys. Throws if those do not end in a key's shape.
  PartialShape ShapeOfValues(const PartialShape& keys) const;

  virtual bool is_mutable() const = 0;
  virtual int64_t size() const = 0;
  // Fills `values`. The fallback is shaped as one value, or as all of them.
  virtual void Find(const Tensor& keys, const Tensor& fallback, Tensor& values) const = 0;
  // These two throw UNIMPLEMENTED unless the table is mutable.
  virtual void Insert(const Tensor& keys, const Tensor& values);
  virtual void Remove(const Tensor& keys);
  // Set and get all the contents, as a checkpoint has them. Import checks the shapes itself.
  virtual void Import(const Tensor& keys, const Tensor& values) = 0;
  virtual std::pair<Tensor, Tensor> Export() const = 0;

 protected:
  // Throws unless there is a value for each key.
  void CheckValuePerKey(const Tensor& keys, const Tensor& values) const;

 private:
  Layout layout_;
};

// A table of scalars that is filled once and then read without a lock.
std::shared_ptr<Table> MakeStaticTable(DataType key_type, DataType value_type);

std::shared_ptr<Table> MakeMutableTable(const Table::Layout& layout);

// A mutable table that is saved as an array of buckets, in which two reserved keys mark the free ones.
struct BucketOptions {
  Tensor empty_key;
  Tensor deleted_key;  // Not valid() if there is none.
  int64_t buckets;
  float max_load_factor;
};
std::shared_ptr<Table> MakeDenseTable(const Table::Layout& layout, BucketOptions options);

}  // namespace headrace
