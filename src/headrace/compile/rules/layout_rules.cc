// Convolutions and poolings run channels-last, so in a channels-first model each stands between two transposes. These
// rules push the second one on through the ops that follow, until it meets the next one's first and both vanish.

#include <algorithm>

#include "headrace/compile/rule.h"

namespace headrace {
namespace {

// {0, rank - 1, 1, 2, ...}
Ints ToChannelsFirst(int rank) {
  Ints permutation = {0, rank - 1};
  for (int axis = 1; axis + 1 < rank; ++axis) permutation.push_back(axis);
  return permutation;
}

// x, if the value is a transpose of x that puts the channels of an image or a volume first.
Value* ChannelsLastSource(const Value* value) {
  const Node* transpose = Rewriter::Producer(value, "Transpose");
  const int rank = value->shape.rank();
  if (transpose == nullptr || (rank != 4 && rank != 5)) return nullptr;
  return Rewriter::KnownInts(transpose->input(1)) == ToChannelsFirst(rank) ? transpose->input(0) : nullptr;
}

void ForwardChannelsFirst(Rewriter& rw, Value* value, int rank) {
  rw.Forward({rw.Add("Transpose", {value, rw.IntVector(ToChannelsFirst(rank))})});
}

// The values as channels-last ones. Nothing unless some have a channels-last source and the rest are constants.
std::optional<std::vector<Value*>> AllChannelsLast(Rewriter& rw, std::span<Value* const> values, int rank) {
  const auto has_source = [&](const Value* value) { return value->shape.rank() == rank && ChannelsLastSource(value); };
  const auto can_move = [&](const Value* value) { return value->is_constant() || has_source(value); };
  if (std::ranges::none_of(values, has_source) || !std::ranges::all_of(values, can_move)) return std::nullopt;
  Ints permutation(rank);
  for (int axis = 0; axis < rank; ++axis) permutation[ToChannelsFirst(rank)[axis]] = axis;
  std::vector<Value*> moved;
  for (Value* value : values) {
    if (!value->is_constant() || value->constant.rank() == 0) {
      moved.push_back(value->is_constant() ? value : ChannelsLastSource(value));
      continue;
    }
    Shape shape = value->constant.shape();
    while (shape.rank() < rank) shape = Shape{1} + shape;
    moved.push_back(rw.Add("Transpose", {rw.Constant(value->constant.View(shape)), rw.IntVector(permutation)}));
  }
  return moved;
}

// A transpose that undoes another, of channels or of any other axes.
void CancelTransposes(Rewriter& rw, const Node& transpose, const Environment& /*environment*/) {
  const Node* earlier = rw.Producer(transpose.input(0), "Transpose");
  if (earlier == nullptr) return;
  const std::optional<Ints> first = rw.KnownInts(earlier->input(1));
  const std::optional<Ints> second = rw.KnownInts(transpose.input(1));
  if (!first || !second || first->size() != second->size() || earlier->input(0)->shape.rank() != std::ssize(*first))
    return;
  for (int axis = 0; axis < std::ssize(*first); ++axis) {
    if ((*second)[axis] < 0 || (*first)[(*second)[axis]] != axis) return;
  }
  rw.Forward({earlier->input(0)});
}

void ElementwiseChannelsLast(Rewriter& rw, const Node& node, const Environment& /*environment*/) {
  if (!node.op->is_elementwise() || node.outputs.size() != 1) return;
  const int rank = node.output()->shape.rank();
  if (const std::optional<std::vector<Value*>> inputs = AllChannelsLast(rw, node.inputs, rank)) {
    ForwardChannelsFirst(rw, rw.AddNode(node.op->name, *inputs, node.attrs, node.detail)[0], rank);
  }
}

void BiasChannelsLast(Rewriter& rw, const Node& add, const Environment& /*environment*/) {
  Value* source = ChannelsLastSource(add.input(0));
  if (source == nullptr || add.attrs.String("data_format") != "NCHW") return;
  ForwardChannelsFirst(rw, rw.Add("BiasAdd", {source, add.input(1)}), add.input(0)->shape.rank());
}

void PadChannelsLast(Rewriter& rw, const Node& pad, const Environment& /*environment*/) {
  std::vector<Value*> inputs = pad.inputs;
  std::optional<Ints> amounts = rw.KnownInts(pad.input(1));
  inputs[0] = ChannelsLastSource(pad.input(0));
  if (inputs[0] == nullptr || !amounts) return;
  const int rank = pad.input(0)->shape.rank();
  std::rotate(amounts->begin() + 2, amounts->begin() + 4, amounts->end());
  inputs[1] = rw.Constant(Tensor::Of<int64_t>({rank, 2}, *amounts));
  ForwardChannelsFirst(rw, rw.Add(pad.op->name, inputs, pad.attrs.With("Tpaddings", DataType::kInt64)), rank);
}

void ConcatChannelsLast(Rewriter& rw, const Node& join, const Environment& /*environment*/) {
  const std::optional<Ints> axis = rw.KnownInts(join.inputs.back());
  const int rank = join.output()->shape.rank();
  if (!axis) return;
  std::optional<std::vector<Value*>> inputs =
      AllChannelsLast(rw, std::span(join.inputs).first(join.inputs.size() - 1), rank);
  if (!inputs) return;
  const int64_t moved = ToChannelsFirst(rank)[NormalizeAxis(axis->front(), rank)];
  inputs->push_back(rw.Scalar(DataType::kInt32, static_cast<double>(moved)));
  ForwardChannelsFirst(rw, rw.Add("ConcatV2", *inputs), rank);
}

// A global pooling leaves the batch and the channels, which are in the same order in either layout.
void GlobalPoolChannelsLast(Rewriter& rw, const Node& reduce, const Environment& /*environment*/) {
  Value* source = ChannelsLastSource(reduce.input(0));
  std::optional<Ints> axes = rw.KnownInts(reduce.input(1));
  const int rank = reduce.input(0)->shape.rank();
  if (source == nullptr || !axes || std::ssize(*axes) != rank - 2) return;
  for (int i = 0; i < rank - 2; ++i) {
    if (NormalizeAxis(std::exchange((*axes)[i], i + 1), rank) != i + 2) return;
  }
  Value* pooled = rw.Add(reduce.op->name, {source, rw.IntVector(*axes)}, reduce.attrs.With("Tidx", DataType::kInt32));
  if (reduce.attrs.Bool("keep_dims")) return ForwardChannelsFirst(rw, pooled, rank);
  rw.Forward({pooled});
}

constexpr std::array kRules = {
    Rule{"cancel-transposes", Rule::Phase::kSimplify, "Transpose", CancelTransposes},
    Rule{"elementwise-channels-last", Rule::Phase::kSimplify, "", ElementwiseChannelsLast},
    Rule{"bias-channels-last", Rule::Phase::kSimplify, "BiasAdd", BiasChannelsLast},
    Rule{"pad-channels-last", Rule::Phase::kSimplify, "Pad", PadChannelsLast},
    Rule{"mirror-pad-channels-last", Rule::Phase::kSimplify, "MirrorPad", PadChannelsLast},
    Rule{"concat-channels-last", Rule::Phase::kSimplify, "ConcatV2", ConcatChannelsLast},
    Rule{"mean-channels-last", Rule::Phase::kSimplify, "Mean", GlobalPoolChannelsLast},
    Rule{"max-channels-last", Rule::Phase::kSimplify, "Max", GlobalPoolChannelsLast},
};

}  // namespace

RuleTable LayoutRules() { return kRules; }

}  // namespace headrace
