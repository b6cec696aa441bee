#include <algorithm>
#include <limits>

#include "headrace/ops/nn/window_spec.h"
#include "headrace/ops/op.h"
#include "headrace/simd/pooling.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

using simd::PoolRun;
using simd::Range;
using Taps = std::span<const simd::Tap>;

// The windows of a pooling. MaxPool alone may pool over groups of channels instead of over pixels.
struct Pooling {
  Pooling(const Attrs& attrs, int rank, std::span<const int64_t> ksize, std::span<const int64_t> strides,
          bool may_pool_channels)
      : channel_group(may_pool_channels && !IsChannelsFirst(attrs) && ksize.size() == 4 && ksize[3] > 1 ? ksize[3] : 1),
        spec(attrs, rank, channel_group > 1 ? kEveryPixel : strides),
        sizes(spec.Spatial(channel_group > 1 ? kEveryPixel : ksize, "ksize")) {
    if (channel_group > 1 &&
        (ksize[0] != 1 || ksize[1] != 1 || ksize[2] != 1 || strides.size() != 4 || strides[3] != channel_group)) {
      throw Unimplemented("pooling over channels needs a ksize of [1, 1, 1, n] and a stride of n, but got [",
                          StrJoin(ksize), "] and [", StrJoin(strides), "]");
    }
    for (int i = 0; i < rank; ++i) {
      if (std::max(spec.before[i], spec.after[i]) < sizes[i]) continue;
      throw InvalidArgument("a padding of ", std::max(spec.before[i], spec.after[i]),
                            " must be smaller than the window of ", sizes[i]);
    }
  }
  Pooling(const Attrs& attrs, int rank, bool may_pool_channels)
      : Pooling(attrs, rank, attrs.Ints("ksize"), attrs.Ints("strides"), may_pool_channels) {}

  PartialShape OutputShape(ShapeContext& c) const {
    const PartialShape input = c.InputOfRank(0, spec.tensor_rank());
    if (channel_group == 1) return spec.OutputShape(c, input, Shape(sizes));
    const Dim channels = input.back();
    if (channels.known() && channels.value() % channel_group != 0) {
      throw Unimplemented("pooling over ", channel_group, " channels needs a multiple of that, but got ", channels);
    }
    c.MixesAlong(channels);
    return input.With(3, channels / channel_group);
  }

  simd::Window Bind(const Shape& input) const {
    if (channel_group == 1) return spec.Bind(input, sizes);
    const int64_t count = input.num_elements();
    return {.axes = {{{}, {}, {count, count / channel_group, channel_group, channel_group}}}};
  }

  int64_t ChannelsOf(const Shape& input) const { return channel_group > 1 || spec.channels_first ? 1 : input.back(); }

  static constexpr std::array<int64_t, 4> kEveryPixel = {1, 1, 1, 1};
  int64_t channel_group;
  WindowSpec spec;
  Ints sizes;
};

template <int kRank, bool kMean>
Pooling PoolingOf(const Attrs& attrs) {
  return Pooling(attrs, kRank, kRank == 2 && !kMean);
}

template <int kRank, bool kMean>
void PoolShape(ShapeContext& c) {
  c.SetOutput(0, PoolingOf<kRank, kMean>(c.attrs()).OutputShape(c));
}

// Vectors run along the channels, so those go last.
template <int kRank, bool kMean>
void LowerPool(Rewriter& rw, const Node& node) {
  const Pooling pooling = PoolingOf<kRank, kMean>(node.attrs);
  const WindowSpec& spec = pooling.spec;
  if (!spec.channels_first) return ComputeNarrowFloatsAsFloat(rw, node);
  const Attrs attrs = spec.ChannelsLastAttrs({{"ksize", WithBatchAndChannels(pooling.sizes)}});
  rw.Forward({spec.FromChannelsLast(rw, rw.Add(node.op->name, {spec.ToChannelsLast(rw, node.input(0))}, attrs))});
}

