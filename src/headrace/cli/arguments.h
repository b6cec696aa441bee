#pragma once

#include "headrace/cli/commands.h"

namespace headrace::cli {

Model Load(const SessionArguments& arguments);
NamedTensors GivenInputs(const Model& model, const SessionArguments& arguments);

// What stands before and after the first `=`. If there is none, the error shows `usage`.
std::pair<std::string, std::string> SplitAssignment(const std::string& text, std::string_view usage);

}  // namespace headrace::cli
