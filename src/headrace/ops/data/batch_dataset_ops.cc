#include "headrace/base/small_copy.h"
#include "headrace/ops/data/combinators.h"
#include "headrace/ops/data/dataset_op.h"
#include "headrace/ops/data/slices.h"
#include "headrace/ops/sparse/serialized_sparse.h"
#include "headrace/tensor/strided_copy.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

// What all ways of making one element of several share.
class Batching : public Transformation {
 public:
  Batching(ElementSpec spec, DatasetPtr input, int64_t size, bool drop_remainder)
      : Transformation(std::move(spec), std::move(input)), size_(size), drop_remainder_(drop_remainder) {}

  int64_t Cardinality(const RunState& state, Effort effort) const final {
    return FromInputCardinality(state, effort,
                                [&](int64_t count) { return drop_remainder_ ? count / size_ : CeilDiv(count, size_); });
  }

 protected:
  // The iterator that gives what `join` makes of each batch's elements.
  template <class Join>
  IteratorPtr Joining(const RunState& state, Join join) const {
    return IteratorOf([this, join, input = input_->Iterate(state)](const RunState& state, Element& batch) {
      const std::vector<Element> elements = input->NextFew(state, size_);
      if (elements.empty() || (drop_remainder_ && std::ssize(elements) < size_)) return false;
      batch = join(elements);
      return true;
    });
  }

  int64_t size_;
  bool drop_remainder_;
};

class BatchDataset final : public Batching {
 public:
  using Batching::Batching;

  Element At(const RunState& state, int64_t index) const override {
    CheckIndex(state, index);
    const int64_t count = std::min(size_, input_->Cardinality(state, Effort::kModerate) - index * size_);
    std::vector<Element> elements;
    for (int64_t i = 0; i < count; ++i) elements.push_back(input_->At(state, index * size_ + i));
    return Stack(elements);
  }

 private:
  IteratorPtr MakeIterator(const RunState& state) const override {
    return IteratorOf([this, input = input_->Iterate(state)](const RunState& state, Element& batch) {
      return input->NextBatch(state, size_, batch) && !(drop_remainder_ && batch.at(0).dim(0) < size_);
    });
  }
};

std::shared_ptr<Dataset> MakeBatch(const DatasetNode& node) {
  if (node.num_inputs() == 4) node.Tunable(1, 2, "num_parallel_calls");
  return Batched(node.spec(), node.Source(), node.AtLeast(1, 1, "batch_size"), node.num_inputs() > 2 && node.Bool(-1));
}

// The sizes in an int64 vector, where -1 leaves one open.
PartialShape OpenShape(const Tensor& sizes) {
  for (const int64_t size : sizes.values<int64_t>()) {
    if (size < -1) throw InvalidArgument("a size is ", size, ", but must be at least 0, or -1 to fit the elements");
  }
  return PartialShape::FromSizes(sizes.values<int64_t>());
}

// The shape that holds component `c` of every element: `wanted`, with its open sizes as large as they need be.
Shape Enclosing(const PartialShape& wanted, std::span<const Element> elements, size_t c) {
  Ints sizes;
  for (const Dim size : wanted) sizes.push_back(size.known() ? size.value() : 0);
  for (const Element& element : elements) {
    const Shape& shape = element[c].shape();
    if (shape.rank() != wanted.rank()) {
      throw InvalidArgument("component ", c, " has the shape ", shape, ", whose rank is not that of ", wanted);
    }
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (wanted[axis].known() && shape[axis] > sizes[axis]) {
        throw DataLoss("component ", c, " has the shape ", shape, ", which does not fit into ", wanted);
      }
      sizes[axis] = std::max(sizes[axis], shape[axis]);
    }
  }
  return Shape(sizes);
}

