#include <cmath>

#include "headrace/ops/elementwise/elementwise_op.h"
#include "headrace/ops/reduction/reducer.h"

namespace headrace {
namespace {

using simd::Arithmetic;

// What a segment's sum is divided by.
enum class Divisor { kOne, kCount, kRootOfCount };

Dim NumSegments(ShapeContext& c, int input) {
  const Dim count = c.InputScalar(input);
  if (count.known() && count.value() < 0)
    throw InvalidArgument("num_segments is ", count, ", but must not be negative");
  return count;
}

void SortedShape(ShapeContext& c) {
  const PartialShape data = c.InputOfMinRank(0, 1);
  c.SameDim(data[0], c.InputOfRank(1, 1)[0], "number of rows and of segment ids");
  c.SetOutput(0, data.With(0, Dim()));
}

void SparseShape(ShapeContext& c) {
  c.SameDim(c.InputOfRank(1, 1)[0], c.InputOfRank(2, 1)[0], "number of indices and of segment ids");
  c.SetOutput(0, c.InputOfMinRank(0, 1).With(0, c.num_inputs() > 3 ? NumSegments(c, 3) : Dim()));
}

void UnsortedShape(ShapeContext& c) {
  const PartialShape ids = c.Input(1);
  const Dim count = NumSegments(c, 2);
  if (!ids.has_rank()) return;
  const PartialShape data = c.InputOfMinRank(0, ids.rank());
  c.SameShape(data.Sub(0, ids.rank()), ids, "the leading axes of data and of segment_ids");
  c.SetOutput(0, PartialShape{count} + data.From(ids.rank()));
}

// Returns one more than the last id.
int64_t CheckSorted(const IndexView& ids) {
  if (ids.size() == 0) return 0;
  if (ids[0] < 0) throw InvalidArgument("segment_ids[0] is ", ids[0], ", but must not be negative");
  const int64_t* drop = std::ranges::is_sorted_until(ids);
  if (drop != ids.end()) {
    throw InvalidArgument("segment_ids[", drop - ids.begin(), "] is ", drop[0], " after ", drop[-1],
                          ", but they must not decrease");
  }
  return CheckedAdd(ids[ids.size() - 1], 1);
}

// Segments whose ids are sorted, so that each is a run of rows, or of indices of rows.
class SortedSegments {
 public:
  SortedSegments(Arithmetic op, Divisor divisor, DataType type)
      : reducer_(op, type), empty_(op == Arithmetic::kMultiply ? op : Arithmetic::kAdd, type), divisor_(divisor) {}

  void Reduce(const Tensor& data, const IndexView* indices, const IndexView& ids, Tensor& out) const {
    if (out.size() == 0) return;
    const int64_t width = data.shape().ProductFrom(1);
    const int64_t row_bytes = width * data.element_size();
    const double rows_each = 1 + static_cast<double>(ids.size()) / static_cast<double>(out.dim(0));
    ParallelFor(out.dim(0), rows_each * (10 + static_cast<double>(width) / 2), [&](int64_t segment, int64_t end) {
      int64_t first = std::ranges::lower_bound(ids, segment) - ids.begin();
      while (segment < end) {
        std::byte* into = out.bytes() + segment * row_bytes;
        const int64_t next = first < ids.size() ? std::min(ids[first], end) : end;
        if (next > segment) {
          empty_.FillIdentity(into, (next - segment) * width);
          segment = next;
          continue;
        }
        int64_t count = 1;
        while (first + count < ids.size() && ids[first + count] == segment) ++count;
        if (indices != nullptr) {
          reducer_.PickedRows(data.bytes(), into, indices->span().subspan(first, count), width);
        } else {
          reducer_.Columns(data.bytes() + first * row_bytes, into, count, width, width);
        }
        if (divisor_ != Divisor::kOne && count > 1) {
          const auto size = static_cast<double>(count);
          DivideElements(out.dtype(), into, width, divisor_ == Divisor::kCount ? size : std::sqrt(size));
        }
        first += count;
        ++segment;
      }
    });
  }

