#include <cstdlib>

#include "headrace/base/arithmetic.h"
#include "headrace/formats/byte_reader.h"
#include "headrace/formats/image/codecs.h"

namespace headrace {

Tensor DecodeBmp(std::string_view file, int channels) {
  if (file.size() < 32) throw InvalidArgument("the BMP has ", file.size(), " bytes, fewer than its header needs");
  const auto field = [&](size_t offset) { return ByteReader(file.substr(offset), "the BMP"); };
  const int64_t start = field(10).Fixed<uint32_t>();
  const int64_t width = field(18).Fixed<int32_t>();
  // It is negative if the rows go from the top down.
  const int64_t signed_height = field(22).Fixed<int32_t>();
  const int64_t height = std::abs(signed_height);
  const int stored = field(28).Fixed<int16_t>() / 8;
  if (stored != 1 && stored != 3 && stored != 4) {
    throw InvalidArgument("the BMP has ", stored, " bytes to the pixel, but must have 1, 3 or 4");
  }
  CheckImageSize(height, width);
  const int64_t row_bytes = RoundUp(width * stored, 4);
  if (start + height * row_bytes != std::ssize(file)) {
    throw InvalidArgument("the BMP has ", file.size(), " bytes, but its header calls for ", start + height * row_bytes);
  }

  if (channels == 0) channels = stored;
  Tensor image(DataType::kUInt8, {height, width, channels});
  char* to = image.values<char>().data();
  for (int64_t y = 0; y < height; ++y) {
    const char* from = file.data() + start + (signed_height < 0 ? y : height - 1 - y) * row_bytes;
    for (int64_t x = 0; x < width; ++x, from += stored) {
      // Blue comes first in the file. A single byte is taken for grey, whatever the palette says.
      for (int k = 0; k < std::min(channels, 3); ++k) *to++ = from[stored == 1 ? 0 : 2 - k];
      if (channels == 4) *to++ = stored == 4 ? from[3] : '\xFF';
    }
  }
  return image;
}

}  // namespace headrace
