#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "headrace/tensor/tensor.h"

// WAV files of 16-bit PCM, the one kind that TensorFlow reads.
namespace headrace {

struct Audio {
  Tensor samples;  // float[frames, channels], in [-1, 1].
  int32_t sample_rate = 0;
};

// Both throw INVALID_ARGUMENT.
Audio DecodeWav(std::string_view file);
std::string EncodeWav(const Tensor& samples, int32_t sample_rate);

}  // namespace headrace
