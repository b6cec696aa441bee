#include <algorithm>
#include <cmath>

#include "headrace/graph/retype.h"
#include "headrace/linear/fourier.h"
#include "headrace/ops/op.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

// Which of the two sides of a transform, if any, is real.
enum class Kind { kForward, kInverse, kFromReal, kToReal };

Dim SpectrumLength(Dim length) { return length.Is(0) ? length : length / 2 + 1; }

void CheckTypes(const Attrs& attrs) {
  if (2 * SizeOf(attrs.Type("Treal")) != SizeOf(attrs.Type("Tcomplex"))) {
    throw InvalidArgument("the parts of ", attrs.Type("Tcomplex"), " are not of the type ", attrs.Type("Treal"));
  }
}

void FourierShape(ShapeContext& c, Kind kind, int axes) {
  PartialShape shape = c.InputOfMinRank(0, axes);
  for (int back = 1; back <= axes && shape.has_rank(); ++back) c.MixesAlong(shape[shape.rank() - back]);
  if (c.num_inputs() > 1) {
    CheckTypes(c.attrs());
    c.SameDim(c.InputOfRank(1, 1)[0], axes, "number of lengths and of transformed axes");
    const Dims lengths = c.InputDims(1).value_or(Dims(axes));
    for (int i = 0; i < axes && shape.has_rank(); ++i) {
      const int axis = shape.rank() - axes + i;
      const Dim length = lengths[i];
      if (length.known() && length.value() < 0) throw InvalidArgument("fft_length has ", length, ", which is negative");
      const Dim halved = i == axes - 1 ? SpectrumLength(length) : length;
      const Dim needed = kind == Kind::kToReal ? halved : length;
      if (shape[axis].Differs(0) && needed.known() && shape[axis].value() < needed.value()) {
        throw InvalidArgument("axis ", axis, " has ", shape[axis], " elements, but its fft_length needs ", needed);
      }
      shape.Set(axis, kind == Kind::kToReal ? length : halved);
    }
  }
  c.SetOutput(0, shape);
}

double CyclesOf(int64_t length) { return 4 * static_cast<double>(length) * std::log2(static_cast<double>(length) + 1); }

// A transform of the last axes of a tensor, one axis after another.
template <class T>
class Transform {
 public:
  using Complex = std::complex<T>;

  Transform(Kind kind, int axes, const RunContext& run)
      : kind_(kind),
        input_(run.Input(0).shape()),
        signal_(run.Output(0).shape()),
        spectrum_(signal_),
        last_(signal_.rank() - 1),
        first_(signal_.rank() - axes) {
    if (kind == Kind::kFromReal) signal_ = signal_.With(last_, run.Input(1).IntAt(axes - 1));
    if (kind == Kind::kToReal) spectrum_ = signal_.With(last_, signal_.back() / 2 + 1);
    const bool inverse = kind == Kind::kInverse || kind == Kind::kToReal;
    if (run.num_inputs() > 1) real_.emplace(signal_.back(), inverse);
    for (int axis = first_; axis < (real_ ? last_ : last_ + 1); ++axis) complex_.emplace_back(signal_[axis], inverse);
    if (inverse) scale_ = 1 / static_cast<T>(signal_.ProductFrom(first_));
  }

  void Run(const Tensor& input, Tensor& output) const {
    const int64_t width = spectrum_.back();
    if (kind_ == Kind::kToReal) {
      const Scratch<Complex> spectrum(spectrum_.num_elements());
      ForEachRow([&](int64_t row) {
        const Complex* from = input.values<Complex>().data() + InputOffset(row);
        for (int64_t k = 0; k < width; ++k) spectrum[row * width + k] = from[k] * scale_;
      });
      TransformOuterAxes(spectrum.data());
      T* signal = output.values<T>().data();
      ForEachRow([&](int64_t row) { real_->Inverse(&spectrum[row * width], signal + row * signal_.back()); });
      return;
    }
    ForEachRow([&](int64_t row) {
      const std::span<Complex> to = output.values<Complex>().subspan(row * width, width);
      if (real_) {
        real_->Forward(&input.values<T>()[InputOffset(row)], to.data());
      } else {
        complex_.back().Run(&input.values<Complex>()[row * width], 1, to.data());
      }
      if (kind_ != Kind::kInverse) return;
      for (Complex& value : to) value *= scale_;
    });
    TransformOuterAxes(output.values<Complex>().data());
  }

