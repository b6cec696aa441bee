#include <algorithm>

#include "headrace/ops/nn/attention_labels.h"
#include "headrace/ops/op.h"
#include "headrace/simd/gemm.h"
#include "headrace/simd/softmax.h"
#include "headrace/simd/transformer.h"
#include "headrace/tensor/strided_copy.h"

// The ops that rules make of the many which a transformer's layers are exported as.
namespace headrace {
namespace {

using namespace attention;

void LayerNormShape(ShapeContext& c) {
  const PartialShape input = c.InputOfMinRank(0, 1);
  for (const int i : {1, 2}) c.SameDim(input.back(), c.InputOfRank(i, 1)[0], "number of features");
  c.MixesAlong(input.back());
  c.SetOutput(0, input);
}

Kernel MakeLayerNorm(const KernelSetup& setup) {
  return [normalize = simd::FindLayerNorm(), epsilon = setup.attrs().Float("epsilon")](RunContext& run) {
    const int64_t columns = run.Input(1).size();
    if (columns == 0) return;
    ParallelFor(run.Input(0).size() / columns, 60 + 2 * static_cast<double>(columns), [&](int64_t begin, int64_t end) {
      normalize(run.Input<float>(0).data() + begin * columns, run.Output<float>(0).data() + begin * columns,
                end - begin, columns, run.Input<float>(1).data(), run.Input<float>(2).data(), epsilon);
    });
  };
}

void AttentionShape(ShapeContext& c) {
  const std::vector<std::string>& labels = c.attrs().Strings("labels");
  std::array<Dim, 128> sizes;
  for (int i = 0; i < c.num_inputs(); ++i) {
    const PartialShape input = c.InputOfRank(i, static_cast<int>(labels[i].size()));
    for (int axis = 0; axis < input.rank(); ++axis) {
      Dim& size = sizes[static_cast<size_t>(labels[i][axis])];
      size = c.SameDim(size, input[axis], "size of an axis that the products share");
      if (labels[i][axis] != labels.back()[0]) c.MixesAlong(size);
    }
  }
  PartialShape output = PartialShape::Scalar();
  for (const char label : labels.back()) output.Append(sizes[static_cast<size_t>(label)]);
  c.SetOutput(0, output);
  const Dim rows = output.Sub(0, output.rank() - 1).num_elements();
  const Dim per_row = sizes[kKey] * (sizes[kDepth] + sizes[kWidth]);
  if (rows.known() && per_row.known()) {
    c.SetMultiplies(static_cast<double>(rows.value()) * static_cast<double>(per_row.value()));
  }
}

// A tensor whose axes are found by their labels.
class Labelled {
 public:
  Labelled(const Tensor& tensor, std::string_view labels)
      : tensor_(tensor), labels_(labels), strides_(StridesOf(tensor.shape())) {}

  int64_t Size(char label) const { return tensor_.dim(static_cast<int>(labels_.find(label))); }
  int64_t Stride(char label) const {
    const size_t axis = labels_.find(label);
    return axis == std::string_view::npos ? 0 : strides_[axis];
  }
  // Where one head's matrix starts. Heads are counted through the batch axes of `output`.
  int64_t OffsetOf(int64_t head, const Labelled& output) const {
    int64_t offset = 0;
    for (auto label = output.labels_.rbegin(); label != output.labels_.rend(); ++label) {
      if (*label == kQuery || *label == kWidth) continue;
      offset += head % output.Size(*label) * Stride(*label);
      head /= output.Size(*label);
    }
    return offset;
  }

