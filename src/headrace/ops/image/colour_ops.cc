#include <algorithm>
#include <cmath>

#include "headrace/ops/image/images.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

template <class T>
using Colour = std::array<T, 3>;

// A colour as its hue, in turns, and the size of its largest channel and how far below that its smallest is.
template <class T>
struct HueAndRange {
  explicit HueAndRange(Colour<T> rgb) {
    const auto [red, green, blue] = rgb;
    value = std::max({red, green, blue});
    range = value - std::min({red, green, blue});
    const T unit = 1 / (6 * range);
    hue = static_cast<T>(red == value     ? unit * (green - blue)
                         : green == value ? unit * (blue - red) + 2.0 / 6
                                          : unit * (red - green) + 4.0 / 6);
    hue = range > 0 ? hue + (hue < 0 ? 1 : 0) : 0;
  }

  T saturation() const { return value > 0 ? range / value : 0; }

  T hue;
  T value;
  T range;
};

// The colour of a hue whose channels go from `least` up by `range`.
template <class T>
Colour<T> OfHue(T hue, T least, T range) {
  // In each sixth of the turn, one channel rises or falls between the other two.
  constexpr std::array<std::array<int, 3>, 6> kRanks = {
      {{2, 1, 0}, {1, 2, 0}, {0, 2, 1}, {0, 1, 2}, {1, 0, 2}, {2, 0, 1}}};
  const T sixths = 6 * std::clamp<T>(hue, 0, 1);
  const int sixth = sixths < 5 ? static_cast<int>(sixths) : 5;
  const Colour<T> levels = {least, least + range * (1 - std::abs(sixths - static_cast<T>(sixth & ~1) - 1)),
                            least + range};
  return {levels[kRanks[sixth][0]], levels[kRanks[sixth][1]], levels[kRanks[sixth][2]]};
}

template <class T>
Colour<T> OfHsv(Colour<T> hsv) {
  const auto [hue, saturation, value] = hsv;
  return OfHue(hue, value - saturation * value, saturation * value);
}

template <class T, class Function>
void MapColours(RunContext& run, const Function& function) {
  const T* in = run.Input<T>(0).data();
  T* out = run.Output<T>(0).data();
  ParallelFor(run.Input(0).size() / 3, 25, [&](int64_t begin, int64_t end) {
    for (int64_t i = 3 * begin; i < 3 * end; i += 3) {
      std::ranges::copy(function(Colour<T>{in[i], in[i + 1], in[i + 2]}), out + i);
    }
  });
}

void RunRgbToHsv(RunContext& run) {
  Dispatch(kFloats, run.output_type(0), [&]<class T>() {
    MapColours<T>(run, [](Colour<T> rgb) {
      const HueAndRange<T> colour(rgb);
      return Colour<T>{colour.hue, colour.saturation(), colour.value};
    });
  });
}

void RunHsvToRgb(RunContext& run) {
  Dispatch(kFloats, run.output_type(0), [&]<class T>() { MapColours<T>(run, OfHsv<T>); });
}

void RunAdjustHue(RunContext& run) {
  MapColours<float>(run, [delta = run.Input<float>(1)[0]](Colour<float> rgb) {
    const HueAndRange<float> colour(rgb);
    const float hue = colour.hue + delta;
    return OfHue(hue - std::floor(hue), colour.value - colour.range, colour.range);
  });
}

void RunAdjustSaturation(RunContext& run) {
  MapColours<float>(run, [scale = run.Input<float>(1)[0]](Colour<float> rgb) {
    const HueAndRange<float> colour(rgb);
    return OfHsv<float>({colour.hue, std::clamp(colour.saturation() * scale, 0.0F, 1.0F), colour.value});
  });
}

