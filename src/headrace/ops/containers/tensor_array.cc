#include "headrace/ops/containers/tensor_array.h"

#include <utility>

#include "headrace/ops/containers/elements.h"

namespace headrace {

TensorArray::Options::Options(const Attrs& attrs)
    : dtype(attrs.Type("dtype")),
      element_shape(attrs.ShapeOf("element_shape")),
      grows(attrs.Bool("dynamic_size")),
      clears_after_read(attrs.Bool("clear_after_read")),
      has_identical_shapes(attrs.Has("identical_element_shapes") && attrs.Bool("identical_element_shapes")) {}

TensorArray::TensorArray(const Options& options, int64_t size) : options_(options) {
  CheckElementCount(size, sizeof(Element));
  elements_.resize(size);
}

void TensorArray::CheckOpen() const {
  if (is_closed_) throw InvalidArgument("the tensor array is closed");
}

TensorArray::Element& TensorArray::At(int64_t index) {
  CheckOpen();
  if (index >= 0 && index < std::ssize(elements_)) return elements_[index];
  throw InvalidArgument("the index is ", index, ", but the tensor array has ", elements_.size(), " elements");
}

int64_t TensorArray::size() const {
  const Lock lock(mutex_);
  CheckOpen();
  return std::ssize(elements_);
}

void TensorArray::Expect(DataType dtype, const PartialShape& element_shape) {
  CheckElementType(options_.dtype, dtype);
  if (!element_shape.has_rank()) return;
  const Lock lock(mutex_);
  options_.element_shape = ShapeContext::SameShape(options_.element_shape, element_shape, "the array's elements");
}

void TensorArray::Write(int64_t index, Tensor value) {
  const Lock lock(mutex_);
  if (options_.grows && index >= std::ssize(elements_)) {
    CheckElementCount(index + 1, sizeof(Element));
    elements_.resize(index + 1);
  }
  Element& element = At(index);
  CheckElementType(options_.dtype, value.dtype());
  CheckElementShape(options_.element_shape, value.shape());
  if (element.is_used) throw InvalidArgument("element ", index, " cannot be written: it was written or read before");
  if (options_.has_identical_shapes) options_.element_shape = value.shape();
  element = {std::move(value), true};
}

Tensor TensorArray::Read(int64_t index) {
  const Lock lock(mutex_);
  Element& element = At(index);
  if (!element.value.valid()) {
    if (element.is_used) {
      throw InvalidArgument("element ", index, " was cleared by an earlier read; clear_after_read = false keeps it");
    }
    element = {Tensor::Zeros(options_.dtype, ShapeOfUnsetElement(options_.element_shape)), true};
  }
  return options_.clears_after_read ? std::exchange(element.value, Tensor()) : element.value;
}

void TensorArray::Close() {
  std::vector<Element> released;  // Their destructors run after the lock is gone.
  const Lock lock(mutex_);
  released.swap(elements_);
  is_closed_ = true;
}

}  // namespace headrace
