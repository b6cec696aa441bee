#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/formats/csv/chunk_reader.h"
#include "headrace/formats/csv/scanner.h"
#include "headrace/tensor/tensor.h"

namespace headrace {

// Text, and its fields that had escaped quotes: all that the strings read from it point into.
struct CsvText {
  PaddedText text;
  StringHeap unescaped;
};

// Which fields of a record TensorFlow's CSV ops read, and as what. It never changes, so many threads may read by it.
class StrictCsvSchema {
 public:
  struct Options {
    std::string_view delimiter;
    bool has_quotes;
    std::string_view na_value;
    // Field numbers, in increasing order. At most one of the two has any.
    std::span<const int64_t> selected;
    std::span<const int64_t> excluded;
    // For each column, a tensor of its type with the value of a missing field, or with none if it is required.
    std::span<const Tensor* const> defaults;
  };

  // Throws INVALID_ARGUMENT unless the options are as said.
  explicit StrictCsvSchema(const Options& options);

  const CsvDialect& dialect() const { return dialect_; }
  // The scanner cannot tell a delimiter that is a quote or a line end from those.
  bool suits_scanner() const;
  size_t num_columns() const { return columns_.size(); }
  DataType type(size_t column) const { return columns_[column].fallback.dtype(); }
  int64_t field(size_t column) const { return columns_[column].field; }
  // Whether a record may have any fields after the last column's.
  bool ignores_rest() const { return most_fields_ == INT64_MAX; }

  // Throws unless a record may have this many fields.
  void CheckFieldCount(int64_t count) const;
  // Sets a row of one column from a field's unquoted text, which a string will point into. Throws if it cannot.
  void Store(size_t column, std::string_view text, Tensor& into, int64_t row) const;
  // Sets the columns' rows from `row` on from the records [first, last) of a regular index. Returns, in order, the
  // records that are not plainly right, and leaves their rows to the caller.
  std::vector<int64_t> Convert(const CsvIndex& index, int64_t first, int64_t last, std::span<Tensor> columns,
                               int64_t row, StringHeap& heap) const;

 private:
  struct Column {
    int64_t field;
    Tensor fallback;
  };

  template <class T>
  bool Parse(const Column& column, std::string_view text, T& value) const;
  template <class T>
  void ConvertColumn(const Column& column, const CsvIndex& index, int64_t first, int64_t last, T* values,
                     StringHeap& heap, std::vector<int64_t>& failed) const;

  CsvDialect dialect_;
  std::string na_value_;
  bool na_is_number_ = false;
  std::vector<Column> columns_;
  int64_t most_fields_ = INT64_MAX;
};

}  // namespace headrace
