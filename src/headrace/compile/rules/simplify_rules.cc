#include <algorithm>

#include "headrace/compile/rule.h"

namespace headrace {
namespace {

// A view that changes nothing is its input.
void DropIdleView(Rewriter& rw, const Node& node, const Environment& /*environment*/) {
  if (node.Has(Trait::kView) && node.output()->shape.Is(node.input(0)->shape)) rw.Forward({node.input(0)});
}

void DropIdleCast(Rewriter& rw, const Node& cast, const Environment& /*environment*/) {
  if (cast.input(0)->dtype == cast.output()->dtype) rw.Forward({cast.input(0)});
}

// What a shape of the batch and known sizes holds for each row of the batch.
std::optional<int64_t> SizePerRow(const PartialShape& shape) {
  const auto* batch = std::ranges::find_if(shape, &Dim::is_batch);
  if (batch == shape.end()) return std::nullopt;
  const Dim size = shape.With(static_cast<int>(batch - shape.begin()), 1).num_elements();
  return size.known() && size.value() > 0 ? std::optional(size.value()) : std::nullopt;
}

// Reshape(x, Pack(Shape(x)[0], 8)) -> Reshape(x, [-1, 8]), which leaves nothing to compute about the shape.
void WriteBatchAsMinusOne(Rewriter& rw, const Node& reshape, const Environment& /*environment*/) {
  if (reshape.input(1)->is_constant()) return;
  const PartialShape& output = reshape.output()->shape;
  const std::optional<int64_t> size = SizePerRow(output);
  if (!size || size != SizePerRow(reshape.input(0)->shape)) return;
  Ints sizes;
  for (const Dim dim : output) sizes.push_back(dim.is_batch() ? -1 : dim.value());
  rw.Replace("Reshape", {reshape.input(0), rw.Constant(Tensor::Vector<int64_t>(sizes))});
}

// Gather(table, where(i < 0, i + rows, i)), which is how Keras spells every embedding, as one op.
void GatherFromEnd(Rewriter& rw, const Node& gather, const Environment& /*environment*/) {
  const Node* select = rw.Producer(gather.input(1), "SelectV2");
  const std::optional<Ints> axis = rw.KnownInts(gather.input(2));
  const PartialShape& table = gather.input(0)->shape;
  if (select == nullptr || !axis || !table.has_rank()) return;
  Value* ids = select->input(2);
  const Node* less = rw.Producer(select->input(0), "Less");
  const Node* add = rw.Producer(select->input(1), "AddV2");
  if (less == nullptr || add == nullptr || less->input(0) != ids || add->input(0) != ids) return;
  if (less->input(1)->shape.rank() != 0 || add->input(1)->shape.rank() != 0) return;
  const std::optional<Ints> rows = rw.KnownInts(add->input(1));
  if (rw.KnownScalar(less->input(1)) != 0.0 || !rows ||
      !table[NormalizeAxis(axis->front(), table.rank())].Is(rows->front()))
    return;
  rw.Replace("_GatherFromEnd", {gather.input(0), ids, gather.input(2)}, gather.attrs);
}

constexpr std::array kRules = {
    Rule{"drop-idle-view", Rule::Phase::kSimplify, "", DropIdleView},
    Rule{"drop-idle-cast", Rule::Phase::kSimplify, "Cast", DropIdleCast},
    Rule{"write-batch-as-minus-one", Rule::Phase::kSimplify, "Reshape", WriteBatchAsMinusOne},
    Rule{"gather-from-end", Rule::Phase::kSimplify, "GatherV2", GatherFromEnd},
};

}  // namespace

RuleTable SimplifyRules() { return kRules; }

}  // namespace headrace
