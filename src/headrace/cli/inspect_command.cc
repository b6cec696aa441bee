#include <CLI/CLI.hpp>

#include "headrace/cli/commands.h"
#include "headrace/cli/report_text.h"

namespace headrace::cli {

void AddInspectCommand(CLI::App& app) {
  struct Arguments {
    ModelArguments model;
    bool json = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& inspect = *app.add_subcommand("inspect", "Show a model's signatures, sizes and ops");
  arguments->model.AddTo(inspect);
  inspect.add_flag("--json", arguments->json, "Print JSON");
  inspect.callback([arguments] {
    const ModelReport report(ReadModelFile(arguments->model.path, arguments->model.TagsIfGiven()));
    Print(arguments->json ? ReportAsJson(report) : ReportAsText(report));
  });
}

}  // namespace headrace::cli
