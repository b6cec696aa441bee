#include "headrace/ops/data/dataset_op.h"
#include "headrace/ops/data/slices.h"
#include "headrace/tensor/convert_element.h"

namespace headrace {
namespace {

// The elements are the inputs, as many at a time as there are components.
std::shared_ptr<Dataset> MakeList(const DatasetNode& node) {
  const auto width = static_cast<int>(node.spec().types.size());
  if (node.num_inputs() % width != 0) {
    throw InvalidArgument("cannot make elements of ", width, " components from ", node.num_inputs(), " tensors");
  }
  std::vector<Element> elements;
  for (int i = 0; i < node.num_inputs(); i += width) node.spec().Check(elements.emplace_back(node.Inputs(i, width)));
  return DatasetOf(node.spec(), std::move(elements));
}

// TensorFlow trusts the tensors of these sources over what their node declares.
ElementSpec SpecOf(const Element& tensors, int first_axis) {
  ElementSpec spec;
  for (const Tensor& tensor : tensors) {
    spec.types.push_back(tensor.dtype());
    spec.shapes.emplace_back(tensor.shape().From(first_axis));
  }
  return spec;
}

std::shared_ptr<Dataset> MakeSingle(const DatasetNode& node) {
  const Element element = node.Inputs(0, node.num_inputs());
  node.spec().Check(element);
  return DatasetOf(SpecOf(element, 0), {element});
}

void TensorSliceShape(ShapeContext& c) {
  Dim rows;
  for (int i = 0; i < c.num_inputs(); ++i) rows = ShapeContext::SameDim(rows, c.InputOfMinRank(i, 1)[0], "first axis");
  ScalarShape(c);
}

class TensorSliceDataset final : public Dataset {
 public:
  explicit TensorSliceDataset(const DatasetNode& node) : TensorSliceDataset(node.Inputs(0, node.num_inputs())) {
    node.spec().Check(spec());
  }

  int64_t Cardinality(const RunState& /*state*/, Effort /*effort*/) const override { return columns_[0].dim(0); }

  Element At(const RunState& state, int64_t index) const override {
    CheckIndex(state, index);
    Element element;
    for (const Tensor& column : columns_) element.push_back(column.Row(index));
    return element;
  }

 private:
  explicit TensorSliceDataset(Element columns) : Dataset(SpecOf(columns, 1)), columns_(std::move(columns)) {}

  IteratorPtr MakeIterator(const RunState& /*state*/) const override { return std::make_unique<Slices>(columns_); }

  Element columns_;
};

void SparseSliceShape(ShapeContext& c) {
  const PartialShape indices = c.InputOfRank(0, 2);
  ShapeContext::SameDim(indices[0], c.InputOfRank(1, 1)[0], "number of values");
  if (ShapeContext::SameDim(indices[1], c.InputOfRank(2, 1)[0], "rank").Is(0)) {
    throw InvalidArgument("cannot slice a sparse scalar");
  }
  ScalarShape(c);
}

// Each element is a row of a sparse tensor: its indices, values and shape.
class SparseSliceDataset final : public Dataset {
 public:
  explicit SparseSliceDataset(const DatasetNode& node)
      : Dataset({{DataType::kInt64, node.Input(1).dtype(), DataType::kInt64},
                 {{Dim(), node.Input(2).size() - 1}, {Dim()}, {node.Input(2).size() - 1}}}),
        indices_(node.Input(0)),
        values_(node.Input(1)),
        shape_(node.Input(2)) {
    const Shape checked(shape_.values<int64_t>());
    for (int64_t i = 0; i < values_.size(); ++i) {
      if (i > 0 && RowOf(i) < RowOf(i - 1)) {
        throw Unimplemented("the sparse tensor must be ordered by its first axis, but index ", i, " is not");
      }
      if (RowOf(i) < 0) throw InvalidArgument("index ", i, " is in row ", RowOf(i), ", which is negative");
    }
  }

  int64_t Cardinality(const RunState& /*state*/, Effort /*effort*/) const override { return shape_.IntAt(0); }

 private:
  int64_t RowOf(int64_t value) const { return indices_.values<int64_t>()[value * shape_.size()]; }

  IteratorPtr MakeIterator(const RunState& /*state*/) const override {
    return IteratorOf([this, row = int64_t{0}, end = int64_t{0}](const RunState& /*state*/, Element& element) mutable {
      if (row == shape_.IntAt(0)) return false;
      const int64_t begin = end;
      while (end < values_.size() && RowOf(end) == row) ++end;
      ++row;
      const int64_t rank = shape_.size() - 1;
      Tensor indices(DataType::kInt64, {end - begin, rank});
      for (int64_t i = begin; i < end; ++i) indices.CopyFrom(indices_.Row(i).Rows(1, rank + 1), (i - begin) * rank);
      element = {indices, values_.Rows(begin, end), shape_.Rows(1, rank + 1)};
      return true;
    });
  }

