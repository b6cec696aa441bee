#include "headrace/ops/ragged/ragged_input.h"
#include "headrace/ops/ragged/ragged_variant.h"

namespace headrace {
namespace {

// The rows [begin, end) of the first level.
std::shared_ptr<Object> SliceRows(std::span<const RowSplits> levels, DataType splits_dtype, const Tensor& values,
                                  int64_t begin, int64_t end) {
  auto slice = std::make_shared<RaggedVariant>();
  for (const RowSplits& level : levels) {
    const RowSplits splits = RowSplits::OfLengths(end - begin, [&](std::span<int64_t> lengths) {
      for (int64_t row = begin; row < end; ++row) lengths[row - begin] = level.length(row);
    });
    slice->splits.push_back(splits.ToTensor(splits_dtype));
    begin = level[begin];
    end = level[end];
  }
  slice->values = values.Rows(begin, end);
  return slice;
}

void ToVariantShape(ShapeContext& c) {
  const int ragged_rank = c.num_inputs() - 1;
  if (!c.attrs().Bool("batched_input")) return ScalarShape(c);
  const PartialShape values = RaggedValues(c, ragged_rank);
  c.SetOutput(0, {ragged_rank > 0 ? c.InputOfRank(0, 1)[0] - 1 : values[0]});
}

Kernel MakeToVariant(const KernelSetup& setup) {
  return [batched = setup.attrs().Bool("batched_input"), dtype = setup.attrs().Type("Tsplits")](RunContext& run) {
    const int ragged_rank = run.num_inputs() - 1;
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): a copy is owned, and so are its slices.
    const Tensor values = run.Input(ragged_rank);
    Tensor& encoded = run.Output(0);
    if (ragged_rank == 0) {
      for (int64_t i = 0; i < encoded.size(); ++i) {
        auto dense = std::make_shared<RaggedVariant>();
        dense->values = batched ? values.Row(i) : values;
        encoded.SetObject(i, std::move(dense));
      }
      return;
    }
    if (std::ranges::any_of(run.inputs(), [](const Tensor* input) { return input->rank() == 0; })) {
      throw InvalidArgument("the splits and values of a ragged tensor must not be scalars");
    }
    const std::vector<RowSplits> levels = NestedSplits(run, ragged_rank, RowSplits::Cover::kSomeValues);
    if (!batched) return encoded.SetObject(0, SliceRows(levels, dtype, values, 0, levels[0].rows()));
    for (int64_t i = 0; i < encoded.size(); ++i) {
      encoded.SetObject(i, SliceRows(std::span(levels).subspan(1), dtype, values, levels[0][i], levels[0][i + 1]));
    }
  };
}

void FromVariantShape(ShapeContext& c) {
  c.SetOutputs({Dim()});
  c.SetOutput(c.num_outputs() - 1, {});
}

using Parts = std::span<const RaggedVariant* const>;

// Joins the values along their first axis, or along a new one. Parts with no values need not agree on a shape.
Tensor JoinValues(Parts parts, DataType dtype, bool stack) {
  if (parts.empty()) return {dtype, {0}};
  const auto filled = std::ranges::find_if(parts, [](const RaggedVariant* part) { return part->values.size() > 0; });
  const int first_axis = stack ? 0 : 1;
  const Shape row = (filled == parts.end() ? parts[0] : *filled)->values.shape().From(first_axis);
  std::vector<const Tensor*> sources;
  int64_t rows = 0;
  for (const RaggedVariant* part : parts) {
    const Tensor& values = *sources.emplace_back(&part->values);
    const int64_t count = stack ? 1 : values.dim(0);
    if (count > 0) ShapeContext::SameShape(row, values.shape().From(first_axis), "the ragged tensors' values");
    rows = CheckedAdd(rows, count);
  }
  Tensor joined(dtype, Shape{rows} + row);
  int64_t at = 0;
  for (const Tensor* source : sources) joined.CopyFrom(*source, std::exchange(at, at + source->size()));
  joined.Keep(sources);
  return joined;
}

// The splits of one level of all the parts, one after the other.
RowSplits JoinSplits(Parts parts, size_t level) {
  int64_t rows = 0;
  for (const RaggedVariant* part : parts) rows += part->rows(level);
  return RowSplits::OfLengths(rows, [&](std::span<int64_t> lengths) {
    auto length = lengths.begin();
    for (const RaggedVariant* part : parts) {
      const IndexView splits(part->splits[level]);
      for (int64_t row = 1; row < splits.size(); ++row) *length++ = splits[row] - splits[row - 1];
    }
  });
}

Kernel MakeFromVariant(const KernelSetup& setup) {
  return [given_rank = setup.attrs().Int("input_ragged_rank")](RunContext& run) {
    const Shape& batch = run.Input(0).shape();
    const int ragged_rank = run.num_outputs() - 1;
    const DataType dtype = run.output_type(ragged_rank);
    // Dense parts may be stacked into a dense result.
    const int part_rank = ragged_rank == 0 ? 0 : ragged_rank - batch.rank();
    if (part_rank < 0 || (given_rank != -1 && given_rank != part_rank)) {
      throw InvalidArgument("variants of the shape ", batch, " with input_ragged_rank ", given_rank,
                            " cannot give output_ragged_rank ", ragged_rank);
    }
    std::vector<const RaggedVariant*> parts;
    for (Object* object : run.Input<Object*>(0)) {
      const RaggedVariant& part = *parts.emplace_back(&ObjectCast<RaggedVariant>(object));
      if (std::ssize(part.splits) != part_rank || part.values.dtype() != dtype ||
          (ragged_rank > 0 && part.values.rank() == 0)) {
        throw InvalidArgument("variant ", parts.size() - 1, " has ragged rank ", part.splits.size(), " and values ",
                              part.values.dtype(), part.values.shape(), ", but must have ragged rank ", part_rank,
                              " and rows of ", dtype);
      }
    }
    int output = 0;
    const auto add_splits = [&](const RowSplits& splits) {
      if (output < ragged_rank) run.SetOutput(output, splits.ToTensor(run.output_type(output)));
      ++output;
    };
    for (int axis = 1; axis < batch.rank(); ++axis) add_splits(RowSplits::Uniform(batch.Product(0, axis), batch[axis]));
    if (batch.rank() > 0 && ragged_rank > 0) {
      add_splits(RowSplits::OfLengths(std::ssize(parts), [&](std::span<int64_t> lengths) {
        std::ranges::transform(parts, lengths.begin(), [](const RaggedVariant* part) { return part->rows(0); });
      }));
    }
    for (int level = 0; level < part_rank; ++level) add_splits(JoinSplits(parts, level));
    run.SetOutput(ragged_rank, batch.rank() == 0 ? parts[0]->values : JoinValues(parts, dtype, ragged_rank == 0));
  };
}

constexpr std::array kOps = {
    OpDef{.name = "RaggedTensorToVariant",
          .summary = "A ragged tensor, or each of its rows, as a variant.",
          .signature = "(rt_nested_splits: RAGGED_RANK*Tsplits, rt_dense_values: Tvalues) -> (encoded_ragged: variant)",
          .attrs = "RAGGED_RANK: int >= 0; Tvalues: type; Tsplits: {int32, int64} = int64; batched_input: bool",
          .traits = Trait::kPure,
          .shape = ToVariantShape,
          .kernel = MakeToVariant},
    OpDef{.name = "RaggedTensorFromVariant",
          .summary = "Stacks the ragged tensors that variants hold into one.",
          .signature = "(encoded_ragged: variant) -> (output_nested_splits: output_ragged_rank*Tsplits, "
                       "output_dense_values: Tvalues)",
          .attrs = "input_ragged_rank: int >= -1; output_ragged_rank: int >= 0; Tvalues: type; Tsplits: {int32, int64} "
                   "= int64",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .shape = FromVariantShape,
          .kernel = MakeFromVariant},
};

}  // namespace

OpTable RaggedVariantOps() { return kOps; }

}  // namespace headrace
