#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/base/function_ref.h"
#include "headrace/formats/csv/scanner.h"

namespace headrace {

// What a user has said about a file. What is left open is guessed.
struct CsvHints {
  std::optional<char> delimiter = {};
  std::optional<int64_t> skip_lines = {};  // Above the header.
  std::optional<bool> skips_spaces = {};
  bool has_header = true;
};

// How a file is written, and where its rows start.
struct CsvLayout {
  CsvDialect dialect;
  // Trimmed. With no header they are 1, 2, 3, ...
  std::vector<std::string> columns;
  size_t data_offset = 0;
};

// `start` is the padded start of a file, whole records only unless `is_all`. The header is the early record in which
// `is_wanted` knows the most names, under whichever delimiter gives the most; so a title may stand above it.
// There are no columns if the text has nothing but blank lines.
CsvLayout FindLayout(std::string_view start, const CsvHints& hints, FunctionRef<bool(std::string_view)> is_wanted);

// Whether a record has nothing but empty cells.
bool IsBlankRecord(const CsvIndex& index, int64_t record);

}  // namespace headrace