 private:
  void ForEachRow(FunctionRef<void(int64_t)> work) const {
    ParallelFor(signal_.Product(0, last_), CyclesOf(spectrum_.back()), [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) work(row);
    });
  }

  // Where a row starts in an input whose axes may be longer than those of the transform.
  int64_t InputOffset(int64_t row) const {
    int64_t offset = 0;
    for (int axis = last_ - 1; axis >= first_; row /= signal_[axis--]) {
      offset += row % signal_[axis] * input_.ProductFrom(axis + 1);
    }
    return offset + row * input_.ProductFrom(first_);
  }

  void TransformOuterAxes(Complex* data) const {
    for (int axis = first_; axis < last_; ++axis) {
      const int64_t length = spectrum_[axis];
      const int64_t stride = spectrum_.ProductFrom(axis + 1);
      ParallelFor(spectrum_.num_elements() / length, CyclesOf(length), [&](int64_t begin, int64_t end) {
        const Scratch<Complex> line(length);
        for (int64_t i = begin; i < end; ++i) {
          Complex* start = data + i / stride * length * stride + i % stride;
          complex_[axis - first_].Run(start, stride, line.data());
          for (int64_t k = 0; k < length; ++k) start[k * stride] = line[k];
        }
      });
    }
  }

  Kind kind_;
  Shape input_;
  Shape signal_;
  Shape spectrum_;
  int last_;
  int first_;
  T scale_ = 1;
  std::optional<linear::RealFourier<T>> real_;
  std::vector<linear::Fourier<T>> complex_;
};

Kernel FourierKernel(Kind kind, int axes) {
  return [=](RunContext& run) {
    Tensor& output = run.Output(0);
    if (run.Input(0).size() == 0 || output.size() == 0) {
      std::fill_n(output.bytes(), output.byte_size(), std::byte{0});
      return;
    }
    Dispatch(kComplexes, (kind == Kind::kToReal ? run.Input(0) : output).dtype(), [&]<class T>() {
      run.Memo([&] { return Transform<typename T::value_type>(kind, axes, run); }).Run(run.Input(0), output);
    });
  };
}

// A real signal's mean is often far larger than its other bins. In float, the rounding of each axis's pass would carry
// that size over into the small bins of the next.
void LowerToDouble(Rewriter& rw, const Node& node) {
  ComputeInTypes(rw, node, [](DataType type) {
    if (type == DataType::kFloat) return DataType::kDouble;
    return type == DataType::kComplex64 ? DataType::kComplex128 : type;
  });
}

template <Kind kKind, int kAxes>
constexpr OpDef Fourier(std::string_view name, std::string_view summary) {
  constexpr bool kHasRealSide = kKind == Kind::kFromReal || kKind == Kind::kToReal;
  return {.name = name,
          .summary = summary,
          .signature = kKind == Kind::kFromReal ? "(input: Treal, fft_length: int32) -> (output: Tcomplex)"
                       : kKind == Kind::kToReal ? "(input: Tcomplex, fft_length: int32) -> (output: Treal)"
                                                : "(input: Tcomplex) -> (output: Tcomplex)",
          .attrs = kHasRealSide ? "Treal: {float, double} = float; Tcomplex: {complex64, complex128} = complex64"
                                : "Tcomplex: {complex64, complex128} = complex64",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = [](ShapeContext& c) { FourierShape(c, kKind, kAxes); },
          .kernel = [](const KernelSetup& /*setup*/) { return FourierKernel(kKind, kAxes); },
          .lower = kKind == Kind::kFromReal && kAxes > 1 ? LowerToDouble : nullptr};
}

template <Kind kKind, int kAxes>
constexpr OpDef OldFourier(std::string_view name, std::string_view summary) {
  OpDef op = Fourier<kKind, kAxes>(name, summary);
  op.signature = "(input: complex64) -> (output: complex64)";
  op.attrs = {};
  return op;
}

constexpr std::array kOps = {
    Fourier<Kind::kForward, 1>("FFT", "The discrete Fourier transform of the last axis."),
    Fourier<Kind::kForward, 2>("FFT2D", "The discrete Fourier transform of the last two axes."),
    Fourier<Kind::kForward, 3>("FFT3D", "The discrete Fourier transform of the last three axes."),
    Fourier<Kind::kInverse, 1>("IFFT", "The inverse of FFT."),
    Fourier<Kind::kInverse, 2>("IFFT2D", "The inverse of FFT2D."),
    Fourier<Kind::kInverse, 3>("IFFT3D", "The inverse of FFT3D."),
    Fourier<Kind::kFromReal, 1>("RFFT", "FFT of real numbers, without the half that mirrors the other."),
    Fourier<Kind::kFromReal, 2>("RFFT2D", "FFT2D of real numbers, without the half that mirrors the other."),
    Fourier<Kind::kFromReal, 3>("RFFT3D", "FFT3D of real numbers, without the half that mirrors the other."),
    Fourier<Kind::kToReal, 1>("IRFFT", "The inverse of RFFT."),
    Fourier<Kind::kToReal, 2>("IRFFT2D", "The inverse of RFFT2D."),
    Fourier<Kind::kToReal, 3>("IRFFT3D", "The inverse of RFFT3D."),
    OldFourier<Kind::kForward, 1>("BatchFFT", "The old name of FFT."),
    OldFourier<Kind::kForward, 2>("BatchFFT2D", "The old name of FFT2D."),
    OldFourier<Kind::kForward, 3>("BatchFFT3D", "The old name of FFT3D."),
    OldFourier<Kind::kInverse, 1>("BatchIFFT", "The old name of IFFT."),
    OldFourier<Kind::kInverse, 2>("BatchIFFT2D", "The old name of IFFT2D."),
    OldFourier<Kind::kInverse, 3>("BatchIFFT3D", "The old name of IFFT3D."),
};

}  // namespace

OpTable FourierOps() { return kOps; }

}  // namespace headrace
