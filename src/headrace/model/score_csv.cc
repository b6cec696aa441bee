#include "headrace/model/score_csv.h"

#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <mutex>

#include "headrace/base/float_mode.h"
#include "headrace/base/parallel.h"
#include "headrace/model/table/prediction_writer.h"

namespace headrace {
namespace {

// Enough rows that a run's fixed costs vanish, and few enough that a small model's tensors stay in L2.
constexpr int64_t kDefaultBatchRows = 504;

// If scoring takes longer than this for each byte of input, parsing is nothing beside it. The threads then do better
// inside the model, where they can share even a file of one chunk.
constexpr std::chrono::nanoseconds kHeavyPerByte{200};

// Every thread takes the next chunk of input, scores it, and hands it in. Whoever hands in the chunk that is due writes
// it and those that were waiting behind it.
class Job {
 public:
  Job(const Model& model, const ScoreOptions& options)
      : options_(options), model_(model, options.table), writer_(model_, options) {
    ChooseBatching();
    for (const std::string& path : options.inputs) {
      std::error_code error;
      const auto size = static_cast<int64_t>(std::filesystem::file_size(path == "-" ? "/dev/stdin" : path, error));
      total_bytes_ = error || total_bytes_ < 0 ? -1 : total_bytes_ + size;
      // A misspelled last file should not cost the time of all those before it.
      if (error == std::errc::no_such_file_or_directory && path != "-") InputFile missing(path);
    }
  }

  ScoreProgress Run() {
    const ScopedFloatMode float_mode;
    Worker first(model_, options_);
    const auto start = std::chrono::steady_clock::now();
    if (Step(first)) {
      const bool is_heavy =
          batching_.rows > 1 && std::chrono::steady_clock::now() - start > kHeavyPerByte * first.text.size();
      const bool is_last = input_->at_end() && next_file_ == options_.inputs.size();
      const bool alone = is_heavy || is_last || model_.row_use().kind == RowUse::Kind::kStateful;
      const ScopedThreads threads(alone ? 1 : model_.threads());
      ParallelTasks(CurrentThreads(), [&](int64_t /*thread*/) {
        Worker worker(model_, options_);
        while (Step(worker)) {
        }
      });
    }
    if (failure_) throw Error(*failure_);
    writer_.Commit();
    progress_.row_by_row_because = row_by_row_because_;
    return progress_;
  }

 private:
  struct Worker {
    Worker(const RowModel& model, const ScoreOptions& options) : scorer(model, options) {}

    ChunkScorer scorer;
    PaddedText text;
  };

  // One chunk on its way.
  struct Piece {
    int64_t number = 0;
    std::string file = {};
    std::shared_ptr<const CsvSchema> schema = {};  // Null if the file could not be opened.
    std::optional<int64_t> first_line = {};        // For the first piece of a file.
    Batching batching = {};
    int64_t bytes_read = 0;
    ScoredChunk scored = {};
    std::optional<Error> error = {};  // One that is no row's.
    bool is_read_error = false;
  };

  void ChooseBatching() {
    const int64_t fixed = model_.fixed_batch();
    const int64_t asked = options_.table.batch_size;
    if (fixed > 0 && asked > fixed)
      throw InvalidArgument("--batch-size is ", asked, ", but the model takes at most ", fixed, " rows at a time");
    const RowUse& use = model_.row_use();
    if (asked > 0) {
      batching_ = {asked, use.kind != RowUse::Kind::kIndependent};
    } else if (use.kind == RowUse::Kind::kMixed || use.kind == RowUse::Kind::kStateful) {
      if (fixed != 1)
        row_by_row_because_ = StrCat(use.culprit, use.kind == RowUse::Kind::kMixed ? " mixes rows" : " keeps state");
    } else {
      batching_ = {fixed > 0 ? fixed : kDefaultBatchRows, false};
      needs_trial_ = use.kind == RowUse::Kind::kUnknown && batching_.rows > 1;
    }
  }

  // Returns false when there is nothing more to do.
  bool Step(Worker& worker) {
    std::optional<Piece> piece = Read(worker);
    if (!piece) return false;
    try {
      if (!piece->error) piece->scored = worker.scorer.Score(worker.text.view(), *piece->schema, piece->batching);
      writer_.Encode(piece->scored);
    } catch (const std::exception&) {
      piece->error = CurrentError();
    }
    return HandIn(std::move(*piece));
  }

