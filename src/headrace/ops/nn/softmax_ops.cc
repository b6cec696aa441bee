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

void CrossEntropyShape(ShapeContext& c) {
  PartialShape shape = c.Broadcast(c.Input(0), c.Input(1));
  if (!shape.has_rank()) shape = PartialShape::OfRank(2);
  if (shape.rank() != 2) throw InvalidArgument("logits and labels broadcast to ", shape, ", but must make a matrix");
  c.MixesAlong(shape[1]);
  for (int i = 0; i < 2; ++i) {
    if (c.Input(i).rank() == 1) c.MixesAlong(c.Input(i)[0]);
  }
  c.SetOutput(0, {shape[0]});
  c.SetOutput(1, shape);
}

void SparseCrossEntropyShape(ShapeContext& c) {
  const PartialShape logits = c.InputOfRank(0, 2);
  const Dim rows = c.SameDim(logits[0], c.InputOfRank(1, 1)[0], "batch size");
  if (logits[1].Is(0)) throw InvalidArgument("the logits have the shape ", logits, ", but need at least one class");
  c.MixesAlong(logits[1]);
  c.SetOutput(0, {rows});
  c.SetOutput(1, {rows, logits[1]});
}

// Row `row` of an input that broadcasts to a matrix of `columns`. If that repeats an element, it is made in `spare`.
template <class T>
const T* BroadcastRow(const Tensor& input, int64_t row, int64_t columns, T* spare) {
  const int64_t width = input.rank() == 0 ? 1 : input.shape().back();
  const T* first = input.values<T>().data() + (input.size() == width ? 0 : row * width);
  if (width == columns) return first;
  std::fill_n(spare, columns, *first);
  return spare;
}

template <class T>
Kernel CrossEntropyKernel(void (*softmax)(const T*, T*, int64_t, int64_t, bool), bool is_sparse) {
  return [=](RunContext& run) {
    const std::span<T> losses = run.Output<T>(0);
    const int64_t columns = run.Output(1).dim(1);
    std::ranges::fill(losses, T(0));
    if (columns == 0) return;
    ParallelFor(std::ssize(losses), 50 + 8 * static_cast<double>(columns), [&](int64_t begin, int64_t end) {
      const Scratch<T> spare(columns);
      const Scratch<T> logarithms(columns);
      for (int64_t row = begin; row < end; ++row) {
        T* gradient = &run.Output<T>(1)[row * columns];
        const T* logits = BroadcastRow(run.Input(0), row, columns, spare.data());
        softmax(logits, logarithms.data(), 1, columns, true);
        softmax(logits, gradient, 1, columns, false);
        if (is_sparse) {
          const int64_t label = run.Input(1).IntAt(row);
          if (label < 0 || label >= columns) {
            throw InvalidArgument("labels[", row, "] is ", label, ", but there are ", columns, " classes");
          }
          losses[row] = -logarithms[label];
          gradient[label] -= 1;
          continue;
        }
        const T* labels = BroadcastRow(run.Input(1), row, columns, spare.data());
        double loss = 0;
        for (int64_t i = 0; i < columns; ++i) {
          loss -= labels[i] * logarithms[i];
          gradient[i] -= labels[i];
        }
        losses[row] = static_cast<T>(loss);
      }
    });
  };
}

template <bool kSparse>
Kernel MakeCrossEntropy(const KernelSetup& setup) {
  if (setup.input_type(0) == DataType::kDouble) return CrossEntropyKernel(SoftmaxOfDoubles, kSparse);
  return CrossEntropyKernel(simd::FindSoftmax(), kSparse);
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
    OpDef{.name = "SoftmaxCrossEntropyWithLogits",
          .summary = "The cross entropy of each row's softmax against given probabilities, and its gradient.",
          .signature = "(features: T, labels: T) -> (loss: T, backprop: T)",
          .attrs = "T: {half, bfloat16, float, double}",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = CrossEntropyShape,
          .kernel = MakeCrossEntropy<false>,
          .lower = ComputeNarrowFloatsAsFloat},
    OpDef{.name = "SparseSoftmaxCrossEntropyWithLogits",
          .summary = "The cross entropy of each row's softmax against one class, and its gradient.",
          .signature = "(features: T, labels: Tlabels) -> (loss: T, backprop: T)",
          .attrs = "T: {half, bfloat16, float, double}; Tlabels: {int32, int64} = int64",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = SparseCrossEntropyShape,
          .kernel = MakeCrossEntropy<true>,
          .lower = ComputeNarrowFloatsAsFloat},
};

}  // namespace

OpTable SoftmaxOps() { return kOps; }

}  // namespace headrace
