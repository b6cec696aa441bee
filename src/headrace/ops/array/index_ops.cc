#include <algorithm>

#include "headrace/ops/op.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

void WhereShape(ShapeContext& c) {
  const PartialShape input = c.InputOfMinRank(0, 1);
  c.SetOutput(0, {Dim(), input.has_rank() ? Dim(input.rank()) : Dim()});
}

Tensor NonZero(const Tensor& numbers) {
  Tensor flags(DataType::kBool, numbers.shape());
  Dispatch(kNumbers + kNarrowFloats, StorageType(numbers.dtype()), [&]<class T>() {
    std::ranges::transform(numbers.values<T>(), flags.values<bool>().begin(),
                           [](Wide<T> number) { return number != Wide<T>(0); });
  });
  return flags;
}

constexpr int64_t kWordFlags = sizeof(uint64_t);

uint64_t WordAt(const uint8_t* flags) {
  uint64_t word = 0;
  std::memcpy(&word, flags, sizeof(word));
  return word;
}

int64_t CountSet(std::span<const uint8_t> flags) {
  constexpr uint64_t kOnes = 0x0101010101010101U;
  constexpr uint64_t kLowBits = 0x7F * kOnes;
  uint64_t count = 0;
  for (; flags.size() >= kWordFlags; flags = flags.subspan(kWordFlags)) {
    // Every byte that is not zero becomes 1, and the product sums the bytes into the top one.
    const uint64_t word = WordAt(flags.data());
    count += ((((word & kLowBits) + kLowBits) | word) >> 7 & kOnes) * kOnes >> 56;
  }
  return static_cast<int64_t>(count) + std::ssize(flags) - std::ranges::count(flags, 0);
}

// Writes the coordinates of the flags that are set until `out` is full. Every flag's are written, and those of the next
// overwrite them if it is not set, since a branch on the flags could not be predicted. kRank is 0 for any rank.
template <int kRank>
void WriteCoordinates(const uint8_t* flags, const Shape& shape, std::span<int64_t> out) {
  const int64_t rank = kRank > 0 ? kRank : shape.rank();
  const int64_t columns = shape.back();
  std::array<int64_t, kMaxRank> row{};
  int64_t* next = out.data();
  for (int64_t* const end = next + out.size(); next != end; flags += columns) {
    for (int64_t first = 0; first < columns; first += kWordFlags) {
      const int64_t last = std::min(columns, first + kWordFlags);
      if (last - first == kWordFlags && WordAt(flags + first) == 0) continue;
      for (int64_t column = first; column < last && next != end; ++column) {
        for (int axis = 0; axis < rank - 1; ++axis) next[axis] = row[axis];
        next[rank - 1] = column;
        next += rank & -int64_t{flags[column] != 0};
      }
    }
    for (int axis = shape.rank() - 2; axis >= 0 && ++row[axis] == shape[axis]; --axis) row[axis] = 0;
  }
}

void RunWhere(RunContext& run) {
  const Shape& shape = run.Input(0).shape();
  const Tensor mask = run.Input(0).dtype() == DataType::kBool ? run.Input(0).View(shape) : NonZero(run.Input(0));
  const std::span<const uint8_t> flags = mask.values<uint8_t>();
  const std::span<int64_t> out = run.AllocateOutput(0, {CountSet(flags), shape.rank()}).values<int64_t>();
  if (shape.rank() == 1) WriteCoordinates<1>(flags.data(), shape, out);
  if (shape.rank() == 2) WriteCoordinates<2>(flags.data(), shape, out);
  if (shape.rank() > 2) WriteCoordinates<0>(flags.data(), shape, out);
}

void InvertPermutationShape(ShapeContext& c) {
  c.SetOutput(0, c.InputOfRank(0, 1));
  c.MixesAlong(c.Input(0)[0]);
}

void RunInvertPermutation(RunContext& run) {
  const IndexView x = run.InputIndices(0);
  const Scratch<int64_t> inverse(x.size());
  std::ranges::fill(inverse, -1);
  for (int64_t i = 0; i < x.size(); ++i) {
    if (x[i] < 0 || x[i] >= x.size())
      throw InvalidArgument("x[", i, "] is ", x[i], ", but must be in [0, ", x.size(), ")");
    if (std::exchange(inverse[x[i]], i) >= 0) throw InvalidArgument(x[i], " is in the permutation twice");
  }
  StoreIndices(inverse, run.Output(0));
}

void UnravelIndexShape(ShapeContext& c) {
  const PartialShape indices = c.Input(0);
  if (indices.rank() > 1 || indices.num_elements().Is(0)) {
    throw InvalidArgument("the indices must be a scalar or a vector with elements, but have the shape ", indices);
  }
  c.SetOutput(0, c.InputOfRank(1, 1) + indices);
}

