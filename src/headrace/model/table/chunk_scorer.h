#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "headrace/model/table/csv_input.h"

namespace headrace {

// How rows are put into runs of the model.
struct Batching {
  int64_t rows = 1;
  // Predictions may depend on a row's neighbours, so a run takes exactly the next `rows` and is never split.
  bool is_exact = false;
};

// What became of one chunk of a file.
struct ScoredChunk {
  struct BadRow {
    int64_t line;  // Within the chunk, from 0.
    Error error;
    std::string text;
  };

  std::string predictions;
  std::vector<int64_t> widths;  // By output. Empty if no row was scored.
  int64_t rows = 0;
  int64_t blank_rows = 0;
  int64_t lines = 0;
  std::vector<BadRow> bad_rows;  // Only the first, unless bad rows are skipped.
};

// Turns chunks of rows into chunks of predictions. One serves one thread.
class ChunkScorer {
 public:
  ChunkScorer(const RowModel& model, const ScoreOptions& options) : model_(model), options_(options) {}

  // A row's own fault is in the result. One of the model as a whole is thrown.
  ScoredChunk Score(std::string_view text, const CsvSchema& schema, Batching batching);

  // Tries the first rows together and apart. Says whether their predictions are the same, or nothing if it cannot tell.
  std::optional<bool> RowsSeemIndependent(std::string_view text, const CsvSchema& schema);

 private:
  void Load(std::string_view text, const CsvSchema& schema);
  std::vector<Tensor> Run(std::span<const int64_t> records);
  // Returns false if the job must stop.
  bool ScoreRecords(std::span<const int64_t> records, Batching batching);
  bool BlameExactBatch(std::span<const int64_t> records, const Error& error, Batching batching);
  bool Reject(int64_t record, Error error);
  void Write(std::span<const int64_t> records, std::span<const Tensor> results);

  const RowModel& model_;
  const ScoreOptions& options_;
  const CsvSchema* schema_ = nullptr;
  CsvIndex index_;
  std::vector<int64_t> records_;  // Those that are rows.
  StringHeap heap_;
  ScoredChunk result_;
  // The lines before this offset have been counted.
  size_t counted_offset_ = 0;
  int64_t counted_lines_ = 0;
};

// Throws FAILED_PRECONDITION if an output's width is not what it was for earlier rows. `known` is empty at first.
void CheckWidths(const RowModel& model, std::span<const int64_t> widths, std::vector<int64_t>& known);

}  // namespace headrace
