#include <algorithm>

#include "headrace/ops/matmul/contraction.h"
#include "headrace/ops/matmul/equation.h"
#include "headrace/ops/op.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

void EinsumShape(ShapeContext& c) {
  const Equation parsed = Equation::Parse(c.attrs().String("equation"), c.num_inputs());
  std::array<int, 2> ranks{};
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (!c.Input(i).has_rank() && HasLabel(parsed.inputs[i], Equation::kEllipsis)) return;
    ranks[i] = c.Input(i).has_rank() ? c.Input(i).rank() : static_cast<int>(parsed.inputs[i].size());
  }
  const Equation equation = parsed.ForRanks(ranks);
  std::string labels;
  std::vector<Dim> sizes;
  for (int i = 0; i < c.num_inputs(); ++i) {
    const PartialShape input = c.InputOfRank(i, ranks[i]);
    for (int axis = 0; axis < input.rank(); ++axis) {
      const char label = equation.inputs[i][axis];
      const size_t seen = labels.find(label);
      if (seen == std::string::npos) {
        labels += label;
        sizes.push_back(input[axis]);
      } else if (Equation::IsFromEllipsis(label)) {
        sizes[seen] = c.Broadcast({sizes[seen]}, {input[axis]})[0];
      } else {
        sizes[seen] = c.SameDim(sizes[seen], input[axis], std::string("size of ") + label);
      }
      if (!equation.output.starts_with(label)) c.MixesAlong(input[axis]);
    }
  }
  PartialShape output = PartialShape::Scalar();
  for (const char label : equation.output) output.Append(sizes[labels.find(label)]);
  c.SetOutput(0, output);
  double multiplies = c.num_inputs() - 1;
  for (const Dim size : sizes) multiplies *= size.known() ? static_cast<double>(size.value()) : 0;
  c.SetMultiplies(multiplies);
}

// A tensor's shape and the labels of its axes.
struct Term {
  Shape shape;
  std::string labels;
};

// The strides of axes with the same label add up, which walks along their diagonal.
std::vector<Contraction::Index> IndicesOf(const std::array<Term, 3>& terms) {
  std::string labels;
  std::vector<Contraction::Index> indices;
  for (size_t operand = 0; operand < terms.size(); ++operand) {
    const Term& term = terms[operand];
    const auto strides = StridesOf(term.shape);
    for (int axis = 0; axis < term.shape.rank(); ++axis) {
      if (term.shape[axis] == 1) continue;
      if (!HasLabel(labels, term.labels[axis])) {
        labels += term.labels[axis];
        indices.push_back({.size = term.shape[axis]});
      }
      indices[labels.find(term.labels[axis])].strides[operand] += strides[axis];
    }
  }
  return indices;
}

// An Einsum for inputs of given shapes, none of them empty.
class EinsumPlan {
 public:
  EinsumPlan(const Equation& parsed, const RunContext& run) : dtype_(run.output_type(0)) {
    const std::array ranks = {run.Input(0).rank(), run.Input(run.num_inputs() - 1).rank()};
    const Equation equation = parsed.ForRanks(ranks);
    std::array<Term, 3> terms;
    for (int i = 0; i < run.num_inputs(); ++i) terms[i] = {run.Input(i).shape(), equation.inputs[i]};
    terms[2] = {run.Output(0).shape(), equation.output};
    fills_diagonal_ = HasRepeats(equation.output);
    for (int i = 0; i < run.num_inputs(); ++i) PlanSum(i, terms[i], terms[1 - i].labels + equation.output);
    const std::vector<Contraction::Index> indices = IndicesOf(terms);
    if (run.num_inputs() == 2) {
      product_.emplace(dtype_, indices);
      return;
    }
    std::vector<StridedCopy::Axis> axes;
    for (const Contraction::Index& index : indices) axes.push_back({index.size, index.strides[0], index.strides[2]});
    std::ranges::sort(axes, std::greater(), &StridedCopy::Axis::to_stride);
    move_.emplace(axes, SizeOf(dtype_));
  }

  void Run(RunContext& run) const {
    std::array<Tensor, 2> summed;
    for (int i = 0; i < run.num_inputs(); ++i) {
      if (!sums_[i]) continue;
      summed[i] = Tensor(dtype_, sum_shapes_[i]);
      sums_[i]->Run(run.Input(i), one_, summed[i]);
    }
    const auto input = [&](int i) -> const Tensor& { return sums_[i] ? summed[i] : run.Input(i); };
    Tensor& output = run.Output(0);
    if (fills_diagonal_) std::fill_n(output.bytes(), output.byte_size(), std::byte{0});
    if (product_) {
      product_->Run(input(0), input(1), output);
    } else {
      move_->Run(input(0).bytes(), output.bytes());
    }
  }

 private:
  // Axes that only one input has are summed first, as a product with ones. `term` becomes what is left.
  void PlanSum(int i, Term& term, std::string_view wanted) {
    if (std::ranges::all_of(term.labels, [&](char label) { return HasLabel(wanted, label); })) return;
    Term rest;
    for (int axis = 0; axis < term.shape.rank(); ++axis) {
      if (!HasLabel(wanted, term.labels[axis]) || HasLabel(rest.labels, term.labels[axis])) continue;
      rest.labels += term.labels[axis];
      rest.shape = rest.shape + Shape{term.shape[axis]};
    }
    one_ = Dispatch(kFloats + Types<int64_t, Complex128>(), dtype_, []<class T>() { return Tensor::Scalar(T(1)); });
    sums_[i].emplace(dtype_, IndicesOf({term, Term(), rest}));
    sum_shapes_[i] = rest.shape;
    term = rest;
  }

  DataType dtype_;
  bool fills_diagonal_ = false;
  Tensor one_;
  std::array<std::optional<Contraction>, 2> sums_;
  std::array<Shape, 2> sum_shapes_;
  std::optional<Contraction> product_;
  std::optional<StridedCopy> move_;
};

Kernel MakeEinsum(const KernelSetup& setup) {
  if (!kNumbers.Contains(setup.output_type(0))) throw InvalidArgument("there is no kernel for ", setup.output_type(0));
  return [equation = Equation::Parse(setup.attrs().String("equation"), setup.num_inputs())](RunContext& run) {
    if (SettleEmptyProduct(run.Input(0), run.Input(run.num_inputs() - 1), run.Output(0))) return;
    run.Memo([&] { return EinsumPlan(equation, run); }).Run(run);
  };
}

constexpr std::array kOps = {
    OpDef{.name = "Einsum",
          .summary = "Transposes, diagonals, sums and products of one or two tensors, as an equation of labels says.",
          .signature = "(inputs: N*T) -> (output: T)",
          .attrs = "equation: string; N: int >= 1; T: type",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = EinsumShape,
          .kernel = MakeEinsum,
          .lower = LowerToContractedTypes},
};

}  // namespace

OpTable EinsumOps() { return kOps; }

}  // namespace headrace