template <class T, bool kMean>
void PoolPlainly(const PoolRun<T>& run) {
  for (int64_t i = 0; i < run.count; ++i) {
    T* out = run.output + i * run.channels;
    std::fill_n(out, run.channels, kMean ? T(0) : std::numeric_limits<T>::lowest());
    for (const simd::Tap& tap : run.taps) {
      const T* in = run.input + (tap.pixel + i * run.stride) * run.channels;
      for (int64_t k = 0; k < run.channels; ++k) {
        if constexpr (kMean) {
          out[k] += in[k] / static_cast<T>(run.taps.size());
        } else if (!(in[k] <= out[k]) && out[k] == out[k]) {  // NOLINT(misc-redundant-expression): keeps a NaN.
          out[k] = in[k];
        }
      }
    }
  }
}

using Pooler = std::function<void(const Pooling&, RunContext&)>;

template <class T>
Pooler PoolerOf(void (*pool)(const PoolRun<T>&)) {
  return [pool](const Pooling& pooling, RunContext& run) {
    if (run.Output(0).size() == 0) return;
    const simd::Window window = pooling.Bind(run.Input(0).shape());
    const int64_t channels = pooling.ChannelsOf(run.Input(0).shape());
    window.ForEachRun(1 + static_cast<double>(channels) / 4, [&](Range pixels, Taps taps) {
      pool({run.Input<T>(0).data(), taps, window.width().stride, channels,
            run.Output<T>(0).data() + pixels.first * channels, pixels.size()});
    });
  };
}

Pooler FindPooler(DataType type, bool mean) {
  if (type == DataType::kFloat) return PoolerOf(mean ? simd::FindPoolingCode().mean : simd::FindPoolingCode().maximum);
  if (mean) return PoolerOf(PoolPlainly<double, true>);
  return Dispatch(Types<double, uint8_t, uint16_t>() + kSignedIntegers, StorageType(type),
                  []<class T>() { return PoolerOf(PoolPlainly<T, false>); });
}

template <int kRank, bool kMean>
Kernel MakePool(const KernelSetup& setup) {
  return [pooling = PoolingOf<kRank, kMean>(setup.attrs()),
          pooler = FindPooler(setup.input_type(0), kMean)](RunContext& run) { pooler(pooling, run); };
}

void MaxPoolV2Shape(ShapeContext& c) {
  c.SameDim(c.InputOfRank(1, 1)[0], 4, "length of ksize");
  c.SameDim(c.InputOfRank(2, 1)[0], 4, "length of strides");
  const std::optional<Ints> ksize = c.InputInts(1);
  const std::optional<Ints> strides = c.InputInts(2);
  if (ksize && strides) {
    c.SetOutput(0, Pooling(c.attrs(), 2, *ksize, *strides, true).OutputShape(c));
    return;
  }
  const PartialShape input = c.InputOfRank(0, 4);
  for (const Dim size : input.From(1)) c.MixesAlong(size);
  c.SetOutput(0, {input[0], Dim(), Dim(), Dim()});
}

void LowerMaxPoolV2(Rewriter& rw, const Node& node) {
  const std::optional<Ints> ksize = rw.KnownInts(node.input(1));
  const std::optional<Ints> strides = rw.KnownInts(node.input(2));
  if (!ksize || !strides) return ComputeNarrowFloatsAsFloat(rw, node);
  rw.Replace("MaxPool", {node.input(0)},
             node.attrs.With("ksize", std::vector(ksize->begin(), ksize->end()))
                 .With("strides", std::vector(strides->begin(), strides->end())));
}

Kernel MakeMaxPoolV2(const KernelSetup& setup) {
  return [attrs = setup.attrs(), pooler = FindPooler(setup.input_type(0), false)](RunContext& run) {
    pooler(run.Memo([&] { return Pooling(attrs, 2, run.InputIndices(1).span(), run.InputIndices(2).span(), true); }),
           run);
  };
}

