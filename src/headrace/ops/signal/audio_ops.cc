#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "headrace/formats/wav.h"
#include "headrace/linear/fourier.h"
#include "headrace/ops/op.h"
#include "headrace/tensor/string_writer.h"

namespace headrace {
namespace {

// An attribute that TensorFlow holds in 32 bits.
int64_t CountAttr(const Attrs& attrs, std::string_view name, int64_t least) {
  const int64_t value = attrs.Int(name);
  if (value < least || value > INT32_MAX) {
    throw InvalidArgument(name, " is ", value, ", but must be from ", least, " to ", INT32_MAX);
  }
  return value;
}

void DecodeWavShape(ShapeContext& c) {
  c.InputOfRank(0, 0);
  const std::array sizes = {CountAttr(c.attrs(), "desired_samples", -1), CountAttr(c.attrs(), "desired_channels", -1)};
  c.SetOutput(0, PartialShape::FromSizes(sizes));
  c.SetOutput(1, PartialShape::Scalar());
}

// Missing frames are silent, and missing channels repeat the last.
Kernel MakeDecodeWav(const KernelSetup& setup) {
  return [frames = setup.attrs().Int("desired_samples"),
          channels = setup.attrs().Int("desired_channels")](RunContext& run) {
    const Audio audio = DecodeWav(run.Input(0).scalar<std::string_view>());
    const Shape& found = audio.samples.shape();
    const Shape wanted = {frames < 0 ? found[0] : frames, channels < 0 ? found[1] : channels};
    float* to = (frames < 0 || channels < 0 ? run.AllocateOutput(0, wanted) : run.Output(0)).values<float>().data();
    const float* from = audio.samples.values<float>().data();
    for (int64_t frame = 0; frame < wanted[0] && wanted[1] > 0; ++frame) {
      for (int64_t k = 0; k < wanted[1]; ++k) {
        *to++ = frame < found[0] ? from[frame * found[1] + std::min(k, found[1] - 1)] : 0;
      }
    }
    run.Output<int32_t>(1)[0] = audio.sample_rate;
  };
}

void EncodeWavShape(ShapeContext& c) {
  c.InputOfRank(0, 2);
  c.InputOfRank(1, 0);
  ScalarShape(c);
}

void RunEncodeWav(RunContext& run) {
  StringWriter(run.Output(0)).Set(0, EncodeWav(run.Input(0), run.Input<int32_t>(1)[0]));
}

int64_t PaddedWindow(int64_t size) { return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(size))); }

void SpectrogramShape(ShapeContext& c) {
  const PartialShape audio = c.InputOfRank(0, 2);
  const int64_t window = CountAttr(c.attrs(), "window_size", 2);
  const int64_t stride = CountAttr(c.attrs(), "stride", 1);
  c.MixesAlong(audio[0]);
  const Dim slices = audio[0].known() && audio[0].value() < window ? 0 : (audio[0] - window) / stride + 1;
  c.SetOutput(0, {audio[1], slices, PaddedWindow(window) / 2 + 1});
}

// In double, as TensorFlow's: the logarithm that follows makes the faintest bins count as much as the loudest.
struct WindowedTransform {
  explicit WindowedTransform(int64_t size) : hann(size), fourier(PaddedWindow(size), false) {
    for (int64_t i = 0; i < size; ++i) {
      hann[i] = 0.5 - 0.5 * std::cos(2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(size));
    }
  }

  std::vector<double> hann;
  linear::RealFourier<double> fourier;
};

