#include <glob.h>

#include <filesystem>

#include "headrace/base/file.h"
#include "headrace/ops/op.h"

namespace headrace {
namespace {

void ScalarInputsShape(ShapeContext& c) {
  for (int i = 0; i < c.num_inputs(); ++i) c.InputOfRank(i, 0);
  ScalarShape(c);
}

std::string AllowedPath(const RunContext& run, Access access) {
  const std::string_view path = run.Input(0).scalar<std::string_view>();
  run.state().CheckAccess(access, path);
  return std::string(path);
}

void ReadWholeFile(RunContext& run) {
  const auto contents = std::make_shared<const std::string>(ReadFile(AllowedPath(run, Access::kRead)));
  run.Output<std::string_view>(0)[0] = *contents;
  run.Output(0).Hold(contents);
}

void WriteWholeFile(RunContext& run) {
  const std::string path = AllowedPath(run, Access::kWrite);
  std::error_code reported_by_write;
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), reported_by_write);
  WriteFile(path, run.Input(1).scalar<std::string_view>());
}

void AppendMatches(const RunState& state, std::string_view pattern, std::vector<std::string>& paths) {
  state.CheckAccess(Access::kRead, pattern);
  // A wildcard can lead out of an allowed folder. A pattern that only the caller's feed allows is the caller's choice.
  const bool is_confined = state.files != nullptr && state.files->Allows(Access::kRead, pattern);
  glob_t found = {};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, globfree);
  if (glob(std::string(pattern).c_str(), GLOB_PERIOD | GLOB_NOSORT, nullptr, &found) == GLOB_NOSPACE) {
    throw ResourceExhausted("too many files match ", Quote(pattern));
  }
  for (const std::string_view path : std::span(found.gl_pathv, found.gl_pathc)) {
    const std::string_view name = path.substr(path.rfind('/') + 1);
    if ((name == "." || name == "..") && path != pattern) continue;
    if (is_confined) state.CheckAccess(Access::kRead, path);
    paths.emplace_back(path);
  }
}

void MatchingFilesShape(ShapeContext& c) {
  if (c.Input(0).rank() != 0) c.InputOfRank(0, 1);
  c.SetOutput(0, {Dim()});
}

void MatchingFiles(RunContext& run) {
  std::vector<std::string> paths;
  for (const std::string_view pattern : run.Input<std::string_view>(0)) AppendMatches(run.state(), pattern, paths);
  std::vector<std::string_view> sorted(paths.begin(), paths.end());
  std::ranges::sort(sorted);
  run.SetOutput(0, Tensor::Vector<std::string_view>(sorted));
}

constexpr std::array kOps = {
    OpDef{.name = "ReadFile",
          .summary = "The contents of a file that the run may read.",
          .signature = "(filename: string) -> (contents: string)",
          .traits = Trait::kReadsState,
          .shape = ScalarInputsShape,
          .kernel = Plain<ReadWholeFile>},
    OpDef{.name = "WriteFile",
          .summary = "Writes a file that the run may write, and makes its folders.",
          .signature = "(filename: string, contents: string) -> ()",
          .shape = ScalarInputsShape,
          .kernel = Plain<WriteWholeFile>},
    OpDef{.name = "MatchingFiles",
          .summary = "The sorted paths that match wildcard patterns.",
          .signature = "(pattern: string) -> (filenames: string)",
          .traits = Trait::kReadsState,
          .shape = MatchingFilesShape,
          .kernel = Plain<MatchingFiles>},
};

}  // namespace

OpTable FileOps() { return kOps; }

}  // namespace headrace
