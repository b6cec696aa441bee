#include "headrace/compile/rule.h"
#include "headrace/ops/matmul/fused_tail.h"

namespace headrace {
namespace {

std::array<std::string_view, 2> TransposeAttrs(const Node& product) {
  if (product.Is("MatMul")) return {"transpose_a", "transpose_b"};
  return {"adj_x", "adj_y"};
}

bool SwapsOnlyLastAxes(const Ints& permutation) {
  const auto rank = std::ssize(permutation);
  for (int64_t axis = 0; axis + 2 < rank; ++axis) {
    if (permutation[axis] != axis) return false;
  }
  return rank >= 2 && permutation[rank - 2] == rank - 1 && permutation[rank - 1] == rank - 2;
}

// Product(a, Transpose(b)) -> Product(a, b) with the flag flipped, since packing reads either layout.
void FoldTransposeIntoProduct(Rewriter& rw, const Node& product, const Environment& /*environment*/) {
  const Node* transpose = rw.Producer(product.input(1), "Transpose");
  if (transpose == nullptr || IsComplex(product.output()->dtype)) return;
  const std::optional<Ints> permutation = rw.KnownInts(transpose->input(1));
  if (!permutation || !SwapsOnlyLastAxes(*permutation) || transpose->input(0)->shape.rank() != std::ssize(*permutation))
    return;
  const std::string_view flag = TransposeAttrs(product)[1];
  rw.Replace(product.op->name, {product.input(0), transpose->input(0)},
             product.attrs.With(flag, !product.attrs.Bool(flag)));
}

// A product with a constant matrix packs that matrix once.
void PackConstantWeights(Rewriter& rw, const Node& product, const Environment& /*environment*/) {
  const Value* weights = product.input(1);
  const auto [transpose_a, transpose_b] = TransposeAttrs(product);
  if (weights->dtype != DataType::kFloat || !weights->is_constant() || weights->shape.rank() != 2) return;
  if (product.attrs.Bool(transpose_a)) return;
  rw.Replace("_Dense", product.inputs,
             {{"transpose_b", product.attrs.Bool(transpose_b)}, {"is_matrix", product.Is("MatMul")}});
}

// Lets a dense layer write its rows straight into the concatenation that it feeds.
void DenseIntoConcat(Rewriter& rw, const Node& join, const Environment& /*environment*/) {
  std::vector<Value*> inputs = join.inputs;
  bool changed = false;
  for (Value*& input : inputs) {
    const Node* dense = rw.SoleProducer(input, "_Dense");
    if (dense == nullptr || input->shape.rank() != 2 || FusedTail::From(dense->detail.get()).chain) continue;
    rw.NameAfter(*dense);
    input = rw.AddNode("_DenseRows", dense->inputs, dense->attrs, dense->detail)[0];
    changed = true;
  }
  rw.NameAfter(join);
  if (changed) rw.Replace(join.op->name, std::move(inputs), join.attrs);
}

constexpr std::array kRules = {
    Rule{"fold-transpose-into-matmul", Rule::Phase::kSimplify, "MatMul", FoldTransposeIntoProduct},
    Rule{"fold-transpose-into-batch-matmul", Rule::Phase::kSimplify, "BatchMatMulV2", FoldTransposeIntoProduct},
    Rule{"pack-matmul-weights", Rule::Phase::kFuse, "MatMul", PackConstantWeights},
    Rule{"pack-batch-matmul-weights", Rule::Phase::kFuse, "BatchMatMulV2", PackConstantWeights},
    Rule{"dense-into-concat", Rule::Phase::kFuseTails, "ConcatV2", DenseIntoConcat},
    Rule{"dense-into-pack", Rule::Phase::kFuseTails, "Pack", DenseIntoConcat},
};

}  // namespace

RuleTable ProductRules() { return kRules; }

}  // namespace headrace