Kernel MakeSpectrogram(const KernelSetup& setup) {
  return [window = setup.attrs().Int("window_size"), stride = setup.attrs().Int("stride"),
          squared = setup.attrs().Bool("magnitude_squared")](RunContext& run) {
    if (run.Output(0).size() == 0) return;
    const int64_t channels = run.Output(0).dim(0);
    const int64_t slices = run.Output(0).dim(1);
    const int64_t bins = run.Output(0).dim(2);
    const WindowedTransform& transform = run.Memo([&] { return WindowedTransform(window); });
    ParallelFor(channels * slices, 40 * static_cast<double>(bins), [&](int64_t begin, int64_t end) {
      const Scratch<double> signal(PaddedWindow(window));
      const Scratch<std::complex<double>> spectrum(bins);
      std::ranges::fill(signal, 0);
      for (int64_t i = begin; i < end; ++i) {
        const float* from = run.Input<float>(0).data() + i % slices * stride * channels + i / slices;
        for (int64_t k = 0; k < window; ++k) signal[k] = from[k * channels] * transform.hann[k];
        transform.fourier.Forward(signal.data(), spectrum.data());
        std::ranges::transform(spectrum, run.Output<float>(0).data() + i * bins, [&](std::complex<double> value) {
          const auto power = static_cast<float>(std::norm(value));
          return squared ? power : std::sqrt(power);
        });
      }
    });
  };
}

struct MfccSettings {
  explicit MfccSettings(const Attrs& attrs)
      : lowest_hertz(attrs.Float("lower_frequency_limit")),
        highest_hertz(attrs.Float("upper_frequency_limit")),
        bands(CountAttr(attrs, "filterbank_channel_count", 1)),
        coefficients(CountAttr(attrs, "dct_coefficient_count", 1)) {
    if (!(lowest_hertz >= 0 && highest_hertz > lowest_hertz)) {
      throw InvalidArgument("the frequency limits are ", lowest_hertz, " and ", highest_hertz,
                            ", but must rise from at least 0");
    }
    if (coefficients > bands)
      throw InvalidArgument("there are ", coefficients, " coefficients for ", bands, " channels");
  }

  double lowest_hertz;
  double highest_hertz;
  int64_t bands;
  int64_t coefficients;
};

void MfccShape(ShapeContext& c) {
  const PartialShape spectrogram = c.InputOfRank(0, 3);
  c.InputOfRank(1, 0);
  const Dim rate = c.InputScalar(1);
  if ((rate.known() && rate.value() <= 0) || spectrogram[2].Is(0) || spectrogram[2].Is(1)) {
    throw InvalidArgument("the sample rate is ", rate, " and there are ", spectrogram[2],
                          " bins, but they must be at least 1 and 2");
  }
  c.SetOutput(0, spectrogram.With(2, MfccSettings(c.attrs()).coefficients));
}

// Triangular bands, evenly spaced in mels, and then the cosine transform of their logarithms.
class MelCepstrum {
 public:
  MelCepstrum(const MfccSettings& settings, int64_t bins, int64_t sample_rate)
      : bands_(settings.bands), cosines_(settings.coefficients * settings.bands) {
    const auto mel = [](double hertz) { return 1127 * std::log1p(hertz / 700); };
    const auto bands = static_cast<double>(bands_);
    const double bin_hertz = 0.5 * static_cast<double>(sample_rate) / static_cast<double>(bins - 1);
    const double last_bin = std::floor(settings.highest_hertz / bin_hertz);
    // If the bands reach past the last bin, TensorFlow gives zeros.
    if (last_bin >= static_cast<double>(bins)) {
      std::ranges::fill(cosines_, 0);
      return;
    }
    const double spacing = (mel(settings.highest_hertz) - mel(settings.lowest_hertz)) / (bands + 1);
    first_bin_ = static_cast<int64_t>(1.5 + settings.lowest_hertz / bin_hertz);
    for (int64_t bin = first_bin_; bin <= static_cast<int64_t>(last_bin); ++bin) {
      const double place = (mel(static_cast<double>(bin) * bin_hertz) - mel(settings.lowest_hertz)) / spacing;
      const double below = place > 0 ? std::min(std::floor(place), bands) : 0;
      shares_.push_back({static_cast<int64_t>(below), place - below});
    }
    for (int64_t i = 0; i < settings.coefficients * bands_; ++i) {
      const int64_t steps = i / bands_ * (2 * (i % bands_) + 1);
      cosines_[i] = std::sqrt(2 / bands) * std::cos(std::numbers::pi * static_cast<double>(steps) / (2 * bands));
    }
  }

