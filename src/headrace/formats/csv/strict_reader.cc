#include "headrace/formats/csv/strict_reader.h"

#include <algorithm>
#include <atomic>

#include "headrace/base/mutex.h"
#include "headrace/base/parallel.h"

namespace headrace {
namespace {

// A chunk and its index fit into L2, and a block has enough of them for each thread to end close to the others.
constexpr size_t kChunkBytes = size_t{128} << 10;
constexpr size_t kChunksPerThread = 8;
// A larger batch is put together from several blocks, so that its text need not all be in memory.
constexpr size_t kMostChunks = 256;

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// Walks over text a field at a time. TensorFlow goes on after a misplaced quote in a way of its own, which decides
// where the next record starts.
class FieldWalker {
 public:
  FieldWalker(std::string_view text, size_t at, const CsvDialect& dialect) : text_(text), dialect_(dialect), at_(at) {}

  struct Field {
    std::string_view text;  // With its quotes.
    bool is_quoted = false;
    bool ends_record = false;
    std::string_view fault = {};
  };

  Field Next() {
    const size_t start = at_;
    Field field{.text = {}, .is_quoted = dialect_.has_quotes && at_ < text_.size() && text_[at_] == '"'};
    field.fault = field.is_quoted ? SkipQuoted() : SkipUnquoted();
    field.text = text_.substr(start, at_ - start);
    ran_out_ = at_ == text_.size();
    field.ends_record = ran_out_ || text_[at_] != dialect_.delimiter;
    if (!ran_out_) at_ += field.ends_record && text_.substr(at_).starts_with("\r\n") ? 2 : 1;
    return field;
  }

  void SkipRecord() {
    while (!Next().ends_record) continue;
  }

  size_t at() const { return at_; }
  // Whether the last field was ended by the end of the text.
  bool ran_out() const { return ran_out_; }

 private:
  bool AtSeparator() const {
    return at_ == text_.size() || text_[at_] == dialect_.delimiter || text_[at_] == '\n' || text_[at_] == '\r';
  }

  std::string_view SkipUnquoted() {
    bool has_quote = false;
    for (; !AtSeparator(); ++at_) has_quote |= text_[at_] == '"';
    return has_quote && dialect_.has_quotes ? "a field that holds a quote must be in quotes" : "";
  }

  std::string_view SkipQuoted() {
    std::string_view fault;
    // Each turn starts at the opening quote or at the byte after an inner one.
    while (true) {
      const size_t quote = text_.find('"', at_ + 1);
      at_ = std::min(quote, text_.size() - 1) + 1;
      if (quote == std::string_view::npos) return fault.empty() ? "the file ends before the quote is closed" : fault;
      if (AtSeparator()) return fault;
      if (text_[at_] != '"') fault = "a quote within quotes must be doubled";
    }
  }

  std::string_view text_;
  CsvDialect dialect_;
  size_t at_;
  bool ran_out_ = false;
};

// How many bytes at the start of the text are surely whole records.
size_t StrictRecordBytes(std::string_view text, const StrictCsvSchema& schema) {
  if (schema.suits_scanner()) {
    if (const std::optional<size_t> size = RegularRecordBytes(text, schema.dialect())) return *size;
  }
  // A CR at the end may be half of a line end.
  if (text.ends_with('\r')) text.remove_suffix(1);
  FieldWalker walker(text, 0, schema.dialect());
  size_t whole = 0;
  for (walker.SkipRecord(); !walker.ran_out(); walker.SkipRecord()) whole = walker.at();
  return whole;
}

// The lines of positions in a text that are asked for in increasing order.
class LineCounter {
 public:
  LineCounter(std::string_view text, int64_t first_line) : text_(text), line_(first_line) {}

  int64_t LineAt(size_t position) {
    line_ += CountLines(text_.substr(at_, position - at_));
    at_ = position;
    return line_;
  }