void RunUnravelIndex(RunContext& run) {
  const IndexView indices = run.InputIndices(0);
  const IndexView dims = run.InputIndices(1);
  int64_t total = 1;
  for (const int64_t size : dims) {
    if (size <= 0) throw InvalidArgument("dims is [", StrJoin(dims), "], but all must be positive");
    total = CheckedMul(total, size);
  }
  if (run.output_type(0) == DataType::kInt32 && total > INT32_MAX) {
    throw InvalidArgument("the product of dims, [", StrJoin(dims), "], does not fit int32");
  }
  const Scratch<int64_t> coordinates(run.Output(0).size());
  for (int64_t i = 0; i < indices.size(); ++i) {
    int64_t rest = indices[i];
    if (rest >= total) throw InvalidArgument("indices[", i, "] is ", rest, ", but dims has ", total, " elements");
    for (int64_t axis = dims.size(); axis-- > 0; rest /= dims[axis]) {
      coordinates[axis * indices.size() + i] = rest % dims[axis];
    }
  }
  StoreIndices(coordinates, run.Output(0));
}

void BroadcastArgsShape(ShapeContext& c) {
  const Dim a = c.InputOfRank(0, 1)[0];
  const Dim b = c.InputOfRank(1, 1)[0];
  c.SetOutput(0, {a.known() && b.known() ? Dim(std::max(a.value(), b.value())) : Dim()});
  const auto is_shape = [&](int i) {
    return c.TracksDims(i) && c.Input(i)[0].value() <= kMaxRank &&
           std::ranges::none_of(c.InputDims(i).value(), [](Dim size) { return size.known() && size.value() < 0; });
  };
  if (!is_shape(0) || !is_shape(1)) return;
  const PartialShape both = c.Broadcast(c.InputAsShape(0), c.InputAsShape(1));
  c.SetOutputDims(Dims(both.begin(), both.end()));
}

void RunBroadcastArgs(RunContext& run) {
  const IndexView a = run.InputIndices(0);
  const IndexView b = run.InputIndices(1);
  Ints both(run.Output(0).size(), 1);
  for (const IndexView* sizes : {&a, &b}) {
    int64_t* merged = both.end() - sizes->size();
    for (const int64_t size : *sizes) {
      if (*merged != 1 && size != 1 && size != *merged) {
        throw InvalidArgument("the shapes [", StrJoin(a, ","), "] and [", StrJoin(b, ","), "] do not broadcast");
      }
      if (size != 1) *merged = size;
      ++merged;
    }
  }
  StoreIndices(both, run.Output(0));
}

void ConcatOffsetShape(ShapeContext& c) {
  c.InputOfRank(0, 0);
  Dim rank;
  for (int i = 1; i < c.num_inputs(); ++i) rank = c.SameDim(rank, c.InputOfRank(i, 1)[0], "length of the shapes");
  c.SetOutputs({rank});
}

void RunConcatOffset(RunContext& run) {
  const IndexView first = run.InputIndices(1);
  const int axis = NormalizeAxis(run.Input(0).IntAt(0), static_cast<int>(first.size()));
  Ints offset(first.size(), 0);
  for (int i = 0; i < run.num_outputs(); ++i) {
    const IndexView shape = run.InputIndices(i + 1);
    for (int64_t k = 0; k < shape.size(); ++k) {
      if (k == axis || shape[k] == first[k]) continue;
      throw InvalidArgument("the shapes [", StrJoin(first, ","), "] and [", StrJoin(shape, ","),
                            "] must be the same apart from axis ", axis);
    }
    StoreIndices(offset, run.Output(i));
    offset[axis] = CheckedAdd(offset[axis], shape[axis]);
  }
}

// For each axis of the layout `of`, where the layout `in` has it.
Ints PlacesIn(const std::string& in, const std::string& of) {
  if ((of.size() != 4 && of.size() != 5) || !std::ranges::is_permutation(of, in)) {
    throw InvalidArgument("the formats ", Quote(of), " and ", Quote(in), " must be orders of the same 4 or 5 letters");
  }
  Ints places;
  for (const char letter : of) places.push_back(static_cast<int64_t>(in.find(letter)));
  return places;
}

Kernel MakeDataFormatDimMap(const KernelSetup& setup) {
  return [places = PlacesIn(setup.attrs().String("dst_format"), setup.attrs().String("src_format"))](RunContext& run) {
    const IndexView axes = run.InputIndices(0);
    const Scratch<int64_t> mapped(axes.size());
    std::ranges::transform(axes, mapped.begin(),
                           [&](int64_t axis) { return places[NormalizeAxis(axis, static_cast<int>(places.size()))]; });
    StoreIndices(mapped, run.Output(0));
  };
}

