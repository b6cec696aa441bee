#include <algorithm>
#include <cmath>

#include "headrace/graph/rewriter.h"
#include "headrace/ops/op.h"
#include "headrace/simd/softmax.h"

namespace headrace {
namespace {

void SoftmaxShape(ShapeContext& c) {
  const PartialShape logits = c.InputOfMinRank(0, 1);
  c.MixesAlong(logits.back());
  c.SetOutput(0, logits);
}

void SoftmaxOfDoubles(const double* in, double* out, int64_t rows, int64_t columns, bool logarithm) {
  for (; rows > 0; --rows, in += columns, out += columns) {
    const double most = *std::max_element(in, in + columns);
    double sum = 0;
    for (int64_t i = 0; i < columns; ++i) sum += std::exp(in[i] - most);
    const double shift = std::log(sum);
    for (int64_t i = 0; i < columns; ++i) out[i] = logarithm ? in[i] - most - shift : std::exp(in[i] - most) / sum;
  }
}

template <class T>
Kernel RowKernel(void (*rows)(const T*, T*, int64_t, int64_t, bool), bool logarithm) {
  return [=](RunContext& run) {
    const Shape& shape = run.Input(0).shape();
    const int64_t columns = shape.back();
    if (columns == 0) return;
    ParallelFor(shape.Product(0, shape.rank() - 1), 20 + 3 * static_cast<double>(columns),
                [&](int64_t begin, int64_t end) {
                  rows(run.Input<T>(0).data() + begin * columns, run.Output<T>(0).data() + begin * columns, end - begin,
                       columns, logarithm);
                });
  };
}

template <bool kLogarithm>
Kernel MakeSoftmax(const KernelSetup& setup) {
  if (setup.input_type(0) == DataType::kDouble) return RowKernel(SoftmaxOfDoubles, kLogarithm);
  return RowKernel(simd::FindSoftmax(), kLogarithm);
}

template <bool kLogarithm>
constexpr OpDef Softmax(std::string_view name, std::string_view summary, std::string_view signature) {
  return {.name = name,
          .summary = summary,
          .signature = signature,
          .attrs = "T: {half, bfloat16, float, double}",
          .traits = Trait::kPure | Trait::kRowWise | Trait::kInPlace,
          .shape = SoftmaxShape,
          .kernel = MakeSoftmax<kLogarithm>,
          .lower = ComputeNarrowFloatsAsFloat};
}

constexpr std::array kOps = {
    Softmax<false>("Softmax", "exp(x) over its sum along the last axis.", "(logits: T) -> (softmax: T)"),
    Softmax<true>("LogSoftmax", "The logarithm of Softmax.", "(logits: T) -> (logsoftmax: T)"),
};

}  // namespace

OpTable SoftmaxOps() { return kOps; }

}  // namespace headrace
