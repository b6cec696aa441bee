#include <cfloat>
#include <cmath>

#include "headrace/ops/elementwise/elementwise_op.h"
#include "headrace/ops/quantize/channels.h"
#include "headrace/tensor/convert_element.h"

namespace headrace {
namespace {

constexpr Types<int8_t, uint8_t, int16_t, uint16_t, int32_t> kStoredTypes;

// How the integers of a quantized type stand for the floats of a range.
struct Encoding {
  enum class Mode { kMinCombined, kMinFirst, kScaled };

  Encoding(const Attrs& attrs, DataType type) : axis(attrs.Int("axis")) {
    const std::string& name = attrs.String("mode");
    mode = name == "SCALED" ? Mode::kScaled : name == "MIN_FIRST" ? Mode::kMinFirst : Mode::kMinCombined;
    if (mode == Mode::kMinFirst && axis != kWholeTensor) throw Unimplemented("MIN_FIRST has no range for each channel");
    Dispatch(kStoredTypes, StorageType(type), [&]<class T>() {
      lowest = std::numeric_limits<T>::min();
      highest = std::numeric_limits<T>::max();
    });
    scaled_lowest = static_cast<float>(lowest + (attrs.Bool("narrow_range") ? 1 : 0));
  }

  // Calls convert(channel, begin, end) for stretches of elements that share a range.
  void ForEachStretch(const Shape& shape, FunctionRef<void(int64_t, int64_t, int64_t)> convert) const {
    const int64_t inner = shape.ProductFrom(static_cast<int>(axis) + 1);
    const int64_t channels = axis == kWholeTensor ? 1 : shape[static_cast<int>(axis)];
    ParallelFor(shape.num_elements(), 4, [&](int64_t begin, int64_t end) {
      for (int64_t stretch = begin / inner; stretch * inner < end; ++stretch) {
        convert(stretch % channels, std::max(begin, stretch * inner), std::min(end, (stretch + 1) * inner));
      }
    });
  }

  Mode mode;
  int64_t axis;
  double lowest = 0;
  double highest = 0;
  float scaled_lowest;
};
using Mode = Encoding::Mode;

// An integer q stands for (q + shift) * step + offset.
struct Decoder {
  Decoder(const Encoding& encoding, float min, float max) {
    const auto lowest = static_cast<float>(encoding.lowest);
    step = static_cast<float>((max - min) / (encoding.highest - encoding.lowest));
    if (encoding.mode == Mode::kMinCombined) {
      shift = -lowest;
      offset = min;
    } else if (encoding.mode == Mode::kMinFirst) {
      offset = (max == min ? min : std::round(min / step) * step) - lowest * step;
    } else {
      step = max / static_cast<float>(encoding.highest);
      if (lowest < 0) step = std::max(min / encoding.scaled_lowest, step);
    }
  }

  float shift = 0;
  float step;
  float offset = 0;
};

void DequantizeShape(ShapeContext& c) {
  CheckRangeInputs(c, c.attrs().Int("axis"));
  UnchangedShape(c);
}

Kernel MakeDequantize(const KernelSetup& setup) {
  return [encoding = Encoding(setup.attrs(), setup.input_type(0))](RunContext& run) {
    const std::span<float> out = run.Output<float>(0);
    encoding.ForEachStretch(run.Input(0).shape(), [&](int64_t channel, int64_t begin, int64_t end) {
      const Decoder decoder(encoding, run.Input<float>(1)[channel], run.Input<float>(2)[channel]);
      Dispatch(kStoredTypes, StorageType(run.Input(0).dtype()), [&]<class T>() {
        const std::span<const T> in = run.Input<T>(0);
        for (int64_t i = begin; i < end; ++i)
          out[i] = (static_cast<float>(in[i]) + decoder.shift) * decoder.step + decoder.offset;
      });
    });
  };
}

class Encoder {
 public:
  // The range is widened to hold zero, and to be at least `least_width` of its ends' size.
  Encoder(const Encoding& encoding, float min, float max, float least_width, bool ties_to_even)
      : encoding_(encoding), ties_to_even_(ties_to_even), min_(std::min(0.0F, min)) {
    if (max < min) throw InvalidArgument("the range goes from ", min, " to ", max, ", but must not fall");
    max_ = std::max({0.0F, max, min_ + std::max({1.0F, std::abs(min), std::abs(max)}) * least_width});
    scale_ = max_ == min_ ? 0 : static_cast<float>((encoding.highest - encoding.lowest) / (max_ - min_));
    if (encoding.mode != Mode::kScaled) return;
    const auto highest = static_cast<float>(encoding.highest);
    scale_ = std::min(encoding.scaled_lowest * min_ > 0 ? encoding.scaled_lowest / min_ : FLT_MAX,
                      max_ > 0 ? highest / max_ : FLT_MAX);
    min_ = encoding.scaled_lowest / scale_;
    max_ = highest / scale_;
  }