  void Run(const float* powers, std::span<float> out) const {
    // The two edges are bands too, which nobody reads.
    const Scratch<double> sums(bands_ + 2);
    std::ranges::fill(sums, 0);
    for (size_t i = 0; i < shares_.size(); ++i) {
      const double magnitude = std::sqrt(static_cast<double>(powers[first_bin_ + i]));
      sums[shares_[i].below] += magnitude * (1 - shares_[i].fraction);
      sums[shares_[i].below + 1] += magnitude * shares_[i].fraction;
    }
    for (double& sum : sums) sum = std::log(std::max(sum, 1e-12));
    const double* cosine = cosines_.data();
    for (float& coefficient : out) {
      double sum = 0;
      for (int64_t band = 1; band <= bands_; ++band) sum += *cosine++ * sums[band];
      coefficient = static_cast<float>(sum);
    }
  }

 private:
  // Where a bin lies between the peaks of two bands.
  struct Share {
    int64_t below;
    double fraction;
  };

  int64_t bands_;
  int64_t first_bin_ = 0;
  std::vector<Share> shares_;
  Scratch<double> cosines_;
};

Kernel MakeMfcc(const KernelSetup& setup) {
  return [settings = MfccSettings(setup.attrs())](RunContext& run) {
    if (run.Output(0).size() == 0) return;
    const int64_t bins = run.Input(0).dim(2);
    const int64_t count = settings.coefficients;
    const MelCepstrum& cepstrum = run.Memo([&] { return MelCepstrum(settings, bins, run.Input(1).IntAt(0)); });
    const auto cycles = static_cast<double>(10 * bins + (30 + 3 * count) * settings.bands);
    ParallelFor(run.Output(0).size() / count, cycles, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        cepstrum.Run(&run.Input<float>(0)[i * bins], run.Output<float>(0).subspan(i * count, count));
      }
    });
  };
}

constexpr std::array kOps = {
    OpDef{.name = "DecodeWav",
          .summary = "The samples and the rate of a 16-bit PCM WAV file.",
          .signature = "(contents: string) -> (audio: float, sample_rate: int32)",
          .attrs = "desired_channels: int = -1; desired_samples: int = -1",
          .traits = Trait::kPure,
          .shape = DecodeWavShape,
          .kernel = MakeDecodeWav},
    OpDef{.name = "EncodeWav",
          .summary = "Samples as a 16-bit PCM WAV file.",
          .signature = "(audio: float, sample_rate: int32) -> (contents: string)",
          .traits = Trait::kPure,
          .shape = EncodeWavShape,
          .kernel = Plain<RunEncodeWav>},
    OpDef{.name = "AudioSpectrogram",
          .summary = "The magnitudes of the spectra of overlapping Hann windows of each channel.",
          .signature = "(input: float) -> (spectrogram: float)",
          .attrs = "window_size: int; stride: int; magnitude_squared: bool = false",
          .traits = Trait::kPure,
          .shape = SpectrogramShape,
          .kernel = MakeSpectrogram},
    OpDef{.name = "Mfcc",
          .summary = "The mel-frequency cepstral coefficients of a spectrogram of squared magnitudes.",
          .signature = "(spectrogram: float, sample_rate: int32) -> (output: float)",
          .attrs = "upper_frequency_limit: float = 4000.0; lower_frequency_limit: float = 20.0; "
                   "filterbank_channel_count: int = 40; dct_coefficient_count: int = 13",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = MfccShape,
          .kernel = MakeMfcc},
};

}  // namespace

OpTable AudioOps() { return kOps; }

}  // namespace headrace
