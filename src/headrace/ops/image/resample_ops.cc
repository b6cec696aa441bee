#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "absl/strings/ascii.h"
#include "headrace/ops/image/images.h"
#include "headrace/simd/resample.h"

// The resizing ops whose pixels are weighted sums of rows and then of columns. They differ only in their weights.
namespace headrace {
namespace {

// For each pixel along one axis of the result, the original's pixels that it sums.
class AxisFilter {
 public:
  void Add(int64_t index, float weight) { taps_.push_back({index, weight}); }
  void EndPixel() { starts_.push_back(std::ssize(taps_)); }
  // The same, after scaling its weights to a sum of 1, if they have a sum to speak of.
  void EndNormalizedPixel() {
    const std::span<simd::Tap> taps = std::span(taps_).subspan(starts_.back());
    float sum = 0;
    for (const simd::Tap& tap : taps) sum += tap.weight;
    const float factor = std::abs(sum) >= 1000 * std::numeric_limits<float>::min() ? 1 / sum : 0;
    for (simd::Tap& tap : taps) tap.weight *= factor;
    EndPixel();
  }

  std::span<const simd::Tap> taps() const { return taps_; }
  std::span<const simd::Tap> TapsOf(int64_t pixel) const {
    return taps().subspan(starts_[pixel], starts_[pixel + 1] - starts_[pixel]);
  }
  std::span<const int64_t> starts() const { return starts_; }

  float divisor = 1;  // Of every sum.