void ArgmaxShape(ShapeContext& c) {
  if (c.attrs().Bool("include_batch_in_index")) c.MixesAlong(c.Input(0)[0]);
  c.SetOutputs(Pooling(c.attrs(), 2, false).OutputShape(c));
}

// The first of equal maxima wins.
template <class T>
void FindMaxima(const PoolRun<T>& run, int64_t* places) {
  for (int64_t i = 0; i < run.count; ++i) {
    T* out = run.output + i * run.channels;
    for (const simd::Tap& tap : run.taps) {
      const int64_t first = (tap.pixel + i * run.stride) * run.channels;
      for (int64_t k = 0; k < run.channels; ++k) {
        if (&tap != run.taps.data() && !(run.input[first + k] > out[k])) continue;
        out[k] = run.input[first + k];
        places[i * run.channels + k] = first + k;
      }
    }
  }
}

Kernel MakeArgmax(const KernelSetup& setup) {
  return [pooling = Pooling(setup.attrs(), 2, false),
          counts_batch = setup.attrs().Bool("include_batch_in_index")](RunContext& run) {
    const Tensor& input = run.Input(0);
    if (run.Output(0).size() == 0) return;
    const simd::Window window = pooling.Bind(input.shape());
    const int64_t channels = input.shape().back();
    const Scratch<int64_t> places(run.Output(0).size());
    window.ForEachRun(2 * static_cast<double>(channels), [&](Range pixels, Taps taps) {
      const std::span found(&places[pixels.first * channels], pixels.size() * channels);
      Dispatch(kReals, input.dtype(), [&]<class T>() {
        FindMaxima<T>({input.values<T>().data(), taps, window.width().stride, channels,
                       &run.Output<T>(0)[pixels.first * channels], pixels.size()},
                      found.data());
      });
      const int64_t image_size = input.size() / window.batch;
      const int64_t origin = counts_batch ? 0 : found[0] / image_size * image_size;
      for (int64_t& place : found) place -= origin;
    });
    StoreIndices({places.data(), places.size()}, run.Output(1));
  };
}

void DilationShape(ShapeContext& c) {
  const PartialShape input = c.InputOfRank(0, 4);
  const PartialShape filter = c.InputOfRank(1, 3);
  for (const Dim size : filter) c.MixesAlong(size);
  const Dim channels = c.SameDim(input[3], filter[2], "number of channels");
  c.SetOutput(0, WindowSpec(c.attrs(), 2).OutputShape(c, input, filter).With(3, channels));
}

template <class T>
void Dilate(const PoolRun<T>& run, const T* filter) {
  std::fill_n(run.output, run.count * run.channels, std::numeric_limits<T>::lowest());
  for (int64_t i = 0; i < run.count; ++i) {
    T* out = run.output + i * run.channels;
    for (const simd::Tap& tap : run.taps) {
      const T* in = run.input + (tap.pixel + i * run.stride) * run.channels;
      for (int64_t k = 0; k < run.channels; ++k) {
        T sum;
        if constexpr (std::is_integral_v<T>) {
          __builtin_add_overflow(in[k], filter[tap.index * run.channels + k], &sum);
        } else {
          sum = in[k] + filter[tap.index * run.channels + k];
        }
        out[k] = std::max(out[k], sum);
      }
    }
  }
}

Kernel MakeDilation(const KernelSetup& setup) {
  return [spec = WindowSpec(setup.attrs(), 2)](RunContext& run) {
    const Tensor& input = run.Input(0);
    if (run.Output(0).size() == 0) return;
    const simd::Window window = spec.Bind(input.shape(), run.Input(1).shape().dims());
    const int64_t channels = input.shape().back();
    window.ForEachRun(static_cast<double>(channels), [&](Range pixels, Taps taps) {
      Dispatch(kReals, input.dtype(), [&]<class T>() {
        Dilate<T>({input.values<T>().data(), taps, window.width().stride, channels,
                   &run.Output<T>(0)[pixels.first * channels], pixels.size()},
                  run.Input<T>(1).data());
      });
    });
  };
}

