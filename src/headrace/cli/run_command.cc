#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cstdio>

#include "absl/strings/str_split.h"
#include "headrace/base/file.h"
#include "headrace/cli/commands.h"
#include "headrace/cli/progress_bar.h"
#include "headrace/cli/tensor_argument.h"
#include "headrace/formats/npy.h"
#include "headrace/tensor/tensor_text.h"

namespace headrace::cli {
namespace {

struct Arguments {
  ModelArguments model;
  ScoreOptions score;
  int threads = 0;
  std::vector<std::string> inputs;
  std::vector<std::string> maps;
  std::vector<std::string> fills;
  std::vector<std::string> readable;
  std::vector<std::string> writable;
  std::string delimiter;
  std::string decimal_mark;
  std::string on_bad_row = "stop";
  bool no_header = false;
  bool quiet = false;
};

std::pair<std::string, std::string> SplitAssignment(const std::string& text, std::string_view usage) {
  if (text.find('=') == std::string::npos) throw InvalidArgument(Quote(text), " is not of the form ", usage);
  return absl::StrSplit(text, absl::MaxSplits('=', 1));
}

Model Load(const Arguments& arguments) {
  ModelOptions options{.tags = arguments.model.TagsIfGiven(), .session = {.threads = arguments.threads}};
  for (const std::string& folder : arguments.readable) options.session.files.Allow(Access::kRead, folder);
  for (const std::string& folder : arguments.writable) options.session.files.Allow(Access::kWrite, folder);
  return Model::Load(arguments.model.path, options);
}

NamedTensors GivenInputs(const Model& model, const Arguments& arguments) {
  NamedTensors tensors;
  for (const std::string& input : arguments.inputs) {
    const auto [name, text] = SplitAssignment(input, "--input NAME=FILE.npy or NAME=LITERAL");
    const Tensor value = TensorFromArgument(model.FindInput(arguments.score.table.signature, name), text);
    if (!tensors.emplace(name, value).second) throw InvalidArgument("--input gives ", Quote(name), " twice");
  }
  return tensors;
}

void RunOnTensors(const Model& model, const Arguments& arguments) {
  constexpr int64_t kMostPrinted = 1000;
  const ScoreOptions& score = arguments.score;
  const bool is_npy = score.output.ends_with(".npy");
  if (score.output != "-" && !score.output.ends_with(".npz") && !is_npy) {
    throw InvalidArgument("without --csv, the outputs go to an .npz or .npy file, not to ", Quote(score.output));
  }
  for (const std::string& input : arguments.inputs) {
    std::error_code ignored;
    if (std::filesystem::equivalent(input.substr(input.find('=') + 1), score.output, ignored)) {
      throw InvalidArgument("the output ", Quote(score.output), " is an input; write to another file");
    }
  }
  const NamedTensors results = model.Run(GivenInputs(model, arguments), score.table.signature, score.table.outputs);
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

ScoreOptions CompleteScoreOptions(const Arguments& arguments) {
  ScoreOptions score = arguments.score;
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

void RunOnTable(const Model& model, const Arguments& arguments) {
  ScoreOptions score = CompleteScoreOptions(arguments);
  score.table.constants = GivenInputs(model, arguments);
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

void AddTableOptions(CLI::App& run, CLI::Option* csv, Arguments& arguments) {
  ScoreOptions& score = arguments.score;
  const auto add = [&](const std::string& group, const std::string& name, auto& target, const std::string& type,
                       const std::string& help) {
    return run.add_option(name, target, help)->type_name(type)->allow_extra_args(false)->needs(csv)->group(group);
  };
  add("Columns", "--map", arguments.maps, "INPUT=COL,...",
      "The columns of an input: names, positions from 1, or ranges FIRST..LAST");
  add("Columns", "--keep", score.keep, "COL,...", "Input columns to copy in front of the predictions")->delimiter(',');
  add("Columns", "--fill", arguments.fills, "[COL=]VALUE",
      "What stands in for a missing number, or for an empty cell of one column");
  add("Rows", "--batch-size", score.table.batch_size, "N", "Rows in one run of the model")
      ->check(CLI::Range(int64_t{1}, int64_t{INT32_MAX}).description(""));
  add("Rows", "--on-bad-row", arguments.on_bad_row, "", "Whether a bad row ends the job")
      ->check(CLI::IsMember({"stop", "skip"}));
  add("Rows", "--rejects", score.rejects, "FILE", "Skip bad rows and write them here (default: OUT.rejected.csv)");
  const std::string format = "File format (guessed unless given)";
  add(format, "--delimiter", arguments.delimiter, "CHAR", "What separates the cells");
  add(format, "--decimal", arguments.decimal_mark, "", "The decimal mark")->check(CLI::IsMember({".", ","}));
  add(format, "--skip-lines", score.skip_lines, "N", "Lines above the header")
      ->check(CLI::NonNegativeNumber.description(""));
  add(format, "--skip-spaces", score.skip_spaces, "yes|no", "Whether spaces after a delimiter are padding");
  add(format, "--encoding", score.encoding, "NAME", "The text's encoding (default: UTF-8)");
  run.add_flag("--no-header", arguments.no_header, "The first line is a row; columns are named 1, 2, ...")
      ->needs(csv)
      ->group(format);
  run.add_flag("--verbatim", score.verbatim, "Do not put an apostrophe before text that a spreadsheet would run")
      ->needs(csv)
      ->group("Columns");
}

}  // namespace

void AddRunCommand(CLI::App& app) {
  const auto arguments = std::make_shared<Arguments>();
  ScoreOptions& score = arguments->score;
  CLI::App& run = *app.add_subcommand("run", "Score CSV files, or run the model once on tensors");
  arguments->model.AddTo(run);
  CLI::Option* csv = run.add_option("--csv", score.inputs, "Files to score, plain, gzip or zstd; - is standard input")
                         ->type_name("FILE");
  run.add_option("-o,--out", score.output,
                 "Where the results go: a CSV file with --csv, else .npz (default: standard output)")
      ->type_name("OUT");
  const auto repeatable = [&](const std::string& name, std::vector<std::string>& target, const std::string& type,
                              const std::string& help) {
    run.add_option(name, target, help)->type_name(type)->allow_extra_args(false);
  };
  // A literal is one argument even though it is in brackets.
  run.add_option_function<std::string>(
         "--input", [arguments](const std::string& text) { arguments->inputs.push_back(text); },
         "An input as FILE.npy or a JSON literal; with --csv, the same for every row")
      ->type_name("NAME=VALUE")
      ->trigger_on_parse();
  repeatable("--output", score.table.outputs, "NAME",
             "An output of the signature, or any tensor (default: all outputs)");
  run.add_option("--signature", score.table.signature, "The signature to run (default: serving_default)")
      ->type_name("NAME");
  run.add_option("--threads", arguments->threads, "How many threads to use (default: all CPUs)")
      ->type_name("N")
      ->check(CLI::Range(1, 4096).description(""));
  repeatable("--allow-read", arguments->readable, "FOLDER", "Let the model's ops read files there");
  repeatable("--allow-write", arguments->writable, "FOLDER", "Let the model's ops write files there");
  run.add_flag("-q,--quiet", arguments->quiet, "Show no progress bar and no notes");
  AddTableOptions(run, csv, *arguments);
  run.callback(
      [arguments] { (arguments->score.inputs.empty() ? RunOnTensors : RunOnTable)(Load(*arguments), *arguments); });
}

}  // namespace headrace::cli