 private:
  const Tensor& tensor_;
  std::string_view labels_;
  std::array<int64_t, kMaxRank> strides_;
};

// Works through each head in bands of queries, so that the scores never leave the cache.
void Attend(RunContext& run, const std::vector<std::string>& labels, float scale, simd::SoftmaxRows softmax) {
  constexpr int64_t kBand = 8 * int64_t{simd::kGemmRows};
  const Labelled queries(run.Input(0), labels[0]);
  const Labelled keys(run.Input(1), labels[1]);
  const Labelled values(run.Input(2), labels[2]);
  const Labelled mask(run.Input(run.num_inputs() - 1), labels[run.num_inputs() - 1]);
  const Labelled output(run.Output(0), labels.back());
  const int64_t rows = queries.Size(kQuery);
  const int64_t count = keys.Size(kKey);
  const int64_t depth = keys.Size(kDepth);
  const int64_t width = values.Size(kWidth);
  if (run.Output(0).size() == 0 || count == 0) {
    std::ranges::fill(run.Output<float>(0), 0.0F);
    return;
  }
  const bool keys_are_rows = labels[1].back() == kDepth;
  const double cycles = static_cast<double>(count) * (3 + static_cast<double>(depth + width) / 16);
  // Each task packs the heads that it touches, so heads are split only if there are too few to go round.
  const int64_t heads = run.Output(0).size() / width / rows;
  const int64_t threads = CurrentThreads();
  const int64_t shares = heads >= 4 * threads ? heads : std::min(threads, heads * rows);
  ParallelFor(shares, cycles * static_cast<double>(heads * rows) / static_cast<double>(shares),
              [&](int64_t first, int64_t last) {
                const int64_t begin = heads * rows * first / shares;
                const int64_t end = heads * rows * last / shares;
                simd::PackedMatrix packed_keys(depth, count);
                simd::PackedMatrix packed_values(count, width);
                const Scratch<float> scores(kBand * count);
                const Scratch<float> scales(count);
                std::ranges::fill(scales, scale);
                for (int64_t at = begin; at < end;) {
                  const int64_t head = at / rows;
                  const int64_t row = at % rows;
                  const int64_t band = std::min({kBand, rows - row, end - at});
                  const auto start = [&](const Labelled& of) {
                    return of.OffsetOf(head, output) + row * of.Stride(kQuery);
                  };
                  if (at == begin || row == 0) {
                    packed_keys.Pack(run.Input<float>(1).data() + start(keys),
                                     keys.Stride(keys_are_rows ? kKey : kDepth), keys_are_rows, scales.data());
                    packed_values.Pack(run.Input<float>(2).data() + start(values), values.Stride(kKey), false);
                  }
                  const float* addend = run.num_inputs() > 3 ? run.Input<float>(3).data() + start(mask) : nullptr;
                  packed_keys.Multiply({.a = run.Input<float>(0).data() + start(queries),
                                        .a_stride = queries.Stride(kQuery),
                                        .rows = band,
                                        .c = scores.data(),
                                        .c_stride = count,
                                        .epilogue = {.residual = addend, .residual_stride = mask.Stride(kQuery)}},
                                       0, count);
                  softmax(scores.data(), scores.data(), band, count, false);
                  packed_values.Multiply({.a = scores.data(),
                                          .a_stride = count,
                                          .rows = band,
                                          .c = run.Output<float>(0).data() + start(output),
                                          .c_stride = output.Stride(kQuery)},
                                         0, width);
                  at += band;
                }
              });
}

Kernel MakeAttention(const KernelSetup& setup) {
  return [labels = setup.attrs().Strings("labels"), scale = setup.attrs().Float("scale"),
          softmax = simd::FindSoftmax()](RunContext& run) { Attend(run, labels, scale, softmax); };
}

constexpr std::array kOps = {
    OpDef{.name = "_LayerNorm",
          .summary = "Normalizes along the last axis, and then scales and shifts.",
          .signature = "(input: float, scale: float, offset: float) -> (output: float)",
          .attrs = "epsilon: float",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = LayerNormShape,
          .kernel = MakeLayerNorm},
    OpDef{.name = "_Gelu",
          .summary = "The Gaussian error linear unit.",
          .signature = "(input: float) -> (output: float)",
          .attrs = "approximate: bool",
          .traits = Trait::kPure,
          .shape = UnchangedShape,
          .tile = [](const KernelSetup& setup) { return simd::GeluTile(setup.attrs().Bool("approximate")); }},
    OpDef{.name = "_Attention",
          .summary = "softmax(queries * keys * scale + mask) * values for each head. The mask is optional.",
          .signature = "(operands: N*float) -> (output: float)",
          .attrs = "N: int >= 3; labels: list(string); scale: float",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = AttentionShape,
          .kernel = MakeAttention},
};

}  // namespace

OpTable TransformerOps() { return kOps; }

}  // namespace headrace
