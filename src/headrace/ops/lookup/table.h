#pragma once

#include <string_view>

#include "headrace/tensor/tensor.h"

namespace headrace {

// A lookup table from scalar keys to values of one shape. Safe from many threads.
// Callers have checked the dtypes against the table's.
class Table : public Object {
 public:
  static constexpr std::string_view kKind = "a lookup table";

  Table(DataType key_type, DataType value_type) : key_type_(key_type), value_type_(value_type) {}
  std::string_view kind() const override { return kKind; }

  // Throws unless these are the table's types.
  void CheckTypes(DataType key_type, DataType value_type) const {
    if (key_type == key_type_ && value_type == value_type_) return;
    throw InvalidArgument("the table maps ", key_type_, " to ", value_type_, ", but is used with ", key_type, " and ",
                          value_type);
  }

  virtual int64_t size() const = 0;
  // Fills `values`, which is shaped as the keys.
  virtual void Find(const Tensor& keys, const Tensor& fallback, Tensor& values) const = 0;
  // Sets all the contents.
  virtual void Import(const Tensor& keys, const Tensor& values) = 0;

 private:
  DataType key_type_;
  DataType value_type_;
};

// A table that is filled once and then read without a lock.
std::shared_ptr<Table> MakeStaticTable(DataType key_type, DataType value_type);

}  // namespace headrace
