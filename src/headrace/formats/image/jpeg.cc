#include <algorithm>
#include <cstdio>

// It needs <cstdio> before it.
#include <jpeglib.h>

#include "headrace/formats/image/codecs.h"

namespace headrace {
namespace {

// Real files have about ten. Each costs a pass over the whole image, however few bytes it has.
constexpr int kMostScans = 500;

// libjpeg's state, with errors thrown through its frames, which hold nothing that destroying the state does not free.
template <class State>
struct Codec : State {
  Codec() : State() {
    this->err = jpeg_std_error(&errors);
    errors.emit_message = [](j_common_ptr /*state*/, int /*level*/) {};
    errors.error_exit = [](j_common_ptr state) {
      std::array<char, JMSG_LENGTH_MAX> text{};
      state->err->format_message(state, text.data());
      throw InvalidArgument("the JPEG is not valid: ", std::string_view(text.data()));
    };
  }
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;
  ~Codec() { jpeg_destroy(reinterpret_cast<j_common_ptr>(static_cast<State*>(this))); }

  jpeg_error_mgr errors{};
};

// Has read the header once it is made.
struct Decoder : Codec<jpeg_decompress_struct> {
  Decoder(std::string_view file, bool recover_truncated) {
    jpeg_create_decompress(this);
    // At the end of its bytes this source invents an end marker. One that has no more to give suspends the decoder.
    jpeg_mem_src(this, reinterpret_cast<const unsigned char*>(file.data()), file.size());
    if (!recover_truncated) {
      src->fill_input_buffer = [](j_decompress_ptr /*state*/) -> boolean { return FALSE; };
      src->skip_input_data = [](j_decompress_ptr state, long count) {
        const size_t skipped = std::min<size_t>(std::max(count, 0L), state->src->bytes_in_buffer);
        state->src->next_input_byte += skipped;
        state->src->bytes_in_buffer -= skipped;
      };
    }
    monitor.progress_monitor = [](j_common_ptr state) {
      if (reinterpret_cast<j_decompress_ptr>(state)->input_scan_number > kMostScans) {
        throw InvalidArgument("the JPEG has more than ", kMostScans, " scans");
      }
    };
    progress = &monitor;
    if (jpeg_read_header(this, TRUE) != JPEG_HEADER_OK) throw InvalidArgument("the JPEG ends within its header");
  }

