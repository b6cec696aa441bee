#pragma once

#include <optional>
#include <string>
#include <vector>

namespace CLI {
class App;
}

// Each adds one subcommand, whose callback does the work and throws Error if it fails.
namespace headrace::cli {

void AddRunCommand(CLI::App& app);
void AddInspectCommand(CLI::App& app);
void AddOpsCommand(CLI::App& app);

// What the commands that read a model share.
struct ModelArguments {
  void AddTo(CLI::App& command);
  std::optional<std::vector<std::string>> TagsIfGiven() const {
    return tags.empty() ? std::nullopt : std::optional(tags);
  }

  std::string path;
  std::vector<std::string> tags;
};

// Writes to standard output, and throws if that fails.
void Print(std::string_view text);

}  // namespace headrace::cli
