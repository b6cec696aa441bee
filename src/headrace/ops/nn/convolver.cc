#include "headrace/ops/nn/convolver.h"

#include <algorithm>

#include "headrace/tensor/strided_copy.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

template <class T>
void ConvolvePlainly(const simd::Window& window, const Tensor& input, const Tensor& filter, int64_t groups,
                     Tensor& output) {
  const int64_t inputs = filter.dim(1);
  const int64_t outputs = filter.dim(2);
  const int64_t per_group = outputs / groups;
  window.ForEachRun(static_cast<double>(inputs * outputs), [&](simd::Range pixels, std::span<const simd::Tap> taps) {
    for (int64_t i = 0; i < pixels.size(); ++i) {
      T* sums = output.values<T>().data() + (pixels.first + i) * outputs;
      std::fill_n(sums, outputs, T(0));
      for (const simd::Tap& tap : taps) {
        const T* x = input.values<T>().data() + (tap.pixel + i * window.width().stride) * inputs * groups;
        for (int64_t first = 0; first < outputs; first += per_group) {
          const T* weights = filter.values<T>().data() + tap.index * inputs * outputs;
          for (int64_t k = 0; k < inputs; ++k, weights += outputs) {
            const T factor = *x++;
            for (int64_t n = first; n < first + per_group; ++n) sums[n] += factor * weights[n];
          }
        }
      }
    }
  });
}

// Each element `times` times in a row.
Tensor RepeatChannels(const Tensor& input, int64_t times) {
  Tensor repeated(input.dtype(), {input.size(), times});
  const std::array<StridedCopy::Axis, 2> axes = {{{input.size(), 1, times}, {times, 0, 1}}};
  StridedCopy(axes, input.element_size()).Run(input.bytes(), repeated.bytes());
  return repeated;
}

}  // namespace

PartialShape ConvolvedShape(ShapeContext& c, const WindowSpec& spec, const PartialShape& input,
                            const PartialShape& filter, bool depthwise) {
  if (std::ranges::any_of(filter, [](Dim size) { return size.Is(0); })) {
    throw InvalidArgument("the filter has the shape ", filter, ", but must not be empty");
  }
  for (const Dim size : filter) c.MixesAlong(size);
  const Dim channels = input[spec.channel_axis()];
  const Dim inputs = filter[spec.rank];
  Dim outputs = filter.back();
  c.MixesAlong(channels);
  if (depthwise) {
    outputs = outputs * c.SameDim(channels, inputs, "number of channels");
  } else if (channels.known() && inputs.known()) {
    const int64_t groups = channels.value() / inputs.value();
    if (groups == 0 || channels.value() % inputs.value() != 0) {
      throw InvalidArgument("the input has ", channels, " channels, but the filter needs a multiple of ", inputs);
    }
    if (outputs.known() && outputs.value() % groups != 0) {
      throw InvalidArgument("the filter has ", outputs, " outputs, but needs a multiple of its ", groups, " groups");
    }
  }
  const PartialShape output = spec.OutputShape(c, input, filter).With(spec.channel_axis(), outputs);
  if (output.known() && filter.known()) {
    const int64_t pixels = output.num_elements().value() / outputs.value();
    c.SetMultiplies(static_cast<double>(pixels) * static_cast<double>(filter.num_elements().value()));
  }
  return output;
}

int SpatialRankOf(const Attrs& attrs) {
  const auto count = std::ssize(attrs.Ints("strides"));
  if (count < 3 || count > 5) throw InvalidArgument("strides has ", count, " entries, but needs 3 to 5");
  return static_cast<int>(count) - 2;
}

Tensor FlatFilter(const Tensor& filter, bool depthwise) {
  const int64_t inputs = filter.dim(filter.rank() - 2);
  const int64_t outputs = filter.shape().back();
  const int64_t taps = filter.shape().Product(0, filter.rank() - 2);
  return filter.View(depthwise ? Shape{taps, 1, inputs * outputs} : Shape{taps, inputs, outputs});
}

simd::Filter FloatFilter(const Tensor& flat, int64_t groups, std::span<const float> scale) {
  HEADRACE_CHECK(scale.empty() || std::ssize(scale) == flat.dim(2));
  return {flat.values<float>().data(),           flat.dim(0), flat.dim(1), flat.dim(2), groups,
          scale.empty() ? nullptr : scale.data()};
}

Convolver::Convolver(const Tensor& filter, int64_t groups, std::span<const float> scale)
    : groups_(groups), outputs_(filter.dim(2)) {
  // With more outputs than this to a channel, a product for each channel fills its vectors.
  constexpr int64_t kMostRepeats = 7;
  if (filter.dtype() != DataType::kFloat) {
    filter_ = filter;
  } else if (filter.dim(1) == 1 && groups > 1 && outputs_ <= kMostRepeats * groups) {
    filter_.emplace<simd::DepthwiseFilter>(FloatFilter(filter, groups, scale));
  } else {
    filter_.emplace<simd::DirectFilter>(FloatFilter(filter, groups, scale));
  }
}

void Convolver::Apply(const simd::Window& window, const Tensor& input, Tensor& output, const simd::Epilogue& epilogue,
                      simd::FinishRows finish) const {
  if (const auto* plain = std::get_if<Tensor>(&filter_)) {
    // Unsigned arithmetic gives int32's bits, and may wrap.
    const auto convolve = input.dtype() == DataType::kDouble ? ConvolvePlainly<double> : ConvolvePlainly<uint32_t>;
    convolve(window, input, *plain, groups_, output);
    finish(0, window.output_pixels());
    return;
  }
  simd::Convolution convolution = {window, input.values<float>().data(), output.values<float>().data(), epilogue};
  if (const auto* direct = std::get_if<simd::DirectFilter>(&filter_)) {
    direct->Apply(convolution, finish);
    return;
  }
  const Tensor repeated = outputs_ > groups_ ? RepeatChannels(input, outputs_ / groups_) : Tensor();
  if (repeated.valid()) convolution.input = repeated.values<float>().data();
  std::get<simd::DepthwiseFilter>(filter_).Apply(convolution, finish);
}

}  // namespace headrace