 private:
  std::vector<simd::Tap> taps_;
  std::vector<int64_t> starts_ = {0};
};

// `make_filter(run, axis, from, to)` is asked for the axes 0, down, and 1, across.
Kernel FilterKernel(std::function<AxisFilter(const RunContext&, int, int64_t, int64_t)> make_filter) {
  return [make_filter = std::move(make_filter), code = &simd::FindResampleCode()](RunContext& run) {
    const ImageSizes in(run.Input(0));
    const ImageSizes out(run.Output(0));
    if (out.batch == 0) return;
    const auto& filters = run.Memo([&] {
      return std::array{make_filter(run, 0, in.height, out.height), make_filter(run, 1, in.width, out.width)};
    });
    const AxisFilter& down = filters[0];
    const AxisFilter& across = filters[1];
    const float scale = 1 / (down.divisor * across.divisor);
    const int64_t taps_down = CeilDiv(std::ssize(down.taps()), out.height);
    const double cycles = static_cast<double>(taps_down * in.row_size()) / 4 +
                          static_cast<double>(std::ssize(across.taps()) * in.channels);
    ParallelFor(out.batch * out.height, cycles, [&](int64_t begin, int64_t end) {
      const Scratch<float> summed(in.row_size() + simd::kRowSlack);
      const Scratch<float> finished(out.row_size() + simd::kRowSlack);
      std::fill(summed.end() - simd::kRowSlack, summed.end(), 0.0F);
      for (int64_t row = begin; row < end; ++row) {
        const float* image = run.Input<float>(0).data() + row / out.height * in.image_size();
        code->sum_down(image, down.TapsOf(row % out.height), in.row_size(), summed.data());
        code->sum_across(summed.data(), in.channels, across.taps().data(), across.starts(), scale, finished.data());
        std::copy_n(finished.data(), out.row_size(), run.Output<float>(0).data() + row * out.row_size());
      }
    });
  };
}

// Keys' cubic convolution kernel, with the slope `a` at a distance of 1.
float Cubic(double a, double x) {
  if (x >= 2) return 0;
  return static_cast<float>(x >= 1 ? ((a * x - 5 * a) * x + 8 * a) * x - 4 * a : ((a + 2) * x - (a + 3)) * x * x + 1);
}

Kernel MakeBicubic(const KernelSetup& setup) {
  return FilterKernel([mode = AxisScale::Mode(setup.attrs())](const RunContext&, int, int64_t from, int64_t to) {
    // TensorFlow looks its weights up in a table of this many steps to the pixel.
    constexpr float kSteps = 1024;
    const AxisScale scale(mode, from, to);
    AxisFilter filter;
    for (int64_t pixel = 0; pixel < to; ++pixel) {
      const float before = std::floor(scale.Position(pixel));
      const float fraction = std::rint((scale.Position(pixel) - before) * kSteps) / kSteps;
      for (int offset = -1; offset <= 2; ++offset) {
        const int64_t index = TruncateCoordinate(before) + offset;
        const int64_t inside = std::clamp<int64_t>(index, 0, from - 1);
        const float distance = std::abs(static_cast<float>(offset) - fraction);
        if (!mode.half_pixel_centers) filter.Add(inside, Cubic(-0.75, distance));
        if (mode.half_pixel_centers && index == inside) filter.Add(inside, Cubic(-0.5, distance));
      }
      mode.half_pixel_centers ? filter.EndNormalizedPixel() : filter.EndPixel();
    }
    return filter;
  });
}

Kernel MakeArea(const KernelSetup& setup) {
  return FilterKernel([mode = AxisScale::Mode(setup.attrs())](const RunContext&, int, int64_t from, int64_t to) {
    const AxisScale scale(mode, from, to);
    AxisFilter filter;
    filter.divisor = scale.step();
    for (int64_t pixel = 0; pixel < to; ++pixel) {
      const float start = scale.Position(pixel);
      const float stop = scale.Position(pixel + 1);
      for (int64_t index = TruncateCoordinate(start); index < TruncateCoordinate(std::ceil(stop)); ++index) {
        const auto left = static_cast<float>(index);
        const float covered = std::min(left + 1, stop) - std::max(left, start);
        filter.Add(std::min(index, from - 1), left < start && left + 1 > stop ? scale.step() : covered);
      }
      filter.EndPixel();
    }
    return filter;
  });
}

template <int kRadius>
float Lanczos(float x) {
  constexpr float kPi = std::numbers::pi_v<float>;
  if (x > kRadius) return 0;
  return x <= 1e-3F ? 1 : kRadius * std::sin(kPi * x) * std::sin(kPi * x / kRadius) / (kPi * kPi * x * x);
}

float MitchellCubic(float x) {
  if (x >= 2) return 0;
  return x >= 1 ? ((-7.0F / 18 * x + 2) * x - 10.0F / 3) * x + 16.0F / 9 : (7.0F / 6 * x - 2) * x * x + 8.0F / 9;
}

struct SamplingKernel {
  std::string_view name;
  float radius;
  float (*weight)(float distance);
};

constexpr std::array kSamplingKernels = {
    SamplingKernel{"lanczos1", 1, Lanczos<1>},
    SamplingKernel{"lanczos3", 3, Lanczos<3>},
    SamplingKernel{"lanczos5", 5, Lanczos<5>},
    SamplingKernel{"gaussian", 1.5F, [](float x) { return x >= 1.5F ? 0 : std::exp(-2 * x * x); }},
    SamplingKernel{"box", 1, [](float x) { return x == 0.5F ? 0.5F : static_cast<float>(x < 0.5F); }},
    SamplingKernel{"triangle", 1, [](float x) { return std::max(1 - x, 0.0F); }},
    SamplingKernel{"keyscubic", 2, [](float x) { return Cubic(-0.5, x); }},
    SamplingKernel{"mitchellcubic", 2, MitchellCubic},
};

const SamplingKernel& FindSamplingKernel(std::string_view name) {
  std::vector<std::string_view> names;
  for (const SamplingKernel& kernel : kSamplingKernels) {
    if (kernel.name == absl::AsciiStrToLower(std::string(name))) return kernel;
    names.push_back(kernel.name);
  }
  throw InvalidArgument("kernel_type is ", Quote(name), ", but must be one of ", StrJoin(names));
}

void ScaleAndTranslateShape(ShapeContext& c) {
  ResizedShape(c);
  for (const int i : {2, 3}) {
    c.SameDim(c.InputOfRank(i, 1)[0], 2, "length of the scale or translation and the number of an image's axes");
    // Asking for both values has the filters made anew when either changes.
    const Tensor* value = c.InputValue(i);
    if (i == 2 && value != nullptr && !std::ranges::all_of(value->values<float>(), [](float x) { return x > 0; })) {
      throw InvalidArgument("the scale is [", StrJoin(value->values<float>()), "], but must be positive");
    }
  }
}

Kernel MakeScaleAndTranslate(const KernelSetup& setup) {
  const SamplingKernel kernel = FindSamplingKernel(setup.attrs().String("kernel_type"));
  const bool antialias = setup.attrs().Bool("antialias");
  return FilterKernel([=](const RunContext& run, int axis, int64_t from, int64_t to) {
    const float step = 1 / run.Input<float>(2)[axis];
    const float origin = -step * run.Input<float>(3)[axis];
    const float spread = antialias ? std::max(step, 1.0F) : 1;
    const auto inside = [&](float at) { return std::clamp<int64_t>(TruncateCoordinate(at), 0, from - 1); };
    AxisFilter filter;
    for (int64_t pixel = 0; pixel < to; ++pixel) {
      const float centre = (static_cast<float>(pixel) + 0.5F) * step + origin;
      if (centre >= 0 && centre <= static_cast<float>(from)) {
        const int64_t last = inside(std::floor(centre + kernel.radius * spread - 0.5F));
        for (int64_t index = inside(std::ceil(centre - kernel.radius * spread - 0.5F)); index <= last; ++index) {
          filter.Add(index, kernel.weight(std::abs((static_cast<float>(index) + 0.5F - centre) * (1 / spread))));
        }
      }
      filter.EndNormalizedPixel();
    }
    return filter;
  });
}

constexpr std::array kOps = {
    OpDef{.name = "ResizeBicubic",
          .summary = "Resizes images by cubic interpolation along both axes.",
          .signature = "(images: T, size: int32) -> (resized_images: float)",
          .attrs = "T: {int8, uint8, int16, uint16, int32, int64, half, float, double, bfloat16}; "
                   "align_corners: bool = false; half_pixel_centers: bool = false",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = ResizedShape,
          .kernel = MakeBicubic,
          .lower = LowerToFloatImages},
    OpDef{.name = "ResizeArea",
          .summary = "Resizes images by averaging the area that each new pixel covers.",
          .signature = "(images: T, size: int32) -> (resized_images: float)",
          .attrs = "T: {int8, uint8, int16, uint16, int32, int64, half, float, double, bfloat16}; "
                   "align_corners: bool = false",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = ResizedShape,
          .kernel = MakeArea,
          .lower = LowerToFloatImages},
    OpDef{.name = "ScaleAndTranslate",
          .summary = "Scales and shifts images with a choice of sampling kernels, and with or without antialiasing.",
          .signature = "(images: T, size: int32, scale: float, translation: float) -> (resized_images: float)",
          .attrs = "T: {int8, uint8, int16, uint16, int32, int64, bfloat16, half, float, double}; "
                   "kernel_type: string = 'lanczos3'; antialias: bool = true",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = ScaleAndTranslateShape,
          .kernel = MakeScaleAndTranslate,
          .lower = LowerToFloatImages},
};

}  // namespace

OpTable ResampleOps() { return kOps; }

}  // namespace headrace