  std::optional<Piece> Read(Worker& worker) {
    const std::lock_guard lock(read_mutex_);
    if (stop_reading_) return std::nullopt;
    Piece piece;
    try {
      piece.is_read_error = true;
      const int64_t multiple = batching_.is_exact ? batching_.rows : 1;
      if (!input_ || !input_->Next(multiple, worker.text)) {
        if (next_file_ == options_.inputs.size()) return std::nullopt;
        const std::string& path = options_.inputs[next_file_++];
        file_ = path == "-" ? "standard input" : path;
        input_.reset();
        input_.emplace(path, model_, options_, bytes_read_);
        piece.first_line = input_->header_lines() + 1;
        input_->Next(multiple, worker.text);
      }
      piece.is_read_error = false;
      piece.batching = BatchingFor(worker);
    } catch (const std::exception&) {
      piece.error = CurrentError();
      stop_reading_ = true;
    }
    piece.number = pieces_read_++;
    piece.file = file_;
    if (input_) piece.schema = input_->schema();
    piece.bytes_read = bytes_read_;
    return piece;
  }

  // Where the graph does not show whether rows bear on each other, the data is asked.
  Batching BatchingFor(Worker& worker) {
    if (!needs_trial_) return batching_;
    const std::optional<bool> independent = worker.scorer.RowsSeemIndependent(worker.text.view(), *input_->schema());
    if (!independent) return {};
    needs_trial_ = false;
    if (!*independent) {
      batching_ = {};
      row_by_row_because_ = "its predictions for a row change with the other rows of a batch";
    }
    return batching_;
  }

  bool HandIn(Piece piece) {
    std::unique_lock lock(write_mutex_);
    waiting_.emplace(piece.number, std::move(piece));
    try {
      for (; !failure_ && waiting_.contains(pieces_written_); ++pieces_written_)
        Write(waiting_.extract(pieces_written_).mapped());
    } catch (const std::exception&) {
      failure_ = CurrentError();
    }
    written_.notify_all();
    // Threads may run only so far ahead of a slow one, which keeps memory constant.
    written_.wait(lock, [&] { return failure_ || std::ssize(waiting_) <= model_.threads(); });
    return !failure_;
  }

  void Write(const Piece& piece) {
    line_ = piece.first_line.value_or(line_);
    if (piece.error && !piece.is_read_error) throw Error(*piece.error);
    if (piece.error) throw piece.error->In(piece.schema ? StrCat(piece.file, ": from line ", line_) : piece.file);
    writer_.Write(piece.scored, *piece.schema, piece.file, line_);
    line_ += piece.scored.lines;
    progress_.rows += piece.scored.rows;
    progress_.blank_rows += piece.scored.blank_rows;
    progress_.rejected_rows += std::ssize(piece.scored.bad_rows);
    if (total_bytes_ > 0)
      progress_.fraction = static_cast<double>(piece.bytes_read) / static_cast<double>(total_bytes_);
    if (options_.on_progress) options_.on_progress(progress_);
  }

  const ScoreOptions& options_;
  const RowModel model_;
  PredictionWriter writer_;
  int64_t total_bytes_ = 0;

  std::mutex read_mutex_;
  size_t next_file_ = 0;
  std::string file_;
  int64_t bytes_read_ = 0;
  std::optional<CsvInput> input_;
  int64_t pieces_read_ = 0;
  bool stop_reading_ = false;
  Batching batching_;
  bool needs_trial_ = false;
  std::string row_by_row_because_;

  std::mutex write_mutex_;
  std::condition_variable written_;
  std::map<int64_t, Piece> waiting_;
  int64_t pieces_written_ = 0;
  int64_t line_ = 1;
  ScoreProgress progress_;
  std::optional<Error> failure_;
};

}  // namespace

ScoreProgress ScoreCsv(const Model& model, const ScoreOptions& options) {
  if (options.inputs.empty()) throw InvalidArgument("there is no input file");
  return Job(model, options).Run();
}

}  // namespace headrace
