#include "headrace/model/table/csv_fields.h"

#include <algorithm>
#include <ranges>

#include "headrace/formats/csv/numbers.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

using Column = FieldSource::Column;

std::string Describe(const ColumnNames& names, int64_t column) {
  const bool is_named = column < names.size() && !names[static_cast<int>(column)].empty();
  return "column " + (is_named ? Quote(names[static_cast<int>(column)]) : StrCat(column + 1));
}

class FieldReader {
 public:
  FieldReader(const CsvIndex& index, std::span<const int64_t> records, const CsvSchema& schema, StringHeap& heap)
      : index_(index), records_(records), schema_(schema), heap_(heap) {}

  void CheckStructure() const {
    for (const CsvIndex::BadQuote& bad : BadQuotesInRange()) {
      if (!std::ranges::binary_search(records_, bad.record)) continue;
      throw InvalidArgument(Describe(schema_.names, bad.field), ": ", Quote(index_.Field(bad.record, bad.field)),
                            bad.is_unclosed
                                ? " opens a quote that is never closed"
                                : " goes on after its closing quote; a quote within quotes is written twice");
    }
    for (const int64_t record : records_) {
      const int64_t count = index_.num_fields(record);
      if (count >= schema_.fewest_fields && count <= schema_.names.size()) continue;
      throw InvalidArgument("the row has ", count, count == 1 ? " cell" : " cells", ", but the table has ",
                            schema_.names.size(), " columns: ", Quote(index_.Record(record)));
    }
  }

  FieldValues Read(const Field& field, const FieldSource& source) {
    const int64_t rows = std::ssize(records_);
    const bool is_dense = field.form == Field::Form::kDense;
    const int64_t width = is_dense && source.columns.empty() ? field.fallback.size() : std::ssize(source.columns);
    FieldValues read{Tensor(field.dtype, {rows * width})};
    if (!is_dense) {
      ReadList(source, read);
    } else if (source.columns.empty()) {
      for (int64_t row = 0; row < rows; ++row) read.values.CopyFrom(field.fallback, row * width);
    } else if (kFast.Contains(field.dtype)) {
      Dispatch(kFast, field.dtype, [&]<class T>() { ReadDense<T>(field, source, read.values); });
    } else {
      ReadDense<void>(field, source, read.values);
    }
    return read;
  }

 private:
  static constexpr auto kFast = kFloats + kIndexTypes + kStrings;

  std::span<const CsvIndex::BadQuote> BadQuotesInRange() const {
    const auto& all = index_.bad_quotes();
    return {std::ranges::lower_bound(all, records_.front(), {}, &CsvIndex::BadQuote::record),
            std::ranges::upper_bound(all, records_.back(), {}, &CsvIndex::BadQuote::record)};
  }

  // Reads the usual forms of a cell. Returns false for all others, and for T = void.
  template <class T>
  bool ReadPlainCell(std::string_view cell, T* values, int64_t i) const {
    if constexpr (std::is_same_v<T, std::string_view>) {
      values[i] = cell;
      return !cell.empty() && cell[0] != '"' && cell[0] != ' ';
    } else if constexpr (std::is_void_v<T>) {
      return false;
    } else {
      if (ParseShortNumber(cell, values[i], mark_)) return true;
      return mark_ == '.' && ParseNumber(cell, values[i]) && std::isfinite(values[i]);
    }
  }

  template <class T>
  void ReadDense(const Field& field, const FieldSource& source, Tensor& tensor) {
    auto* values = reinterpret_cast<T*>(tensor.bytes());
    const std::span<const Column> columns = source.columns;
    const auto read = [&](int64_t record, const Column& column, int64_t i) {
      const std::string_view cell = index_.Field(record, column.index);
      if (!ReadPlainCell(cell, values, i) && !ReadAnyCell(cell, column, tensor, i))
        ReadAbsent(field, columns, record, column, tensor, i);
    };
    if constexpr (std::is_arithmetic_v<T>) {
      if (is_grid_ && mark_ == '.') return ReadNumberGrid(columns, values, read);
    }
    int64_t i = 0;
    if (columns.size() == 1) {
      for (const int64_t record : records_) read(record, columns[0], i++);
      return;
    }
    for (const int64_t record : records_) {
      for (const Column& column : columns) read(record, column, i++);
    }
  }