// Images of at least three axes and a scalar, or just colours.
template <bool kIsRgb>
void ColoursShape(ShapeContext& c) {
  const PartialShape images = c.InputOfMinRank(0, c.num_inputs() > 1 ? 3 : 1);
  if (c.num_inputs() > 1) c.InputOfRank(1, 0);
  if (kIsRgb && images.back().Differs(3)) {
    // TensorFlow's conversions and adjustments disagree on the code.
    const Code code = c.num_inputs() > 1 ? Code::kInvalidArgument : Code::kFailedPrecondition;
    throw Error(code, StrCat("the images have ", images.back(), " channels, but must have 3"));
  }
  for (int back = 1; back <= std::min(kIsRgb ? 1 : 3, images.rank()); ++back)
    c.MixesAlong(images[images.rank() - back]);
  c.SetOutput(0, images);
}

// Adds the second half of the pixels to the first, until the first pixel is the sum of all. That rounds as TensorFlow
// does.
void SumPixelsInPlace(float* pixels, int64_t count, int64_t channels) {
  for (; count > 1; count -= count / 2) {
    const float* half = pixels + (count - count / 2) * channels;
    for (int64_t i = 0; i < count / 2 * channels; ++i) pixels[i] += half[i];
  }
}

void RunAdjustContrast(RunContext& run) {
  const Shape& shape = run.Input(0).shape();
  if (shape.num_elements() == 0) return;
  const int64_t channels = shape.back();
  const int64_t size = shape.ProductFrom(shape.rank() - 3);
  const int64_t pixels = size / channels;
  const float factor = run.Input<float>(1)[0];
  ParallelFor(shape.num_elements() / size, 3 * static_cast<double>(size), [&](int64_t begin, int64_t end) {
    const Scratch<float> means(channels);
    for (int64_t image = begin; image < end; ++image) {
      const float* in = run.Input<float>(0).data() + image * size;
      float* out = run.Output<float>(0).data() + image * size;
      std::copy_n(in, size, out);
      SumPixelsInPlace(out, pixels, channels);
      for (int64_t k = 0; k < channels; ++k) means[k] = out[k] * (1 / static_cast<float>(pixels));
      for (int64_t i = 0; i < size; i += channels) {
        for (int64_t k = 0; k < channels; ++k) {
          // It is rounded once, as by TensorFlow's fused multiply-add.
          out[i + k] = static_cast<float>(static_cast<double>(in[i + k] - means[k]) * factor + means[k]);
        }
      }
    }
  });
}

template <void (*kRun)(RunContext&), bool kIsRgb = true>
constexpr OpDef ColourOp(std::string_view name, std::string_view summary, std::string_view signature,
                         std::string_view attrs) {
  return {.name = name,
          .summary = summary,
          .signature = signature,
          .attrs = attrs,
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = ColoursShape<kIsRgb>,
          .kernel = Plain<kRun>,
          .lower = ComputeNarrowFloatsAsFloat};
}

constexpr std::string_view kAnyFloat = "T: {half, bfloat16, float, double} = float";
constexpr std::string_view kHalfOrFloat = "T: {half, float} = float";

constexpr std::array kOps = {
    ColourOp<RunRgbToHsv>("RGBToHSV", "Red, green and blue as hue, saturation and value.", "(images: T) -> (output: T)",
                          kAnyFloat),
    ColourOp<RunHsvToRgb>("HSVToRGB", "Hue, saturation and value as red, green and blue.", "(images: T) -> (output: T)",
                          kAnyFloat),
    ColourOp<RunAdjustHue>("AdjustHue", "Turns the hue of RGB images.", "(images: T, delta: float) -> (output: T)",
                           kHalfOrFloat),
    ColourOp<RunAdjustSaturation>("AdjustSaturation", "Scales the saturation of RGB images.",
                                  "(images: T, scale: float) -> (output: T)", kHalfOrFloat),
    ColourOp<RunAdjustContrast, false>("AdjustContrastv2", "Scales each channel's distance from its mean in an image.",
                                       "(images: T, contrast_factor: float) -> (output: T)", kHalfOrFloat),
};

}  // namespace

OpTable ColourOps() { return kOps; }

}  // namespace headrace