void PaddedBatchShape(ShapeContext& c) {
  const auto shapes = static_cast<int>(c.attrs().Int("N"));
  CheckScalars(c, 0, 2);
  for (int i = 0; i < shapes; ++i) c.InputOfRank(2 + i, 1);
  CheckScalars(c, 2 + shapes, c.num_inputs());
  ScalarShape(c);
}

class PaddedBatchDataset final : public Batching {
 public:
  explicit PaddedBatchDataset(const DatasetNode& node)
      : Batching(node.spec(), node.Source(), node.AtLeast(1, 1, "batch_size"),
                 node.attrs().Has("parallel_copy") && node.Bool(-1)),
        types_{node.spec().types, {}} {
    const auto count = static_cast<int>(node.attrs().Int("N"));
    if (count != std::ssize(input_->spec().types)) {
      throw InvalidArgument("there are ", count, " padded shapes for ", input_->spec().types.size(), " components");
    }
    types_.Check(input_->spec());
    for (int c = 0; c < count; ++c) shapes_.push_back(OpenShape(node.Input(2 + c)));
    paddings_ = node.Inputs(2 + count, count);
  }

 private:
  IteratorPtr MakeIterator(const RunState& state) const override {
    return Joining(state, [this](std::span<const Element> elements) {
      for (const Element& element : elements) types_.Check(element);
      Element batch;
      for (size_t c = 0; c < shapes_.size(); ++c) batch.push_back(Pad(elements, c));
      return batch;
    });
  }

  Tensor Pad(std::span<const Element> elements, size_t c) const {
    const Shape row = Enclosing(shapes_[c], elements, c);
    Tensor batch(paddings_[c].dtype(), Shape{std::ssize(elements)} + row);
    DispatchSize(batch.element_size(),
                 [&]<class T>() { Repeat(paddings_[c].scalar<T>(), batch.size(), batch.values<T>().data()); });
    const auto row_strides = StridesOf(row);
    std::vector<const Tensor*> sources = {&paddings_[c]};
    for (int64_t i = 0; i < std::ssize(elements); ++i) {
      const Tensor& part = *sources.emplace_back(&elements[i][c]);
      if (part.size() == 0) continue;
      const auto strides = StridesOf(part.shape());
      absl::InlinedVector<StridedCopy::Axis, kMaxRank> axes;
      for (int axis = 0; axis < row.rank(); ++axis) axes.push_back({part.dim(axis), strides[axis], row_strides[axis]});
      StridedCopy(axes, batch.element_size(), 0, i * row.num_elements()).Run(part.bytes(), batch.bytes());
    }
    batch.Keep(sources);
    return batch;
  }

  ElementSpec types_;
  std::vector<PartialShape> shapes_;
  Element paddings_;
};

// Each batch is a serialized sparse tensor with every number of its elements, zeros included.
class DenseToSparseBatchDataset final : public Batching {
 public:
  explicit DenseToSparseBatchDataset(const DatasetNode& node)
      : Batching(node.spec(), node.Source(), node.AtLeast(1, 1, "batch_size"), false),
        types_{input_->spec().types, {}},
        row_(OpenShape(node.Input(2))) {
    if (types_.types.size() != 1) throw InvalidArgument("elements must have one component, not ", types_.types.size());
  }

 private:
  IteratorPtr MakeIterator(const RunState& state) const override {
    return Joining(state, [this](std::span<const Element> elements) {
      for (const Element& element : elements) types_.Check(element);
      return Element{SerializeSparse(Gather(elements), DataType::kVariant)};
    });
  }

