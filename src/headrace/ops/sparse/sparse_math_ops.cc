#include <cmath>

#include "headrace/graph/rewriter.h"
#include "headrace/ops/array/fill.h"
#include "headrace/ops/array/transpose.h"
#include "headrace/ops/op.h"
#include "headrace/ops/sparse/sparse_tensor.h"
#include "headrace/simd/scalar_arithmetic.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

SparseDims SparsePairInput(ShapeContext& c) {
  return {Dim(), c.SameDim(SparseInput(c).rank, SparseInput(c, 3, 4, 5).rank, "rank of both sparse tensors")};
}

// The indices that either of two sorted sparse tensors has, and where each has its value for them, or -1.
struct Union {
  explicit Union(const RunContext& run) {
    ShapeContext::SameShape(Shape(run.Input<int64_t>(2)), Shape(run.Input<int64_t>(5)), "both sparse tensors");
    const SparseIndices a(run.Input(0));
    const SparseIndices b(run.Input(3));
    for (int64_t i = 0, j = 0; i < a.count() || j < b.count();) {
      const bool both_left = i < a.count() && j < b.count();
      const bool has_a = both_left ? !std::ranges::lexicographical_compare(b[j], a[i]) : i < a.count();
      const bool has_b = both_left ? !std::ranges::lexicographical_compare(a[i], b[j]) : j < b.count();
      in_a.push_back(has_a ? i++ : -1);
      in_b.push_back(has_b ? j++ : -1);
    }
    indices = Tensor(DataType::kInt64, {std::ssize(in_a), a.rank()});
    auto next = indices.values<int64_t>().begin();
    for (size_t k = 0; k < in_a.size(); ++k) next = std::ranges::copy(in_a[k] >= 0 ? a[in_a[k]] : b[in_b[k]], next).out;
  }

  Tensor indices;
  std::vector<int64_t> in_a;
  std::vector<int64_t> in_b;
};

void AlignShape(ShapeContext& c) {
  c.SetOutputs({Dim()});
  SetSparseOutput(c, SparsePairInput(c), 0, 1, -1);
}

void Align(RunContext& run) {
  Union both(run);
  run.SetOutput(0, std::move(both.indices));
  run.SetOutput(1, TakeRows(run.Input(1), both.in_a));
  run.SetOutput(2, TakeRows(run.Input(4), both.in_b));
}

template <bool kMaximum>
void LowerExtreme(Rewriter& rw, const Node& node) {
  const std::vector<Value*> aligned = rw.AddNode("_SparseAlign", node.inputs, {}, {});
  rw.Forward({aligned[0], rw.Add(kMaximum ? "Maximum" : "Minimum", {aligned[1], aligned[2]})});
}

void SparseAddShape(ShapeContext& c) {
  c.InputOfRank(6, 0);
  SetSparseOutput(c, SparsePairInput(c));
}

// The threshold drops only sums of two values, and not a value that one side has alone.
void SparseAdd(RunContext& run) {
  const Union both(run);
  const double threshold =
      Dispatch(kReals, run.Input(6).dtype(), [&]<class T>() -> double { return run.Input<T>(6)[0]; });
  Tensor sums = TakeRows(run.Input(1), both.in_a);
  std::vector<int64_t> kept(both.in_a.size());
  size_t count = 0;
  Dispatch(kNumbers, sums.dtype(), [&]<class T>() {
    const std::span<T> sum = sums.values<T>();
    const std::span<const T> b = run.Input<T>(4);
    for (int64_t k = 0; k < std::ssize(sum); ++k) {
      if (both.in_b[k] >= 0) sum[k] = scalar::Add(sum[k], b[both.in_b[k]]);
      using Signed = std::conditional_t<std::is_integral_v<T>, double, T>;
      if (both.in_a[k] < 0 || both.in_b[k] < 0 || threshold <= std::abs(static_cast<Signed>(sum[k]))) kept[count++] = k;
    }
  });
  SetSparseOutput(run, SparseTensor{both.indices, sums, run.Input(2)}.Take({kept.data(), count}));
}

void SparseDenseAddShape(ShapeContext& c) {
  SparseInput(c);
  c.SetOutput(0, c.SameShape(c.Input(3), c.InputAsShape(2), "the dense and the sparse tensor"));
}