  float min() const { return min_; }
  float max() const { return max_; }

  double operator()(float x) const { return std::clamp<double>(Unbounded(x), encoding_.lowest, encoding_.highest); }

 private:
  float Unbounded(float x) const {
    const auto lowest = static_cast<float>(encoding_.lowest);
    if (encoding_.mode == Mode::kMinFirst) return std::round(x * scale_) - (std::round(min_ * scale_) - lowest);
    x = std::max(std::min(x, max_), min_);
    if (encoding_.mode == Mode::kMinCombined) return std::round((x - min_) * scale_ + lowest);
    return ties_to_even_ ? std::nearbyint(x * scale_) : std::round(x * scale_);
  }

  const Encoding& encoding_;
  bool ties_to_even_;
  float min_;
  float max_;
  float scale_;
};

void QuantizeShape(ShapeContext& c) {
  c.SetOutputs(RangeShapeFor(c.Input(0), c.attrs().Int("axis")));
  DequantizeShape(c);
}

Kernel MakeQuantize(const KernelSetup& setup) {
  const Encoding encoding(setup.attrs(), setup.output_type(0));
  const bool ties_to_even = setup.attrs().String("round_mode") == "HALF_TO_EVEN";
  if (ties_to_even && encoding.mode != Mode::kScaled) throw InvalidArgument("HALF_TO_EVEN needs the mode SCALED");
  return [=, least_width = setup.attrs().Float("ensure_minimum_range")](RunContext& run) {
    std::vector<Encoder> encoders;
    for (int64_t i = 0; i < run.Input(1).size(); ++i) {
      encoders.emplace_back(encoding, run.Input<float>(1)[i], run.Input<float>(2)[i], least_width, ties_to_even);
      run.Output<float>(1)[i] = encoders.back().min();
      run.Output<float>(2)[i] = encoders.back().max();
    }
    const std::span<const float> in = run.Input<float>(0);
    encoding.ForEachStretch(run.Input(0).shape(), [&](int64_t channel, int64_t begin, int64_t end) {
      Dispatch(kStoredTypes, StorageType(run.output_type(0)), [&]<class T>() {
        const std::span<T> out = run.Output<T>(0);
        for (int64_t i = begin; i < end; ++i) out[i] = ConvertElement<T>(encoders[channel](in[i]));
      });
    });
  };
}

constexpr std::array kOps = {
    OpDef{.name = "Dequantize",
          .summary = "The floats that quantized integers stand for.",
          .signature = "(input: T, min_range: float, max_range: float) -> (output: dtype)",
          .attrs = "T: {quantizedtype}; mode: {'MIN_COMBINED', 'MIN_FIRST', 'SCALED'} = 'MIN_COMBINED'; "
                   "narrow_range: bool = false; axis: int = -1; dtype: {bfloat16, float} = float",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = DequantizeShape,
          .kernel = MakeDequantize,
          .lower = ComputeNarrowFloatsAsFloat},
    OpDef{.name = "QuantizeV2",
          .summary = "Floats as quantized integers, and the range that those stand for.",
          .signature =
              "(input: float, min_range: float, max_range: float) -> (output: T, output_min: float, output_max: float)",
          .attrs = "T: {quantizedtype}; mode: {'MIN_COMBINED', 'MIN_FIRST', 'SCALED'} = 'MIN_COMBINED'; "
                   "round_mode: {'HALF_AWAY_FROM_ZERO', 'HALF_TO_EVEN'} = 'HALF_AWAY_FROM_ZERO'; "
                   "narrow_range: bool = false; axis: int = -1; ensure_minimum_range: float = 0.01",
          .traits = Trait::kPure,
          .shape = QuantizeShape,
          .kernel = MakeQuantize},
};

}  // namespace

OpTable QuantizeOps() { return kOps; }

}  // namespace headrace
