// The fused LSTM and GRU cells of TensorFlow 1's contrib.rnn.

#include <algorithm>

#include "headrace/graph/rewriter.h"
#include "headrace/ops/op.h"
#include "headrace/simd/gemm.h"
#include "headrace/simd/unary.h"

namespace headrace {
namespace {

// [x, h] * weights + bias, where the weights and the bias are inputs of the node.
class Projection {
 public:
  Projection(const KernelSetup& setup, int weights, int bias) : weights_(weights), bias_(bias) {
    const Tensor* constant = setup.Constant(weights);
    if (constant == nullptr || constant->rank() != 2) return;
    packed_ = setup.Derived<simd::PackedMatrix>(*constant, "packed", [&] { return Pack(*constant); });
  }

  // The same with this run's weights.
  Projection For(const RunContext& run) const {
    Projection bound = *this;
    if (!packed_) bound.packed_ = std::make_shared<simd::PackedMatrix>(Pack(run.Input(weights_)));
    return bound;
  }

  // x and h have a row for each of the output's.
  void Apply(const RunContext& run, const float* x, const float* h, float* result) const {
    const Tensor& state = run.Output(0);
    const int64_t rows = state.dim(state.rank() - 2);
    const int64_t units = state.shape().back();
    const int64_t depth = packed_->depth();
    const Scratch<float> joined(CheckedMul(rows, depth));
    for (int64_t row = 0; row < rows; ++row) {
      std::copy_n(h + row * units, units, std::copy_n(x + row * (depth - units), depth - units, &joined[row * depth]));
    }
    packed_->Multiply({joined.data(), depth, rows, result, packed_->columns(), {run.Input<float>(bias_).data()}});
  }

 private:
  static simd::PackedMatrix Pack(const Tensor& weights) {
    return simd::PackedMatrix::OfWeights(weights.values<float>().data(), weights.dim(0), weights.dim(1), false);
  }

  int weights_;
  int bias_;
  std::shared_ptr<const simd::PackedMatrix> packed_;
};

void Activate(const simd::Tile& tile, const float* in, float* out, int64_t count) {
  const void* input = in;
  tile.run(&input, out, count, tile.parameter);
}

void CheckProjection(ShapeContext& c, int weights, int bias, Dim depth, Dim columns) {
  c.SameShape(c.InputOfRank(weights, 2), {depth, columns}, "shape of the weights");
  c.SameDim(c.InputOfRank(bias, 1)[0], columns, "length of the bias");
}

// The LSTM's inputs, counted from x, and its outputs.
enum LstmInput {
  kX,
  kPreviousCell,
  kPreviousHidden,
  kWeights,
  kInputPeephole,
  kForgetPeephole,
  kOutputPeephole,
  kBias
};
enum LstmOutput { kInputGate, kCell, kForgetGate, kOutputGate, kCandidate, kSquashedCell, kHidden, kLstmOutputs };

// An op over a sequence has its length as input 0, and time as axis 0 of x.
template <bool kSequence>
void LstmShape(ShapeContext& c) {
  constexpr int kFirst = kSequence ? 1 : 0;
  const PartialShape x = c.InputOfRank(kFirst + kX, kFirst + 2);
  const PartialShape cell = c.SameShape(c.InputOfRank(kFirst + kPreviousCell, 2),
                                        c.InputOfRank(kFirst + kPreviousHidden, 2), "shape of the state");
  const Dim units = cell[1];
  CheckProjection(c, kFirst + kWeights, kFirst + kBias, x.back() + units, units * 4);
  for (const int peephole : {kInputPeephole, kForgetPeephole, kOutputPeephole}) {
    c.SameDim(c.InputOfRank(kFirst + peephole, 1)[0], units, "length of a peephole");
  }
  if (kSequence) c.InputOfRank(0, 0);
  c.SetOutputs(x.Sub(0, kFirst) + PartialShape{c.SameDim(x[kFirst], cell[0], "batch size"), units});
}

class LstmKernel {
 public:
  LstmKernel(const KernelSetup& setup, bool is_sequence)
      : first_(is_sequence ? 1 : 0),
        projection_(setup, first_ + kWeights, first_ + kBias),
        forget_comes_second_(!setup.attrs().Has("forget_bias")),
        forget_bias_(forget_comes_second_ ? 0 : setup.attrs().Float("forget_bias")),
        clip_(setup.attrs().Float("cell_clip")),
        has_peepholes_(setup.attrs().Bool("use_peephole")) {}

