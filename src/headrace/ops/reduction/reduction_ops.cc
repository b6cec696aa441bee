#include <limits>

#include "headrace/ops/elementwise/elementwise_op.h"
#include "headrace/ops/elementwise/tracked_dims.h"
#include "headrace/ops/reduction/reducer.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

using simd::Arithmetic;

AxisSet AxesOf(std::span<const int64_t> listed, int rank) {
  AxisSet axes;
  for (const int64_t axis : listed) {
    const int index = NormalizeAxis(axis, rank);
    if (axes[index]) throw InvalidArgument("the axis ", index, " is listed twice");
    axes.set(index);
  }
  return axes;
}

void ReductionShape(ShapeContext& c) {
  PartialShape shape = c.Input(0);
  const bool keep_dims = c.attrs().Bool("keep_dims");
  const std::optional<Ints> listed = c.InputInts(1);
  if (!shape.has_rank()) return;
  if (!listed) {
    for (const Dim size : shape) c.MixesAlong(size);
    const Dim count = keep_dims ? 0 : c.Input(1).num_elements();
    if (count.known() && count.value() <= shape.rank())
      c.SetOutput(0, PartialShape::OfRank(shape.rank() - count.value()));
    return;
  }
  const AxisSet axes = AxesOf(*listed, shape.rank());
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (!axes[axis]) continue;
    c.MixesAlong(shape[axis]);
    shape.Erase(axis);
    if (keep_dims) shape.Insert(axis, 1);
  }
  c.SetOutput(0, shape);
}

void ProductShape(ShapeContext& c) {
  ReductionShape(c);
  if (!c.TracksDims(0) || !c.Input(1).num_elements().Is(1) || c.Input(0).rank() != 1) return;
  const Dims factors = c.InputDims(0).value();
  Dim product = 1;
  for (const Dim factor : factors) product = WrappingProduct(product, factor);
  SetWrappedDims(c, {product});
}

template <Arithmetic kOp, bool kIsMean = false>
Kernel MakeReduction(const KernelSetup& setup) {
  return [reducer = Reducer(kOp, setup.input_type(0))](RunContext& run) {
    const Tensor& in = run.Input(0);
    Tensor& out = run.Output(0);
    reducer.Reduce(in, AxesOf(run.InputIndices(1).span(), in.rank()), out);
    if (kIsMean && out.size() > 0) {
      const int64_t count = in.size() / out.size();
      DivideElements(out.dtype(), out.bytes(), out.size(), static_cast<double>(count));
    }
  };
}

Attrs KeepDimsOf(const Node& node) { return {{"keep_dims", node.attrs.Get("keep_dims")}}; }

// Integers are summed in 64 bits, so that the mean of large ones is right.
void LowerMean(Rewriter& rw, const Node& node) {
  const DataType type = node.output()->dtype;
  if (!IsInteger(type) || SizeOf(type) == 8) {
    ComputeNarrowFloatsAsFloat(rw, node);
    return;
  }
  Value* mean = rw.Add("Mean", {CastTo(rw, node.input(0), DataType::kInt64), node.input(1)}, KeepDimsOf(node));
  rw.Forward({CastTo(rw, mean, type)});
}

void LowerEuclideanNorm(Rewriter& rw, const Node& node) {
  const DataType type = node.output()->dtype;
  Value* x = CastTo(rw, node.input(0), Widened(type));
  Value* squares = rw.Add("Mul", {x, IsComplex(type) ? rw.Add("Conj", {x}) : x});
  Value* sum = rw.Add("Sum", {squares, node.input(1)}, KeepDimsOf(node));
  rw.Forward({CastTo(rw, rw.Add("Sqrt", {IsInteger(type) ? CastTo(rw, sum, DataType::kDouble) : sum}), type)});
}

void LowerL2Loss(Rewriter& rw, const Node& node) {
  const DataType type = node.output()->dtype;
  Value* squares = rw.Add("Square", {CastTo(rw, node.input(0), Widened(type))});
  Value* flat = rw.Add("Reshape", {squares, rw.IntVector(Ints{-1})});
  Value* sum = rw.Add("Sum", {flat, rw.IntVector(Ints{0})});
  rw.Forward({CastTo(rw, rw.Add("Mul", {sum, ScalarLike(rw, sum, 0.5)}), type)});
}

void ArgExtremeShape(ShapeContext& c) {
  PartialShape shape = c.InputOfMinRank(0, 1);
  c.InputOfRank(1, 0);
  const Dim listed = c.InputScalar(1);
  if (!shape.has_rank()) return;
  if (!listed.known()) {
    for (const Dim size : shape) c.MixesAlong(size);
    c.SetOutput(0, PartialShape::OfRank(shape.rank() - 1));
    return;
  }
  const int axis = NormalizeAxis(listed.value(), shape.rank());
  if (shape[axis].Is(0)) throw InvalidArgument("the axis ", axis, " of the shape ", shape, " is empty");
  c.MixesAlong(shape[axis]);
  shape.Erase(axis);
  c.SetOutput(0, shape);
}

