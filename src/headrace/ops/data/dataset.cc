#include "headrace/ops/data/dataset.h"

namespace headrace {
namespace {

void CheckCount(size_t wanted, size_t count) {
  if (count != wanted) throw InvalidArgument("expected ", wanted, " components, but got ", count);
}

void CheckComponent(const ElementSpec& spec, size_t i, DataType type, const PartialShape& shape) {
  if (type != spec.types[i]) throw InvalidArgument("component ", i, " must be ", spec.types[i], ", but is ", type);
  if (i < spec.shapes.size() && !spec.shapes[i].Admits(shape)) {
    throw InvalidArgument("component ", i, " must have the shape ", spec.shapes[i], ", but has ", shape);
  }
}

}  // namespace

void ElementSpec::Check(const Element& element) const {
  CheckCount(types.size(), element.size());
  for (size_t i = 0; i < types.size(); ++i) CheckComponent(*this, i, element[i].dtype(), element[i].shape());
}

void ElementSpec::Check(const ElementSpec& other) const {
  CheckCount(types.size(), other.types.size());
  for (size_t i = 0; i < types.size(); ++i) {
    CheckComponent(*this, i, other.types[i], i < other.shapes.size() ? other.shapes[i] : PartialShape());
  }
}

std::vector<Element> DatasetIterator::NextFew(const RunState& state, int64_t count) {
  std::vector<Element> elements;
  for (Element element; std::ssize(elements) < count && Next(state, element);) {
    elements.push_back(std::exchange(element, {}));
  }
  return elements;
}

bool DatasetIterator::NextBatch(const RunState& state, int64_t count, Element& batch) {
  const std::vector<Element> elements = NextFew(state, count);
  if (elements.empty()) return false;
  batch = Stack(elements);
  return true;
}

bool DatasetIterator::Skip(const RunState& state, int64_t count) {
  for (Element element; count > 0; --count) {
    if (!Next(state, element)) return false;
  }
  return true;
}

IteratorPtr Dataset::Iterate(const RunState& state) const {
  IteratorPtr iterator = MakeIterator(state);
  // A dataset may hand out the iterator of an input, which then needs nothing else.
  if (!iterator->dataset_) iterator->dataset_ = shared_from_this();
  return iterator;
}

int64_t Dataset::Cardinality(const RunState& /*state*/, Effort /*effort*/) const { return kUnknown; }

void Dataset::CheckIndex(const RunState& state, int64_t index) const {
  const int64_t count = Cardinality(state, Effort::kModerate);
  if (count < 0) {
    throw FailedPrecondition("a dataset of ", count == kInfinite ? "infinite" : "unknown",
                             " size has no random access");
  }
  if (index < 0 || index >= count) throw OutOfRange("the index is ", index, ", but there are ", count, " elements");
}

Element Dataset::At(const RunState& /*state*/, int64_t /*index*/) const {
  throw Unimplemented("this kind of dataset has no random access");
}

DatasetPtr DatasetIn(const Tensor& tensor) {
  if (tensor.rank() != 0) throw InvalidArgument("a dataset is a scalar, but got the shape ", tensor.shape());
  const Dataset& dataset = tensor.object<Dataset>();
  return {dataset.shared_from_this(), &dataset};
}

Tensor TensorOf(const DatasetPtr& dataset) {
  return Tensor::OfObject(DataType::kVariant, std::const_pointer_cast<Dataset>(dataset));
}

Element Stack(std::span<const Element> elements) {
  const Element& first = elements.front();
  for (const Element& element : elements) CheckCount(first.size(), element.size());
  if (first.empty()) throw InvalidArgument("cannot batch elements that have no components");
  Element batch;
  std::vector<const Tensor*> parts(elements.size());
  for (size_t c = 0; c < first.size(); ++c) {
    Tensor& stacked = batch.emplace_back(first[c].dtype(), Shape{std::ssize(elements)} + first[c].shape());
    for (int64_t i = 0; i < std::ssize(elements); ++i) {
      const Tensor& part = elements[i][c];
      if (part.dtype() != first[c].dtype() || part.shape() != first[c].shape()) {
        throw InvalidArgument("cannot batch component ", c, ": it is ", first[c].dtype(), first[c].shape(),
                              " in the first element, but ", part.dtype(), part.shape(), " in element ", i);
      }
      stacked.CopyFrom(part, i * part.size());
      parts[i] = &part;
    }
    stacked.Keep(parts);
  }
  return batch;
}

}  // namespace headrace
