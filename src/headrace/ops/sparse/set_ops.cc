#include <numeric>

#include "absl/strings/ascii.h"
#include "headrace/ops/op.h"
#include "headrace/ops/sparse/sparse_tensor.h"
#include "headrace/tensor/type_dispatch.h"

// Ops that take the last axis of a tensor as a set or a sequence. The other axes number the groups.
namespace headrace {
namespace {

// A number or a string in one of the sets.
struct Member {
  auto operator<=>(const Member&) const = default;

  int64_t group;
  int64_t number;
  std::string_view text;
};

struct Sets {
  Shape groups;
  std::vector<Member> members;  // Sorted and distinct.
};

Shape GroupShape(std::span<const int64_t> shape) { return Shape(shape.first(shape.size() - 1)); }

// `first` is the input of a dense tensor, or of a sparse one's indices.
Sets ReadSets(const RunContext& run, int first, bool sparse, bool validate) {
  const Tensor& values = run.Input(sparse ? first + 1 : first);
  const std::span<const int64_t> shape = sparse ? run.Input<int64_t>(first + 2) : values.shape().dims();
  Sets sets = {GroupShape(shape), std::vector<Member>(values.size())};
  if (sparse) {
    const SparseIndices indices(run.Input(first));
    indices.CheckBounds(shape);
    if (validate) indices.CheckOrder();
    for (int64_t i = 0; i < values.size(); ++i) sets.members[i].group = indices.Offset(i, sets.groups.dims());
  } else {
    for (int64_t i = 0; i < values.size(); ++i) sets.members[i].group = i / shape.back();
  }
  if (values.dtype() == DataType::kString) {
    for (int64_t i = 0; i < values.size(); ++i) sets.members[i].text = values.values<std::string_view>()[i];
  } else {
    const IndexView numbers(values);
    for (int64_t i = 0; i < values.size(); ++i) sets.members[i].number = numbers[i];
  }
  std::ranges::sort(sets.members);
  sets.members.erase(std::ranges::unique(sets.members).begin(), sets.members.end());
  return sets;
}

void WriteSets(RunContext& run, const Sets& sets) {
  const int64_t count = std::ssize(sets.members);
  const int rank = sets.groups.rank() + 1;
  int64_t* index = run.AllocateOutput(0, {count, rank}).values<int64_t>().data();
  int64_t largest = 0;
  for (int64_t i = 0, place = 0; i < count; ++i, index += rank) {
    int64_t group = sets.members[i].group;
    place = i > 0 && sets.members[i - 1].group == group ? place + 1 : 0;
    largest = std::max(largest, place + 1);
    index[rank - 1] = place;
    for (int axis = rank - 2; axis >= 0; group /= sets.groups[axis--]) index[axis] = group % sets.groups[axis];
  }
  Tensor& values = run.AllocateOutput(1, {count});
  if (values.dtype() == DataType::kString) {
    std::ranges::transform(sets.members, values.values<std::string_view>().begin(), &Member::text);
  } else {
    const Scratch<int64_t> numbers(count);
    std::ranges::transform(sets.members, numbers.begin(), &Member::number);
    StoreIndices(numbers, values);
  }
  run.SetOutput(2, Tensor::Vector((sets.groups + Shape{largest}).dims()));
}

Dim SetRank(ShapeContext& c, int first, bool sparse) {
  if (!sparse) return c.InputOfMinRank(first, 2).has_rank() ? Dim(c.Input(first).rank()) : Dim();
  const SparseDims dims = SparseInput(c, first, first + 1, first + 2);
  CheckMinRank(dims, 2);
  return dims.rank;
}

// Two, four or six inputs tell which operands are sparse.
bool IsFirstSparse(int num_inputs) { return num_inputs == 6; }
bool IsSecondSparse(int num_inputs) { return num_inputs >= 4; }
int SecondInput(int num_inputs) { return IsFirstSparse(num_inputs) ? 3 : 1; }

void SetOperationShape(ShapeContext& c) {
  const int n = c.num_inputs();
  const Dim rank = SetRank(c, 0, IsFirstSparse(n));
  SetSparseOutput(c, {Dim(), c.SameDim(rank, SetRank(c, SecondInput(n), IsSecondSparse(n)), "rank of both sets")});
}

Kernel MakeSetOperation(const KernelSetup& setup) {
  const std::string operation = absl::AsciiStrToLower(setup.attrs().String("set_operation"));
  if (operation != "a-b" && operation != "b-a" && operation != "intersection" && operation != "union") {
    throw InvalidArgument("set_operation is ", Quote(operation), ", but must be a-b, b-a, intersection or union");
  }
  return [operation, validate = setup.attrs().Bool("validate_indices"), n = setup.num_inputs()](RunContext& run) {
    Sets a = ReadSets(run, 0, IsFirstSparse(n), validate);
    Sets b = ReadSets(run, SecondInput(n), IsSecondSparse(n), validate);
    ShapeContext::SameShape(a.groups, b.groups, "both sets but for their last axis");
    if (operation == "b-a") std::swap(a, b);
    Sets result = {a.groups, {}};
    if (operation == "union") {
      std::ranges::set_union(a.members, b.members, std::back_inserter(result.members));
    } else if (operation == "intersection") {
      std::ranges::set_intersection(a.members, b.members, std::back_inserter(result.members));
    } else {
      std::ranges::set_difference(a.members, b.members, std::back_inserter(result.members));
    }
    WriteSets(run, result);
  };
}

void SetSizeShape(ShapeContext& c) {
  SetRank(c, 0, true);
  if (const PartialShape shape = c.InputAsShape(2); shape.has_rank()) c.SetOutput(0, shape.Sub(0, shape.rank() - 1));
}

Kernel MakeSetSize(const KernelSetup& setup) {
  return [validate = setup.attrs().Bool("validate_indices")](RunContext& run) {
    const std::span<int32_t> sizes = run.Output<int32_t>(0);
    std::ranges::fill(sizes, 0);
    const Sets sets = ReadSets(run, 0, true, validate);
    for (const Member& member : sets.members) ++sizes[member.group];
  };
}

void EditDistanceShape(ShapeContext& c) {
  c.SameDim(SetRank(c, 0, true), SetRank(c, 3, true), "rank of hypothesis and truth");
  const PartialShape a = c.InputAsShape(2);
  const PartialShape b = c.InputAsShape(5);
  if (!a.has_rank() || !b.has_rank()) return;
  PartialShape groups = PartialShape::OfRank(a.rank() - 1);
  for (int axis = 0; axis < groups.rank(); ++axis) {
    if (a[axis].known() && b[axis].known()) groups.Set(axis, std::max(a[axis].value(), b[axis].value()));
  }
  c.SetOutput(0, groups);
}

// Where the sequence of each group is among the values of the sparse input at `first`.
RowSplits Sequences(const RunContext& run, int first, const Shape& groups) {
  const SparseIndices indices(run.Input(first));
  indices.CheckBounds((groups + Shape{run.Input<int64_t>(first + 2).back()}).dims());
  const Scratch<int64_t> ids(indices.count());
  for (int64_t i = 0; i < indices.count(); ++i) ids[i] = indices.Offset(i, groups.dims());
  return RowSplits::OfRowIds(ids, 1, groups.num_elements());
}

template <class T>
int64_t Levenshtein(const std::byte* a_bytes, int64_t a_size, const std::byte* b_bytes, int64_t b_size) {
  const auto* a = reinterpret_cast<const T*>(a_bytes);
  const auto* b = reinterpret_cast<const T*>(b_bytes);
  const Scratch<int64_t> row(b_size + 1);
  std::iota(row.begin(), row.end(), 0);
  for (int64_t i = 0; i < a_size; ++i) {
    int64_t diagonal = row[0]++;
    for (int64_t j = 0; j < b_size; ++j) {
      const int64_t replaced = diagonal + (a[i] == b[j] ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min(replaced, std::min(row[j], diagonal) + 1);
    }
  }
  return row[b_size];
}

Kernel MakeEditDistance(const KernelSetup& setup) {
  constexpr auto kOwnEquality = kFloats + kComplexes + kStrings;
  const DataType dtype = setup.input_type(1);
  const auto levenshtein =
      kOwnEquality.Contains(dtype)
          ? Dispatch(kOwnEquality, dtype, []<class T>() { return &Levenshtein<T>; })
          : DispatchSize(SizeOf(dtype), []<class T>() { return &Levenshtein<std::array<char, sizeof(T)>>; });
  return [levenshtein, size = SizeOf(dtype), normalize = setup.attrs().Bool("normalize")](RunContext& run) {
    const RowSplits guesses = Sequences(run, 0, run.Output(0).shape());
    const RowSplits truths = Sequences(run, 3, run.Output(0).shape());
    const std::span<float> distances = run.Output<float>(0);
    ParallelFor(truths.rows(), 30 + 3 * guesses.MeanLength() * truths.MeanLength(), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const auto edits = static_cast<float>(levenshtein(run.Input(1).bytes() + guesses[i] * size, guesses.length(i),
                                                          run.Input(4).bytes() + truths[i] * size, truths.length(i)));
        distances[i] = normalize && edits > 0 ? edits / static_cast<float>(truths.length(i)) : edits;
      }
    });
  };
}

constexpr std::array kOps = {
    OpDef{.name = "DenseToDenseSetOperation",
          .summary = "The union, intersection or difference of the sets along the last axis of two dense tensors.",
          .signature = "(set1: T, set2: T) -> (result_indices: int64, result_values: T, result_shape: int64)",
          .attrs = "set_operation: string; validate_indices: bool = true; T: {int8, int16, int32, int64, uint8, "
                   "uint16, string}",
          .traits = Trait::kPure,
          .shape = SetOperationShape,
          .kernel = MakeSetOperation},
    OpDef{.name = "DenseToSparseSetOperation",
          .summary = "DenseToDenseSetOperation for a dense and a sparse tensor.",
          .signature = "(set1: T, set2_indices: int64, set2_values: T, set2_shape: int64) -> (result_indices: int64, "
                       "result_values: T, result_shape: int64)",
          .attrs = "set_operation: string; validate_indices: bool = true; T: {int8, int16, int32, int64, uint8, "
                   "uint16, string}",
          .traits = Trait::kPure,
          .shape = SetOperationShape,
          .kernel = MakeSetOperation},
    OpDef{.name = "SparseToSparseSetOperation",
          .summary = "DenseToDenseSetOperation for two sparse tensors.",
          .signature = "(set1_indices: int64, set1_values: T, set1_shape: int64, set2_indices: int64, set2_values: T, "
                       "set2_shape: int64) -> (result_indices: int64, result_values: T, result_shape: int64)",
          .attrs = "set_operation: string; validate_indices: bool = true; T: {int8, int16, int32, int64, uint8, "
                   "uint16, string}",
          .traits = Trait::kPure,
          .shape = SetOperationShape,
          .kernel = MakeSetOperation},
    OpDef{.name = "SetSize",
          .summary = "How many distinct values a sparse tensor has along its last axis.",
          .signature = "(set_indices: int64, set_values: T, set_shape: int64) -> (size: int32)",
          .attrs = "validate_indices: bool = true; T: {int8, int16, int32, int64, uint8, uint16, string}",
          .traits = Trait::kPure,
          .shape = SetSizeShape,
          .kernel = MakeSetSize},
    OpDef{.name = "EditDistance",
          .summary = "The Levenshtein distances between the sequences along the last axis of two sparse tensors.",
          .signature = "(hypothesis_indices: int64, hypothesis_values: T, hypothesis_shape: int64, truth_indices: "
                       "int64, truth_values: T, truth_shape: int64) -> (output: float)",
          .attrs = "normalize: bool = true; T: type",
          .traits = Trait::kPure,
          .shape = EditDistanceShape,
          .kernel = MakeEditDistance},
};

}  // namespace

OpTable SetOps() { return kOps; }

}  // namespace headrace