  SparseTensor Gather(std::span<const Element> elements) const {
    const Shape shape = Shape{std::ssize(elements)} + Enclosing(row_, elements, 0);
    std::vector<const Tensor*> parts;
    int64_t count = 0;
    for (const Element& element : elements) count += parts.emplace_back(element.data())->size();
    SparseTensor batch{Tensor(DataType::kInt64, {count, shape.rank()}), Tensor(types_.types[0], {count}),
                       Tensor::Vector(shape.dims())};
    int64_t* index = batch.indices.values<int64_t>().data();
    int64_t offset = 0;
    for (int64_t row = 0; row < std::ssize(parts); ++row) {
      const Tensor& part = *parts[row];
      batch.values.CopyFrom(part, std::exchange(offset, offset + part.size()));
      const auto strides = StridesOf(part.shape());
      for (int64_t i = 0; i < part.size(); ++i) {
        *index++ = row;
        for (int axis = 0; axis < part.rank(); ++axis) *index++ = i / strides[axis] % part.dim(axis);
      }
    }
    batch.values.Keep(parts);
    return batch;
  }

  ElementSpec types_;
  PartialShape row_;
};

// The rows of each element of its input.
class Unbatcher final : public BlockIterator {
 public:
  explicit Unbatcher(IteratorPtr input) : input_(std::move(input)) {}

 private:
  bool NextBlock(const RunState& state, int64_t /*wanted*/, Element& columns) override {
    return input_->Next(state, columns);
  }

  IteratorPtr input_;
};

class UnbatchDataset final : public Transformation {
 public:
  explicit UnbatchDataset(const DatasetNode& node) : Transformation(node) {}

  int64_t Cardinality(const RunState& state, Effort effort) const override {
    return FromInputCardinality(state, effort, [&](int64_t batches) {
      for (const PartialShape& shape : input_->spec().shapes) {
        if (shape.rank() > 0 && shape[0].known() && shape[0].value() > 0) return CheckedMul(batches, shape[0].value());
      }
      return kUnknown;
    });
  }

 private:
  IteratorPtr MakeIterator(const RunState& state) const override {
    return std::make_unique<Unbatcher>(input_->Iterate(state));
  }
};

template <int kVector>
void ScalarsButOneVector(ShapeContext& c) {
  for (int i = 0; i < c.num_inputs(); ++i) c.InputOfRank(i, i == kVector ? 1 : 0);
  ScalarShape(c);
}

// Cuts the rows of the input's batches into batches of other sizes, which it takes from a list in turn.
class RebatchDataset final : public Transformation {
 public:
  explicit RebatchDataset(const DatasetNode& node)
      : Transformation(node), sizes_(node.Input(1)), drop_remainder_(node.Bool(2)) {
    const std::span<const int64_t> sizes = std::as_const(sizes_).values<int64_t>();
    if (sizes.empty() || std::ranges::min(sizes) < 0 || std::ranges::max(sizes) == 0) {
      throw InvalidArgument("batch_sizes is [", StrJoin(sizes), "], but needs a positive size and no negative one");
    }
  }

 private:
  Element EmptyBatch() const {
    Element batch;
    for (size_t c = 0; c < spec().types.size(); ++c) {
      Ints sizes = {0};
      for (const Dim size : spec().shapes.at(c).From(1)) sizes.push_back(size.known() ? size.value() : 0);
      batch.emplace_back(spec().types[c], Shape(sizes));
    }
    return batch;
  }

  IteratorPtr MakeIterator(const RunState& state) const override {
    return IteratorOf([this, rows = std::make_unique<Unbatcher>(input_->Iterate(state)), turn = int64_t{0},
                       ended = false](const RunState& state, Element& batch) mutable {
      if (ended) return false;
      const int64_t size = sizes_.IntAt(std::exchange(turn, (turn + 1) % sizes_.size()));
      if (size == 0) {
        batch = EmptyBatch();
        return true;
      }
      const int64_t count = rows->NextBatch(state, size, batch) ? batch[0].dim(0) : 0;
      ended = count < size;
      return count > 0 && !(ended && drop_remainder_);
    });
  }

  Tensor sizes_;
  bool drop_remainder_;
};