void SparseDenseAdd(RunContext& run) {
  Tensor& sum = run.Output(0);
  const IndexView elements = run.InputIndices(0);
  const SparseIndices indices(elements.data(), run.Input(1).size(), sum.rank());
  const Scratch<int64_t> offsets = indices.Offsets(sum.shape());
  sum.CopyFrom(run.Input(3));
  Dispatch(kNumbers, sum.dtype(), [&]<class T>() {
    T* out = sum.values<T>().data();
    const T* value = run.Input<T>(1).data();
    for (const int64_t at : offsets) out[at] = scalar::Add(out[at], *value++);
  });
}

void ValuesShape(ShapeContext& c) { c.SetOutput(0, {SparseInput(c).count}); }

void DenseAtIndices(RunContext& run) {
  const Tensor& dense = run.Input(3);
  const Shape shape(run.Input<int64_t>(2));
  CheckBroadcastsTo(dense.shape(), shape);
  const SparseIndices indices(run.Input(0));
  indices.CheckBounds(shape.dims());
  const Scratch<int64_t> offsets(indices.count());
  for (int64_t i = 0; i < indices.count(); ++i) {
    const SparseIndices::Index index = indices[i].last(dense.rank());
    int64_t offset = 0;
    for (int axis = 0; axis < dense.rank(); ++axis) {
      if (dense.dim(axis) != 1) offset = offset * dense.dim(axis) + index[axis];
    }
    offsets[i] = offset;
  }
  run.SetOutput(0, TakeRows(dense.View({dense.size()}), offsets));
}

void LowerCwise(Rewriter& rw, const Node& node) {
  const std::string_view op = node.op->name.substr(std::string_view("SparseDenseCwise").size());
  rw.Replace(op == "Add" ? "AddV2" : op, {node.input(1), rw.Add("_DenseAtIndices", node.inputs)});
}

// Whether each axis is reduced.
std::vector<bool> ReducedAxes(std::span<const int64_t> axes, int rank) {
  std::vector<bool> reduced(rank);
  for (const int64_t axis : axes) reduced[NormalizeAxis(axis, rank)] = true;
  return reduced;
}

Dim ReducedRank(ShapeContext& c) {
  const Dim rank = SparseInput(c).rank;
  if (c.Input(3).rank() > 1) throw InvalidArgument("the axes have the shape ", c.Input(3), ", but must be a vector");
  const std::optional<Ints> axes = c.InputInts(3);
  if (!rank.known() || !axes) return c.attrs().Bool("keep_dims") ? rank : Dim();
  CheckRank(rank.value());
  const std::vector<bool> reduced = ReducedAxes(*axes, static_cast<int>(rank.value()));
  return c.attrs().Bool("keep_dims") ? rank : Dim(std::count(reduced.begin(), reduced.end(), false));
}

void ReduceToSparseShape(ShapeContext& c) { SetSparseOutput(c, {Dim(), ReducedRank(c)}); }

void ReduceToDenseShape(ShapeContext& c) {
  if (const Dim rank = ReducedRank(c); rank.known()) c.SetOutput(0, PartialShape::OfRank(rank.value()));
}

// Input 0 with its reduced axes dropped or set to 0, sorted so that the values to combine are neighbours.
SparseTensor ProjectInput(const RunContext& run, bool keep_dims) {
  const SparseIndices indices(run.Input(0));
  const std::vector<bool> reduced = ReducedAxes(run.InputIndices(3).span(), static_cast<int>(indices.rank()));
  const auto project = [&](std::span<const int64_t> from, int64_t stand_in, auto to) {
    for (size_t axis = 0; axis < from.size(); ++axis) {
      if (keep_dims || !reduced[axis]) *to++ = reduced[axis] ? stand_in : from[axis];
    }
  };
  Ints shape;
  project(run.Input<int64_t>(2), 1, std::back_inserter(shape));
  SparseTensor projected = SparseInput(run);
  projected.shape = Tensor::Vector<int64_t>(shape);
  projected.indices = Tensor(DataType::kInt64, {indices.count(), std::ssize(shape)});
  for (int64_t i = 0; i < indices.count(); ++i) {
    project(indices[i], 0, projected.indices.values<int64_t>().data() + i * shape.size());
  }
  return projected.Sorted();
}

