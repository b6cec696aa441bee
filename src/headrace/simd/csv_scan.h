#pragma once

#include <cstdint>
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
  int64_t last_line_end = -1;  // Of the last record. CR LF is one line end, at the CR.
  int64_t num_lines = 0;       // Line ends, those within quotes included.
  bool ends_in_quotes = false;
  // A quote opens inside a field or closes before its end. The other findings then mean nothing.
  bool is_irregular = false;
  bool is_ascii = true;
};

void ScanCsv(std::string_view text, CsvScan& scan);

}  // namespace headrace::simd