// The first of equals wins, and a NaN never does.
template <bool kLargest, class T>
void PlacesOfExtremes(const T* values, int64_t length, int64_t width, int64_t stride, T* best, int64_t* places) {
  std::fill_n(best, width, kLargest ? std::numeric_limits<T>::lowest() : std::numeric_limits<T>::max());
  std::fill_n(places, width, 0);
  for (int64_t i = 0; i < length; ++i, values += stride) {
    for (int64_t c = 0; c < width; ++c) {
      const bool better = kLargest ? values[c] > best[c] : values[c] < best[c];
      places[c] = better ? i : places[c];
      best[c] = better ? values[c] : best[c];
    }
  }
}

template <bool kLargest>
Kernel MakeArgExtreme(const KernelSetup& setup) {
  const DataType type = setup.input_type(0) == DataType::kBool ? DataType::kUInt8 : StorageType(setup.input_type(0));
  return [type, find = simd::FindExtremeFinder(kLargest)](RunContext& run) {
    const Tensor& in = run.Input(0);
    const AxisSplit split = AxisSplit::Of(in.shape(), NormalizeAxis(run.Input(1).IntAt(0), in.rank()));
    const Scratch<int64_t> places(run.Output(0).size());
    ParallelFor(run.Output(0).size(), 10 + static_cast<double>(split.length), [&](int64_t begin, int64_t end) {
      if (type == DataType::kFloat && split.inner == 1) {
        const float* values = in.values<float>().data();
        for (int64_t row = begin; row < end; ++row) places[row] = find(values + row * split.length, split.length);
        return;
      }
      Dispatch(kReals, type, [&]<class T>() {
        std::array<T, 256> best;
        for (int64_t at = begin, width = 0; at < end; at += width) {
          const int64_t column = at % split.inner;
          width = std::min({std::ssize(best), split.inner - column, end - at});
          PlacesOfExtremes<kLargest>(in.values<T>().data() + (at - column) * split.length + column, split.length, width,
                                     split.inner, best.data(), &places[at]);
        }
      });
    });
    StoreIndices(places, run.Output(0));
  };
}

constexpr std::string_view kOfNumbers = "keep_dims: bool = false; T: {numbertype}; Tidx: {int32, int64} = int32";
constexpr std::string_view kOfReals =
    "keep_dims: bool = false; T: {realnumbertype, quantizedtype}; Tidx: {int32, int64} = int32";

constexpr OpDef Reduction(std::string_view name, std::string_view summary, std::string_view attrs,
                          Kernel (*kernel)(const KernelSetup&),
                          void (*lower)(Rewriter&, const Node&) = ComputeNarrowFloatsAsFloat,
                          void (*shape)(ShapeContext&) = ReductionShape) {
  return {.name = name,
          .summary = summary,
          .signature = "(input: T, reduction_indices: Tidx) -> (output: T)",
          .attrs = attrs,
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = shape,
          .kernel = kernel,
          .lower = lower};
}

template <Arithmetic kOp>
constexpr OpDef LogicalReduction(std::string_view name, std::string_view summary) {
  OpDef op =
      Reduction(name, summary, "keep_dims: bool = false; Tidx: {int32, int64} = int32", MakeReduction<kOp>, nullptr);
  op.signature = "(input: bool, reduction_indices: Tidx) -> (output: bool)";
  return op;
}

template <bool kLargest>
constexpr OpDef ArgExtreme(std::string_view name, std::string_view summary, std::string_view attrs) {
  OpDef op = Reduction(name, summary, attrs, MakeArgExtreme<kLargest>, ComputeNarrowFloatsAsFloat, ArgExtremeShape);
  op.signature = "(input: T, dimension: Tidx) -> (output: output_type)";
  return op;
}

constexpr std::array kOps = {
    Reduction("Sum", "The sum along some axes.", kOfNumbers, MakeReduction<Arithmetic::kAdd>),
    Reduction("Mean", "The mean along some axes.", kOfNumbers, MakeReduction<Arithmetic::kAdd, true>, LowerMean),
    Reduction("Prod", "The product along some axes.", kOfNumbers, MakeReduction<Arithmetic::kMultiply>,
              ComputeNarrowFloatsAsFloat, ProductShape),
    Reduction("Max", "The largest element along some axes.", kOfReals, MakeReduction<Arithmetic::kMaximum>),
    Reduction("Min", "The smallest element along some axes.", kOfReals, MakeReduction<Arithmetic::kMinimum>),
    Reduction("EuclideanNorm", "The root of the sum of squares along some axes.", kOfNumbers, nullptr,
              LowerEuclideanNorm),
    LogicalReduction<Arithmetic::kMinimum>("All", "Whether all elements along some axes are true."),
    LogicalReduction<Arithmetic::kMaximum>("Any", "Whether any element along some axes is true."),
    Composite("L2Loss", "Half the sum of all squares.", "(t: T) -> (output: T)", kAnyFloat, LowerL2Loss, ScalarShape),
    ArgExtreme<true>("ArgMax", "The first place of the largest element along an axis.",
                     "T: {realnumbertype, quantizedtype, bool}; Tidx: {int16, int32, int64} = int32; "
                     "output_type: {int16, uint16, int32, int64} = int64"),
    ArgExtreme<false>("ArgMin", "The first place of the smallest element along an axis.",
                      "T: {realnumbertype, quantizedtype, bool}; Tidx: {int32, int64} = int32; "
                      "output_type: {int32, int64} = int64"),
};

}  // namespace

OpTable ReductionOps() { return kOps; }

}  // namespace headrace