template <bool kMaximum>
Kernel MakeReduce(const KernelSetup& setup) {
  return [keep_dims = setup.attrs().Bool("keep_dims")](RunContext& run) {
    SparseTensor all = ProjectInput(run, keep_dims);
    const RowSplits groups = SparseIndices(all.indices).Groups(all.shape.size());
    const auto combine = [&]<class T>() {
      const std::span<T> values = all.values.values<T>();
      for (int64_t group = 0; group < groups.rows(); ++group) {
        T& first = values[groups[group]];
        for (int64_t i = groups[group] + 1; i < groups[group + 1]; ++i) {
          if constexpr (kMaximum) {
            first = scalar::Maximum(first, values[i]);
          } else {
            first = scalar::Add(first, values[i]);
          }
        }
      }
    };
    Dispatch(std::conditional_t<kMaximum, decltype(kReals), decltype(kNumbers)>(), all.values.dtype(), combine);
    SetSparseOutput(run, all.Take(groups.starts()));
  };
}

void LowerReduceToDense(Rewriter& rw, const Node& node) {
  const std::vector<Value*> sparse = rw.AddNode(StrCat(node.op->name, "Sparse"), node.inputs, node.attrs, {});
  rw.Replace("SparseToDense", {sparse[0], sparse[2], sparse[1], rw.Scalar(node.output()->dtype, 0)},
             {{"validate_indices", false}});
}

void SparseSoftmaxShape(ShapeContext& c) {
  CheckMinRank(SparseInput(c), 2);
  ValuesShape(c);
}

// As in TensorFlow, the results are in the order of the sorted indices.
void SparseSoftmax(RunContext& run) {
  const SparseTensor sorted = SparseInput(run).Sorted();
  const RowSplits rows = SparseIndices(sorted.indices).Groups(sorted.shape.size() - 1);
  run.Output(0).CopyFrom(sorted.values);
  Dispatch(kFloats, sorted.values.dtype(), [&]<class T>() {
    ParallelFor(rows.rows(), 30 * rows.MeanLength(), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const std::span<T> row = run.Output<T>(0).subspan(rows[i], rows.length(i));
        const T most = std::ranges::max(row);
        T sum = 0;
        for (T& value : row) sum += value = std::exp(value - most);
        for (T& value : row) value /= sum;
      }
    });
  });
}

void SparseDenseProductShape(ShapeContext& c) {
  c.SameDim(SparseInput(c).rank, 2, "rank of the sparse tensor and of a matrix");
  const PartialShape a = c.SameShape(c.InputAsShape(2), PartialShape::OfRank(2), "the sparse tensor and a matrix");
  const PartialShape b = c.InputOfRank(3, 2);
  const int a_inner = c.attrs().Bool("adjoint_a") ? 0 : 1;
  const int b_inner = c.attrs().Bool("adjoint_b") ? 1 : 0;
  c.SameDim(a[a_inner], b[b_inner], "inner size of the product");
  c.SetOutput(0, {a[1 - a_inner], b[1 - b_inner]});
}

template <class T>
struct Term {
  T factor;
  const T* row;
};

// Columns [column, width) of the sum of the terms, in blocks that stay in registers.
template <class T, int kBlock = 128 / sizeof(T)>
void SumTerms(std::span<const Term<T>> terms, int64_t column, int64_t width, T* out) {
  for (; column + kBlock <= width; column += kBlock) {
    std::array<T, kBlock> sums{};
    for (const Term<T>& term : terms) {
#pragma GCC unroll 32
      for (int i = 0; i < kBlock; ++i)
        sums[i] = scalar::Add(sums[i], scalar::Multiply(term.factor, term.row[column + i]));
    }
    std::ranges::copy(sums, out + column);
  }
  if constexpr (kBlock > 1) SumTerms<T, std::max(kBlock / 8, 1)>(terms, column, width, out);
}

