#include <CLI/CLI.hpp>

#include "headrace/cli/commands.h"
#include "headrace/cli/nd4j_report.h"
#include "headrace/cli/report_text.h"

namespace headrace::cli {

void AddInspectCommand(CLI::App& app) {
  struct Arguments {
    ModelArguments model;
    bool json = false;
    Nd4jFiles nd4j;
  };
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& inspect = *app.add_subcommand("inspect", "Show a model's signatures, sizes and ops");
  arguments->model.AddTo(inspect);
  inspect.add_flag("--json", arguments->json, "Print JSON");
  CLI::Option* ops = inspect.add_option("--nd4j-ops", arguments->nd4j.ops,
                                        "Show instead which ops SameDiff can import, by ND4J's nd4j-op-def.pbtxt");
  CLI::Option* rules =
      inspect.add_option("--nd4j-rules", arguments->nd4j.rules, "And by its tensorflow-mapping-ruleset.pbtxt");
  ops->type_name("FILE")->needs(rules);
  rules->type_name("FILE")->needs(ops);
  inspect.callback([arguments] {
    const ModelReport report(ReadModelFile(arguments->model.path, arguments->model.TagsIfGiven()));
    if (!arguments->nd4j.ops.empty()) return Print(Nd4jReport(report, arguments->nd4j, arguments->json));
    Print(arguments->json ? ReportAsJson(report) : ReportAsText(report));
  });
}

}  // namespace headrace::cli
