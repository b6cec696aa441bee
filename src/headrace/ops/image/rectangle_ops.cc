#include <algorithm>
#include <cmath>
#include <random>

#include "headrace/ops/image/images.h"

// Ops on rectangles of whole pixels.
namespace headrace {
namespace {

void GlimpseShape(ShapeContext& c) {
  const PartialShape images = c.InputOfRank(0, 4);
  const PartialShape offsets = c.InputOfRank(2, 2);
  c.SameDim(offsets[1], 2, "length of an offset and the number of an image's axes");
  const auto [height, width] = InputHeightAndWidth(c, 1, 0);
  c.SetOutput(0, {c.SameDim(images[0], offsets[0], "batch size"), height, width, images[3]});
}

enum class Noise { kZero, kUniform, kGaussian };

Noise NoiseOf(const Attrs& attrs) {
  const std::string& name = attrs.String("noise");
  if (attrs.Bool("uniform_noise")) {
    if (!name.empty() && name != "uniform") throw InvalidArgument("uniform_noise is true, but noise is ", Quote(name));
    return Noise::kUniform;
  }
  if (name == "zero") return Noise::kZero;
  if (name == "uniform") return Noise::kUniform;
  if (name.empty() || name == "gaussian") return Noise::kGaussian;
  throw InvalidArgument("noise is ", Quote(name), ", but must be uniform, gaussian or zero");
}

// Uniform noise spans the image's values. Gaussian noise has each channel's mean and deviation, and stays in its range.
void FillWithNoise(Noise noise, std::span<const float> image, size_t channels, std::span<float> out) {
  std::ranges::fill(out, 0.0F);
  if (noise == Noise::kZero || image.empty()) return;
  std::minstd_rand engine;
  const size_t step = noise == Noise::kGaussian ? channels : 1;
  for (size_t channel = 0; channel < step; ++channel) {
    float least = image[channel];
    float most = least;
    double mean = 0;
    double mean_square = 0;
    const double share = static_cast<double>(step) / static_cast<double>(image.size());
    for (size_t i = channel; i < image.size(); i += step) {
      least = std::min(least, image[i]);
      most = std::max(most, image[i]);
      mean += share * image[i];
      mean_square += share * image[i] * image[i];
    }
    const double deviation = std::sqrt(std::max(mean_square - mean * mean, 0.0));
    std::normal_distribution<double> normal;
    std::uniform_real_distribution<float> uniform;
    for (size_t i = channel; i < out.size(); i += step) {
      const float value = noise == Noise::kGaussian ? static_cast<float>(mean + deviation * normal(engine))
                                                    : least + (most - least) * uniform(engine);
      out[i] = std::min(std::max(value, least), most);
    }
  }
}

template <int kVersion>
Kernel MakeGlimpse(const KernelSetup& setup) {
  const bool normalized = setup.attrs().Bool("normalized");
  const bool centered = setup.attrs().Bool("centered");
  // The first version always takes the offset for the glimpse's middle, and halves a centered one even in pixels.
  const bool is_middle = kVersion == 1 || (normalized && centered);
  const auto start_of = [=](float offset, int64_t image, int64_t glimpse) {
    if (normalized) offset *= static_cast<float>(image);
    if (centered) offset = (is_middle ? offset / 2 : offset) + static_cast<float>(image) / 2;
    return TruncateCoordinate(is_middle ? offset - static_cast<float>(glimpse) / 2 : offset);
  };
  return [=, noise = NoiseOf(setup.attrs())](RunContext& run) {
    if (run.Output(0).size() == 0) return;
    const ImageSizes in(run.Input(0));
    const ImageSizes out(run.Output(0));
    for (int64_t i = 0; i < in.batch; ++i) {
      const std::span<const float> image = run.Input<float>(0).subspan(i * in.image_size(), in.image_size());
      const std::span<float> glimpse = run.Output<float>(0).subspan(i * out.image_size(), out.image_size());
      const int64_t top = start_of(run.Input<float>(2)[2 * i], in.height, out.height);
      const int64_t left = start_of(run.Input<float>(2)[2 * i + 1], in.width, out.width);
      const int64_t first_row = std::max<int64_t>(top, 0);
      const int64_t first_column = std::max<int64_t>(left, 0);
      const int64_t rows = std::min(top + out.height, in.height) - first_row;
      const int64_t columns = std::min(left + out.width, in.width) - first_column;
      if (rows < out.height || columns < out.width) FillWithNoise(noise, image, in.channels, glimpse);
      for (int64_t y = first_row; y < first_row + rows && columns > 0; ++y) {
        std::copy_n(&image[(y * in.width + first_column) * in.channels], columns * in.channels,
                    &glimpse[((y - top) * out.width + first_column - left) * in.channels]);
      }
    }
  };
}

void DrawBoxesShape(ShapeContext& c) {
  const PartialShape images = c.InputOfRank(0, 4);
  const PartialShape boxes = c.InputOfRank(1, 3);
  c.SameDim(boxes[2], 4, "number of a box's coordinates");
  const Dim channels = images[3];
  if (channels.Differs(1) && channels.Differs(3) && channels.Differs(4)) {
    throw InvalidArgument("the images have ", channels, " channels, but must have 1, 3 or 4");
  }
  const Dim components = c.num_inputs() > 2 ? c.InputOfRank(2, 2)[1] : Dim();
  if (components.known() && channels.known() && components.value() < channels.value()) {
    throw InvalidArgument("the colours have ", components, " components, but the images have ", channels, " channels");
  }
  c.SetOutput(0, images.With(0, c.SameDim(images[0], boxes[0], "batch size")));
}

// Yellow, blue, red, lime, purple, olive, maroon, navy, aqua and fuchsia.
constexpr std::array<std::array<float, 4>, 10> kBoxColours = {{{1, 1, 0, 1},
                                                               {0, 0, 1, 1},
                                                               {1, 0, 0, 1},
                                                               {0, 1, 0, 1},
                                                               {0.5, 0, 0.5, 1},
                                                               {0.5, 0.5, 0, 1},
                                                               {0.5, 0, 0, 1},
                                                               {0, 0, 0.5, 1},
                                                               {0, 1, 1, 1},
                                                               {1, 0, 1, 1}}};

// The sides that lie outside the image are left out.
void DrawBox(const float* box, const float* colour, const ImageSizes& sizes, float* image) {
  const auto pixel = [](float at, int64_t size) { return TruncateCoordinate(at * static_cast<float>(size - 1)); };
  const int64_t top = pixel(box[0], sizes.height);
  const int64_t left = pixel(box[1], sizes.width);
  const int64_t bottom = pixel(box[2], sizes.height);
  const int64_t right = pixel(box[3], sizes.width);
  if (top > bottom || left > right) return;
  const auto paint = [&](int64_t first_row, int64_t last_row, int64_t first_column, int64_t last_column) {
    for (int64_t y = std::max<int64_t>(first_row, 0); y <= std::min(last_row, sizes.height - 1); ++y) {
      for (int64_t x = std::max<int64_t>(first_column, 0); x <= std::min(last_column, sizes.width - 1); ++x) {
        std::copy_n(colour, sizes.channels, image + (y * sizes.width + x) * sizes.channels);
      }
    }
  };
  for (const int64_t y : {top, bottom}) paint(y, y, left, right);
  for (const int64_t x : {left, right}) paint(top, bottom, x, x);
}

void RunDrawBoxes(RunContext& run) {
  if (run.Output(0).size() == 0) return;
  run.Output(0).CopyFrom(run.Input(0));
  const ImageSizes sizes(run.Input(0));
  const Tensor* colours = run.num_inputs() > 2 && run.Input(2).size() > 0 ? &run.Input(2) : nullptr;
  const int64_t count = run.Input(1).dim(1);
  for (int64_t box = 0; box < sizes.batch * count; ++box) {
    const int64_t i = box % count;
    // Grey images get white boxes.
    const float* colour = colours != nullptr ? &colours->values<float>()[i % colours->dim(0) * colours->dim(1)]
                                             : kBoxColours[sizes.channels == 1 ? 0 : i % kBoxColours.size()].data();
    DrawBox(&run.Input<float>(1)[4 * box], colour, sizes, &run.Output<float>(0)[box / count * sizes.image_size()]);
  }
}

template <int kVersion>
constexpr OpDef Glimpse(std::string_view name, std::string_view summary) {
  return {.name = name,
          .summary = summary,
          .signature = "(input: float, size: int32, offsets: float) -> (glimpse: float)",
          .attrs =
              "centered: bool = true; normalized: bool = true; uniform_noise: bool = true; "
              "noise: string = 'uniform'",
          .traits = Trait::kPure,
          .shape = GlimpseShape,
          .kernel = MakeGlimpse<kVersion>};
}

constexpr OpDef DrawBoxes(std::string_view name, std::string_view summary, std::string_view signature) {
  return {.name = name,
          .summary = summary,
          .signature = signature,
          .attrs = "T: {float, half} = float",
          .traits = Trait::kPure,
          .shape = DrawBoxesShape,
          .kernel = Plain<RunDrawBoxes>,
          .lower = ComputeNarrowFloatsAsFloat};
}

constexpr std::array kOps = {
    Glimpse<1>("ExtractGlimpse", "A window around a point of each image, with noise where it passes the edges."),
    Glimpse<2>("ExtractGlimpseV2", "ExtractGlimpse whose offset is a corner unless it is centered and normalized."),
    DrawBoxes("DrawBoundingBoxes", "Draws the outlines of boxes on images.",
              "(images: T, boxes: float) -> (output: T)"),
    DrawBoxes("DrawBoundingBoxesV2", "DrawBoundingBoxes with a choice of colours.",
              "(images: T, boxes: float, colors: float) -> (output: T)"),
};

}  // namespace

OpTable RectangleOps() { return kOps; }

}  // namespace headrace