  // Vector code reads a column's short numbers many rows at a time, and leaves the other cells to `read`.
  template <class T, class Read>
  void ReadNumberGrid(std::span<const Column> columns, T* values, const Read& read) const {
    const int64_t width = std::ssize(columns);
    std::array<T, simd::kMostCsvFields> parsed;
    for (int64_t row = 0; row < std::ssize(records_); row += simd::kMostCsvFields) {
      const int64_t count = std::min(simd::kMostCsvFields, std::ssize(records_) - row);
      for (int64_t k = 0; k < width; ++k) {
        const simd::CsvFields fields = index_.Fields(columns[k].index, records_[row], records_[row] + count);
        uint64_t left = simd::ParseShortFields(fields, parsed.data());
        for (int64_t i = 0; i < count; ++i) values[(row + i) * width + k] = parsed[i];
        for (; left != 0; left &= left - 1) {
          const int64_t at = row + std::countr_zero(left);
          read(records_[at], columns[k], at * width + k);
        }
      }
    }
  }

  // Whether the records follow one another, with as many fields each.
  bool IsGrid() const {
    const int64_t first = records_.front();
    return index_.is_regular() && std::ranges::equal(records_, std::views::iota(first, first + std::ssize(records_))) &&
           std::ranges::all_of(records_,
                               [&](int64_t record) { return index_.num_fields(record) == index_.num_fields(first); });
  }

  void ReadList(const FieldSource& source, FieldValues& list) {
    const auto read_all = [&]<class T>() {
      auto* values = reinterpret_cast<T*>(list.values.bytes());
      int64_t count = 0;
      list.ends.reserve(records_.size() + 1);
      for (const int64_t record : records_) {
        for (const Column& column : source.columns) {
          const std::string_view cell = index_.Field(record, column.index);
          count += ReadPlainCell(cell, values, count) || ReadAnyCell(cell, column, list.values, count) ? 1 : 0;
        }
        list.ends.push_back(count);
      }
      list.values = list.values.View({count});
    };
    Dispatch(kFast, list.values.dtype(), read_all);
  }

  bool IsMissing(std::string_view text, DataType dtype) const {
    return dtype == DataType::kString ? text.empty() : IsMissingNumber(text);
  }

  // Returns false if the cell is empty and its column has no fill.
  [[gnu::noinline]] bool ReadAnyCell(std::string_view cell, const Column& column, Tensor& tensor, int64_t i) {
    const std::string_view text = CellText(cell, schema_.dialect, heap_);
    if (IsMissing(text, tensor.dtype())) {
      if (column.fill.valid()) tensor.CopyFrom(column.fill, i);
      return column.fill.valid();
    }
    if (tensor.dtype() == DataType::kString) {
      tensor.values<std::string_view>()[i] = text;
      return true;
    }
    try {
      ParseCell(text, schema_.mark, tensor, i);
    } catch (const Error& error) {
      throw error.In(Describe(schema_.names, column.index));
    }
    return true;
  }

  // An input's empty text is text. A feature is absent, and takes its default, only if all its cells are empty.
  [[gnu::noinline]] void ReadAbsent(const Field& field, std::span<const Column> columns, int64_t record,
                                    const Column& column, Tensor& tensor, int64_t i) {
    if (field.dtype == DataType::kString && !field.is_feature) {
      tensor.values<std::string_view>()[i] = {};
      return;
    }
    const auto text_of = [&](const Column& other) {
      return CellText(index_.Field(record, other.index), schema_.dialect, heap_);
    };
    const auto is_missing = [&](const Column& other) { return IsMissing(text_of(other), field.dtype); };
    const int64_t place = &column - columns.data();
    // Checking the first cell against all, and the others against the first, keeps this linear.
    if (field.fallback.valid() && (place == 0 ? std::ranges::all_of(columns, is_missing) : is_missing(columns[0]))) {
      tensor.CopyFrom(field.fallback.View({}, place), i);
      return;
    }
    const std::string_view text = text_of(column);
    throw InvalidArgument(Describe(schema_.names, column.index), ": ",
                          text.empty() ? "the cell is empty" : Quote(text) + " is a missing value",
                          ", but the model needs a ", field.dtype == DataType::kString ? "text" : "number",
                          "; give one with --fill ",
                          field.dtype == DataType::kString || field.fallback.valid() ? "" : "VALUE or --fill ",
                          schema_.names[column.index], "=VALUE");
  }

  const CsvIndex& index_;
  std::span<const int64_t> records_;
  const CsvSchema& schema_;
  StringHeap& heap_;
  bool is_grid_ = IsGrid();
  char mark_ = schema_.mark == DecimalMark::kComma ? ',' : '.';
};

}  // namespace

std::vector<FieldValues> ReadFields(const CsvIndex& index, std::span<const int64_t> records, const CsvSchema& schema,
                                    std::span<const Field> fields, StringHeap& heap) {
  FieldReader reader(index, records, schema, heap);
  reader.CheckStructure();
  std::vector<FieldValues> values;
  values.reserve(fields.size());
  for (size_t i = 0; i < fields.size(); ++i) values.push_back(reader.Read(fields[i], schema.sources[i]));
  return values;
}

}  // namespace headrace
