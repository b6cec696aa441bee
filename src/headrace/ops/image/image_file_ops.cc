#include <algorithm>

#include "headrace/formats/image/codecs.h"
#include "headrace/ops/op.h"
#include "headrace/tensor/string_writer.h"

namespace headrace {
namespace {

enum class Format { kJpeg, kPng, kGif, kBmp };

std::string_view ToString(Format format) {
  return std::array<std::string_view, 4>{"JPEG", "PNG", "GIF", "BMP"}[static_cast<size_t>(format)];
}

Format FormatOf(std::string_view file) {
  if (file.starts_with("\xFF\xD8\xFF")) return Format::kJpeg;
  if (file.starts_with("\x89PNG\r\n\x1A\n")) return Format::kPng;
  if (file.starts_with("GIF8")) return Format::kGif;
  if (file.starts_with("BM")) return Format::kBmp;
  throw InvalidArgument("the contents start with ", Quote(file.substr(0, 12)), ", as no JPEG, PNG, GIF or BMP does");
}

// The op. Despite their names, those for JPEG, PNG and GIF each read all three.
enum class Decoder { kJpeg, kCroppedJpeg, kPng, kGif, kBmp, kAny };

bool Reads(Decoder decoder, Format format) {
  if (decoder == Decoder::kCroppedJpeg) return format == Format::kJpeg;
  return decoder == Decoder::kAny || (decoder == Decoder::kBmp) == (format == Format::kBmp);
}

int ChannelsOf(const Attrs& attrs) {
  const int64_t channels = attrs.Has("channels") ? attrs.Int("channels") : 3;
  if (channels < 0 || channels == 2 || channels > 4) {
    throw InvalidArgument("channels is ", channels, ", but must be 0, 1, 3 or 4");
  }
  return static_cast<int>(channels);
}

JpegReading JpegReadingOf(const Attrs& attrs) {
  if (!attrs.Has("ratio")) return {.channels = ChannelsOf(attrs)};
  const int64_t ratio = attrs.Int("ratio");
  if (ratio != 1 && ratio != 2 && ratio != 4 && ratio != 8) {
    throw InvalidArgument("ratio is ", ratio, ", but must be 1, 2, 4 or 8");
  }
  const std::string& method = attrs.String("dct_method");
  if (!method.empty() && method != "INTEGER_FAST" && method != "INTEGER_ACCURATE") {
    throw InvalidArgument("dct_method is ", Quote(method), ", but must be empty, INTEGER_FAST or INTEGER_ACCURATE");
  }
  return {.channels = ChannelsOf(attrs),
          .shrink = static_cast<int>(ratio),
          .fancy_upscaling = attrs.Bool("fancy_upscaling"),
          .accurate_transform = method == "INTEGER_ACCURATE",
          .recover_truncated = attrs.Bool("try_recover_truncated"),
          .acceptable_fraction = attrs.Float("acceptable_fraction")};
}

template <Decoder kDecoder>
void DecodeShape(ShapeContext& c) {
  c.InputOfRank(0, 0);
  if (kDecoder == Decoder::kCroppedJpeg) c.SameDim(c.InputOfRank(1, 1)[0], 4, "number of a window's coordinates");
  if (kDecoder == Decoder::kAny && c.attrs().Bool("expand_animations")) return;
  const int channels = ChannelsOf(c.attrs());
  const PartialShape image = {Dim(), Dim(), channels == 0 ? Dim() : channels};
  c.SetOutput(0, kDecoder == Decoder::kGif ? PartialShape{Dim()} + image : image);
}

template <class From, class To>
Tensor Scaled(const Tensor& image, To factor) {
  Tensor result(kDataTypeOf<To>, image.shape());
  std::ranges::transform(image.values<From>(), result.values<To>().begin(),
                         [=](From value) { return static_cast<To>(static_cast<To>(value) * factor); });
  return result;
}

Tensor WithType(Tensor image, DataType dtype) {
  if (image.dtype() == dtype) return image;
  if (dtype == DataType::kUInt16) return Scaled<uint8_t, uint16_t>(image, 256);
  return image.dtype() == DataType::kUInt8 ? Scaled<uint8_t>(image, 1.0F / 255) : Scaled<uint16_t>(image, 1.0F / 65535);
}

Tensor DecodeFrames(Decoder decoder, std::string_view file, int channels, bool expands) {
  if (channels != 0 && channels != 3) throw InvalidArgument("a GIF decodes to 3 channels, not to ", channels);
  Tensor frames = DecodeGif(file, decoder != Decoder::kAny || expands);
  if (decoder == Decoder::kGif || expands) return frames;
  if (frames.dim(0) > 1) {
    throw InvalidArgument("the GIF has ", frames.dim(0), " frames, so only DecodeGif and DecodeImage read it");
  }
  return frames.Row(0);
}

Kernel DecodeKernel(Decoder decoder, const Attrs& attrs) {
  const bool expands = decoder == Decoder::kAny && attrs.Bool("expand_animations");
  return [=, reading = JpegReadingOf(attrs)](RunContext& run) {
    const auto file = run.Input(0).scalar<std::string_view>();
    const Format format = FormatOf(file);
    if (!Reads(decoder, format)) throw InvalidArgument("the contents are a ", format, ", which DecodeImage would read");
    const DataType dtype = run.output_type(0);
    Tensor image;
    if (format == Format::kJpeg) {
      JpegReading options = reading;
      if (decoder == Decoder::kCroppedJpeg) std::ranges::copy(run.Input<int32_t>(1), options.window.emplace().begin());
      image = DecodeJpeg(file, options);
    } else if (format == Format::kPng) {
      image = DecodePng(file, reading.channels, dtype == DataType::kUInt8 ? dtype : DataType::kUInt16);
    } else if (format == Format::kGif) {
      image = DecodeFrames(decoder, file, reading.channels, expands);
    } else {
      if (reading.channels == 1) throw InvalidArgument("channels is 1, but for a BMP it must be 0, 3 or 4");
      image = DecodeBmp(file, reading.channels);
    }
    if (decoder == Decoder::kGif && image.rank() == 3) image = image.View(Shape{1} + image.shape());
    run.SetOutput(0, WithType(std::move(image), dtype));
  };
}

void JpegShapeShape(ShapeContext& c) {
  c.InputOfRank(0, 0);
  c.SetOutput(0, {3});
}

void RunJpegShape(RunContext& run) {
  StoreIndices(JpegShape(run.Input(0).scalar<std::string_view>()).dims(), run.Output(0));
}

void EncodeJpegShape(ShapeContext& c) {
  const Dim channels = c.InputOfRank(0, 3)[2];
  if (channels.Differs(1) && channels.Differs(3)) {
    throw InvalidArgument("the image has ", channels, " channels, but a JPEG needs 1 or 3");
  }
  if (c.num_inputs() > 1) {
    c.InputOfRank(1, 0);
  } else if (const std::string& format = c.attrs().String("format"); !format.empty()) {
    c.SameDim(channels, format == "rgb" ? 3 : 1, "number of channels in the image and in the format");
  }
  ScalarShape(c);
}

int CheckedQuality(int64_t quality) {
  if (quality < 0 || quality > 100) throw InvalidArgument("quality is ", quality, ", but must be from 0 to 100");
  return static_cast<int>(quality);
}

Kernel MakeEncodeJpeg(const KernelSetup& setup) {
  const Attrs& attrs = setup.attrs();
  const JpegWriting options = {.quality = CheckedQuality(attrs.Int("quality")),
                               .progressive = attrs.Bool("progressive"),
                               .optimize_size = attrs.Bool("optimize_size"),
                               .chroma_downsampling = attrs.Bool("chroma_downsampling"),
                               .density_per_cm = attrs.String("density_unit") == "cm",
                               .x_density = static_cast<int>(attrs.Int("x_density")),
                               .y_density = static_cast<int>(attrs.Int("y_density")),
                               .xmp_metadata = attrs.String("xmp_metadata")};
  return [=](RunContext& run) { StringWriter(run.Output(0)).Set(0, EncodeJpeg(run.Input(0), options)); };
}

void RunEncodeJpegOfQuality(RunContext& run) {
  StringWriter(run.Output(0)).Set(0, EncodeJpeg(run.Input(0), {.quality = CheckedQuality(run.Input(1).IntAt(0))}));
}

void EncodePngShape(ShapeContext& c) {
  const PartialShape images = c.InputOfMinRank(0, 3);
  if (images.num_elements().Is(0) || (images.back().known() && images.back().value() > 4)) {
    throw InvalidArgument("the image has the shape ", images, ", but a PNG needs pixels of 1 to 4 channels");
  }
  c.SetOutput(0, images.Sub(0, images.rank() - 3));
}

Kernel MakeEncodePng(const KernelSetup& setup) {
  const int64_t level = setup.attrs().Int("compression");
  if (level < -1 || level > 9) throw InvalidArgument("compression is ", level, ", but must be from -1 to 9");
  return [=](RunContext& run) {
    const Shape image = run.Input(0).shape().From(run.Output(0).rank());
    const int64_t size = image.num_elements();
    ParallelFor(run.Output(0).size(), 50 * static_cast<double>(size), [&](int64_t begin, int64_t end) {
      StringWriter writer(run.Output(0));
      for (int64_t i = begin; i < end; ++i) {
        writer.Set(i, EncodePng(run.Input(0).View(image, i * size), static_cast<int>(level)));
      }
    });
  };
}

template <Decoder kDecoder>
constexpr OpDef Decode(std::string_view name, std::string_view summary, std::string_view signature,
                       std::string_view attrs) {
  return {.name = name,
          .summary = summary,
          .signature = signature,
          .attrs = attrs,
          .traits = Trait::kPure,
          .shape = DecodeShape<kDecoder>,
          .kernel = [](const KernelSetup& setup) { return DecodeKernel(kDecoder, setup.attrs()); }};
}

constexpr std::string_view kToBytes = "(contents: string) -> (image: uint8)";
constexpr std::string_view kToAnyType = "(contents: string) -> (image: dtype)";
constexpr std::string_view kJpegAttrs =
    "channels: int = 0; ratio: int = 1; fancy_upscaling: bool = true; try_recover_truncated: bool = false; "
    "acceptable_fraction: float = 1.0; dct_method: string = ''";

constexpr std::array kOps = {
    Decode<Decoder::kJpeg>("DecodeJpeg", "The pixels of a JPEG, or of a PNG or a still GIF.", kToBytes, kJpegAttrs),
    Decode<Decoder::kCroppedJpeg>("DecodeAndCropJpeg", "The pixels in a window of a JPEG.",
                                  "(contents: string, crop_window: int32) -> (image: uint8)", kJpegAttrs),
    Decode<Decoder::kPng>("DecodePng", "The pixels of a PNG, or of a JPEG or a still GIF.", kToAnyType,
                          "channels: int = 0; dtype: {uint8, uint16} = uint8"),
    Decode<Decoder::kGif>("DecodeGif", "The frames of a GIF, or a JPEG or PNG as one frame.", kToBytes, ""),
    Decode<Decoder::kBmp>("DecodeBmp", "The pixels of an uncompressed BMP.", kToBytes, "channels: int = 0"),
    Decode<Decoder::kAny>("DecodeImage", "The pixels of a JPEG, PNG, GIF or BMP.", kToAnyType,
                          "channels: int = 0; dtype: {uint8, uint16, float} = uint8; expand_animations: bool = true"),
    OpDef{.name = "ExtractJpegShape",
          .summary = "A JPEG's height, width and channels, from its header.",
          .signature = "(contents: string) -> (image_shape: output_type)",
          .attrs = "output_type: {int32, int64} = int32",
          .traits = Trait::kPure,
          .shape = JpegShapeShape,
          .kernel = Plain<RunJpegShape>},
    OpDef{.name = "EncodeJpeg",
          .summary = "An image as a JPEG.",
          .signature = "(image: uint8) -> (contents: string)",
          .attrs = "format: {'', 'grayscale', 'rgb'} = ''; quality: int = 95; progressive: bool = false; "
                   "optimize_size: bool = false; chroma_downsampling: bool = true; density_unit: {'in', 'cm'} = 'in'; "
                   "x_density: int = 300; y_density: int = 300; xmp_metadata: string = ''",
          .traits = Trait::kPure,
          .shape = EncodeJpegShape,
          .kernel = MakeEncodeJpeg},
    OpDef{.name = "EncodeJpegVariableQuality",
          .summary = "EncodeJpeg with the quality as an input.",
          .signature = "(images: uint8, quality: int32) -> (contents: string)",
          .traits = Trait::kPure,
          .shape = EncodeJpegShape,
          .kernel = Plain<RunEncodeJpegOfQuality>},
    OpDef{.name = "EncodePng",
          .summary = "Each image as a PNG.",
          .signature = "(image: T) -> (contents: string)",
          .attrs = "compression: int = -1; T: {uint8, uint16} = uint8",
          .traits = Trait::kPure,
          .shape = EncodePngShape,
          .kernel = MakeEncodePng},
};

}  // namespace

OpTable ImageFileOps() { return kOps; }

}  // namespace headrace