Kernel MakeSparseDenseProduct(const KernelSetup& setup) {
  const Attrs& attrs = setup.attrs();
  return [row_axis = attrs.Bool("adjoint_a") ? 1 : 0, transpose_b = attrs.Bool("adjoint_b")](RunContext& run) {
    Tensor& product = run.Output(0);
    if (product.size() == 0) return;
    const IndexView elements = run.InputIndices(0);
    const SparseIndices indices(elements.data(), run.Input(1).size(), 2);
    indices.CheckBounds(run.Input<int64_t>(2));
    const std::span<const int64_t> row_ids = elements.span().subspan(indices.count() > 0 ? row_axis : 0);
    bool sorted = true;
    const RowSplits rows = RowSplits::OfRowIds(row_ids, 2, product.dim(0), &sorted);
    const Scratch<int64_t> places(indices.count());
    rows.PlaceByRow(row_ids, 2, places);
    const Tensor transposed = transpose_b ? Transpose(run.Input(3), std::array<int64_t, 2>{1, 0}) : Tensor();
    const int64_t width = product.dim(1);
    Dispatch(kFloats + kComplexes + Types<int32_t>(), product.dtype(), [&]<class T>() {
      const T* b = (transpose_b ? transposed : run.Input(3)).values<T>().data();
      const std::span<const T> factors = run.Input<T>(1);
      const Scratch<Term<T>> terms(indices.count());
      for (int64_t i = 0; i < indices.count(); ++i)
        terms[places[i]] = {factors[i], b + indices[i][1 - row_axis] * width};
      ParallelFor(rows.rows(), (1 + rows.MeanLength()) * (4 + width / 4.0), [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) {
          SumTerms<T>({&terms[rows[row]], &terms[rows[row + 1]]}, 0, width, &product.values<T>()[row * width]);
        }
      });
    });
  };
}

// Conjugates what is adjoint, so that the kernel only transposes.
void LowerSparseDenseProduct(Rewriter& rw, const Node& node) {
  std::vector<Value*> inputs = node.inputs;
  if (IsComplex(node.output()->dtype)) {
    if (node.attrs.Bool("adjoint_a")) inputs[1] = rw.Add("Conj", {inputs[1]});
    if (node.attrs.Bool("adjoint_b")) inputs[3] = rw.Add("Conj", {inputs[3]});
  }
  rw.Replace("_SparseDenseProduct", std::move(inputs), node.attrs);
}

constexpr OpDef Cwise(std::string_view name, std::string_view summary) {
  return {.name = name,
          .summary = summary,
          .signature = "(sp_indices: int64, sp_values: T, sp_shape: int64, dense: T) -> (output: T)",
          .attrs = "T: {numbertype}",
          .traits = Trait::kPure,
          .shape = ValuesShape,
          .lower = LowerCwise};
}

