// The only file that parses the command line, since CLI11 is slow to compile.
#include <CLI/CLI.hpp>
#include <cstdio>

#include "headrace/base/file.h"
#include "headrace/cli/commands.h"

namespace headrace::cli {

namespace {

void AddModelOptions(CLI::App& command, ModelArguments& model) {
  command.add_option("model", model.path, "A SavedModel's folder or saved_model.pb, or a frozen GraphDef")->required();
  command.add_option("--tags", model.tags, "The tags of the meta graph to load (default: serve)")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("TAG,...");
}

void AddSessionOptions(CLI::App& command, SessionArguments& arguments) {
  const auto repeatable = [&](const std::string& name, std::vector<std::string>& target, const std::string& type,
                              const std::string& help) {
    command.add_option(name, target, help)->type_name(type)->allow_extra_args(false);
  };
  AddModelOptions(command, arguments.model);
  command.add_option("--signature", arguments.signature, "The signature to run (default: serving_default)")
      ->type_name("NAME");
  repeatable("--input", arguments.inputs, "NAME=VALUE", "An input as FILE.npy or a JSON literal");
  repeatable("--output", arguments.outputs, "NAME", "An output of the signature, or any tensor (default: all outputs)");
  command.add_option("--threads", arguments.threads, "How many threads to use (default: all CPUs)")
      ->type_name("N")
      ->check(CLI::Range(1, 4096).description(""));
  repeatable("--allow-read", arguments.readable, "FOLDER", "Let the model's ops read files there");
  repeatable("--allow-write", arguments.writable, "FOLDER", "Let the model's ops write files there");
}

void AddTableOptions(CLI::App& run, RunArguments& arguments) {
  ScoreOptions& score = arguments.score;
  const auto add = [&](const std::string& group, const std::string& name, auto& target, const std::string& type,
                       const std::string& help) {
    return run.add_option(name, target, help)->type_name(type)->allow_extra_args(false)->group(group);
  };
  add("Columns", "--map", arguments.maps, "INPUT=COL,...",
      "The columns of an input: names, positions from 1, or ranges FIRST..LAST");
  add("Columns", "--keep", score.keep, "COL,...", "Input columns to copy in front of the predictions")->delimiter(',');
  add("Columns", "--fill", arguments.fills, "[COL=]VALUE",
      "What stands in for a missing number, or for an empty cell of one column");
  add("Rows", "--batch-size", score.table.batch_size, "N", "Rows in one run of the model")
      ->check(CLI::Range(int64_t{1}, int64_t{INT32_MAX}).description(""));
  add("Rows", "--on-bad-row", arguments.on_bad_row, "stop|skip", "Whether a bad row ends the job")
      ->check(CLI::IsMember({"stop", "skip"}).description(""));
  add("Rows", "--rejects", score.rejects, "FILE", "Skip bad rows and write them here (default: OUT.rejected.csv)");
  const std::string format = "File format (guessed unless given)";
  add(format, "--delimiter", arguments.delimiter, "CHAR", "What separates the cells");
  add(format, "--decimal", arguments.decimal_mark, ".|,", "The decimal mark")
      ->check(CLI::IsMember({".", ","}).description(""));
  add(format, "--skip-lines", score.skip_lines, "N", "Lines above the header")
      ->check(CLI::NonNegativeNumber.description(""));
  add(format, "--skip-spaces", score.skip_spaces, "yes|no", "Whether spaces after a delimiter are padding");
  add(format, "--encoding", score.encoding, "NAME", "The text's encoding (default: UTF-8)");
  run.add_flag("--no-header", arguments.no_header, "The first line is a row; columns are named 1, 2, ...")

      ->group(format);
  run.add_flag("--verbatim", score.verbatim, "Do not put an apostrophe before text that a spreadsheet would run")

      ->group("Columns");
}

void AddBenchCommand(CLI::App& app) {
  const auto arguments = std::make_shared<BenchArguments>();
  CLI::App& bench = *app.add_subcommand("bench", "Time the model, on made-up values for the inputs that are not given");
  AddSessionOptions(bench, arguments->session);
  bench.add_option("--batch-size", arguments->batch_size, "Rows in the made-up inputs (default: 1)")
      ->type_name("N")
      ->check(CLI::PositiveNumber.description(""));
  bench.add_option("--seconds", arguments->seconds, "How long to go on (default: 2)")->type_name("S");
  bench.add_flag("--profile", arguments->profile, "Show the time of each instruction");
  bench.add_option("--trace", arguments->trace, "Write a Chrome trace of one run")->type_name("FILE");
  bench.callback([arguments] { Bench(*arguments); });
}

void AddRunCommand(CLI::App& app) {
  const auto arguments = std::make_shared<RunArguments>();
  ScoreOptions& score = arguments->score;
  CLI::App& run = *app.add_subcommand("run", "Score CSV files, or run the model once on tensors");
  run.add_option("--csv", score.inputs, "Files to score, plain, gzip or zstd; - is standard input")->type_name("FILE");
  run.add_option("-o,--out", score.output,
                 "Where the results go: a CSV file with --csv, else .npz (default: standard output)")
      ->type_name("OUT");
  AddSessionOptions(run, arguments->session);
  run.add_flag("-q,--quiet", arguments->quiet, "Show no progress bar and no notes");
  AddTableOptions(run, *arguments);
  run.callback([arguments, &run] {
    // CLI11's own `needs` would repeat itself all through the help.
    for (const CLI::Option* given : run.parse_order()) {
      const bool is_for_tables = given->get_group() != run.get_option("--csv")->get_group();
      if (is_for_tables && arguments->score.inputs.empty()) throw CLI::RequiresError(given->get_name(), "--csv");
    }
    Run(*arguments);
  });
}

void AddInspectCommand(CLI::App& app) {
  const auto arguments = std::make_shared<InspectArguments>();
  CLI::App& inspect = *app.add_subcommand("inspect", "Show a model's signatures, sizes and ops");
  AddModelOptions(inspect, arguments->model);
  inspect.add_flag("--json", arguments->json, "Print JSON");
  CLI::Option* ops = inspect.add_option("--nd4j-ops", arguments->nd4j.ops,
                                        "Show instead which ops SameDiff can import, by ND4J's nd4j-op-def.pbtxt");
  CLI::Option* rules =
      inspect.add_option("--nd4j-rules", arguments->nd4j.rules, "And by its tensorflow-mapping-ruleset.pbtxt");
  ops->type_name("FILE")->needs(rules);
  rules->type_name("FILE")->needs(ops);
  inspect.callback([arguments] { Inspect(*arguments); });
}

void AddOpsCommand(CLI::App& app) {
  const auto arguments = std::make_shared<OpsArguments>();
  CLI::App& command = *app.add_subcommand("ops", "List the ops that headrace runs, or explain one");
  command.add_option("name", arguments->name, "An op, such as ListDiff (default: all)");
  command
      .add_option("--format", arguments->format, "opdef is TensorFlow's OpList, and nd4j is ND4J's OpDescriptorList")
      ->check(CLI::IsMember(OpsFormats()));
  command.callback([arguments] { ShowOps(*arguments); });
}

}  // namespace

void Print(std::string_view text) { OutputFile::StandardOutput().Write(text); }

}  // namespace headrace::cli

int main(int argc, char** argv) {
  CLI::App app("Runs TensorFlow models without TensorFlow.", "headrace");
  try {
    app.set_version_flag("--version", "headrace " HEADRACE_VERSION);
    app.require_subcommand(1);
    headrace::cli::AddRunCommand(app);
    headrace::cli::AddBenchCommand(app);
    headrace::cli::AddInspectCommand(app);
    headrace::cli::AddOpsCommand(app);
    app.parse(argc, argv);
    return 0;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception&) {
    std::fprintf(stderr, "headrace: %s\n", headrace::CurrentError().what());
    return 1;
  }
}