  Tensor indices_;
  Tensor values_;
  Tensor shape_;
};

class RangeDataset final : public Dataset {
 public:
  explicit RangeDataset(const DatasetNode& node) : Dataset(node.spec()), start_(node.Int(0)), step_(node.Int(2)) {
    if (step_ == 0) throw InvalidArgument("the step of a range may not be 0");
    const int64_t stop = node.Int(1);
    // Counting up to the largest number, or down to the lowest, is how a counter without end is written.
    is_endless_ = step_ > 0 ? stop == INT64_MAX : stop == INT64_MIN;
    if (step_ > 0 ? stop <= start_ : stop >= start_) return;
    const auto distance = [](int64_t a, int64_t b) {
      return static_cast<uint64_t>(std::max(a, b)) - static_cast<uint64_t>(std::min(a, b));
    };
    count_ = static_cast<int64_t>(std::min<uint64_t>((distance(start_, stop) - 1) / distance(step_, 0) + 1, INT64_MAX));
  }

  int64_t Cardinality(const RunState& /*state*/, Effort /*effort*/) const override {
    return is_endless_ ? kInfinite : count_;
  }

  Element At(const RunState& state, int64_t index) const override {
    CheckIndex(state, index);
    return {Numbers(index, 1).Row(0)};
  }

 private:
  class Iterator final : public BlockIterator {
   public:
    explicit Iterator(const RangeDataset& range) : range_(range) {}

   private:
    bool NextBlock(const RunState& /*state*/, int64_t wanted, Element& columns) override {
      constexpr int64_t kSmallestBlock = 256;
      const int64_t count = std::min(std::max(wanted, kSmallestBlock), range_.count_ - next_);
      if (count == 0) return false;
      columns = {range_.Numbers(std::exchange(next_, next_ + count), count)};
      return true;
    }

    const RangeDataset& range_;
    int64_t next_ = 0;
  };

  IteratorPtr MakeIterator(const RunState& /*state*/) const override { return std::make_unique<Iterator>(*this); }

  Tensor Numbers(int64_t first, int64_t count) const {
    Tensor numbers(spec().types[0], {count});
    Dispatch(kReals + kNarrowFloats, numbers.dtype(), [&]<class T>() {
      // The product may wrap where the sum does not.
      uint64_t value = static_cast<uint64_t>(start_) + static_cast<uint64_t>(first) * static_cast<uint64_t>(step_);
      for (T& number : numbers.values<T>()) {
        number = ConvertElement<T>(static_cast<int64_t>(std::exchange(value, value + static_cast<uint64_t>(step_))));
      }
    });
    return numbers;
  }

  int64_t start_;
  int64_t step_;
  int64_t count_ = 0;
  bool is_endless_ = false;
};

constexpr std::array kOps = {
    OpDef{.name = "TensorDataset",
          .summary = "A dataset of one element.",
          .signature = "(components: Toutput_types) -> (handle: variant)",
          .attrs = "T" HEADRACE_SPEC_ATTRS HEADRACE_METADATA_ATTR,
          .traits = kMakesDataset,
          .shape = ScalarShape,
          .kernel = MakesBy<MakeSingle>},
    OpDef{.name = "ListDataset",
          .summary = "A dataset of the given elements.",
          .signature = "(tensors: Tinput_types) -> (handle: variant)",
          .attrs = "Tinput_types: list(type) >= 1; " HEADRACE_SPEC_ATTRS HEADRACE_METADATA_ATTR,
          .traits = kMakesDataset,
          .shape = ScalarShape,
          .kernel = MakesBy<MakeList>},
    OpDef{.name = "TensorSliceDataset",
          .summary = "A dataset of the rows of some tensors.",
          .signature = "(components: Toutput_types) -> (handle: variant)",
          .attrs = "T" HEADRACE_SPEC_ATTRS "; is_files: bool = false" HEADRACE_METADATA_ATTR
                   "; replicate_on_split: bool = false",
          .traits = kMakesDataset,
          .shape = TensorSliceShape,
          .kernel = Makes<TensorSliceDataset>},
    OpDef{.name = "SparseTensorSliceDataset",
          .summary = "A dataset of the rows of a sparse tensor.",
          .signature = "(indices: int64, values: Tvalues, dense_shape: int64) -> (handle: variant)",
          .attrs = "Tvalues: type",
          .traits = kMakesDataset,
          .shape = SparseSliceShape,
          .kernel = Makes<SparseSliceDataset>},
    OpDef{.name = "RangeDataset",
          .summary = "A dataset of evenly spaced numbers.",
          .signature = "(start: int64, stop: int64, step: int64) -> (handle: variant)",
          .attrs = HEADRACE_SPEC_ATTRS HEADRACE_METADATA_ATTR "; replicate_on_split: bool = false",
          .traits = kMakesDataset,
          .shape = AllAreScalars,
          .kernel = Makes<RangeDataset>},
};

}  // namespace

OpTable SourceDatasetOps() { return kOps; }

}  // namespace headrace
