#include <unistd.h>

#include <cstdio>
#include <filesystem>

#include "absl/strings/str_split.h"
#include "headrace/base/file.h"
#include "headrace/cli/arguments.h"
#include "headrace/cli/commands.h"
#include "headrace/cli/progress_bar.h"
#include "headrace/formats/npy.h"
#include "headrace/tensor/tensor_text.h"

namespace headrace::cli {
namespace {

void RunOnTensors(const Model& model, const RunArguments& arguments) {
  constexpr int64_t kMostPrinted = 1000;
  const ScoreOptions& score = arguments.score;
  const bool is_npy = score.output.ends_with(".npy");
  if (score.output != "-" && !score.output.ends_with(".npz") && !is_npy) {
    throw InvalidArgument("without --csv, the outputs go to an .npz or .npy file, not to ", Quote(score.output));
  }
  for (const std::string& input : arguments.session.inputs) {
    std::error_code ignored;
    if (std::filesystem::equivalent(input.substr(input.find('=') + 1), score.output, ignored)) {
      throw InvalidArgument("the output ", Quote(score.output), " is an input; write to another file");
    }
  }
  const NamedTensors results =
      model.Run(GivenInputs(model, arguments.session), arguments.session.signature, arguments.session.outputs);
  if (is_npy && results.size() != 1)
    throw InvalidArgument("an .npy file holds one array, but there are ", results.size(),
                          " outputs; write an .npz file");
  if (score.output != "-") {
    WriteFile(score.output, is_npy ? SerializeNpy(results.begin()->second) : SerializeNpz(results));
    return;
  }
  for (const auto& [name, tensor] : results) {
    Print(StrCat(name, ": ", tensor.dtype(), tensor.shape(), " ", ElementsToString(tensor, kMostPrinted), "\n"));
  }
}

ScoreOptions CompleteScoreOptions(const RunArguments& arguments) {
  ScoreOptions score = arguments.score;
  score.table.signature = arguments.session.signature;
  score.table.outputs = arguments.session.outputs;
  score.has_header = !arguments.no_header;
  for (const std::string& map : arguments.maps) {
    const auto [name, columns] = SplitAssignment(map, "--map INPUT=COLUMN[,COLUMN...]");
    const std::vector<std::string> items = absl::StrSplit(columns, ',', absl::SkipEmpty());
    if (!score.table.columns.emplace(name, items).second) throw InvalidArgument("--map gives ", Quote(name), " twice");
  }
  for (const std::string& fill : arguments.fills) {
    if (fill.find('=') == std::string::npos) {
      score.table.fill = fill;
    } else {
      score.table.fill_columns.insert(SplitAssignment(fill, "--fill COLUMN=VALUE"));
    }
  }
  const std::string delimiter =
      arguments.delimiter == "tab" || arguments.delimiter == "\\t" ? "\t" : arguments.delimiter;
  if (delimiter.size() > 1 || delimiter.find_first_of("\"\r\n") != std::string::npos) {
    throw InvalidArgument("--delimiter is ", Quote(delimiter),
                          ", but must be `tab` or one character other than a quote");
  }
  if (!delimiter.empty()) score.delimiter = delimiter[0];
  if (!arguments.decimal_mark.empty()) score.decimal_mark = arguments.decimal_mark[0];
  if (arguments.on_bad_row == "skip" && score.rejects.empty()) {
    if (score.output == "-")
      throw InvalidArgument("--on-bad-row skip needs a file for the rejected rows: give -o or --rejects");
    score.rejects = score.output + ".rejected.csv";
  }
  return score;
}

void Note(const std::string& text) { std::fprintf(stderr, "headrace: %s\n", text.c_str()); }

std::string Rows(int64_t count) { return StrCat(count, count == 1 ? " row" : " rows"); }

void RunOnTable(const Model& model, const RunArguments& arguments) {
  ScoreOptions score = CompleteScoreOptions(arguments);
  score.table.constants = GivenInputs(model, arguments.session);
  ScoreProgress done;
  {
    ProgressBar bar;
    const bool shares_terminal = score.output == "-" && isatty(STDOUT_FILENO) != 0;
    if (!arguments.quiet && isatty(STDERR_FILENO) != 0 && !shares_terminal)
      score.on_progress = [&](const ScoreProgress& now) { bar.Update(now); };
    done = ScoreCsv(model, score);
  }
  if (done.rejected_rows > 0)
    Note(StrCat("rejected ", Rows(done.rejected_rows), "; the reasons are in ", score.rejects));
  if (arguments.quiet) return;
  if (done.blank_rows > 0) Note(StrCat("skipped ", Rows(done.blank_rows), " with no values"));
  if (!done.row_by_row_because.empty())
    Note(StrCat("ran the model a row at a time, because ", done.row_by_row_because, "; --batch-size overrides that"));
}

}  // namespace

void Run(const RunArguments& arguments) {
  (arguments.score.inputs.empty() ? RunOnTensors : RunOnTable)(Load(arguments.session), arguments);
}

}  // namespace headrace::cli
