#include "headrace/graph/rewriter.h"
#include "headrace/ops/array/fill.h"
#include "headrace/ops/array/slice_indices.h"
#include "headrace/ops/op.h"
#include "headrace/tensor/fixed_move.h"
#include "headrace/tensor/strided_copy.h"

namespace headrace {
namespace {

int BatchDims(int64_t given, int indices_rank) {
  if (given < -indices_rank || given > indices_rank) {
    throw InvalidArgument("batch_dims is ", given, ", but the indices have rank ", indices_rank);
  }
  return static_cast<int>(given < 0 ? given + indices_rank : given);
}

void GatherShapeAlong(ShapeContext& c, Dim given_axis, int64_t given_batch_dims) {
  PartialShape params = c.InputOfMinRank(0, 1);
  const PartialShape indices = c.Input(1);
  if (!params.has_rank() || !indices.has_rank() || !given_axis.known()) return;
  const int axis = NormalizeAxis(given_axis.value(), params.rank());
  const int batch_dims = BatchDims(given_batch_dims, indices.rank());
  if (axis < batch_dims) throw InvalidArgument("the axis, ", axis, ", must not be below batch_dims, ", batch_dims);
  for (int i = 0; i < batch_dims; ++i) params.Set(i, c.SameDim(params[i], indices[i], "size of each batch axis"));
  c.MixesAlong(params[axis]);
  c.SetOutput(0, params.Sub(0, axis) + indices.From(batch_dims) + params.From(axis + 1));

  if (!c.TracksDims(0) || !c.TracksDims(1)) return;
  const Dims all = c.InputDims(0).value();
  Dims taken = c.InputDims(1).value();
  for (Dim& at : taken) at = at.known() && at.value() >= 0 && at.value() < std::ssize(all) ? all[at.value()] : Dim();
  c.SetOutputDims(std::move(taken));
}

void GatherV2Shape(ShapeContext& c) {
  c.InputOfRank(2, 0);
  GatherShapeAlong(c, c.InputScalar(2), c.attrs().Int("batch_dims"));
}

void GatherShape(ShapeContext& c) { GatherShapeAlong(c, 0, 0); }

// params is [batches, outer, limit, slice] and indices [batches, picks]; the output is [batches, outer, picks, slice].
struct GatherLayout {
  GatherLayout(const RunContext& run, int64_t given_batch_dims) {
    const Shape& params = run.Input(0).shape();
    const int axis = NormalizeAxis(run.Input(2).IntAt(0), params.rank());
    const int batch_dims = BatchDims(given_batch_dims, run.Input(1).rank());
    outer = params.Product(batch_dims, axis);
    limit = params[axis];
    picks = run.Input(1).shape().ProductFrom(batch_dims);
    slices = params.Product(0, axis) * picks;
    slice_bytes = params.ProductFrom(axis + 1) * run.Input(0).element_size();
    const Tensor& output = run.Output(0);
    // A scalar index along axis 0 picks one slice that spans the output's rows.
    const bool spans_rows = output.rank() > 0 && output.rank() == params.rank() - axis - 1;
    rows_per_slice = spans_rows ? output.dim(0) : 1;
    slices_per_row = output.rank() > 0 && output.dim(0) > 0 && !spans_rows ? slices / output.dim(0) : 1;
    row_bytes = output.rank() > 0 ? run.output_row_stride() * output.element_size() : 0;
  }

