#pragma once

#include <map>
#include <string>
#include <string_view>

#include "headrace/tensor/tensor.h"

// NumPy's files.
namespace headrace {

// Numbers, bools, bytes and Unicode strings, in either order of axes and bytes. Pickled objects are refused.
Tensor ParseNpy(std::string_view file);

// Strings become fixed-width bytes, and bfloat16, which NumPy lacks, becomes float32.
std::string SerializeNpy(const Tensor& tensor);

// An uncompressed archive of `name.npy` files, up to 4 GiB.
std::string SerializeNpz(const std::map<std::string, Tensor>& tensors);

}  // namespace headrace