  jpeg_progress_mgr monitor{};
};

// Adobe's files hold how much of each ink is absent.
void InksToRgb(const uint8_t* inks, int64_t width, bool is_inverted, uint8_t* rgb) {
  const auto light = [&](int ink) { return is_inverted ? ink : 255 - ink; };
  for (int64_t x = 0; x < width; ++x, inks += 4) {
    for (int k = 0; k < 3; ++k) *rgb++ = static_cast<uint8_t>(light(inks[k]) * light(inks[3]) / 255);
  }
}

std::array<int64_t, 4> WindowOf(const Decoder& decoder, const JpegReading& options) {
  const int64_t full_height = decoder.output_height;
  const int64_t full_width = decoder.output_width;
  const std::array<int64_t, 4> window = options.window.value_or(std::array<int64_t, 4>{0, 0, full_height, full_width});
  const auto [top, left, height, width] = window;
  if (top < 0 || left < 0 || height <= 0 || width <= 0 || top + height > full_height || left + width > full_width) {
    throw InvalidArgument("the window [", StrJoin(window), "] is not within an image of ", full_height, " by ",
                          full_width);
  }
  return window;
}

}  // namespace

Shape JpegShape(std::string_view file) {
  Decoder decoder(file, false);
  jpeg_calc_output_dimensions(&decoder);
  return {decoder.output_height, decoder.output_width, decoder.output_components};
}

Tensor DecodeJpeg(std::string_view file, const JpegReading& options) {
  Decoder decoder(file, options.recover_truncated);
  CheckImageSize(decoder.image_height, decoder.image_width);
  const int channels = options.channels != 0 ? options.channels : std::min(decoder.num_components, 3);
  if (channels != 1 && channels != 3) throw InvalidArgument("a JPEG decodes to 1 or 3 channels, not to ", channels);
  const bool has_inks = channels == 3 && (decoder.jpeg_color_space == JCS_CMYK || decoder.jpeg_color_space == JCS_YCCK);
  decoder.out_color_space = has_inks ? JCS_CMYK : channels == 3 ? JCS_RGB : JCS_GRAYSCALE;
  decoder.do_fancy_upsampling = options.fancy_upscaling ? TRUE : FALSE;
  decoder.scale_denom = options.shrink;
  decoder.dct_method = options.accurate_transform ? JDCT_ISLOW : JDCT_IFAST;
  if (jpeg_start_decompress(&decoder) == FALSE) throw InvalidArgument("the JPEG is cut short");

  const auto [top, left, height, width] = WindowOf(decoder, options);
  // The decoder moves the left edge to that of a block.
  auto first_column = static_cast<JDIMENSION>(left);
  auto columns = static_cast<JDIMENSION>(width);
  if (options.window) {
    jpeg_crop_scanline(&decoder, &first_column, &columns);
    jpeg_skip_scanlines(&decoder, static_cast<JDIMENSION>(top));
  }
  Tensor image(DataType::kUInt8, {height, width, channels});
  const bool is_direct = !has_inks && columns == width;
  const Scratch<uint8_t> line(int64_t{decoder.output_width} * decoder.output_components);
  const uint8_t* wanted = line.data() + (left - first_column) * decoder.output_components;
  int64_t rows = 0;
  for (; rows < height; ++rows) {
    uint8_t* row = &image.values<uint8_t>()[rows * width * channels];
    JSAMPROW target = is_direct ? row : line.data();
    if (jpeg_read_scanlines(&decoder, &target, 1) == 0) break;
    if (has_inks) InksToRgb(wanted, width, decoder.saw_Adobe_marker != FALSE, row);
    if (!has_inks && !is_direct) std::copy_n(wanted, width * channels, row);
  }
  if (static_cast<float>(rows) < static_cast<float>(height) * std::min(options.acceptable_fraction, 1.0F)) {
    throw InvalidArgument("the JPEG is cut short after ", rows, " of ", height, " rows");
  }
  std::ranges::fill(image.values<uint8_t>().subspan(rows * width * channels), 0);
  return image;
}

std::string EncodeJpeg(const Tensor& image, const JpegWriting& options) {
  CheckImageSize(image.dim(0), image.dim(1));
  // The whole file goes through this, block by block.
  struct Sink : jpeg_destination_mgr {
    std::string file;
  } sink{};
  sink.empty_output_buffer = [](j_compress_ptr state) -> boolean {
    auto& self = *static_cast<Sink*>(state->dest);
    const size_t full = self.file.size();
    self.file.resize(2 * full + 4096);
    self.next_output_byte = reinterpret_cast<JOCTET*>(self.file.data()) + full;
    self.free_in_buffer = self.file.size() - full;
    return TRUE;
  };
  sink.init_destination = [](j_compress_ptr state) { state->dest->empty_output_buffer(state); };
  sink.term_destination = [](j_compress_ptr /*state*/) {};

  Codec<jpeg_compress_struct> encoder;
  jpeg_create_compress(&encoder);
  encoder.dest = &sink;
  encoder.image_height = static_cast<JDIMENSION>(image.dim(0));
  encoder.image_width = static_cast<JDIMENSION>(image.dim(1));
  encoder.input_components = static_cast<int>(image.dim(2));
  encoder.in_color_space = image.dim(2) == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&encoder);
  encoder.optimize_coding = options.optimize_size ? TRUE : FALSE;
  encoder.density_unit = options.density_per_cm ? 2 : 1;
  encoder.X_density = static_cast<UINT16>(options.x_density);
  encoder.Y_density = static_cast<UINT16>(options.y_density);
  jpeg_set_quality(&encoder, options.quality, TRUE);
  if (options.progressive) jpeg_simple_progression(&encoder);
  if (!options.chroma_downsampling) encoder.comp_info[0].h_samp_factor = encoder.comp_info[0].v_samp_factor = 1;
  jpeg_start_compress(&encoder, TRUE);
  if (!options.xmp_metadata.empty()) {
    const std::string marker = StrCat("http://ns.adobe.com/xap/1.0/", '\0', options.xmp_metadata);
    jpeg_write_marker(&encoder, JPEG_APP0 + 1, reinterpret_cast<const JOCTET*>(marker.data()), marker.size());
  }
  for (int64_t y = 0; y < image.dim(0); ++y) {
    auto* row = const_cast<JSAMPROW>(&image.values<uint8_t>()[y * image.dim(1) * image.dim(2)]);
    jpeg_write_scanlines(&encoder, &row, 1);
  }
  jpeg_finish_compress(&encoder);
  sink.file.resize(sink.file.size() - sink.free_in_buffer);
  return std::move(sink.file);
}

}  // namespace headrace