  void operator()(RunContext& run) const {
    const Tensor& x = run.Input(first_ + kX);
    const int64_t most_steps = first_ == 0 ? 1 : x.dim(0);
    const int64_t steps = first_ == 0 ? 1 : run.Input(0).IntAt(0);
    if (steps < 0 || steps > most_steps) {
      throw InvalidArgument("seq_len_max is ", steps, ", but x has ", most_steps, " steps");
    }
    if (run.Output(0).size() == 0) return;
    const int64_t units = run.Output(0).shape().back();
    const int64_t per_step = run.Output(0).size() / most_steps;
    const Projection projection = projection_.For(run);
    const Scratch<float> gates(4 * per_step);
    const float* cell = run.Input<float>(first_ + kPreviousCell).data();
    const float* hidden = run.Input<float>(first_ + kPreviousHidden).data();
    for (int64_t step = 0; step < steps; ++step) {
      projection.Apply(run, x.values<float>().data() + step * (x.size() / most_steps), hidden, gates.data());
      for (int64_t at = 0; at < per_step; at += units) Update(run, &gates[4 * at], cell + at, step * per_step + at);
      cell = &run.Output<float>(kCell)[step * per_step];
      hidden = &run.Output<float>(kHidden)[step * per_step];
    }
    for (int i = 0; i < kLstmOutputs; ++i) std::ranges::fill(run.Output<float>(i).subspan(steps * per_step), 0.0F);
  }

 private:
  // One row, which starts at element `at` of the outputs.
  void Update(RunContext& run, float* gates, const float* previous, int64_t at) const {
    const int64_t units = run.Output(0).shape().back();
    std::array<float*, kLstmOutputs> out;
    for (int i = 0; i < kLstmOutputs; ++i) out[i] = &run.Output<float>(i)[at];
    const auto open = [&](float* gate, int peephole, const float* cell, float* result) {
      const float* weights = run.Input<float>(first_ + peephole).data();
      for (int64_t i = 0; has_peepholes_ && i < units; ++i) gate[i] += cell[i] * weights[i];
      Activate(sigmoid_, gate, result, units);
    };
    float* forget = gates + (forget_comes_second_ ? 1 : 2) * units;
    for (int64_t i = 0; i < units; ++i) forget[i] += forget_bias_;
    open(gates, kInputPeephole, previous, out[kInputGate]);
    open(forget, kForgetPeephole, previous, out[kForgetGate]);
    Activate(tanh_, gates + (forget_comes_second_ ? 2 : 1) * units, out[kCandidate], units);
    for (int64_t i = 0; i < units; ++i) {
      const float cell = out[kInputGate][i] * out[kCandidate][i] + out[kForgetGate][i] * previous[i];
      out[kCell][i] = clip_ > 0 ? std::clamp(cell, -clip_, clip_) : cell;
    }
    Activate(tanh_, out[kCell], out[kSquashedCell], units);
    open(gates + 3 * units, kOutputPeephole, out[kCell], out[kOutputGate]);
    for (int64_t i = 0; i < units; ++i) out[kHidden][i] = out[kOutputGate][i] * out[kSquashedCell][i];
  }

