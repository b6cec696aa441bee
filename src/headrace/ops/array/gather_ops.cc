#include "headrace/base/small_copy.h"
#include "headrace/graph/rewriter.h"
#include "headrace/ops/array/fill.h"
#include "headrace/ops/array/slice_indices.h"
#include "headrace/ops/op.h"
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

// With kWraps, a negative index counts from the end.
template <class Index, bool kWraps>
void GatherSlices(const GatherLayout layout, const std::byte* params, const Index* indices, std::byte* out,
                  int64_t begin, int64_t end) {
  int64_t table = begin == 0 ? 0 : begin / layout.picks;
  int64_t pick = begin - table * layout.picks;
  const int64_t row = begin == 0 ? 0 : begin / layout.slices_per_row;
  int64_t in_row = begin - row * layout.slices_per_row;
  out += row * layout.row_bytes;
  int64_t first_index = table == 0 ? 0 : table / layout.outer * layout.picks;
  for (int64_t slice = begin; slice < end; ++slice) {
    int64_t id = indices[first_index + pick];
    if (kWraps && id < 0) id += layout.limit;
    if (static_cast<uint64_t>(id) >= static_cast<uint64_t>(layout.limit)) {
      throw InvalidArgument("indices[", first_index + pick, "] is ", indices[first_index + pick], ", but params has ",
                            layout.limit, " rows");
    }
    const std::byte* from = params + (table * layout.limit + id) * layout.slice_bytes;
    if (layout.rows_per_slice > 1) {
      const int64_t width = layout.slice_bytes / layout.rows_per_slice;
      for (int64_t r = 0; r < layout.rows_per_slice; ++r)
        CopyBytes(from + r * width, out + r * layout.row_bytes, width);
    } else {
      CopyBytes(from, out + in_row * layout.slice_bytes, layout.slice_bytes);
    }
    if (++in_row == layout.slices_per_row) {
      in_row = 0;
      out += layout.row_bytes;
    }
    if (++pick == layout.picks && slice + 1 < end) {
      pick = 0;
      first_index = ++table / layout.outer * layout.picks;
    }
  }
}

template <bool kWraps>
Kernel MakeGather(const KernelSetup& setup) {
  return [batch_dims = setup.attrs().Int("batch_dims")](RunContext& run) {
    const GatherLayout& layout = run.Memo([&] { return GatherLayout(run, batch_dims); });
    const auto gather = [&](const auto* indices) {
      ParallelFor(layout.slices, 10 + static_cast<double>(layout.slice_bytes) / 8, [&](int64_t begin, int64_t end) {
        GatherSlices<std::remove_cvref_t<decltype(*indices)>, kWraps>(layout, run.Input(0).bytes(), indices,
                                                                      run.Output(0).bytes(), begin, end);
      });
    };
    if (run.Input(1).dtype() == DataType::kInt32) {
      gather(run.Input<int32_t>(1).data());
    } else {
      gather(run.InputIndices(1).data());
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
