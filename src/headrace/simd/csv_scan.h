#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace headrace::simd {

// The text may be read this far past its end.
inline constexpr int64_t kCsvPadding = 64;

// One pass over CSV text that starts at a record, taking quotes to come in pairs around whole fields.
struct CsvScan {
  // Given.
  char delimiter = ',';
  bool has_quotes = true;
  // Where each field ends, and how many fields there are up to the end of each record. Each needs room for the text's
  // size plus kCsvPadding. With none given, the pass only finds the figures below.
  uint32_t* field_ends = nullptr;
  uint32_t* record_ends = nullptr;

  // Found.
  int64_t num_fields = 0;
  int64_t num_records = 0;
  int64_t num_lines = 0;  // Line ends, those within quotes included.
  bool ends_in_quotes = false;
  // A quote opens inside a field or closes before its end. The other findings then mean nothing.
  bool is_irregular = false;
  bool is_ascii = true;
  bool found_quotes = false;
};

void ScanCsv(std::string_view text, CsvScan& scan);

// What ScanCsv would find for ends_in_quotes, or nothing for irregular text, at a fraction of its cost.
std::optional<bool> EndsInQuotes(std::string_view text, char delimiter);

// The functions below take at most this many fields, and answer with a bit for each.
inline constexpr int64_t kMostCsvFields = 64;

// The same field of some records in a regular text. Field i lies between ends[i * stride - 1] and ends[i * stride].
struct CsvFields {
  const char* text;
  const uint32_t* ends;
  int64_t stride;
  int64_t count;
  bool may_be_quoted;
};

// Reads, exactly, fields that are an optional minus and up to eight digits and points, in quotes or not. Returns those
// that it has left, whose values mean nothing: all others, or without vectors all. T is float, double, int32_t or
// int64_t.
template <class T>
uint64_t ParseShortFields(const CsvFields& fields, T* values);

// Takes the quotes off those fields of a regular text that are in quotes. Returns those that hold escaped quotes.
uint64_t StripQuotes(std::span<std::string_view> fields);

// Copies text, but for the byte after each quote. Returns the copy's size, past which it may write kCsvPadding bytes.
size_t UnescapeQuotes(std::string_view text, char* out);

}  // namespace headrace::simd