  int first_;
  Projection projection_;
  bool forget_comes_second_;  // BlockLSTMV2 orders its gates i, f, c, o, and the others i, c, f, o.
  float forget_bias_;
  float clip_;
  bool has_peepholes_;
  simd::Tile sigmoid_ = simd::UnaryTile(simd::Unary::kSigmoid);
  simd::Tile tanh_ = simd::UnaryTile(simd::Unary::kTanh);
};

template <bool kSequence>
Kernel MakeLstm(const KernelSetup& setup) {
  return LstmKernel(setup, kSequence);
}

void GruShape(ShapeContext& c) {
  const PartialShape x = c.InputOfRank(0, 2);
  const PartialShape hidden = c.InputOfRank(1, 2);
  CheckProjection(c, 2, 4, x[1] + hidden[1], hidden[1] * 2);
  CheckProjection(c, 3, 5, x[1] + hidden[1], hidden[1]);
  c.SetOutputs({c.SameDim(x[0], hidden[0], "batch size"), hidden[1]});
}

Kernel MakeGru(const KernelSetup& setup) {
  return
      [to_gates = Projection(setup, 2, 4), to_candidate = Projection(setup, 3, 5),
       sigmoid = simd::UnaryTile(simd::Unary::kSigmoid), tanh = simd::UnaryTile(simd::Unary::kTanh)](RunContext& run) {
        const int64_t size = run.Output(0).size();
        if (size == 0) return;
        const int64_t units = run.Output(0).dim(1);
        const float* x = run.Input<float>(0).data();
        const float* previous = run.Input<float>(1).data();
        float* reset = run.Output<float>(0).data();
        float* update = run.Output<float>(1).data();
        float* candidate = run.Output<float>(2).data();
        float* hidden = run.Output<float>(3).data();
        const Scratch<float> gates(2 * size);
        to_gates.For(run).Apply(run, x, previous, gates.data());
        for (int64_t at = 0; at < size; at += units) {
          Activate(sigmoid, &gates[2 * at], reset + at, units);
          Activate(sigmoid, &gates[2 * at + units], update + at, units);
        }
        for (int64_t i = 0; i < size; ++i) hidden[i] = previous[i] * reset[i];
        to_candidate.For(run).Apply(run, x, hidden, candidate);
        Activate(tanh, candidate, candidate, size);
        for (int64_t i = 0; i < size; ++i) hidden[i] = update[i] * (previous[i] - candidate[i]) + candidate[i];
      };
}

template <bool kSequence>
constexpr OpDef Lstm(std::string_view name, std::string_view summary, std::string_view attrs) {
  return {.name = name,
          .summary = summary,
          .signature = kSequence ? "(seq_len_max: int64, x: T, cs_prev: T, h_prev: T, w: T, wci: T, wcf: T, wco: T, "
                                   "b: T) -> (i: T, cs: T, f: T, o: T, ci: T, co: T, h: T)"
                                 : "(x: T, cs_prev: T, h_prev: T, w: T, wci: T, wcf: T, wco: T, b: T) -> "
                                   "(i: T, cs: T, f: T, o: T, ci: T, co: T, h: T)",
          .attrs = attrs,
          .traits = kSequence ? Trait::kPure : Trait::kPure | Trait::kRowWise,
          .shape = LstmShape<kSequence>,
          .kernel = MakeLstm<kSequence>,
          .lower = ComputeNarrowFloatsAsFloat};
}

constexpr std::string_view kLstmAttrs =
    "forget_bias: float = 1.0; cell_clip: float = 3.0; use_peephole: bool = false; T: {half, float}";

constexpr std::array kOps = {
    Lstm<false>("LSTMBlockCell", "One step of an LSTM.", kLstmAttrs),
    Lstm<true>("BlockLSTM", "An LSTM over a sequence.", kLstmAttrs),
    Lstm<true>("BlockLSTMV2", "An LSTM over a sequence, with its gates in the order i, f, c, o.",
               "cell_clip: float = 0.0; use_peephole: bool = false; T: {half, float}"),
    OpDef{.name = "GRUBlockCell",
          .summary = "One step of a GRU.",
          .signature = "(x: T, h_prev: T, w_ru: T, w_c: T, b_ru: T, b_c: T) -> (r: T, u: T, c: T, h: T)",
          .attrs = "T: {float}",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = GruShape,
          .kernel = MakeGru},
};

}  // namespace

OpTable RecurrentCellOps() { return kOps; }

}  // namespace headrace