constexpr OpDef kBatch = {
    .name = "BatchDatasetV2",
    .summary = "Stacks the elements of a dataset into batches.",
    .signature = "(input_dataset: variant, batch_size: int64, drop_remainder: bool) -> (handle: variant)",
    .attrs = "parallel_copy: bool = false; " HEADRACE_SPEC_ATTRS HEADRACE_METADATA_ATTR,
    .traits = kMakesDataset,
    .shape = AllAreScalars,
    .kernel = MakesBy<MakeBatch>};

constexpr OpDef kPaddedBatch = {
    .name = "PaddedBatchDatasetV2",
    .summary = "Pads the elements of a dataset to one shape, and stacks them into batches.",
    .signature =
        "(input_dataset: variant, batch_size: int64, padded_shapes: N*int64, padding_values: Toutput_types, "
        "drop_remainder: bool) -> (handle: variant)",
    .attrs = "parallel_copy: bool = false; T" HEADRACE_SPEC_ATTRS "; N: int >= 1" HEADRACE_METADATA_ATTR,
    .traits = kMakesDataset,
    .shape = PaddedBatchShape,
    .kernel = Makes<PaddedBatchDataset>};

constexpr OpDef kUnbatch = {.name = "UnbatchDataset",
                            .summary = "The rows of each element of a dataset.",
                            .signature = "(input_dataset: variant) -> (handle: variant)",
                            .attrs = HEADRACE_SPEC_ATTRS HEADRACE_METADATA_ATTR,
                            .traits = kMakesDataset,
                            .shape = AllAreScalars,
                            .kernel = Makes<UnbatchDataset>};

constexpr OpDef kDenseToSparse = {
    .name = "DenseToSparseBatchDataset",
    .summary = "Batches elements of different shapes into sparse tensors.",
    .signature = "(input_dataset: variant, batch_size: int64, row_shape: int64) -> (handle: variant)",
    .attrs = HEADRACE_SPEC_ATTRS,
    .traits = kMakesDataset,
    .shape = ScalarsButOneVector<2>,
    .kernel = Makes<DenseToSparseBatchDataset>};

constexpr std::array kOps = {
    kDenseToSparse,
    Version(kDenseToSparse, "ExperimentalDenseToSparseBatchDataset"),
    kBatch,
    Version(kBatch, "BatchDataset", HEADRACE_SPEC_ATTRS HEADRACE_METADATA_ATTR,
            "(input_dataset: variant, batch_size: int64) -> (handle: variant)"),
    Version(kBatch, "ParallelBatchDataset",
            "parallel_copy: bool = false; " HEADRACE_SPEC_ATTRS
            "; deterministic: string = 'default'" HEADRACE_METADATA_ATTR,
            "(input_dataset: variant, batch_size: int64, num_parallel_calls: int64, drop_remainder: bool) -> "
            "(handle: variant)"),
    kPaddedBatch,
    Version(kPaddedBatch, "PaddedBatchDataset", "T" HEADRACE_SPEC_ATTRS "; N: int >= 1" HEADRACE_METADATA_ATTR,
            "(input_dataset: variant, batch_size: int64, padded_shapes: N*int64, padding_values: Toutput_types) -> "
            "(handle: variant)"),
    kUnbatch,
    Earlier(kUnbatch, "ExperimentalUnbatchDataset"),
    OpDef{.name = "RebatchDatasetV2",
          .summary = "Cuts the batches of a dataset into batches of other sizes.",
          .signature = "(input_dataset: variant, batch_sizes: int64, drop_remainder: bool) -> (handle: variant)",
          .attrs = HEADRACE_SPEC_ATTRS,
          .traits = kMakesDataset,
          .shape = ScalarsButOneVector<1>,
          .kernel = Makes<RebatchDataset>},
};

}  // namespace

std::shared_ptr<Dataset> Batched(ElementSpec spec, DatasetPtr input, int64_t size, bool drop_remainder) {
  return std::make_shared<BatchDataset>(std::move(spec), std::move(input), size, drop_remainder);
}

OpTable BatchDatasetOps() { return kOps; }

}  // namespace headrace