 private:
  std::string_view text_;
  size_t at_ = 0;
  int64_t line_;
};

// Reads the record at `start` field by field, into a row of the columns. With no columns it only checks the quotes.
std::optional<Error> ReadCarefully(const StrictCsvSchema& schema, CsvText& source, size_t start,
                                   std::span<Tensor> columns, int64_t row, std::string_view name, LineCounter& lines) {
  FieldWalker walker(source.text.view(), start, schema.dialect());
  size_t column = 0;
  int64_t fields = 0;
  try {
    for (bool more = true; more; ++fields) {
      start = walker.at();
      const FieldWalker::Field field = walker.Next();
      if (!field.fault.empty()) throw InvalidArgument(field.fault);
      if (column < columns.size() && schema.field(column) == fields) {
        const std::string_view text = field.is_quoted ? UnquoteField(field.text, source.unescaped) : field.text;
        schema.Store(column, text, columns[column], row);
        ++column;
      }
      more = !field.ends_record;
    }
    --fields;
    if (!columns.empty()) schema.CheckFieldCount(fields + 1);
    return std::nullopt;
  } catch (const Error& error) {
    return error.In(StrCat(Quote(name), " line ", lines.LineAt(start), ", column ", fields + 1));
  }
}

std::unique_ptr<ByteSource> WithoutByteOrderMark(std::unique_ptr<ByteSource> source) {
  std::string start(kByteOrderMark.size(), '\0');
  start.resize(source->Read(start));
  if (start == kByteOrderMark) return source;
  return SourceOfBytes(std::move(start), std::move(source));
}

}  // namespace

// Whole records. The index has their fields if their quotes are regular, and else only their starts are known.
struct StrictCsvReader::Chunk {
  int64_t num_records() const { return is_regular ? index.num_records() : std::ssize(starts); }
  size_t RecordStart(int64_t record) const { return is_regular ? index.RecordStart(record) : starts[record]; }

  std::shared_ptr<CsvText> source;
  CsvIndex index;
  bool is_regular = true;
  std::vector<size_t> starts;
  int64_t lines = 0;
  int64_t next_record = 0;
};

// The records of one chunk that go into a block.
struct StrictCsvReader::Piece {
  const Chunk* chunk;
  int64_t first_line;
  int64_t first_record;
  int64_t records;
  int64_t row;
  std::vector<Fault> faults = {};
};

StrictCsvReader::StrictCsvReader(std::unique_ptr<ByteSource> source, std::string name, bool has_header,
                                 std::shared_ptr<const StrictCsvSchema> schema)
    : chunks_(WithoutByteOrderMark(std::move(source))),
      name_(std::move(name)),
      expects_header_(has_header),
      schema_(std::move(schema)) {}

StrictCsvReader::~StrictCsvReader() = default;

StrictCsvReader::Block StrictCsvReader::Next(int64_t wanted) {
  ReadAhead(std::min(wanted, INT64_MAX - 1) + (expects_header_ ? 1 : 0));
  if (expects_header_ && (pending_rows_ > 0 || !failure_)) {
    if (std::optional<Error> error = TakeHeader()) return {1, {}, {{0, *error}}};
  }
  if (pending_rows_ == 0 && failure_) throw Error(*failure_);

  Block block;
  block.rows = ended_ || pending_rows_ < wanted ? pending_rows_ : pending_rows_ - pending_rows_ % wanted;
  if (block.rows == 0) return block;
  // The schema has the defaults that strings may point at.
  auto owners = std::make_shared<Buffer::Owners>(1, schema_);
  std::vector<Piece> pieces;
  int64_t line = first_line_;
  for (int64_t row = 0; row < block.rows;) {
    Chunk& chunk = *pending_[pieces.size()];
    const int64_t count = std::min(block.rows - row, chunk.num_records() - chunk.next_record);
    pieces.push_back({&chunk, line, chunk.next_record, count, row});
    owners->push_back(chunk.source);
    line += chunk.lines;
    row += count;
  }
  block.columns.reserve(schema_->num_columns());
  for (size_t c = 0; c < schema_->num_columns(); ++c) {
    Tensor& column = block.columns.emplace_back(schema_->type(c), Shape{block.rows});
    if (column.dtype() == DataType::kString) column.Hold(owners);
  }
  // Neighbours go to one thread, since they write to the same cache lines.
  ParallelFor(std::ssize(pieces), kChunkBytes, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) Convert(pieces[i], block.columns);
  });
  for (size_t i = 0; i < pieces.size(); ++i) {
    std::ranges::move(pieces[i].faults, std::back_inserter(block.faults));
    pending_[i]->next_record += pieces[i].records;
  }
  pending_rows_ -= block.rows;
  DropUsedChunks();
  return block;
}

