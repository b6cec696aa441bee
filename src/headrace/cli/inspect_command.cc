#include "headrace/cli/commands.h"
#include "headrace/cli/report_text.h"

namespace headrace::cli {

void Inspect(const InspectArguments& arguments) {
  const ModelReport report(ReadModelFile(arguments.model.path, arguments.model.TagsIfGiven()));
  if (!arguments.nd4j.ops.empty()) {
    Print(Nd4jReport(report, arguments.nd4j, arguments.json));
  } else {
    Print(arguments.json ? ReportAsJson(report) : ReportAsText(report));
  }
}

}  // namespace headrace::cli
