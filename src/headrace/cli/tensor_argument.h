#pragma once

#include <string>

#include "headrace/formats/model_file.h"

namespace headrace::cli {

// The value of `--input NAME=TEXT`: an npy file, a JSON literal, or plain text for a string input. Numbers are
// converted to the input's type unless that would change an integer, and axes of size 1 are added in front to reach its
// rank.
Tensor TensorFromArgument(const TensorSpec& input, const std::string& text);

}  // namespace headrace::cli
