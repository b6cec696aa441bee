#include "headrace/formats/csv/layout.h"

#include <algorithm>
#include <tuple>

#include "headrace/formats/csv/cells.h"
#include "headrace/formats/csv/numbers.h"

namespace headrace {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kDelimiters = ",;\t|";
// How far down a header is looked for, blank records not counted.
constexpr int kMostTitleRecords = 20;

size_t AfterLine(std::string_view text, size_t at) {
  at = text.find_first_of("\r\n", at);
  return at == std::string_view::npos ? text.size() : at + (text.substr(at).starts_with("\r\n") ? 2 : 1);
}

// Excel's `sep=;`, in quotes or not.
std::optional<char> DeclaredDelimiter(std::string_view line) {
  if (line.starts_with('"')) line.remove_prefix(1);
  const bool is_declaration =
      line.starts_with("sep=") && line.size() > 4 &&
      line.find_first_not_of(std::string{line[4], '"', '\r', '\n'}, 5) == std::string_view::npos;
  return is_declaration ? std::optional(line[4]) : std::nullopt;
}

bool HasSpaceAfterEachDelimiter(const CsvIndex& index, int64_t record) {
  for (int64_t field = 1; field < index.num_fields(record); ++field) {
    if (!index.Field(record, field).starts_with(' ')) return false;
  }
  return index.num_fields(record) > 1;
}

struct Candidate {
  CsvLayout layout;
  int64_t matches = -1;
  size_t offset = 0;
  bool is_consistent = false;  // The next record has as many fields.

  auto Rank() const {
    return std::tuple(matches, -static_cast<int64_t>(offset), is_consistent && layout.columns.size() > 1,
                      layout.columns.size());
  }
};

Candidate BestHeader(std::string_view text, char delimiter, const CsvHints& hints,
                     FunctionRef<bool(std::string_view)> is_wanted) {
  // Spaces are taken as padding for now, since a name is trimmed anyway.
  const CsvDialect dialect{.delimiter = delimiter, .skips_spaces = hints.skips_spaces.value_or(true)};
  CsvIndex index;
  index.Scan(text, dialect);
  StringHeap heap;
  Candidate best;
  int left = hints.has_header && !hints.skip_lines ? kMostTitleRecords : 1;
  for (int64_t record = 0; record < index.num_records() && left > 0; ++record) {
    if (IsBlankRecord(index, record)) continue;
    --left;
    Candidate candidate{
        {dialect, {}, std::min<size_t>(text.size(), index.RecordStart(record + (hints.has_header ? 1 : 0)))},
        0,
        index.RecordStart(record)};
    candidate.layout.dialect.skips_spaces = hints.skips_spaces.value_or(HasSpaceAfterEachDelimiter(index, record));
    candidate.is_consistent =
        record + 1 == index.num_records() || index.num_fields(record + 1) == index.num_fields(record);
    for (int64_t field = 0; field < index.num_fields(record); ++field) {
      const std::string_view name = TrimSpace(CellText(index.Field(record, field), dialect, heap));
      candidate.layout.columns.push_back(hints.has_header ? std::string(name) : StrCat(field + 1));
      candidate.matches += hints.has_header && is_wanted(name) ? 1 : 0;
    }
    if (candidate.Rank() > best.Rank()) best = std::move(candidate);
  }
  return best;
}

}  // namespace

CsvLayout FindLayout(std::string_view start, const CsvHints& hints, FunctionRef<bool(std::string_view)> is_wanted) {
  size_t offset = start.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
  std::optional<char> delimiter = hints.delimiter;
  const std::optional<char> declared = DeclaredDelimiter(start.substr(offset, AfterLine(start, offset) - offset));
  if (!delimiter) delimiter = declared;
  for (int64_t lines = std::max<int64_t>(hints.skip_lines.value_or(0), declared ? 1 : 0);
       lines > 0 && offset < start.size(); --lines) {
    offset = AfterLine(start, offset);
  }
  Candidate best;
  for (const char candidate : delimiter ? std::string_view(&*delimiter, 1) : kDelimiters) {
    Candidate header = BestHeader(start.substr(offset), candidate, hints, is_wanted);
    if (header.Rank() > best.Rank()) best = std::move(header);
  }
  best.layout.data_offset += offset;
  return best.layout;
}

bool IsBlankRecord(const CsvIndex& index, int64_t record) {
  for (int64_t field = 0; field < index.num_fields(record); ++field) {
    const std::string_view text = index.Field(record, field);
    if (!text.empty() && text[0] > '"') return false;
    if (const std::string_view trimmed = TrimSpace(text); !trimmed.empty() && trimmed != "\"\"") return false;
  }
  return true;
}

}  // namespace headrace