// The rows of x that make the result. x has a row for each axis of the layout, or for each spatial one.
Ints PermutedRows(const Attrs& attrs, int64_t rows) {
  const std::string& source = attrs.String("src_format");
  Ints places = PlacesIn(source, attrs.String("dst_format"));
  if (rows == std::ssize(places)) return places;
  const auto is_spatial = [&](int64_t place) {
    return std::string_view("DHW").find(source[place]) != std::string::npos;
  };
  Ints spatial;
  for (const int64_t place : places) {
    if (!is_spatial(place)) continue;
    spatial.push_back(std::ranges::count_if(places, [&](int64_t other) { return other < place && is_spatial(other); }));
  }
  if (rows != std::ssize(spatial) || rows != std::ssize(places) - 2) {
    throw InvalidArgument("x has ", rows, " rows, but must have one for each axis or each spatial axis of ",
                          Quote(source));
  }
  return spatial;
}

void DataFormatVecPermuteShape(ShapeContext& c) {
  const PartialShape x = c.InputOfMinRank(0, 1);
  if (x.rank() > 2 || (x.rank() == 2 && x[1].Differs(2))) {
    throw InvalidArgument("x must be a vector or have two columns, but has the shape ", x);
  }
  c.SetOutput(0, x);
}

Kernel MakeDataFormatVecPermute(const KernelSetup& setup) {
  return [attrs = setup.attrs()](RunContext& run) {
    const Tensor& x = run.Input(0);
    int64_t offset = 0;
    for (const int64_t row : run.Memo([&] { return PermutedRows(attrs, x.dim(0)); })) {
      run.Output(0).CopyFrom(x.Row(row), offset);
      offset += x.shape().ProductFrom(1);
    }
  };
}

constexpr std::string_view kFormatAttrs =
    "T: {int32, int64} = int32; src_format: string = 'NHWC'; dst_format: string = 'NCHW'";

constexpr std::array kOps = {
    OpDef{.name = "Where",
          .summary = "The coordinates of the elements that are true or not zero.",
          .signature = "(input: T) -> (index: int64)",
          .attrs = "T: {numbertype, bool} = bool",
          .traits = Trait::kPure,
          .shape = WhereShape,
          .kernel = Plain<RunWhere>},
    OpDef{.name = "InvertPermutation",
          .summary = "The permutation that undoes another.",
          .signature = "(x: T) -> (y: T)",
          .attrs = "T: {int32, int64} = int32",
          .traits = Trait::kPure,
          .shape = InvertPermutationShape,
          .kernel = Plain<RunInvertPermutation>},
    OpDef{.name = "UnravelIndex",
          .summary = "The coordinates in a shape of flat indices.",
          .signature = "(indices: Tidx, dims: Tidx) -> (output: Tidx)",
          .attrs = "Tidx: {int32, int64} = int32",
          .traits = Trait::kPure,
          .shape = UnravelIndexShape,
          .kernel = Plain<RunUnravelIndex>},
    OpDef{.name = "BroadcastArgs",
          .summary = "The shape that two shapes broadcast to.",
          .signature = "(s0: T, s1: T) -> (r0: T)",
          .attrs = "T: {int32, int64} = int32",
          .traits = Trait::kPure,
          .shape = BroadcastArgsShape,
          .kernel = Plain<RunBroadcastArgs>},
    OpDef{.name = "ConcatOffset",
          .summary = "Where tensors of these shapes start in their concatenation.",
          .signature = "(concat_dim: int32, shape: N*shape_type) -> (offset: N*shape_type)",
          .attrs = "N: int >= 2; shape_type: {int32, int64} = int32",
          .traits = Trait::kPure,
          .shape = ConcatOffsetShape,
          .kernel = Plain<RunConcatOffset>},
    OpDef{.name = "DataFormatDimMap",
          .summary = "Where axes of one layout are in another.",
          .signature = "(x: T) -> (y: T)",
          .attrs = kFormatAttrs,
          .traits = Trait::kPure,
          .shape = UnchangedShape,
          .kernel = MakeDataFormatDimMap},
    OpDef{.name = "DataFormatVecPermute",
          .summary = "Reorders sizes or paddings from one layout to another.",
          .signature = "(x: T) -> (y: T)",
          .attrs = kFormatAttrs,
          .traits = Trait::kPure,
          .shape = DataFormatVecPermuteShape,
          .kernel = MakeDataFormatVecPermute},
};

}  // namespace

OpTable IndexOps() { return kOps; }

}  // namespace headrace
