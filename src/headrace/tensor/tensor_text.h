#pragma once

#include <string>

#include "headrace/tensor/tensor.h"

namespace headrace {

// Appends element i: a number in the shortest form that reads back exactly, or a string's bytes as they are.
HEADRACE_API void AppendElement(std::string& out, const Tensor& tensor, int64_t i);

// The elements in nested brackets, strings quoted. After `most` elements the rest is shown as "...".
HEADRACE_API std::string ElementsToString(const Tensor& tensor, int64_t most);

// Such as "float[2,2] [[1, 2], [3, 4]]".
HEADRACE_API std::string ToString(const Tensor& tensor);

}  // namespace headrace