 private:
  Reducer reducer_;
  Reducer empty_;  // Its identity fills a segment without rows, which is 0 for the extremes too.
  Divisor divisor_;
};

template <Arithmetic kOp, Divisor kDivisor = Divisor::kOne>
Kernel MakeSorted(const KernelSetup& setup) {
  return [segments = SortedSegments(kOp, kDivisor, setup.input_type(0))](RunContext& run) {
    const Tensor& data = run.Input(0);
    const IndexView ids = run.InputIndices(1);
    segments.Reduce(data, nullptr, ids, run.AllocateOutput(0, data.shape().With(0, CheckSorted(ids))));
  };
}

template <Divisor kDivisor>
Kernel MakeSparse(const KernelSetup& setup) {
  return [segments = SortedSegments(Arithmetic::kAdd, kDivisor, setup.input_type(0))](RunContext& run) {
    const Tensor& data = run.Input(0);
    const IndexView indices = run.InputIndices(1);
    const IndexView ids = run.InputIndices(2);
    const int64_t needed = CheckSorted(ids);
    Tensor& out = run.num_inputs() > 3 ? run.Output(0) : run.AllocateOutput(0, data.shape().With(0, needed));
    if (needed > out.dim(0))
      throw InvalidArgument("a segment id is ", needed - 1, ", but num_segments is ", out.dim(0));
    for (int64_t i = 0; i < indices.size(); ++i) {
      if (indices[i] < 0 || indices[i] >= data.dim(0)) {
        throw InvalidArgument("indices[", i, "] is ", indices[i], ", but data has ", data.dim(0), " rows");
      }
    }
    segments.Reduce(data, &indices, ids, out);
  };
}

template <Arithmetic kOp>
Kernel MakeUnsorted(const KernelSetup& setup) {
  return [reducer = Reducer(kOp, setup.input_type(0))](RunContext& run) {
    const IndexView ids = run.InputIndices(1);
    Tensor& out = run.Output(0);
    reducer.FillIdentity(out.bytes(), out.size(), true);
    if (run.Input(0).size() == 0) return;
    for (int64_t i = 0; i < ids.size(); ++i) {
      if (ids[i] >= out.dim(0))
        throw InvalidArgument("segment_ids[", i, "] is ", ids[i], ", but num_segments is ", out.dim(0));
    }
    reducer.Scatter(run.Input(0), ids.span(), out);
  };
}

// A segment without rows gets the last finite number of the narrow type, where float's would round to an infinity.
template <bool kLargest>
void LowerNarrowExtreme(Rewriter& rw, const Node& node) {
  const DataType type = node.output()->dtype;
  if (!IsNarrowFloat(type)) return;
  Value* wide = rw.Add(node.op->name, {CastTo(rw, node.input(0), DataType::kFloat), node.input(1), node.input(2)});
  const double highest = type == DataType::kHalf ? 0x1.FFCp15 : 0x1.FEp127;
  Value* bound = ScalarLike(rw, wide, kLargest ? -highest : highest);
  rw.Forward({CastTo(rw, rw.Add(kLargest ? "Maximum" : "Minimum", {wide, bound}), type)});
}

constexpr OpDef Sorted(std::string_view name, std::string_view summary, bool is_real,
                       Kernel (*kernel)(const KernelSetup&)) {
  return {
      .name = name,
      .summary = summary,
      .signature = "(data: T, segment_ids: Tindices) -> (output: T)",
      .attrs = is_real ? "T: {realnumbertype}; Tindices: {int32, int64}" : "T: {numbertype}; Tindices: {int32, int64}",
      .traits = Trait::kPure,
      .shape = SortedShape,
      .kernel = kernel,
      .lower = ComputeNarrowFloatsAsFloat};
}

constexpr std::string_view kOfNumbers =
    "T: {numbertype}; Tindices: {int32, int64}; Tnumsegments: {int32, int64} = int32";
constexpr std::string_view kOfReals =
    "T: {realnumbertype}; Tindices: {int32, int64}; Tnumsegments: {int32, int64} = int32";

template <Arithmetic kOp>
constexpr OpDef Unsorted(std::string_view name, std::string_view summary, std::string_view attrs) {
  constexpr bool kIsExtreme = kOp == Arithmetic::kMaximum || kOp == Arithmetic::kMinimum;
  return {.name = name,
          .summary = summary,
          .signature = "(data: T, segment_ids: Tindices, num_segments: Tnumsegments) -> (output: T)",
          .attrs = attrs,
          .traits = Trait::kPure,
          .shape = UnsortedShape,
          .kernel = MakeUnsorted<kOp>,
          .lower = kIsExtreme ? LowerNarrowExtreme < kOp == Arithmetic::kMaximum > : ComputeNarrowFloatsAsFloat};
}

template <Divisor kDivisor>
constexpr OpDef Sparse(std::string_view name, std::string_view summary, std::string_view attrs) {
  return {
      .name = name,
      .summary = summary,
      .signature = name.ends_with("WithNumSegments")
                       ? "(data: T, indices: Tidx, segment_ids: Tsegmentids, num_segments: Tnumsegments) -> (output: T)"
                       : "(data: T, indices: Tidx, segment_ids: Tsegmentids) -> (output: T)",
      .attrs = attrs,
      .traits = Trait::kPure,
      .shape = SparseShape,
      .kernel = MakeSparse<kDivisor>,
      .lower = ComputeNarrowFloatsAsFloat};
}

constexpr std::string_view kSparseFloats =
    "T: {bfloat16, half, float, double}; Tidx: {int32, int64} = int32; Tsegmentids: {int32, int64} = int32; "
    "sparse_gradient: bool = false";
constexpr std::string_view kCountedSparseFloats =
    "T: {bfloat16, half, float, double}; Tidx: {int32, int64} = int32; Tnumsegments: {int32, int64} = int32; "
    "Tsegmentids: {int32, int64} = int32; sparse_gradient: bool = false";

constexpr std::array kOps = {
    Sorted("SegmentSum", "The sum of each run of rows with one id.", false, MakeSorted<Arithmetic::kAdd>),
    Sorted("SegmentMean", "The mean of each run of rows with one id.", false,
           MakeSorted<Arithmetic::kAdd, Divisor::kCount>),
    Sorted("SegmentProd", "The product of each run of rows with one id.", false, MakeSorted<Arithmetic::kMultiply>),
    Sorted("SegmentMax", "The maximum of each run of rows with one id.", true, MakeSorted<Arithmetic::kMaximum>),
    Sorted("SegmentMin", "The minimum of each run of rows with one id.", true, MakeSorted<Arithmetic::kMinimum>),
    Unsorted<Arithmetic::kAdd>("SegmentSumV2", "SegmentSum into a given number of segments.", kOfNumbers),
    Unsorted<Arithmetic::kMultiply>("SegmentProdV2", "SegmentProd into a given number of segments.", kOfNumbers),
    Unsorted<Arithmetic::kMaximum>("SegmentMaxV2", "SegmentMax into a given number of segments.", kOfReals),
    Unsorted<Arithmetic::kMinimum>("SegmentMinV2", "SegmentMin into a given number of segments.", kOfReals),
    Unsorted<Arithmetic::kAdd>(
        "UnsortedSegmentSum", "The sum of the rows with each id.",
        "T: {numbertype}; Tindices: {int16, int32, int64}; Tnumsegments: {int32, int64} = int32"),
    Unsorted<Arithmetic::kMultiply>("UnsortedSegmentProd", "The product of the rows with each id.", kOfNumbers),
    Unsorted<Arithmetic::kMaximum>("UnsortedSegmentMax", "The maximum of the rows with each id.", kOfReals),
    Unsorted<Arithmetic::kMinimum>("UnsortedSegmentMin", "The minimum of the rows with each id.", kOfReals),
    Sparse<Divisor::kOne>("SparseSegmentSum", "SegmentSum of gathered rows.",
                          "T: {realnumbertype}; Tidx: {int32, int64} = int32; Tsegmentids: {int32, int64} = int32; "
                          "sparse_gradient: bool = false"),
    Sparse<Divisor::kCount>("SparseSegmentMean", "SegmentMean of gathered rows.", kSparseFloats),
    Sparse<Divisor::kRootOfCount>("SparseSegmentSqrtN", "SparseSegmentSum over the root of each segment's size.",
                                  kSparseFloats),
    Sparse<Divisor::kOne>("SparseSegmentSumWithNumSegments", "SparseSegmentSum into a given number of segments.",
                          "T: {realnumbertype}; Tidx: {int32, int64} = int32; Tnumsegments: {int32, int64} = int32; "
                          "Tsegmentids: {int32, int64} = int32; sparse_gradient: bool = false"),
    Sparse<Divisor::kCount>("SparseSegmentMeanWithNumSegments", "SparseSegmentMean into a given number of segments.",
                            kCountedSparseFloats),
    Sparse<Divisor::kRootOfCount>("SparseSegmentSqrtNWithNumSegments",
                                  "SparseSegmentSqrtN into a given number of segments.", kCountedSparseFloats),
};

}  // namespace

OpTable SegmentOps() { return kOps; }

}  // namespace headrace
