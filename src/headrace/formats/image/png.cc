#include <png.h>
#include <zlib.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "headrace/formats/image/codecs.h"

namespace headrace {
namespace {

// It is thrown through libpng's frames, as libpng's own longjmp would leave them.
[[noreturn]] void ThrowPngError(png_structp /*png*/, png_const_charp text) {
  throw InvalidArgument("the PNG is not valid: ", std::string_view(text));
}

void IgnoreWarning(png_structp /*png*/, png_const_charp /*text*/) {}

void ReadBytes(png_structp png, png_bytep into, size_t size) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (size > rest.size()) png_error(png, "it is cut short");
  std::copy_n(rest.begin(), size, into);
  rest.remove_prefix(size);
}

void AppendBytes(png_structp png, png_bytep bytes, size_t size) {
  static_cast<std::string*>(png_get_io_ptr(png))->append(reinterpret_cast<const char*>(bytes), size);
}

// Has libpng deliver this many channels, of whole bytes in this machine's order. Returns the number, in place of 0.
int AskForChannels(png_structp png, png_infop info, int channels, bool is_wide) {
  const int type = png_get_color_type(png, info);
  const int depth = png_get_bit_depth(png, info);
  const bool has_palette = type == PNG_COLOR_TYPE_PALETTE;
  const bool has_clear_colour = png_get_valid(png, info, PNG_INFO_tRNS) != 0;
  const bool has_alpha = (type & PNG_COLOR_MASK_ALPHA) != 0;
  const bool is_grey = (type & PNG_COLOR_MASK_COLOR) == 0;
  if (channels == 0) channels = has_palette ? (has_clear_colour ? 4 : 3) : png_get_channels(png, info);

  if (channels % 2 == 1) {
    if (has_alpha || has_clear_colour) png_set_strip_alpha(png);
  } else if (!has_alpha && has_clear_colour) {
    png_set_tRNS_to_alpha(png);
  } else if (!has_alpha) {
    // As in TensorFlow, this is not scaled up with the colours of a file that has fewer than 8 bits.
    png_set_add_alpha(png, (1U << depth) - 1, PNG_FILLER_AFTER);
  }
  if (depth > 8) is_wide ? png_set_swap(png) : png_set_strip_16(png);
  png_set_packing(png);
  if (has_palette) png_set_palette_to_rgb(png);
  if (is_grey && depth < 8) png_set_expand_gray_1_2_4_to_8(png);
  if (channels < 3 && !is_grey) png_set_rgb_to_gray(png, PNG_ERROR_ACTION_NONE, 0.299, 0.587);
  if (channels >= 3 && is_grey) png_set_gray_to_rgb(png);
  return channels;
}

}  // namespace

Tensor DecodePng(std::string_view file, int channels, DataType dtype) {
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, ThrowPngError, IgnoreWarning);
  png_infop info = png_create_info_struct(png);
  const absl::Cleanup destroy = [&] { png_destroy_read_struct(&png, &info, nullptr); };
  if (info == nullptr) throw std::bad_alloc();
  png_set_read_fn(png, &file, ReadBytes);
  png_read_info(png, info);
  const int64_t height = png_get_image_height(png, info);
  const int64_t width = png_get_image_width(png, info);
  CheckImageSize(height, width);
  const bool is_wide = dtype == DataType::kUInt16 && png_get_bit_depth(png, info) > 8;
  channels = AskForChannels(png, info, channels, is_wide);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);

  Tensor image(is_wide ? DataType::kUInt16 : DataType::kUInt8, {height, width, channels});
  const int64_t row_bytes = image.byte_size() / height;
  HEADRACE_CHECK(static_cast<int64_t>(png_get_rowbytes(png, info)) == row_bytes);
  for (int64_t row = 0; row < passes * height; ++row) {
    png_read_row(png, reinterpret_cast<png_bytep>(image.bytes() + row % height * row_bytes), nullptr);
  }
  png_read_end(png, info);
  if (image.dtype() == dtype) return image;
  Tensor wide(dtype, image.shape());
  std::ranges::transform(image.values<uint8_t>(), wide.values<uint16_t>().begin(),
                         [](uint8_t value) { return static_cast<uint16_t>(value * 0x101); });
  return wide;
}

std::string EncodePng(const Tensor& image, int compression) {
  constexpr std::array kTypes = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                                 PNG_COLOR_TYPE_RGB_ALPHA};
  CheckImageSize(image.dim(0), image.dim(1));
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, ThrowPngError, IgnoreWarning);
  png_infop info = png_create_info_struct(png);
  const absl::Cleanup destroy = [&] { png_destroy_write_struct(&png, &info); };
  if (info == nullptr) throw std::bad_alloc();
  std::string file;
  png_set_write_fn(png, &file, AppendBytes, [](png_structp /*png*/) {});
  png_set_compression_level(png, compression);
  png_set_compression_mem_level(png, MAX_MEM_LEVEL);
  png_set_IHDR(png, info, image.dim(1), image.dim(0), static_cast<int>(8 * image.element_size()),
               kTypes.at(image.dim(2) - 1), PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  png_write_info(png, info);
  png_set_swap(png);
  for (int64_t y = 0; y < image.dim(0); ++y) {
    png_write_row(png, reinterpret_cast<png_const_bytep>(image.bytes() + y * (image.byte_size() / image.dim(0))));
  }
  png_write_end(png, nullptr);
  return file;
}

}  // namespace headrace
