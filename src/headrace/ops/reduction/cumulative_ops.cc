#include <cmath>

#include "headrace/base/small_copy.h"
#include "headrace/ops/elementwise/elementwise_op.h"
#include "headrace/ops/elementwise/scalar_tile.h"
#include "headrace/ops/reduction/reducer.h"
#include "headrace/simd/scalar_arithmetic.h"

namespace headrace {
namespace {

using simd::Arithmetic;

void ScanShape(ShapeContext& c) {
  const PartialShape shape = c.InputOfMinRank(0, 1);
  c.InputOfRank(1, 0);
  const Dim listed = c.InputScalar(1);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (!listed.known() || NormalizeAxis(listed.value(), shape.rank()) == axis) c.MixesAlong(shape[axis]);
  }
  c.SetOutput(0, shape);
}

// Writes the running results of `length` elements that are `step` apart.
using ScanLoop = void (*)(const std::byte* in, std::byte* out, int64_t length, int64_t step);

template <class T, auto kCombine>
void ScanElements(const std::byte* in, std::byte* out, int64_t length, int64_t step) {
  const T* x = reinterpret_cast<const T*>(in);
  T* y = reinterpret_cast<T*>(out);
  T running = y[0] = x[0];
  for (int64_t i = 1; i < length; ++i) y[i * step] = running = kCombine(running, x[i * step]);
}

struct Scan {
  void operator()(RunContext& run) const {
    const Tensor& in = run.Input(0);
    if (in.size() == 0) return;
    const AxisSplit split = AxisSplit::Of(in.shape(), NormalizeAxis(run.Input(1).IntAt(0), in.rank()));
    const int64_t size = in.element_size();
    const int64_t step = reverse ? -split.inner : split.inner;
    const double cycles = static_cast<double>(split.length) * (tile.cycles + (split.inner < kNarrow ? 3 : 0));
    ParallelFor(split.outer * split.inner, cycles, [&](int64_t begin, int64_t end) {
      for (int64_t at = begin, width = 0; at < end; at += width) {
        const int64_t column = at % split.inner;
        width = std::min(split.inner - column, end - at);
        const int64_t first = (at - column) * split.length + column + (reverse ? (split.length - 1) * split.inner : 0);
        Band(in.bytes() + first * size, run.Output(0).bytes() + first * size, split.length, width, step);
      }
    });
  }

  void Band(const std::byte* in, std::byte* out, int64_t length, int64_t width, int64_t step) const {
    const int64_t size = identity.element_size();
    if (exclusive) {
      for (int64_t c = 0; c < width; ++c) CopyBytes(identity.bytes(), out + c * size, size);
      if (--length == 0) return;
      out += step * size;
    }
    if (std::abs(step) < kNarrow) {
      for (int64_t c = 0; c < width; ++c) loop(in + c * size, out + c * size, length, step);
      return;
    }
    CopyBytes(in, out, width * size);
    for (int64_t i = 1; i < length; ++i) {
      const std::array<const void*, 2> operands = {out + (i - 1) * step * size, in + i * step * size};
      tile.run(operands.data(), out + i * step * size, width, 0);
    }
  }

  // Fewer columns than this are scanned one by one, and more a row at a time.
  static constexpr int64_t kNarrow = 8;

  simd::Tile tile;
  ScanLoop loop;
  Tensor identity;
  bool exclusive;
  bool reverse;
};

template <auto kTypes, auto kCombine>
Kernel MakeScan(const KernelSetup& setup, simd::Tile tile, double identity) {
  Scan scan{tile, nullptr, {}, setup.attrs().Bool("exclusive"), setup.attrs().Bool("reverse")};
  Dispatch(kTypes, setup.input_type(0), [&]<class T>() {
    scan.loop = ScanElements<T, kCombine>;
    scan.identity = Tensor::Scalar(static_cast<T>(identity));
  });
  return scan;
}

Kernel MakeCumsum(const KernelSetup& setup) {
  constexpr auto kAdd = [](auto a, auto b) { return scalar::Add(a, b); };
  return MakeScan<kNumbers, kAdd>(setup, simd::ArithmeticTile(Arithmetic::kAdd, setup.input_type(0)), 0);
}

Kernel MakeCumprod(const KernelSetup& setup) {
  constexpr auto kMultiply = [](auto a, auto b) { return scalar::Multiply(a, b); };
  return MakeScan<kNumbers, kMultiply>(setup, simd::ArithmeticTile(Arithmetic::kMultiply, setup.input_type(0)), 1);
}

constexpr auto kLogAddExp = [](auto a, auto b) {
  const auto larger = scalar::Maximum(a, b);
  return std::isinf(larger) ? larger : larger + std::log1p(std::exp(-std::abs(a - b)));
};

Kernel MakeLogsumexp(const KernelSetup& setup) {
  return MakeScan<kFloats, kLogAddExp>(setup, BinaryScalarTile(setup, kFloats, kLogAddExp, 60),
                                       -std::numeric_limits<double>::infinity());
}

constexpr OpDef Cumulative(std::string_view name, std::string_view summary, Kernel (*kernel)(const KernelSetup&),
                           std::string_view attrs) {
  return {.name = name,
          .summary = summary,
          .signature = "(x: T, axis: Tidx) -> (out: T)",
          .attrs = attrs,
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = ScanShape,
          .kernel = kernel,
          .lower = ComputeNarrowFloatsAsFloat};
}

constexpr std::string_view kOfNumbers =
    "exclusive: bool = false; reverse: bool = false; T: {numbertype}; Tidx: {int32, int64} = int32";

constexpr std::array kOps = {
    Cumulative("Cumsum", "The running sum along an axis.", MakeCumsum, kOfNumbers),
    Cumulative("Cumprod", "The running product along an axis.", MakeCumprod, kOfNumbers),
    Cumulative("CumulativeLogsumexp", "The logarithm of the running sum of exponentials along an axis.", MakeLogsumexp,
               "exclusive: bool = false; reverse: bool = false; T: {bfloat16, half, float, double}; "
               "Tidx: {int32, int64} = int32"),
};

}  // namespace

OpTable CumulativeOps() { return kOps; }

}  // namespace headrace
