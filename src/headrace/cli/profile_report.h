#pragma once

#include <string>

#include "headrace/runtime/profile.h"

namespace headrace::cli {

// A line for each instruction, the slowest first, with its time in one of `runs` runs.
std::string ProfileTable(const Profile& profile, int64_t runs);

// The JSON that chrome://tracing and Perfetto open.
std::string ChromeTrace(const Profile& profile);

}  // namespace headrace::cli