template <int kRank, bool kMean>
constexpr OpDef Pool(std::string_view name, std::string_view summary, std::string_view signature,
                     std::string_view attrs) {
  return {.name = name,
          .summary = summary,
          .signature = signature,
          .attrs = attrs,
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = PoolShape<kRank, kMean>,
          .kernel = MakePool<kRank, kMean>,
          .lower = LowerPool<kRank, kMean>};
}

constexpr std::array kOps = {
    Pool<2, false>("MaxPool", "The largest value in each window of an image.", "(input: T) -> (output: T)",
                   "T: {half, bfloat16, float, double, int32, int64, uint8, int16, int8, uint16, qint8} = float; "
                   "ksize: list(int) >= 4; strides: list(int) >= 4; padding: {'SAME', 'VALID', 'EXPLICIT'}; "
                   "explicit_paddings: list(int) = []; data_format: {'NHWC', 'NCHW', 'NCHW_VECT_C'} = 'NHWC'"),
    Pool<2, true>("AvgPool", "The mean of each window of an image, not counting the padding.",
                  "(value: T) -> (output: T)",
                  "ksize: list(int) >= 4; strides: list(int) >= 4; padding: {'SAME', 'VALID'}; "
                  "data_format: {'NHWC', 'NCHW'} = 'NHWC'; T: {half, bfloat16, float, double}"),
    Pool<3, false>("MaxPool3D", "The largest value in each window of a volume.", "(input: T) -> (output: T)",
                   "ksize: list(int) >= 5; strides: list(int) >= 5; padding: {'SAME', 'VALID'}; "
                   "data_format: {'NDHWC', 'NCDHW'} = 'NDHWC'; T: {half, bfloat16, float}"),
    Pool<3, true>("AvgPool3D", "The mean of each window of a volume, not counting the padding.",
                  "(input: T) -> (output: T)",
                  "ksize: list(int) >= 5; strides: list(int) >= 5; padding: {'SAME', 'VALID'}; "
                  "data_format: {'NDHWC', 'NCDHW'} = 'NDHWC'; T: {half, bfloat16, float, double}"),
    OpDef{.name = "MaxPoolV2",
          .summary = "MaxPool with the window and strides as inputs.",
          .signature = "(input: T, ksize: int32, strides: int32) -> (output: T)",
          .attrs = "T: {half, bfloat16, float, double, int32, int64, uint8, int16, int8, uint16, qint8} = float; "
                   "padding: {'SAME', 'VALID'}; data_format: {'NHWC', 'NCHW', 'NCHW_VECT_C'} = 'NHWC'",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = MaxPoolV2Shape,
          .kernel = MakeMaxPoolV2,
          .lower = LowerMaxPoolV2},
    OpDef{.name = "MaxPoolWithArgmax",
          .summary = "MaxPool, and the flat index of each maximum.",
          .signature = "(input: T) -> (output: T, argmax: Targmax)",
          .attrs = "ksize: list(int) >= 4; strides: list(int) >= 4; Targmax: {int32, int64} = int64; "
                   "padding: {'SAME', 'VALID'}; include_batch_in_index: bool = false; T: {realnumbertype}",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = ArgmaxShape,
          .kernel = MakeArgmax,
          .lower = ComputeNarrowFloatsAsFloat},
    OpDef{.name = "Dilation2D",
          .summary = "Greyscale dilation: the largest sum of input and filter in each window.",
          .signature = "(input: T, filter: T) -> (output: T)",
          .attrs = "T: {realnumbertype}; strides: list(int) >= 4; rates: list(int) >= 4; padding: {'SAME', 'VALID'}",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = DilationShape,
          .kernel = MakeDilation,
          .lower = ComputeNarrowFloatsAsFloat},
};

}  // namespace

OpTable PoolingOps() { return kOps; }

}  // namespace headrace
