#include <algorithm>

#include "headrace/ops/array/key_index.h"
#include "headrace/ops/array/transpose.h"
#include "headrace/ops/op.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

// The slices of `input` along an axis at the positions.
void TakeAlong(const Tensor& input, int axis, std::span<const int32_t> positions, Tensor& output) {
  if (output.size() == 0) return;
  if (input.size() == input.dim(axis)) {
    DispatchSize(input.element_size(), [&]<class T>() {
      std::ranges::transform(positions, output.values<T>().begin(),
                             [from = input.values<T>()](int32_t at) { return from[at]; });
    });
    return;
  }
  const int64_t width = input.shape().ProductFrom(axis + 1) * input.element_size();
  for (int64_t i = 0; i < std::ssize(positions); ++i) {
    CopyRows(input.bytes() + positions[i] * width, input.dim(axis) * width, output.bytes() + i * width,
             output.dim(axis) * width, input.shape().Product(0, axis), width);
  }
}

void StoreInts(std::span<const int32_t> values, Tensor& into) {
  Dispatch(kIndexTypes, into.dtype(), [&]<class T>() { std::ranges::copy(values, into.values<T>().begin()); });
}

// Numbers the distinct elements in the order in which they first appear, and returns how many there are.
int32_t NumberElements(const Tensor& x, int32_t* ids) {
  if (x.dtype() == DataType::kString) return KeyIndex<std::string_view>(x.values<std::string_view>(), ids).size();
  return KeyIndex<uint64_t>(KeysOf(x), ids).size();
}

// The same for the slices along an axis, which are equal if the numbers of their elements are.
int32_t NumberSlices(const Tensor& x, int axis, int32_t* ids) {
  const int64_t count = x.dim(axis);
  if (x.size() == count) return NumberElements(x, ids);
  Tensor elements(DataType::kInt32, {x.shape().Product(0, axis), count, x.shape().ProductFrom(axis + 1)});
  NumberElements(x, elements.values<int32_t>().data());
  const Tensor slices = Transpose(elements, std::array<int64_t, 3>{1, 0, 2});
  const int64_t width = slices.byte_size() / count;
  const Scratch<std::string_view> keys(count);
  for (int64_t i = 0; i < count; ++i) {
    keys[i] = {reinterpret_cast<const char*>(slices.bytes()) + i * width, static_cast<size_t>(width)};
  }
  return KeyIndex<std::string_view>(keys, ids).size();
}

// The V2 ops have a vector of one axis or of none. Without an axis the input is a vector.
void UniqueShape(ShapeContext& c) {
  const Dim axes = c.num_inputs() > 1 ? c.InputOfRank(1, 1)[0] : 0;
  if (axes.known() && axes.value() > 1) throw InvalidArgument("there are ", axes, " axes, but the most is one");
  const PartialShape x = axes.Is(0) ? c.InputOfRank(0, 1) : c.InputOfMinRank(0, 1);
  const Dim given = axes.Is(0) ? 0 : (axes.Is(1) ? c.InputScalar(1) : Dim());
  c.SetOutputs({Dim()});
  if (!x.has_rank() || !given.known()) {
    c.SetOutput(0, {});
    return;
  }
  const int axis = NormalizeAxis(given.value(), x.rank());
  c.SetOutput(0, x.With(axis, Dim()));
  c.SetOutput(1, {x[axis]});
}

void RunUnique(RunContext& run) {
  const Tensor& x = run.Input(0);
  const int axis = run.num_inputs() > 1 && run.Input(1).size() > 0 ? NormalizeAxis(run.Input(1).IntAt(0), x.rank()) : 0;
  const Scratch<int32_t> ids(x.dim(axis));
  const int32_t distinct = NumberSlices(x, axis, ids.data());
  StoreInts(ids, run.Output(1));

  const Scratch<int32_t> by_id(distinct);
  for (auto i = static_cast<int32_t>(ids.size()); i-- > 0;) by_id[ids[i]] = i;
  TakeAlong(x, axis, by_id, run.AllocateOutput(0, x.shape().With(axis, distinct)));
  if (run.num_outputs() < 3) return;
  std::ranges::fill(by_id, 0);
  for (const int32_t id : ids) ++by_id[id];
  StoreInts(by_id, run.AllocateOutput(2, {distinct}));
}

void ListDiffShape(ShapeContext& c) {
  c.InputOfRank(0, 1);
  c.InputOfRank(1, 1);
  c.SetOutputs({Dim()});
}

// Writes the positions of the keys of x that y lacks, and returns how many there are.
template <class Key>
int32_t FindMissing(std::span<const Key> x, std::span<const Key> y, int32_t* positions) {
  KeyIndex<Key>(y, Scratch<int32_t>(std::ssize(y)).data()).Find(x, positions);
  int32_t count = 0;
  for (int32_t i = 0; i < std::ssize(x); ++i) {
    const bool is_missing = positions[i] == KeyIndex<Key>::kAbsent;
    positions[count] = i;
    count += is_missing ? 1 : 0;
  }
  return count;
}

void RunListDiff(RunContext& run) {
  const Tensor& x = run.Input(0);
  const Tensor& y = run.Input(1);
  if (x.size() >= INT32_MAX) throw InvalidArgument("x has ", x.size(), " elements, but their number must fit int32");
  const Scratch<int32_t> positions(x.size());
  const int32_t count = x.dtype() == DataType::kString
                            ? FindMissing(x.values<std::string_view>(), y.values<std::string_view>(), positions.data())
                            : FindMissing<uint64_t>(KeysOf(x), KeysOf(y, x.size()), positions.data());
  const std::span<const int32_t> missing(positions.data(), count);
  TakeAlong(x, 0, missing, run.AllocateOutput(0, {count}));
  StoreInts(missing, run.AllocateOutput(1, {count}));
}

constexpr std::string_view kAttrs = "T: type; out_idx: {int32, int64} = int32";
constexpr std::string_view kAxisAttrs = "T: type; Taxis: {int32, int64} = int64; out_idx: {int32, int64} = int32";

constexpr OpDef Unique(std::string_view name, std::string_view summary, std::string_view signature,
                       std::string_view attrs) {
  return {.name = name,
          .summary = summary,
          .signature = signature,
          .attrs = attrs,
          .traits = Trait::kPure,
          .shape = UniqueShape,
          .kernel = Plain<RunUnique>};
}

constexpr std::array kOps = {
    Unique("Unique", "The distinct elements in the order in which they first appear, and which of them each one is.",
           "(x: T) -> (y: T, idx: out_idx)", kAttrs),
    Unique("UniqueV2", "Unique of the slices along an axis.", "(x: T, axis: Taxis) -> (y: T, idx: out_idx)",
           kAxisAttrs),
    Unique("UniqueWithCounts", "Unique, and how often each element appears.",
           "(x: T) -> (y: T, idx: out_idx, count: out_idx)", kAttrs),
    Unique("UniqueWithCountsV2", "UniqueWithCounts of the slices along an axis.",
           "(x: T, axis: Taxis) -> (y: T, idx: out_idx, count: out_idx)", kAxisAttrs),
    OpDef{.name = "ListDiff",
          .summary = "The elements of x that y lacks, and their positions.",
          .signature = "(x: T, y: T) -> (out: T, idx: out_idx)",
          .attrs = kAttrs,
          .traits = Trait::kPure,
          .shape = ListDiffShape,
          .kernel = Plain<RunListDiff>},
};

}  // namespace

OpTable UniqueOps() { return kOps; }

}  // namespace headrace
