#include <algorithm>

#include "headrace/compile/rule.h"
#include "headrace/ops/matmul/equation.h"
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

// Tensordot transposes its operands even if no axis moves.
void DropIdleTranspose(Rewriter& rw, const Node& transpose, const Environment& /*environment*/) {
  const std::optional<Ints> permutation = rw.KnownInts(transpose.input(1));
  if (!permutation || transpose.input(0)->shape.rank() != std::ssize(*permutation)) return;
  if (std::ranges::is_sorted(*permutation) && (permutation->empty() || permutation->front() == 0)) {
    rw.Forward({transpose.input(0)});
  }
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

// The labels of `labels` that are, or are not, in `others`.
std::string Those(std::string labels, std::string_view others, bool are_in) {
  std::erase_if(labels, [&](char label) { return HasLabel(others, label) != are_in; });
  return labels;
}

Value* Reorder(Rewriter& rw, Value* value, const std::string& from, const std::string& to) {
  if (from == to) return value;
  Ints permutation;
  for (const char label : to) permutation.push_back(static_cast<int64_t>(from.find(label)));
  return rw.Add("Transpose", {value, rw.IntVector(permutation)});
}

Value* Regroup(Rewriter& rw, Value* value, const PartialShape& from, const PartialShape& to) {
  return from.Is(to) ? value : rw.Add("_Regroup", {value}, {{"from", from}, {"to", to}});
}

// An Einsum with constant weights, each of whose axes is summed over or goes to the result, is a dense layer.
void EinsumAsDense(Rewriter& rw, const Node& einsum, const Environment& /*environment*/) {
  if (einsum.num_inputs() != 2 || einsum.output()->dtype != DataType::kFloat) return;
  const int side = einsum.input(1)->is_constant() ? 1 : 0;
  Value* weights = einsum.input(side);
  Value* data = einsum.input(1 - side);
  if (!weights->is_constant() || !data->shape.has_rank()) return;
  const std::array ranks = {einsum.input(0)->shape.rank(), einsum.input(1)->shape.rank()};
  const Equation equation = Equation::Parse(einsum.attrs.String("equation"), 2).ForRanks(ranks);
  const std::string& data_labels = equation.inputs[1 - side];
  const std::string& weight_labels = equation.inputs[side];
  const std::string rows = Those(equation.output, data_labels, true);
  const std::string columns = Those(equation.output, data_labels, false);
  const std::string depth = Those(data_labels, equation.output, false);
  if (rows.empty() || HasRepeats(equation.output) || HasRepeats(weight_labels) || HasRepeats(data_labels) ||
      !std::ranges::is_permutation(depth + columns, weight_labels)) {
    return;
  }

  Value* matrix = Reorder(rw, weights, weight_labels, depth + columns);
  const PartialShape depth_axes = matrix->shape.Sub(0, static_cast<int>(depth.size()));
  const PartialShape column_axes = matrix->shape.From(depth_axes.rank());
  matrix = Regroup(rw, matrix, matrix->shape, {depth_axes.num_elements(), column_axes.num_elements()});
  data = Regroup(rw, Reorder(rw, data, data_labels, rows + depth), depth_axes, {depth_axes.num_elements()});
  Value* product = Regroup(rw, rw.Add("BatchMatMulV2", {data, matrix}), {column_axes.num_elements()}, column_axes);
  rw.Forward({Reorder(rw, product, rows + columns, equation.output)});
}

// Reshape(_Dense(Reshape(x))) -> _Dense(x) if the reshapes only merge the rows and part them again, as Tensordot's do.
void DropReshapesAroundDense(Rewriter& rw, const Node& reshape, const Environment& /*environment*/) {
  const Node* dense = rw.SoleProducer(reshape.input(0), "_Dense");
  const Node* merge = dense != nullptr && dense->num_inputs() == 2 ? rw.Producer(dense->input(0), "Reshape") : nullptr;
  if (merge == nullptr) return;
  const PartialShape& input = merge->input(0)->shape;
  if (input.rank() < 2 || !input.back().Is(merge->output()->shape.back()) ||
      !input.With(input.rank() - 1, dense->output()->shape.back()).Is(reshape.output()->shape)) {
    return;
  }
  rw.NameAfter(*dense);
  rw.Replace("_Dense", {merge->input(0), dense->input(1)}, dense->attrs.With("is_matrix", false), dense->detail);
}

// A constant operand of an op on `viewed`, for the same op on rows of `width` elements. Invalid unless it is one
// element, or one for each place in such a row.
Tensor ForRowsOf(const Value* operand, const PartialShape& viewed, Dim width) {
  if (!operand->is_constant() || operand->shape.rank() > std::max(viewed.rank(), 0)) return {};
  const Tensor& values = operand->constant;
  if (values.size() == 1) return values.View({});
  Shape axes = values.shape();
  while (axes[0] == 1) axes = axes.From(1);
  return width.Is(values.size()) && viewed.From(viewed.rank() - axes.rank()).Is(axes) ? values.View({values.size()})
                                                                                      : Tensor();
}

// Op(View(dense), constants) -> View(Op(dense, constants)), where the op can become a part of the dense layer's tail.
void ElementwiseBeforeView(Rewriter& rw, const Node& node, const Environment& /*environment*/) {
  if (!node.op->is_elementwise() || node.output()->dtype != DataType::kFloat) return;
  const auto viewed = std::ranges::find_if_not(node.inputs, &Value::is_constant);
  const Node* view = viewed != node.inputs.end() ? rw.SoleProducer(*viewed) : nullptr;
  if (view == nullptr || !view->Has(Trait::kView) || rw.SoleProducer(view->input(0), "_Dense") == nullptr ||
      (*viewed)->dtype != DataType::kFloat) {
    return;
  }
  std::vector<Value*> inputs;
  for (const Value* input : node.inputs) {
    if (input == *viewed) {
      inputs.push_back(view->input(0));
      continue;
    }
    const Tensor operand = ForRowsOf(input, (*viewed)->shape, view->input(0)->shape.back());
    if (!operand.valid()) return;
    inputs.push_back(rw.Constant(operand));
  }
  std::vector<Value*> view_inputs = view->inputs;
  view_inputs[0] = rw.AddNode(node.op->name, std::move(inputs), node.attrs, node.detail)[0];
  rw.NameAfter(*view);
  rw.Replace(view->op->name, std::move(view_inputs), view->attrs);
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
    Rule{"drop-idle-transpose", Rule::Phase::kSimplify, "Transpose", DropIdleTranspose},
    Rule{"einsum-as-dense", Rule::Phase::kSimplify, "Einsum", EinsumAsDense},
    Rule{"drop-reshapes-around-dense", Rule::Phase::kFuse, "Reshape", DropReshapesAroundDense},
    Rule{"elementwise-before-view", Rule::Phase::kFuse, "", ElementwiseBeforeView},
    Rule{"chain-before-view", Rule::Phase::kFuseTails, "", ElementwiseBeforeView},
    Rule{"pack-matmul-weights", Rule::Phase::kFuse, "MatMul", PackConstantWeights},
    Rule{"pack-batch-matmul-weights", Rule::Phase::kFuse, "BatchMatMulV2", PackConstantWeights},
    Rule{"dense-into-concat", Rule::Phase::kFuseTails, "ConcatV2", DenseIntoConcat},
    Rule{"dense-into-pack", Rule::Phase::kFuseTails, "Pack", DenseIntoConcat},
};

}  // namespace

RuleTable ProductRules() { return kRules; }

}  // namespace headrace
