#include <CLI/CLI.hpp>
#include <cstdio>

#include "headrace/base/file.h"
#include "headrace/cli/commands.h"

namespace headrace::cli {

void ModelArguments::AddTo(CLI::App& command) {
  command.add_option("model", path, "A SavedModel's folder or saved_model.pb, or a frozen GraphDef")->required();
  command.add_option("--tags", tags, "The tags of the meta graph to load (default: serve)")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("TAG,...");
}

void Print(std::string_view text) { OutputFile::StandardOutput().Write(text); }

}  // namespace headrace::cli

int main(int argc, char** argv) {
  CLI::App app("Runs TensorFlow models without TensorFlow.", "headrace");
  try {
    app.set_version_flag("--version", "headrace " HEADRACE_VERSION);
    app.require_subcommand(1);
    headrace::cli::AddRunCommand(app);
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
