#include "headrace/model/table/csv_input.h"

#include <algorithm>

#include "headrace/formats/csv/layout.h"
#include "headrace/formats/decompress.h"

namespace headrace {
namespace {

// The header is looked for in this much text first, and in more only if it is very wide.
constexpr size_t kHeaderBytes = size_t{16} << 10;

class CountingSource final : public ByteSource {
 public:
  CountingSource(InputFile file, int64_t& count) : file_(std::move(file)), count_(count) {}

  size_t Read(std::span<char> into) override {
    const size_t size = file_.Read(into);
    count_ += static_cast<int64_t>(size);
    return size;
  }

 private:
  InputFile file_;
  int64_t& count_;
};

std::unique_ptr<ByteSource> Open(const std::string& path, const std::string& encoding, int64_t& bytes_read) {
  auto source = DecompressByMagic(
      std::make_unique<CountingSource>(path == "-" ? InputFile::StandardInput() : InputFile(path), bytes_read));
  return encoding.empty() ? std::move(source) : SourceInUtf8(std::move(source), encoding);
}

// What the cells of some columns show the decimal mark to be, if they agree.
DecimalMark MarkOfColumns(const CsvIndex& index, const CsvDialect& dialect, std::span<const int> columns,
                          bool& has_comma) {
  constexpr int kEnough = 200;
  StringHeap heap;
  std::array<int, 3> votes{};
  for (int64_t record = 0; record < index.num_records() && votes[1] + votes[2] < kEnough; ++record) {
    for (const int column : columns) {
      if (column >= index.num_fields(record)) continue;
      const std::string_view text = CellText(index.Field(record, column), dialect, heap);
      has_comma |= text.find(',') != std::string_view::npos;
      ++votes[static_cast<size_t>(MarkShownBy(text))];
    }
  }
  const int points = votes[static_cast<size_t>(DecimalMark::kPoint)];
  const int commas = votes[static_cast<size_t>(DecimalMark::kComma)];
  if ((points > 0) == (commas > 0)) return DecimalMark::kUnsettled;
  return points > 0 ? DecimalMark::kPoint : DecimalMark::kComma;
}

// The model's own numeric columns decide. Others, which may be anything, are asked only about a comma that those leave
// open.
DecimalMark SettleMark(std::string_view rows, const CsvSchema& schema, std::span<const Field> fields) {
  std::vector<int> columns;
  for (size_t i = 0; i < fields.size(); ++i) {
    for (const FieldSource::Column& column : schema.sources[i].columns) {
      if (fields[i].dtype != DataType::kString) columns.push_back(column.index);
    }
  }
  CsvIndex index;
  index.Scan(rows, schema.dialect);
  bool has_comma = false;
  const DecimalMark mark = MarkOfColumns(index, schema.dialect, columns, has_comma);
  if (mark != DecimalMark::kUnsettled || !has_comma) return mark;
  columns.clear();
  for (int column = 0; column < schema.names.size(); ++column) columns.push_back(column);
  return MarkOfColumns(index, schema.dialect, columns, has_comma);
}

void RejectOtherFormats(std::string_view start) {
  if (start.starts_with("PK\x03\x04") || start.starts_with("\xD0\xCF\x11\xE0")) {
    throw InvalidArgument("this is a workbook or an archive; save the table as CSV");
  }
  if (start.starts_with(std::string_view("PAR1\x15", 5)))
    throw InvalidArgument("this is a Parquet file; save the table as CSV");
}

}  // namespace

Error EncodingError(const std::string& encoding) {
  return InvalidArgument("the text is not valid ", encoding.empty() ? "UTF-8" : encoding,
                         "; name its encoding with --encoding, such as windows-1252 or utf-16");
}

bool CsvSchema::IsRow(const CsvIndex& index, int64_t record) const {
  return names.size() == 1 || !IsBlankRecord(index, record);
}

CsvInput::CsvInput(const std::string& path, const RowModel& model, const ScoreOptions& options, int64_t& bytes_read) {
  std::unique_ptr<ByteSource> source = Open(path, options.encoding, bytes_read);
  const WantedNames wanted(model.fields(), options.table, options.keep);
  const CsvHints hints = {options.delimiter, options.skip_lines, options.skip_spaces, options.has_header};
  PaddedText start;
  bool has_more = start.FillTo(kChunkBytes, *source);
  RejectOtherFormats(start.view());
  CsvLayout layout;
  for (size_t size = kHeaderBytes;; size *= 2) {
    has_more = has_more && start.FillTo(size, *source);
    const std::string_view text = start.view().substr(0, size);
    layout = FindLayout(text, hints, [&](std::string_view name) { return wanted.Contains(name); });
    // The first row too must be whole, since without a header it gives the number of columns.
    const bool is_whole =
        !layout.columns.empty() && WholeRecordBytes(text.substr(layout.data_offset), layout.dialect) > 0;
    if (is_whole || (!has_more && size >= start.size()) || size > static_cast<size_t>(kMaxRecordBytes)) break;
  }
  const std::string_view header = start.view().substr(0, layout.data_offset);
  if (const std::optional<size_t> invalid = FindInvalidUtf8(header)) {
    throw EncodingError(options.encoding).In(StrCat("line ", CountLines(header.substr(0, *invalid)) + 1));
  }
  if (layout.columns.empty())
    throw InvalidArgument(options.has_header ? "the file is empty: it has no header" : "the file is empty");
  header_lines_ = CountLines(header);

  const auto last_named = std::ranges::find_if_not(layout.columns.rbegin(), layout.columns.rend(), &std::string::empty);
  const int64_t named = layout.columns.rend() - last_named;
  auto schema = std::make_shared<CsvSchema>(CsvSchema{layout.dialect, ColumnNames(std::move(layout.columns)), named});
  schema->sources = BindFields(model.fields(), schema->names, options.table);
  schema->kept = schema->names.Resolve(options.keep);
  for (const int column : schema->kept) schema->fewest_fields = std::max<int64_t>(schema->fewest_fields, column + 1);
  for (const FieldSource& field : schema->sources) {
    for (const FieldSource::Column& column : field.columns)
      schema->fewest_fields = std::max<int64_t>(schema->fewest_fields, column.index + 1);
  }
  const std::string_view rows = start.view().substr(layout.data_offset);
  if (options.decimal_mark) {
    schema->mark = *options.decimal_mark == ',' ? DecimalMark::kComma : DecimalMark::kPoint;
  } else {
    schema->mark =
        SettleMark(has_more ? rows.substr(0, WholeRecordBytes(rows, layout.dialect)) : rows, *schema, model.fields());
  }
  schema_ = std::move(schema);
  reader_ = std::make_unique<CsvChunkReader>(has_more ? std::move(source) : SourceOfBytes({}), std::string(rows));
}

bool CsvInput::Next(int64_t row_multiple, PaddedText& chunk) {
  const CsvDialect& dialect = schema_->dialect;
  if (row_multiple <= 1) return reader_->Next(dialect, kChunkBytes, chunk);
  const auto cut = [&](std::string_view text) -> size_t {
    CsvIndex index;
    index.Scan(text.substr(0, WholeRecordBytes(text, dialect)), dialect);
    size_t size = 0;
    int64_t rows = 0;
    for (int64_t record = 0; record < index.num_records(); ++record) {
      rows += schema_->IsRow(index, record) ? 1 : 0;
      if (rows % row_multiple == 0) size = index.RecordStart(record + 1);
    }
    return size;
  };
  return reader_->Next(dialect, kChunkBytes, cut, chunk);
}

}  // namespace headrace