constexpr std::array kOps = {
    Cwise("SparseDenseCwiseAdd", "Each value of a sparse tensor plus the dense tensor's at its index."),
    Cwise("SparseDenseCwiseMul", "Each value of a sparse tensor times the dense tensor's at its index."),
    Cwise("SparseDenseCwiseDiv", "Each value of a sparse tensor divided by the dense tensor's at its index."),
    OpDef{.name = "_DenseAtIndices",
          .summary = "The elements of a broadcast dense tensor at the indices of a sparse one.",
          .signature = "(indices: int64, values: T, shape: int64, dense: T) -> (output: T)",
          .attrs = "T: type",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .shape = ValuesShape,
          .kernel = Plain<DenseAtIndices>},
    OpDef{.name = "_SparseAlign",
          .summary = "The indices that either sparse tensor has, and the value or zero of each there.",
          .signature = "(a_indices: int64, a_values: T, a_shape: int64, b_indices: int64, b_values: T, b_shape: int64) "
                       "-> (indices: int64, a: T, b: T)",
          .attrs = "T: type",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .shape = AlignShape,
          .kernel = Plain<Align>},
    OpDef{.name = "_SparseDenseProduct",
          .summary = "SparseTensorDenseMatMul that transposes and does not conjugate.",
          .signature = "(a_indices: Tindices, a_values: T, a_shape: int64, b: T) -> (product: T)",
          .attrs = "T: type; Tindices: {int32, int64}; adjoint_a: bool; adjoint_b: bool",
          .traits = Trait::kPure,
          .shape = SparseDenseProductShape,
          .kernel = MakeSparseDenseProduct,
          .lower = ComputeNarrowFloatsAsFloat},
    OpDef{.name = "SparseTensorDenseMatMul",
          .summary = "The product of a sparse and a dense matrix.",
          .signature = "(a_indices: Tindices, a_values: T, a_shape: int64, b: T) -> (product: T)",
          .attrs = "T: type; Tindices: {int32, int64} = int64; adjoint_a: bool = false; adjoint_b: bool = false",
          .traits = Trait::kPure,
          .shape = SparseDenseProductShape,
          .lower = LowerSparseDenseProduct},
    OpDef{.name = "SparseSparseMaximum",
          .summary = "The elementwise maximum of two sparse tensors.",
          .signature = "(a_indices: int64, a_values: T, a_shape: int64, b_indices: int64, b_values: T, b_shape: int64) "
                       "-> (output_indices: int64, output_values: T)",
          .attrs = "T: {realnumbertype}",
          .traits = Trait::kPure,
          .shape = AlignShape,
          .lower = LowerExtreme<true>},
    OpDef{.name = "SparseSparseMinimum",
          .summary = "The elementwise minimum of two sparse tensors.",
          .signature = "(a_indices: int64, a_values: T, a_shape: int64, b_indices: int64, b_values: T, b_shape: int64) "
                       "-> (output_indices: int64, output_values: T)",
          .attrs = "T: {numbertype}",
          .traits = Trait::kPure,
          .shape = AlignShape,
          .lower = LowerExtreme<false>},
    OpDef{.name = "SparseAdd",
          .summary = "The sum of two sparse tensors, without sums below a threshold.",
          .signature = "(a_indices: int64, a_values: T, a_shape: int64, b_indices: int64, b_values: T, b_shape: int64, "
                       "thresh: Treal) -> (sum_indices: int64, sum_values: T, sum_shape: int64)",
          .attrs = "T: {numbertype}; Treal: {realnumbertype}",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .shape = SparseAddShape,
          .kernel = Plain<SparseAdd>,
          .lower = ComputeNarrowFloatsAsFloat},
    OpDef{.name = "SparseTensorDenseAdd",
          .summary = "The sum of a sparse and a dense tensor.",
          .signature = "(a_indices: Tindices, a_values: T, a_shape: Tindices, b: T) -> (output: T)",
          .attrs = "T: {numbertype}; Tindices: {int32, int64}",
          .traits = Trait::kPure,
          .shape = SparseDenseAddShape,
          .kernel = Plain<SparseDenseAdd>,
          .lower = ComputeNarrowFloatsAsFloat},
    OpDef{.name = "SparseReduceSumSparse",
          .summary = "The sums of a sparse tensor's values along axes, as a sparse tensor.",
          .signature = "(input_indices: int64, input_values: T, input_shape: int64, reduction_axes: int32) -> "
                       "(output_indices: int64, output_values: T, output_shape: int64)",
          .attrs = "keep_dims: bool = false; T: {numbertype}",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .shape = ReduceToSparseShape,
          .kernel = MakeReduce<false>,
          .lower = ComputeNarrowFloatsAsFloat},
    OpDef{.name = "SparseReduceMaxSparse",
          .summary = "The largest of a sparse tensor's values along axes, as a sparse tensor.",
          .signature = "(input_indices: int64, input_values: T, input_shape: int64, reduction_axes: int32) -> "
                       "(output_indices: int64, output_values: T, output_shape: int64)",
          .attrs = "keep_dims: bool = false; T: {realnumbertype}",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .shape = ReduceToSparseShape,
          .kernel = MakeReduce<true>,
          .lower = ComputeNarrowFloatsAsFloat},
    OpDef{.name = "SparseReduceSum",
          .summary = "The sums of a sparse tensor's values along axes.",
          .signature =
              "(input_indices: int64, input_values: T, input_shape: int64, reduction_axes: int32) -> (output: T)",
          .attrs = "keep_dims: bool = false; T: {numbertype}",
          .traits = Trait::kPure,
          .shape = ReduceToDenseShape,
          .lower = LowerReduceToDense},
    OpDef{.name = "SparseReduceMax",
          .summary = "The largest of a sparse tensor's values along axes, or zero where it has none.",
          .signature =
              "(input_indices: int64, input_values: T, input_shape: int64, reduction_axes: int32) -> (output: T)",
          .attrs = "keep_dims: bool = false; T: {realnumbertype}",
          .traits = Trait::kPure,
          .shape = ReduceToDenseShape,
          .lower = LowerReduceToDense},
    OpDef{.name = "SparseSoftmax",
          .summary = "Softmax over the values that each row of a sparse tensor has.",
          .signature = "(sp_indices: int64, sp_values: T, sp_shape: int64) -> (output: T)",
          .attrs = "T: {half, float, double}",
          .traits = Trait::kPure,
          .shape = SparseSoftmaxShape,
          .kernel = Plain<SparseSoftmax>,
          .lower = ComputeNarrowFloatsAsFloat},
};

}  // namespace

OpTable SparseMathOps() { return kOps; }

}  // namespace headrace
