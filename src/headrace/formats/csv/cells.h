#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "headrace/formats/csv/scanner.h"
#include "headrace/tensor/tensor.h"

// Cells as people and spreadsheets write them. The dataset ops keep TensorFlow's stricter rules instead.
namespace headrace {

// What a field holds, without its quotes.
inline std::string_view CellText(std::string_view field, const CsvDialect& dialect, StringHeap& heap) {
  while (dialect.skips_spaces && field.starts_with(' ')) field.remove_prefix(1);
  return dialect.has_quotes && field.starts_with('"') ? UnquoteField(field, heap) : field;
}

// Empty, or a word such as NA or null.
bool IsMissingNumber(std::string_view text);

// Which of point and comma separates the fraction. The other may then separate thousands.
enum class DecimalMark { kUnsettled, kPoint, kComma };

// What a number shows by itself: `1,5` and `1.234,5` show a comma, and `1,234` nothing.
DecimalMark MarkShownBy(std::string_view text);

// Reads element i of a tensor of numbers or bools. An integer may be written as 3.0 or 1e3, and any of them as TRUE or
// FALSE. Throws INVALID_ARGUMENT that quotes the text and says what is wrong with it.
void ParseCell(std::string_view text, DecimalMark mark, Tensor& into, int64_t i);

// Whether a tensor of this type can be filled from cells.
bool IsCellType(DataType type);

// Where the first byte is that is not valid UTF-8.
std::optional<size_t> FindInvalidUtf8(std::string_view text);

// Appends text as one field of a comma-separated file. Unless `verbatim`, what a spreadsheet would run as a formula
// gets an apostrophe in front.
void AppendCell(std::string& out, std::string_view text, bool verbatim);

}  // namespace headrace
