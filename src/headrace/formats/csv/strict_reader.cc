#include "headrace/formats/csv/strict_reader.h"

#include <algorithm>
#include <atomic>

#include "headrace/base/parallel.h"

namespace headrace {
namespace {

// A chunk and its index fit into L2, and a block has enough of them for each thread to end close to the others.
constexpr size_t kChunkBytes = size_t{128} << 10;
constexpr int64_t kChunksPerThread = 8;
// A larger batch is put together from several blocks, so that asking for one allocates no more than the file fills.
constexpr int64_t kMostChunks = 256;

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
  void Scan(const StrictCsvSchema& schema) {
    const std::string_view text = source->text.view();
    index.Scan(text, schema.dialect());
    is_regular = schema.suits_scanner() && index.is_regular();
    starts.clear();
    for (FieldWalker walker(text, 0, schema.dialect()); !is_regular && walker.at() < text.size(); walker.SkipRecord()) {
      starts.push_back(walker.at());
    }
  }

  int64_t num_records() const { return is_regular ? index.num_records() : std::ssize(starts); }
  size_t RecordStart(int64_t record) const { return is_regular ? index.RecordStart(record) : starts[record]; }

  std::shared_ptr<CsvText> source;
  bool is_scanned = false;
  CsvIndex index;
  bool is_regular = true;
  std::vector<size_t> starts;
  int64_t next_record = 0;
};

// The records of one chunk that go into a block.
struct StrictCsvReader::Piece {
  const Chunk* chunk;
  int64_t first_line;
  int64_t first_record;
  int64_t last_record;
  int64_t row;
  std::unique_ptr<Chunk> used_up = {};  // The chunk, if these are its last records.
};

// A block whose columns have room for `room` rows.
struct StrictCsvReader::Filling {
  int64_t room;
  Block block = {};
  // What its strings point into. Null if it has none.
  std::shared_ptr<Buffer::Owners> owners = {};
};

StrictCsvReader::StrictCsvReader(std::unique_ptr<ByteSource> source, std::string name, bool has_header,
                                 std::shared_ptr<const StrictCsvSchema> schema)
    : name_(std::move(name)),
      expects_header_(has_header),
      schema_(std::move(schema)),
      chunks_(WithoutByteOrderMark(std::move(source))) {}

StrictCsvReader::~StrictCsvReader() = default;

StrictCsvReader::Block StrictCsvReader::Next(int64_t wanted) {
  try {
    if (std::exchange(expects_header_, false)) {
      if (std::optional<Error> error = TakeHeader()) return {1, {}, {{0, *error}}};
    }
    if (!Prime()) return {};
    Filling filling{BlockRows(wanted)};
    Fill(filling);
    return std::move(filling.block);
  } catch (...) {
    failure_ = CurrentError();
    ended_ = true;
    scanned_rows_ = 0;
    throw Error(*failure_);
  }
}

bool StrictCsvReader::Prime() {
  if (scanned_rows_ == 0 && !ReadAndScan(1) && failure_) throw Error(*failure_);
  return scanned_rows_ > 0;
}

std::optional<Error> StrictCsvReader::TakeHeader() {
  if (!Prime()) return InvalidArgument(Quote(name_), " line 1, column 1: the file is empty, so it has no header");
  Chunk& chunk = *pending_.front();
  ++chunk.next_record;
  --scanned_rows_;
  LineCounter lines(chunk.source->text.view(), first_line_);
  return ReadCarefully(*schema_, *chunk.source, 0, {}, 0, name_, lines);
}

// Judged by the last chunk that was read.
int64_t StrictCsvReader::BlockRows(int64_t wanted) const {
  if (ended_) return scanned_rows_;
  const auto most_per_chunk = static_cast<int64_t>(kChunkBytes / schema_->num_columns()) + 1;
  const int64_t per_chunk = std::min(pending_.back()->num_records(), most_per_chunk);
  if (wanted > per_chunk * kMostChunks) return per_chunk * kMostChunks;
  return std::max<int64_t>(per_chunk * kChunksPerThread * CurrentThreads() / wanted, 1) * wanted;
}

// The threads take turns to read a chunk. Each scans its own, and mostly converts it too while it is in the cache: a
// chunk's rows are known once all before it are scanned, and whoever finds that first takes it, so none waits.
void StrictCsvReader::Fill(Filling& filling) {
  Block& block = filling.block;
  block.columns.reserve(schema_->num_columns());
  for (size_t c = 0; c < schema_->num_columns(); ++c) {
    Tensor& column = block.columns.emplace_back(schema_->type(c), Shape{filling.room});
    if (column.dtype() != DataType::kString) continue;
    // The schema has the defaults.
    if (!filling.owners) filling.owners = std::make_shared<Buffer::Owners>(1, schema_);
    column.Hold(filling.owners);
  }
  // A small file wakes no other thread.
  ParallelTasks(ended_ && pending_.size() == 1 ? 1 : CurrentThreads(), [&](int64_t /*thread*/) {
    do {
      while (std::optional<Piece> piece = Place(filling)) Convert(*piece, filling);
    } while (ReadAndScan(filling.room));
  });
  scanned_rows_ -= block.rows;
  std::ranges::sort(block.faults, {}, &Fault::row);
  if (block.rows < filling.room) {
    for (Tensor& column : block.columns) column = column.Rows(0, block.rows);
  }
  // A caller often has one batch while it asks for the next. Texts that it keeps longer are left to it.
  const size_t most_spare = filling.owners ? 3 * filling.owners->size() : 0;
  while (spare_texts_.size() > most_spare) spare_texts_.pop_front();
}

std::optional<StrictCsvReader::Piece> StrictCsvReader::Place(Filling& filling) {
  const Lock lock(mutex_);
  int64_t& rows = filling.block.rows;
  if (rows == filling.room || pending_.empty() || !pending_.front()->is_scanned) return std::nullopt;
  Chunk& chunk = *pending_.front();
  const int64_t count = std::min(filling.room - rows, chunk.num_records() - chunk.next_record);
  Piece piece{&chunk, first_line_, chunk.next_record, chunk.next_record + count, rows};
  rows += count;
  chunk.next_record += count;
  if (filling.owners) filling.owners->push_back(chunk.source);
  if (chunk.next_record == chunk.num_records()) {
    first_line_ += chunk.index.num_lines();
    piece.used_up = std::move(pending_.front());
    pending_.pop_front();
  }
  return piece;
}

void StrictCsvReader::Convert(Piece& piece, Filling& filling) {
  const Chunk& chunk = *piece.chunk;
  const std::span<Tensor> columns = filling.block.columns;
  LineCounter lines(chunk.source->text.view(), piece.first_line);
  std::vector<Fault> faults;
  const auto read_carefully = [&](int64_t record) {
    const int64_t row = piece.row + record - piece.first_record;
    const std::optional<Error> error =
        ReadCarefully(*schema_, *chunk.source, chunk.RecordStart(record), columns, row, name_, lines);
    if (error) faults.push_back({row, *error});
  };
  if (chunk.is_regular) {
    std::ranges::for_each(schema_->Convert(chunk.index, piece.first_record, piece.last_record, columns, piece.row,
                                           chunk.source->unescaped),
                          read_carefully);
  } else {
    for (int64_t record = piece.first_record; record < piece.last_record; ++record) read_carefully(record);
  }
  const Lock lock(mutex_);
  std::ranges::move(faults, std::back_inserter(filling.block.faults));
  if (!piece.used_up) return;
  if (filling.owners) spare_texts_.push_back(std::move(piece.used_up->source));
  spare_chunks_.push_back(std::move(piece.used_up));
}

// False if there is no more to read, or if enough has been.
bool StrictCsvReader::ReadAndScan(int64_t enough_rows) {
  std::unique_ptr<Chunk> owned;
  {
    const Lock lock(mutex_);
    if (scanned_rows_ >= enough_rows) return false;
    owned = SpareChunk();
  }
  Chunk& chunk = *owned;
  {
    const Lock turn(reading_);
    bool found = false;
    try {
      const auto cut = [&](std::string_view text) { return StrictRecordBytes(text, *schema_); };
      found = !ended_ && chunks_.Next(schema_->dialect(), kChunkBytes, cut, chunk.source->text);
    } catch (const Error& error) {
      failure_ = error;
    }
    ended_ = !found || chunks_.at_end();
    if (!found) return false;
    const Lock lock(mutex_);
    pending_.push_back(std::move(owned));
  }
  chunk.Scan(*schema_);
  const Lock lock(mutex_);
  chunk.is_scanned = true;
  scanned_rows_ += chunk.num_records();
  return true;
}

std::unique_ptr<StrictCsvReader::Chunk> StrictCsvReader::SpareChunk() {
  if (spare_chunks_.empty()) spare_chunks_.push_back(std::make_unique<Chunk>());
  std::unique_ptr<Chunk> chunk = std::move(spare_chunks_.back());
  spare_chunks_.pop_back();
  chunk->is_scanned = false;
  chunk->next_record = 0;
  const auto unused = std::ranges::find_if(spare_texts_, [](const auto& text) { return text.use_count() == 1; });
  if (unused != spare_texts_.end()) {
    // Pairs with the release by the last other owner, which use_count() does not.
    std::atomic_thread_fence(std::memory_order_acquire);
    chunk->source = std::move(*unused);
    spare_texts_.erase(unused);
  }
  if (!chunk->source) chunk->source = std::make_shared<CsvText>();
  chunk->source->unescaped = StringHeap(kChunkBytes);
  return chunk;
}

}  // namespace headrace
