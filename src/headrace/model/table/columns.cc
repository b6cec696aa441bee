#include "headrace/model/table/columns.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/ascii.h"
#include "headrace/formats/csv/cells.h"
#include "headrace/formats/csv/numbers.h"

namespace headrace {
namespace {

constexpr std::array<std::string_view, 3> kRangeMarks = {"..", ":", "-"};

std::string Fold(std::string_view name) { return absl::AsciiStrToLower(std::string(TrimSpace(name))); }

std::string ListSome(const std::vector<std::string>& names) {
  constexpr size_t kShown = 60;
  std::vector<std::string> quoted;
  for (const std::string& name : names | std::views::take(kShown)) quoted.push_back(Quote(name));
  return StrJoin(quoted) + (names.size() > kShown ? StrCat(" and ", names.size() - kShown, " more") : "");
}

// NAME, or NAME_0, NAME_1, ..., which is how wide outputs are written too.
std::vector<int> ColumnsByName(const Field& field, const ColumnNames& names) {
  const std::optional<int> single = names.Find(field.name);
  if (single && !field.width().Differs(1)) return {*single};
  std::vector<int> columns;
  while (const std::optional<int> next = names.Find(StrCat(field.name, "_", columns.size()))) columns.push_back(*next);
  if (columns.empty() && single) columns.push_back(*single);
  return columns;
}

std::string Describe(const Field& field) { return StrCat(field.is_feature ? "feature " : "input ", Quote(field.name)); }

void CheckWidth(const Field& field, int64_t count) {
  if (field.form != Field::Form::kDense || (count == 0 && field.is_optional())) return;
  Dim multiple = 1;
  for (const Dim dim : field.row_shape) multiple = dim.known() ? multiple * dim : multiple;
  if (field.width().known() ? field.width().Is(count) : count > 0 && !multiple.Is(0) && count % multiple.value() == 0)
    return;
  throw InvalidArgument("the ", Describe(field), " takes ", field.width().known() ? "" : "a multiple of ", multiple,
                        " values from each row, but has ", count, " columns; give them with --map ", field.name,
                        "=FIRST..LAST");
}

Tensor FillOf(const Field& field, const std::string& text) {
  if (field.dtype == DataType::kString) return Tensor::Scalar<std::string_view>(text);
  Tensor fill(field.dtype, {});
  try {
    ParseCell(text, DecimalMark::kUnsettled, fill, 0);
  } catch (const Error& error) {
    throw error.In(StrCat("--fill for the ", Describe(field)));
  }
  return fill;
}

void CheckMappedNames(std::span<const Field> fields, const TableOptions& options) {
  std::vector<std::string> real;
  for (const Field& field : fields) real.push_back(field.name);
  for (const auto& [name, columns] : options.columns) {
    if (std::ranges::find(real, name) != real.end()) continue;
    throw NotFound("--map names ", Quote(name), ", but the model takes ", ListSome(real));
  }
}

void ThrowMissing(std::span<const Field* const> missing, const ColumnNames& names) {
  std::vector<std::string> wanted;
  for (const Field* field : missing) wanted.push_back(field->name);
  const Field& first = *missing[0];
  const bool is_wide = first.width().Differs(1);
  throw NotFound("no column is named for the model's ", first.is_feature ? "feature" : "input",
                 wanted.size() > 1 ? "s " : " ", ListSome(wanted), "; ", names.Listing(), ". Give ",
                 is_wide ? StrCat("its ", first.width(), " columns") : "a column", " with --map ", first.name,
                 is_wide ? "=FIRST..LAST" : "=COLUMN",
                 first.is_optional() ? StrCat(", or leave it absent with --map ", first.name, "=") : "");
}

}  // namespace

ColumnNames::ColumnNames(std::vector<std::string> names) : names_(std::move(names)) {
  for (int column = 0; column < size(); ++column) by_folded_name_.emplace(Fold(names_[column]), column);
}

std::optional<int> ColumnNames::Find(std::string_view name) const {
  std::vector<int> exact;
  std::vector<int> loose;
  const auto [first, last] = by_folded_name_.equal_range(Fold(name));
  for (auto entry = first; entry != last; ++entry)
    (names_[entry->second] == name ? exact : loose).push_back(entry->second);
  std::vector<int>& found = exact.empty() ? loose : exact;
  if (found.size() <= 1) return found.empty() ? std::nullopt : std::optional(found[0]);
  std::ranges::sort(found);
  throw InvalidArgument("columns ", found[0] + 1, " and ", found[1] + 1, " both match ", Quote(name),
                        "; rename one, or choose it by its position");
}

std::optional<int> ColumnNames::FindNameOrPosition(std::string_view item) const {
  if (item.empty()) return std::nullopt;
  if (const std::optional<int> named = Find(item)) return named;
  int32_t position = 0;
  return ParseNumber(item, position) && position >= 1 && position <= size() ? std::optional(position - 1)
                                                                            : std::nullopt;
}

std::vector<int> ColumnNames::Resolve(std::span<const std::string> items) const {
  std::vector<int> columns;
  for (const std::string_view item : items) {
    std::optional<int> first = FindNameOrPosition(item);
    std::optional<int> last = first;
    for (const std::string_view mark : kRangeMarks) {
      for (size_t at = item.find(mark); at != std::string_view::npos && !(first && last);
           at = item.find(mark, at + 1)) {
        first = FindNameOrPosition(item.substr(0, at));
        last = FindNameOrPosition(item.substr(at + mark.size()));
      }
    }
    if (!first || !last) throw NotFound("there is no column ", Quote(item), "; ", Listing());
    if (*first > *last)
      throw InvalidArgument("the range ", Quote(item), " runs backwards, from column ", *first + 1, " to ", *last + 1);
    for (int column = *first; column <= *last; ++column) columns.push_back(column);
  }
  return columns;
}

std::string ColumnNames::Listing() const { return "the columns are " + ListSome(names_); }

std::vector<FieldSource> BindFields(std::span<const Field> fields, const ColumnNames& names,
                                    const TableOptions& options) {
  CheckMappedNames(fields, options);
  std::unordered_map<int, const std::string*> fills;
  for (const auto& [item, text] : options.fill_columns) {
    for (const int column : names.Resolve(std::span(&item, 1))) fills[column] = &text;
  }
  std::vector<FieldSource> sources;
  std::vector<const Field*> missing;
  for (const Field& field : fields) {
    const auto mapped = options.columns.find(field.name);
    const std::vector<int> columns =
        mapped != options.columns.end() ? names.Resolve(mapped->second) : ColumnsByName(field, names);
    FieldSource& source = sources.emplace_back();
    if (columns.empty() && mapped == options.columns.end()) {
      missing.push_back(&field);
      continue;
    }
    CheckWidth(field, std::ssize(columns));
    // A feature that may be absent is absent rather than filled, unless its own column is named.
    const bool takes_general_fill = options.fill && field.dtype != DataType::kString && !field.is_optional();
    const Tensor general = takes_general_fill ? FillOf(field, *options.fill) : Tensor();
    for (const int column : columns) {
      source.columns.push_back({column, fills.contains(column) ? FillOf(field, *fills.at(column)) : general});
    }
  }
  if (!missing.empty()) ThrowMissing(missing, names);
  return sources;
}

WantedNames::WantedNames(std::span<const Field> fields, const TableOptions& options,
                         std::span<const std::string> others) {
  const auto add = [&](std::string_view name) {
    // A position could be any row's cell.
    if (int32_t position = 0; !name.empty() && !ParseNumber(name, position)) folded_.insert(Fold(name));
  };
  const auto add_item = [&](std::string_view item) {
    add(item);
    for (const std::string_view mark : kRangeMarks) {
      if (const size_t at = item.find(mark); at != std::string_view::npos) add(item.substr(0, at));
    }
  };
  for (const Field& field : fields) {
    if (const auto mapped = options.columns.find(field.name); mapped != options.columns.end()) {
      std::ranges::for_each(mapped->second, add_item);
    } else {
      add(field.name);
      add(field.name + "_0");
    }
  }
  std::ranges::for_each(others, add_item);
}

bool WantedNames::Contains(std::string_view name) const { return folded_.contains(Fold(name)); }

}  // namespace headrace
