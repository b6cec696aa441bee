#pragma once

#include <memory>
#include <string>
#include <vector>

#include "headrace/formats/decompress.h"
#include "headrace/model/table/chunk_scorer.h"

namespace headrace {

// The files that a job writes. Nothing appears under their names before Commit.
class PredictionWriter {
 public:
  // Throws if one of them is an input.
  PredictionWriter(const RowModel& model, const ScoreOptions& options);

  // Makes a chunk's predictions the bytes to write. Any thread may do this, in any order.
  void Encode(ScoredChunk& chunk) const;
  // Takes the chunks in order. `line` is the chunk's first. Throws the first bad row's error unless those are skipped.
  void Write(const ScoredChunk& chunk, const CsvSchema& schema, const std::string& file, int64_t line);
  void Commit();

 private:
  void WriteHeader();

  const RowModel& model_;
  const ScoreOptions& options_;
  Compression compression_;
  std::unique_ptr<OutputFile> output_;
  std::unique_ptr<OutputFile> rejects_;
  std::optional<std::vector<std::string>> kept_names_;
  std::vector<int64_t> widths_;
};

}  // namespace headrace
