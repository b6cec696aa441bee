#pragma once

#include <memory>
#include <string>
#include <vector>

#include "headrace/formats/csv/cells.h"
#include "headrace/formats/csv/chunk_reader.h"
#include "headrace/model/table/columns.h"

namespace headrace {

// What is settled about one file from its start. It does not change afterwards.
struct CsvSchema {
  CsvDialect dialect;
  ColumnNames names;
  int64_t fewest_fields = 0;  // A row may leave out the unnamed columns at the end.
  std::vector<FieldSource> sources = {};
  std::vector<int> kept = {};
  DecimalMark mark = DecimalMark::kUnsettled;

  // In a table of one column, a blank line is a row with an empty cell.
  bool IsRow(const CsvIndex& index, int64_t record) const;
};

// One input file, opened and read up to its first row.
class CsvInput {
 public:
  // About this much text is read, scanned and scored as a piece: enough that taking turns costs nothing, and little
  // enough that the text is still in cache when it is parsed.
  static constexpr size_t kChunkBytes = size_t{256} << 10;

  // Errors do not name the file. `bytes_read` is kept up to date with how much of the stored file has been read.
  CsvInput(const std::string& path, const RowModel& model, const ScoreOptions& options, int64_t& bytes_read);

  const std::shared_ptr<const CsvSchema>& schema() const { return schema_; }
  // The lines before the first row.
  int64_t header_lines() const { return header_lines_; }
  bool at_end() const { return reader_->at_end(); }

  // Returns false at the end. Every chunk but the last has a multiple of `row_multiple` rows.
  bool Next(int64_t row_multiple, PaddedText& chunk);

 private:
  std::shared_ptr<const CsvSchema> schema_;
  std::unique_ptr<CsvChunkReader> reader_;
  int64_t header_lines_ = 0;
};

// The error for text that is not valid in its encoding, which is empty for UTF-8.
Error EncodingError(const std::string& encoding);

}  // namespace headrace
