#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "headrace/tensor/tensor.h"

// Image files to and from tensors of [height, width, channels], with TensorFlow's pixels. Where a decoder is asked for
// 0 channels, it gives the file's own. Nothing is printed, and a damaged file throws INVALID_ARGUMENT.
namespace headrace {

// More pixels than this, TensorFlow refuses too. A few bytes of header could otherwise claim all of memory.
inline constexpr int64_t kMaxImagePixels = int64_t{1} << 29;

inline void CheckImageSize(int64_t height, int64_t width) {
  if (height <= 0 || width <= 0 || height > kMaxImagePixels / width) {
    throw InvalidArgument("the image is ", height, " by ", width, ", but must have 1 to ", kMaxImagePixels, " pixels");
  }
}

struct JpegReading {
  int channels = 0;
  int shrink = 1;  // 1, 2, 4 or 8.
  bool fancy_upscaling = true;
  bool accurate_transform = false;
  // A file that is cut short is read as if it ended properly.
  bool recover_truncated = false;
  // Otherwise, the share of its rows that it must have. The rest are black.
  float acceptable_fraction = 1;
  // Top, left, height and width, in the shrunk image.
  std::optional<std::array<int64_t, 4>> window = {};
};

struct JpegWriting {
  int quality = 95;
  bool progressive = false;
  bool optimize_size = false;
  bool chroma_downsampling = true;
  bool density_per_cm = false;  // Rather than per inch.
  int x_density = 300;
  int y_density = 300;
  std::string xmp_metadata = {};
};

Tensor DecodeJpeg(std::string_view file, const JpegReading& options);
// From the header alone. A CMYK file has 4 channels here, though it decodes to 3.
Shape JpegShape(std::string_view file);
// uint8, with 1 or 3 channels.
std::string EncodeJpeg(const Tensor& image, const JpegWriting& options);

// To uint8 or uint16.
Tensor DecodePng(std::string_view file, int channels, DataType dtype);
// uint8 or uint16, with 1 to 4 channels. `compression` is zlib's level.
std::string EncodePng(const Tensor& image, int compression);

// [frames, height, width, 3].
Tensor DecodeGif(std::string_view file, bool all_frames);

// Uncompressed, of 8, 24 or 32 bits to the pixel.
Tensor DecodeBmp(std::string_view file, int channels);

}  // namespace headrace
