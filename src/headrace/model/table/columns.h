#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "headrace/model/table/row_model.h"

namespace headrace {

// A table's column names. A name is found as it is written, or else whatever its case.
class ColumnNames {
 public:
  explicit ColumnNames(std::vector<std::string> names);

  int size() const { return static_cast<int>(names_.size()); }
  const std::string& operator[](int column) const { return names_[column]; }

  // Throws if several columns match.
  std::optional<int> Find(std::string_view name) const;
  // The columns that a user's names, positions and ranges stand for. Throws, listing the real ones, if one is wrong.
  std::vector<int> Resolve(std::span<const std::string> items) const;
  // For messages.
  std::string Listing() const;

 private:
  std::optional<int> FindNameOrPosition(std::string_view item) const;

  std::vector<std::string> names_;
  std::unordered_multimap<std::string, int> by_folded_name_;
};

// Where one field's cells are in a table.
struct FieldSource {
  struct Column {
    int index;
    Tensor fill;  // For an empty cell: one element of the field's type, or none.
  };

  std::vector<Column> columns;  // None makes an optional field absent.
};

// Throws if a field lacks its columns, or if the options name what does not exist.
std::vector<FieldSource> BindFields(std::span<const Field> fields, const ColumnNames& names,
                                    const TableOptions& options);

// The names by which a header can be told from a title above it.
class WantedNames {
 public:
  WantedNames(std::span<const Field> fields, const TableOptions& options, std::span<const std::string> others);
  bool Contains(std::string_view name) const;

 private:
  std::unordered_set<std::string> folded_;
};

}  // namespace headrace