  int64_t outer;
  int64_t limit;
  int64_t picks;
  int64_t slices;
  int64_t slice_bytes;
  int64_t slices_per_row;  // Of the output, whose rows are row_bytes apart.
  int64_t row_bytes;
  int64_t rows_per_slice;
};

[[noreturn]] void RejectIndex(int64_t position, int64_t index, int64_t limit) {
  throw InvalidArgument("indices[", position, "] is ", index, ", but params has ", limit, " rows");
}

// `wrap` is added to a negative index. `move` copies one slice.
template <class Index, class Move>
void GatherSlices(const GatherLayout layout, int64_t wrap, const std::byte* params, const Index* indices,
                  std::byte* out, int64_t begin, int64_t end, const Move move) {
  int64_t table = begin == 0 ? 0 : begin / layout.picks;
  int64_t pick = begin - table * layout.picks;
  const int64_t row = begin == 0 ? 0 : begin / layout.slices_per_row;
  int64_t in_row = begin - row * layout.slices_per_row;
  out += row * layout.row_bytes + in_row * layout.slice_bytes;
  const int64_t row_gap = layout.row_bytes - layout.slices_per_row * layout.slice_bytes;
  for (int64_t left = end - begin; left > 0; ++table, pick = 0) {
    const std::byte* slices = params + table * layout.limit * layout.slice_bytes;
    const int64_t first = (table < layout.outer ? 0 : table / layout.outer * layout.picks) + pick;
    const int64_t count = std::min(left, layout.picks - pick);
    for (int64_t i = first; i < first + count; ++i) {
      const int64_t id = indices[i] + (indices[i] < 0 ? wrap : 0);
      if (static_cast<uint64_t>(id) >= static_cast<uint64_t>(layout.limit)) RejectIndex(i, indices[i], layout.limit);
      move(slices + id * layout.slice_bytes, out);
      out += layout.slice_bytes;
      if (row_gap != 0 && ++in_row == layout.slices_per_row) {
        in_row = 0;
        out += row_gap;
      }
    }
    left -= count;
  }
}

template <class Index>
void Gather(const GatherLayout& layout, int64_t wrap, const std::byte* params, const Index* indices, std::byte* out) {
  ParallelFor(layout.slices, 3 + static_cast<double>(layout.slice_bytes) / 8, [&](int64_t begin, int64_t end) {
    const auto gather = [&](const auto move) { GatherSlices(layout, wrap, params, indices, out, begin, end, move); };
    if (layout.rows_per_slice <= 1) {
      WithFixedMove(layout.slice_bytes, gather);
      return;
    }
    gather([&, width = layout.slice_bytes / layout.rows_per_slice](const std::byte* from, std::byte* to) {
      const bool is_dense = width == layout.row_bytes;
      CopyRows(from, width, to, layout.row_bytes, is_dense ? 1 : layout.rows_per_slice,
               is_dense ? layout.slice_bytes : width);
    });
  });
}

// With kWraps, a negative index counts from the end.
template <bool kWraps>
Kernel MakeGather(const KernelSetup& setup) {
  return [batch_dims = setup.attrs().Int("batch_dims")](RunContext& run) {
    if (run.Output(0).size() == 0) return;  // TensorFlow does not check the indices then either.
    const GatherLayout& layout = run.Memo([&] { return GatherLayout(run, batch_dims); });
    const int64_t wrap = kWraps ? layout.limit : 0;
    if (run.Input(1).dtype() == DataType::kInt32) {
      Gather(layout, wrap, run.Input(0).bytes(), run.Input<int32_t>(1).data(), run.Output(0).bytes());
    } else {
      Gather(layout, wrap, run.Input(0).bytes(), run.InputIndices(1).data(), run.Output(0).bytes());
    }
  };
}

void LowerGather(Rewriter& rw, const Node& node) {
  rw.Replace("GatherV2", {node.input(0), node.input(1), rw.Scalar(DataType::kInt32, 0)});
}

void GatherNdShape(ShapeContext& c) {
  const PartialShape params = c.InputOfMinRank(0, 1);
  const PartialShape indices = c.InputOfMinRank(1, 1);
  if (!params.has_rank() || !indices.back().known()) return;
  if (indices.back().value() > params.rank()) {
    throw InvalidArgument("each index has ", indices.back(), " coordinates, but params has the shape ", params);
  }
  const auto depth = static_cast<int>(indices.back().value());
  c.SetOutput(0, indices.Sub(0, indices.rank() - 1) + params.From(depth));
}

Kernel MakeGatherNd(const KernelSetup& setup) {
  return [bad = BadIndicesOf(setup.attrs())](RunContext& run) {
    const Tensor& params = run.Input(0);
    const Tensor& indices = run.Input(1);
    const auto depth = static_cast<int>(indices.shape().back());
    const int64_t count = indices.shape().Product(0, indices.rank() - 1);
    if (count > 0 && params.size() == 0) {
      throw InvalidArgument("there are ", count, " indices, but params is empty: it has the shape ", params.shape());
    }
    const Scratch<int64_t> slices = SliceNumbers(indices, count, params.shape(), depth, bad);
    if (bad == BadIndices::kIgnore) FillWith(kZeroElement.data(), run.Output(0));
    GatherRows(params.bytes(), slices, params.shape().ProductFrom(depth) * params.element_size(),
               run.Output(0).bytes());
  };
}

template <bool kWraps>
constexpr OpDef GatherAlongAxis(std::string_view name, std::string_view summary) {
  return {.name = name,
          .summary = summary,
          .signature = "(params: Tparams, indices: Tindices, axis: Taxis) -> (output: Tparams)",
          .attrs = "batch_dims: int = 0; Tparams: type; Tindices: {int16, int32, int64}; Taxis: {int32, int64}",
          .traits = Trait::kPure | Trait::kRowWise | Trait::kStridedOutput,
          .shape = GatherV2Shape,
          .kernel = MakeGather<kWraps>};
}

constexpr std::array kOps = {
    GatherAlongAxis<false>("GatherV2", "The slices of params at the indices along an axis."),
    GatherAlongAxis<true>("_GatherFromEnd", "GatherV2 in which a negative index counts from the end."),
    OpDef{.name = "Gather",
          .summary = "GatherV2 along axis 0.",
          .signature = "(params: Tparams, indices: Tindices) -> (output: Tparams)",
          .attrs = "validate_indices: bool = true; Tparams: type; Tindices: {int32, int64}",
          .traits = Trait::kPure,
          .shape = GatherShape,
          .lower = LowerGather},
    OpDef{.name = "GatherNd",
          .summary = "The elements or slices of params at tuples of coordinates.",
          .signature = "(params: Tparams, indices: Tindices) -> (output: Tparams)",
          .attrs = "Tparams: type; Tindices: {int16, int32, int64}; bad_indices_policy: string = ''",
          .traits = Trait::kPure,
          .shape = GatherNdShape,
          .kernel = MakeGatherNd},
};

}  // namespace

OpTable GatherOps() { return kOps; }

}  // namespace headrace
