#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "headrace/model/model.h"

namespace headrace {

// How a table's rows become a model's inputs.
struct TableOptions {
  std::string signature = {};
  // The outputs to give, by the signature's names or the graph's. With none, all of the signature's.
  std::vector<std::string> outputs = {};
  // Inputs that are the same for every row.
  NamedTensors constants = {};
  // The columns of an input or tf.Example feature that has none of its name: names, positions from 1, or ranges `A..B`.
  // An empty list makes an optional feature absent.
  std::map<std::string, std::vector<std::string>> columns = {};
  // What stands in for a missing number, and for an empty cell of the columns named.
  std::optional<std::string> fill = {};
  std::map<std::string, std::string> fill_columns = {};
  // Rows in one run of the model. 0 chooses, so that predictions do not depend on the choice.
  int64_t batch_size = 0;
};

struct ScoreProgress {
  int64_t rows = 0;                     // Scored.
  int64_t blank_rows = 0;               // Skipped because all their cells are empty.
  int64_t rejected_rows = 0;            // Written to `rejects`.
  double fraction = -1;                 // Of the input that has been read, or -1 if its size is unknown.
  std::string row_by_row_because = {};  // Why rows were run one at a time, if they were.
};

struct ScoreOptions {
  // Paths; "-" is standard input or output. Inputs may be gzip or zstd, and an output named *.gz or *.zst becomes that.
  std::vector<std::string> inputs = {};
  std::string output = "-";
  TableOptions table = {};
  // Input columns to copy in front of the predictions.
  std::vector<std::string> keep = {};
  // If set, a bad row is written to this file with the reason, and the job goes on.
  std::string rejects = {};
  // Leaves text that a spreadsheet would run as a formula as it is.
  bool verbatim = false;

  // Each of these overrides a guess.
  std::optional<char> delimiter = {};
  std::optional<char> decimal_mark = {};
  std::optional<int64_t> skip_lines = {};
  std::optional<bool> skip_spaces = {};
  bool has_header = true;
  std::string encoding = {};  // As iconv names it. Empty is UTF-8.

  // Called now and then, from any one thread at a time. What it throws ends the job.
  std::function<void(const ScoreProgress&)> on_progress = {};
};

// Writes a row of predictions for each row of the inputs, in order and in constant memory, on the model's threads.
// An error names the file, the line and the column, and leaves an existing output file as it was.
HEADRACE_API ScoreProgress ScoreCsv(const Model& model, const ScoreOptions& options);

}  // namespace headrace
