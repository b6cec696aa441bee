#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "headrace/simd/csv_scan.h"
#include "headrace/tensor/string_writer.h"

// Finds the records and fields of CSV text. A record ends at LF, CR or CR LF. A field is quoted only if it starts with
// a quote; elsewhere a quote is an ordinary byte. Text given here must be readable for simd::kCsvPadding bytes past its
// end.
namespace headrace {

struct CsvDialect {
  char delimiter = ',';
  bool has_quotes = true;
  // Spaces at the start of a field are not part of it, and a quote may follow them.
  bool skips_spaces = false;
};

// The structure of some whole records. One index can be used again and again, and keeps its memory.
class CsvIndex {
 public:
  // A field that opens with a quote, and has text after its closing quote or none at all.
  struct BadQuote {
    int64_t record;
    int64_t field;
    bool is_unclosed;
  };

  // The text starts at a record and is shorter than 4 GiB. Its last record needs no line end. It must outlive the
  // results.
  void Scan(std::string_view text, const CsvDialect& dialect);

  std::string_view text() const { return text_; }
  int64_t num_records() const { return num_records_; }
  int64_t num_fields(int64_t record) const { return record_ends()[record + 1] - record_ends()[record]; }
  // Line ends, those within quotes included.
  int64_t num_lines() const { return num_lines_; }
  bool is_ascii() const { return is_ascii_; }
  bool has_quotes() const { return has_quotes_; }
  // Whether all quotes come in pairs around whole fields, as TensorFlow demands.
  bool is_regular() const { return is_regular_; }
  // In the order of their records.
  const std::vector<BadQuote>& bad_quotes() const { return bad_quotes_; }

  // As it is written, quotes and all.
  std::string_view Field(int64_t record, int64_t field) const {
    const uint32_t* end = field_ends() + record_ends()[record] + field;
    const uint32_t begin = field > 0 ? end[-1] + 1 : RecordStart(record);
    return {text_.data() + begin, *end - begin};
  }
  // Calls visit(record, Field(record, field)) for the records [first, last), which have as many fields each.
  template <class Visit>
  void ForEachField(int64_t field, int64_t first, int64_t last, const Visit& visit) const {
    const char* const text = text_.data();
    const int64_t stride = num_fields(first);
    const uint32_t* end = field_ends() + record_ends()[first] + field;
    for (int64_t record = first; record < last; ++record, end += stride) {
      const uint32_t begin = field > 0 ? end[-1] + 1 : RecordStart(record);
      visit(record, std::string_view(text + begin, *end - begin));
    }
  }
  // The same fields, of at most simd::kMostCsvFields records. One that follows CR LF starts with the LF.
  simd::CsvFields Fields(int64_t field, int64_t first, int64_t last) const {
    return {text_.data(), field_ends() + record_ends()[first] + field, num_fields(first), last - first, has_quotes_};
  }
  // Without its line end.
  std::string_view Record(int64_t record) const {
    const uint32_t begin = RecordStart(record);
    return {text_.data() + begin, field_ends()[record_ends()[record + 1] - 1] - begin};
  }
  // For record num_records() too: the text's size, or one more if it lacks a last line end.
  uint32_t RecordStart(int64_t record) const {
    if (record == 0) return 0;
    const uint32_t end = field_ends()[record_ends()[record] - 1];
    return end + (end + 1 < text_.size() && text_[end] == '\r' && text_[end + 1] == '\n' ? 2 : 1);
  }

 private:
  // Comes after a -1, for the end of what is before the first field.
  uint32_t* field_ends() const { return reinterpret_cast<uint32_t*>(field_ends_.data()) + 1; }
  // Starts with a 0, for the start of the first record.
  uint32_t* record_ends() const { return reinterpret_cast<uint32_t*>(record_ends_.data()); }
  // Returns how many fields there are.
  int64_t ScanByteByByte(const CsvDialect& dialect);

  std::string_view text_;
  Buffer field_ends_;
  Buffer record_ends_;
  int64_t capacity_ = -1;
  int64_t num_records_ = 0;
  int64_t num_lines_ = 0;
  bool is_ascii_ = true;
  bool is_regular_ = true;
  bool has_quotes_ = false;
  std::vector<BadQuote> bad_quotes_;
};

// How many bytes at the start of `text`, which starts at a record and may stop anywhere, are surely whole records.
size_t WholeRecordBytes(std::string_view text, const CsvDialect& dialect);
// The same, or nothing if the text has a quote that is not one of a pair around a whole field.
std::optional<size_t> RegularRecordBytes(std::string_view text, const CsvDialect& dialect);

// Line ends of any kind.
int64_t CountLines(std::string_view text);

// What a field that starts with a quote holds. If it has escaped quotes, the text is put on the heap.
std::string_view UnquoteField(std::string_view field, StringHeap& heap);

}  // namespace headrace