// The threads take turns to read a chunk, and each then scans its own while it is in the cache.
void StrictCsvReader::ReadAhead(int64_t wanted) {
  if (ended_ || pending_rows_ >= wanted) return;
  const size_t fewest_chunks = kChunksPerThread * CurrentThreads();
  Mutex mutex;
  std::atomic<int64_t> rows = pending_rows_;
  const auto read_and_scan = [&] {
    Chunk* chunk = nullptr;
    {
      const Lock lock(mutex);
      const bool has_enough =
          pending_.size() >= (rows >= wanted ? fewest_chunks : std::max(kMostChunks, fewest_chunks));
      if (!ended_ && !has_enough) chunk = ReadChunk();
    }
    if (chunk == nullptr) return false;
    Scan(*chunk);
    rows += chunk->num_records();
    return true;
  };
  // A small file wakes no other thread.
  if (!pending_.empty() || read_and_scan()) {
    ParallelTasks(ended_ ? 1 : CurrentThreads(), [&](int64_t /*thread*/) {
      while (read_and_scan()) continue;
    });
  }
  pending_rows_ = rows;
}

StrictCsvReader::Chunk* StrictCsvReader::ReadChunk() {
  if (spare_chunks_.empty()) spare_chunks_.push_back(std::make_unique<Chunk>());
  Chunk& chunk = *spare_chunks_.back();
  if (!spare_texts_.empty() && spare_texts_.front().use_count() == 1) {
    // Pairs with the release by the last other owner, which use_count() does not.
    std::atomic_thread_fence(std::memory_order_acquire);
    chunk.source = std::move(spare_texts_.front());
    spare_texts_.pop_front();
    chunk.source->unescaped = StringHeap(kChunkBytes);
  } else {
    chunk.source = std::make_shared<CsvText>();
  }
  bool found = false;
  try {
    const auto cut = [&](std::string_view text) { return StrictRecordBytes(text, *schema_); };
    found = chunks_.Next(schema_->dialect(), kChunkBytes, cut, chunk.source->text);
  } catch (const Error& error) {
    failure_ = error;
  }
  ended_ = !found || chunks_.at_end();
  if (!found) return nullptr;
  pending_.push_back(std::move(spare_chunks_.back()));
  spare_chunks_.pop_back();
  return &chunk;
}

void StrictCsvReader::Scan(Chunk& chunk) const {
  const std::string_view text = chunk.source->text.view();
  chunk.next_record = 0;
  chunk.index.Scan(text, schema_->dialect());
  chunk.lines = chunk.index.num_lines();
  chunk.is_regular = schema_->suits_scanner() && chunk.index.is_regular();
  if (chunk.is_regular) return;
  chunk.starts.clear();
  for (FieldWalker walker(text, 0, schema_->dialect()); walker.at() < text.size(); walker.SkipRecord()) {
    chunk.starts.push_back(walker.at());
  }
}

std::optional<Error> StrictCsvReader::TakeHeader() {
  expects_header_ = false;
  if (pending_rows_ == 0)
    return InvalidArgument(Quote(name_), " line 1, column 1: the file is empty, so it has no header");
  Chunk& chunk = *pending_.front();
  ++chunk.next_record;
  --pending_rows_;
  LineCounter lines(chunk.source->text.view(), first_line_);
  return ReadCarefully(*schema_, *chunk.source, 0, {}, 0, name_, lines);
}

void StrictCsvReader::Convert(Piece& piece, std::span<Tensor> columns) const {
  const Chunk& chunk = *piece.chunk;
  const int64_t last = piece.first_record + piece.records;
  LineCounter lines(chunk.source->text.view(), piece.first_line);
  const auto read_carefully = [&](int64_t record) {
    const int64_t row = piece.row + record - piece.first_record;
    const std::optional<Error> error =
        ReadCarefully(*schema_, *chunk.source, chunk.RecordStart(record), columns, row, name_, lines);
    if (error) piece.faults.push_back({row, *error});
  };
  if (chunk.is_regular) {
    std::ranges::for_each(
        schema_->Convert(chunk.index, piece.first_record, last, columns, piece.row, chunk.source->unescaped),
        read_carefully);
  } else {
    for (int64_t record = piece.first_record; record < last; ++record) read_carefully(record);
  }
}

void StrictCsvReader::DropUsedChunks() {
  // A caller often has one batch while it asks for the next. Texts that it keeps longer are left to it.
  while (spare_texts_.size() > 2 * pending_.size() && spare_texts_.front().use_count() > 1) spare_texts_.pop_front();
  while (!pending_.empty() && pending_.front()->next_record == pending_.front()->num_records()) {
    first_line_ += pending_.front()->lines;
    spare_texts_.push_back(std::move(pending_.front()->source));
    spare_chunks_.push_back(std::move(pending_.front()));
    pending_.pop_front();
  }
}

}  // namespace headrace
