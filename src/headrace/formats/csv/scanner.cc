#include "headrace/formats/csv/scanner.h"

#include <algorithm>

namespace headrace {
namespace {

bool IsLineEnd(char c) { return c == '\n' || c == '\r'; }

size_t AfterLineEnd(std::string_view text, size_t at) { return at + (text.substr(at).starts_with("\r\n") ? 2 : 1); }

struct FieldEnd {
  size_t at;  // Of the separator, or the text's size.
  bool is_bad = false;
  bool is_unclosed = false;
};

FieldEnd FindFieldEnd(std::string_view text, size_t at, const CsvDialect& dialect) {
  const auto is_separator = [&](char c) { return c == dialect.delimiter || IsLineEnd(c); };
  while (dialect.skips_spaces && at < text.size() && text[at] == ' ') ++at;
  const bool is_quoted = dialect.has_quotes && at < text.size() && text[at] == '"';
  while (is_quoted && at < text.size() && text[at] == '"') {
    at = text.find('"', at + 1);
    if (at == std::string_view::npos) return {text.size(), true, true};
    ++at;
  }
  FieldEnd end{at};
  for (; end.at < text.size() && !is_separator(text[end.at]); ++end.at) end.is_bad |= is_quoted && text[end.at] != ' ';
  return end;
}

}  // namespace

void CsvIndex::Scan(std::string_view text, const CsvDialect& dialect) {
  HEADRACE_CHECK(text.size() < UINT32_MAX);
  text_ = text;
  bad_quotes_.clear();
  // Room for the worst case. Pages that are never written take no memory.
  if (const int64_t needed = std::ssize(text) + simd::kCsvPadding + 2; needed > capacity_) {
    capacity_ = -1;
    field_ends_ = Buffer(needed * int64_t{sizeof(uint32_t)});
    record_ends_ = Buffer(needed * int64_t{sizeof(uint32_t)});
    capacity_ = needed;
  }
  field_ends()[-1] = UINT32_MAX;
  record_ends()[0] = 0;
  simd::CsvScan scan{dialect.delimiter, dialect.has_quotes, field_ends(), record_ends() + 1};
  simd::ScanCsv(text, scan);
  num_lines_ = scan.num_lines;
  is_ascii_ = scan.is_ascii;
  has_quotes_ = scan.found_quotes;
  is_regular_ = !scan.is_irregular && !scan.ends_in_quotes;
  num_records_ = scan.num_records;
  const int64_t fields = is_regular_ ? scan.num_fields : ScanByteByByte(dialect);
  if (RecordStart(num_records_) >= text.size()) return;
  field_ends()[fields] = static_cast<uint32_t>(text.size());
  record_ends()[++num_records_] = static_cast<uint32_t>(fields + 1);
}

int64_t CsvIndex::ScanByteByByte(const CsvDialect& dialect) {
  int64_t fields = 0;
  num_records_ = 0;
  for (size_t at = 0; at < text_.size();) {
    const FieldEnd end = FindFieldEnd(text_, at, dialect);
    if (end.is_bad) bad_quotes_.push_back({num_records_, fields - record_ends()[num_records_], end.is_unclosed});
    if (end.at == text_.size()) break;
    field_ends()[fields++] = static_cast<uint32_t>(end.at);
    if (IsLineEnd(text_[end.at])) record_ends()[++num_records_] = static_cast<uint32_t>(fields);
    at = AfterLineEnd(text_, end.at);
  }
  return fields;
}

std::optional<size_t> RegularRecordBytes(std::string_view text, const CsvDialect& dialect) {
  // A CR at the end may be half of a line end.
  if (text.ends_with('\r')) text.remove_suffix(1);
  const bool has_quotes = dialect.has_quotes && text.find('"') != std::string_view::npos;
  const std::optional<bool> ends_in_quotes = has_quotes ? simd::EndsInQuotes(text, dialect.delimiter) : false;
  if (!ends_in_quotes) return std::nullopt;
  size_t size = text.size();
  for (bool is_quoted = *ends_in_quotes; size > 0 && (is_quoted || !IsLineEnd(text[size - 1])); --size) {
    is_quoted ^= has_quotes && text[size - 1] == '"';
  }
  return size;
}

size_t WholeRecordBytes(std::string_view text, const CsvDialect& dialect) {
  if (const std::optional<size_t> size = RegularRecordBytes(text, dialect)) return *size;
  if (text.ends_with('\r')) text.remove_suffix(1);
  size_t whole = 0;
  for (size_t at = FindFieldEnd(text, 0, dialect).at; at < text.size(); at = FindFieldEnd(text, at, dialect).at) {
    const bool ends_record = IsLineEnd(text[at]);
    at = AfterLineEnd(text, at);
    if (ends_record) whole = at;
  }
  return whole;
}

int64_t CountLines(std::string_view text) {
  simd::CsvScan scan{.has_quotes = false};
  simd::ScanCsv(text, scan);
  return scan.num_lines;
}

std::string_view UnquoteField(std::string_view field, StringHeap& heap) {
  const size_t closing = field.rfind('"');
  field = field.substr(1, closing > 0 ? closing - 1 : std::string_view::npos);
  if (field.find('"') == std::string_view::npos) return field;
  char* const text = heap.Allocate(field.size());
  char* end = text;
  for (size_t i = 0; i < field.size(); i += field[i] == '"' ? 2 : 1) *end++ = field[i];
  return {text, end};
}

}  // namespace headrace
