#include "headrace/formats/csv/strict_schema.h"

#include <algorithm>
#include <bit>

#include "headrace/formats/csv/numbers.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

constexpr auto kColumnTypes = kFloats + kIndexTypes + kStrings;

template <class Visit>
void ForEachBit(uint64_t bits, const Visit& visit) {
  for (; bits != 0; bits &= bits - 1) visit(std::countr_zero(bits));
}

// Replaces fields of a regular text by what they hold.
void Unquote(std::span<std::string_view> fields, StringHeap& heap) {
  const uint64_t escaped = simd::StripQuotes(fields);
  if (escaped == 0) return;
  size_t bytes = simd::kCsvPadding;
  ForEachBit(escaped, [&](int i) { bytes += fields[i].size(); });
  char* next = heap.Allocate(bytes);
  ForEachBit(escaped, [&](int i) {
    fields[i] = {next, simd::UnescapeQuotes(fields[i], next)};
    next += fields[i].size();
  });
}

void CheckIncreasing(std::span<const int64_t> fields, std::string_view name) {
  if (fields.empty() || (fields[0] >= 0 && std::ranges::adjacent_find(fields, std::greater_equal()) == fields.end())) {
    return;
  }
  throw InvalidArgument(name, " is [", StrJoin(fields), "], but must be strictly increasing and not negative");
}

}  // namespace

StrictCsvSchema::StrictCsvSchema(const Options& options) : na_value_(options.na_value) {
  if (options.delimiter.size() != 1) {
    throw InvalidArgument("field_delim is ", Quote(options.delimiter), ", but must be one byte");
  }
  dialect_ = {.delimiter = options.delimiter[0], .has_quotes = options.has_quotes};
  CheckIncreasing(options.selected, "select_cols");
  CheckIncreasing(options.excluded, "exclude_cols");
  const bool selects = !options.selected.empty();
  if (selects && !options.excluded.empty()) throw InvalidArgument("select_cols and exclude_cols are both given");
  if (selects && options.selected.size() != options.defaults.size()) {
    throw InvalidArgument("there are ", options.selected.size(), " select_cols, but ", options.defaults.size(),
                          " record_defaults");
  }
  int64_t next = 0;
  const auto next_kept = [&] {
    while (std::ranges::binary_search(options.excluded, next)) ++next;
    return next++;
  };
  for (const Tensor* fallback : options.defaults) {
    if (fallback->size() > 1 || fallback->rank() > 1) {
      throw InvalidArgument("record_defaults[", columns_.size(), "] has the shape ", fallback->shape(),
                            ", but must be a scalar, or a vector of one element or none");
    }
    columns_.push_back({selects ? options.selected[columns_.size()] : next_kept(), *fallback});
  }
  if (!selects) most_fields_ = next_kept();
  double number = 0;
  na_is_number_ = ParseNumber(na_value_, number);
}

bool StrictCsvSchema::suits_scanner() const {
  return std::string_view("\"\r\n").find(dialect_.delimiter) == std::string_view::npos;
}

void StrictCsvSchema::CheckFieldCount(int64_t count) const {
  const int64_t last = columns_.back().field;
  if (count > last && count <= most_fields_) return;
  const uint64_t wanted = count <= last ? static_cast<uint64_t>(last) + 1 : most_fields_;
  const std::string_view bound = most_fields_ - 1 == last ? "" : count <= last ? "at least " : "at most ";
  throw InvalidArgument("the record has ", count, count == 1 ? " field" : " fields", ", but must have ", bound, wanted);
}

template <class T>
bool StrictCsvSchema::Parse(const Column& column, std::string_view text, T& value) const {
  if (text.empty() || text == na_value_) {
    if (column.fallback.size() == 0) return false;
    value = *reinterpret_cast<const T*>(column.fallback.bytes());
    return true;
  }
  if constexpr (std::is_same_v<T, std::string_view>) {
    value = text;
    return true;
  } else {
    return ParseNumber(text, value);
  }
}

void StrictCsvSchema::Store(size_t column, std::string_view text, Tensor& into, int64_t row) const {
  const auto parse = [&]<class T>() { return Parse(columns_[column], text, into.values<T>()[row]); };
  if (Dispatch(kColumnTypes, into.dtype(), parse)) return;
  if (text.empty() || text == na_value_) throw InvalidArgument("the value is missing, and the column has no default");
  throw InvalidArgument(Quote(text), " is not a valid ", into.dtype());
}

template <class T>
void StrictCsvSchema::ConvertColumn(const Column& column, const CsvIndex& index, int64_t first, int64_t last, T* values,
                                    StringHeap& heap, std::vector<int64_t>& failed) const {
  const int64_t count = last - first;
  if constexpr (std::is_same_v<T, std::string_view>) {
    index.ForEachField(column.field, first, last,
                       [=](int64_t record, std::string_view text) { values[record - first] = text; });
    if (index.has_quotes()) Unquote({values, values + count}, heap);
    const size_t na_size = na_value_.size();
    for (int64_t i = 0; i < count; ++i) {
      if (!values[i].empty() && values[i].size() != na_size) continue;
      if (!Parse(column, values[i], values[i])) failed.push_back(first + i);
    }
  } else {
    const uint64_t left = na_is_number_ ? ~uint64_t{0} >> (64 - count)
                                        : simd::ParseShortFields(index.Fields(column.field, first, last), values);
    ForEachBit(left, [&](int i) {
      std::string_view text = index.Field(first + i, column.field);
      if (index.has_quotes()) Unquote({&text, 1}, heap);
      if (!Parse(column, text, values[i])) failed.push_back(first + i);
    });
  }
}

std::vector<int64_t> StrictCsvSchema::Convert(const CsvIndex& index, int64_t first, int64_t last,
                                              std::span<Tensor> columns, int64_t row, StringHeap& heap) const {
  std::vector<int64_t> failed;
  for (int64_t begin = first; begin < last;) {
    const int64_t fields = index.num_fields(begin);
    if (fields <= columns_.back().field || fields > most_fields_) {
      failed.push_back(begin++);
      continue;
    }
    const int64_t limit = std::min(last, begin + simd::kMostCsvFields);
    int64_t end = begin + 1;
    while (end < limit && index.num_fields(end) == fields) ++end;
    // Neighbouring columns share these records' cache lines.
    for (size_t c = 0; c < columns_.size(); ++c) {
      Dispatch(kColumnTypes, columns[c].dtype(), [&]<class T>() {
        T* values = reinterpret_cast<T*>(columns[c].bytes()) + row + (begin - first);
        ConvertColumn(columns_[c], index, begin, end, values, heap, failed);
      });
    }
    begin = end;
  }
  std::ranges::sort(failed);
  failed.erase(std::unique(failed.begin(), failed.end()), failed.end());
  return failed;
}

}  // namespace headrace
