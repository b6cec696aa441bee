#include "headrace/tensor/tensor.h"

#include <cstring>
#include <utility>

#include "headrace/tensor/string_writer.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

// Strings that point into more places than this get one place of their own, or a loop would grow the list for ever.
constexpr size_t kMostStringOwners = 32;

}  // namespace

Tensor::Tensor(DataType dtype, const Shape& shape) : dtype_(dtype), shape_(shape) {
  if (SizeOf(dtype) == 0) throw Unimplemented("tensors of ", dtype, " are not supported");
  Allocate();
}

void Tensor::Allocate() {
  int64_t bytes = 0;
  if (__builtin_mul_overflow(size(), element_size(), &bytes)) bytes = INT64_MAX;
  buffer_ = Buffer(bytes);
  data_ = buffer_.data();
  if (HoldsPointers(dtype_)) std::memset(data_, 0, bytes);
}

Tensor Tensor::Zeros(DataType dtype, const Shape& shape) {
  Tensor tensor(dtype, shape);
  std::memset(tensor.data_, 0, tensor.byte_size());
  return tensor;
}

Tensor Tensor::OfObject(DataType dtype, std::shared_ptr<Object> object) {
  Tensor tensor(dtype, {});
  tensor.SetObject(0, std::move(object));
  return tensor;
}

Tensor::Tensor(const Tensor& other)
    : data_(other.data_), buffer_(other.buffer_), dtype_(other.dtype_), shape_(other.shape_) {
  if (borrowed() && valid()) *this = other.Clone();
}

Tensor Tensor::Clone() const {
  if (!valid()) return {};
  Tensor copy(dtype_, shape_);
  copy.CopyFrom(*this);
  // Strings that are taken from a borrowed tensor get bytes of their own.
  copy.Keep(Borrow(dtype_, shape_, data_));
  return copy;
}

int64_t Tensor::IntAt(int64_t i) const {
  return Dispatch(kIndexTypes + Types<int8_t, int16_t>() + kUnsignedIntegers, dtype_,
                  [&]<class T>() { return static_cast<int64_t>(reinterpret_cast<const T*>(data_)[i]); });
}

Tensor Tensor::View(const Shape& shape, int64_t offset) const {
  HEADRACE_CHECK(offset >= 0 && shape.num_elements() <= size() - offset);
  Tensor view = Borrow(dtype_, shape, data_ + offset * element_size());
  view.buffer_ = buffer_;
  return view;
}

Tensor Tensor::Rows(int64_t begin, int64_t end) const {
  HEADRACE_CHECK(rank() > 0);
  return View(shape_.With(0, end - begin), begin * shape_.ProductFrom(1));
}

Tensor Tensor::Row(int64_t index) const {
  HEADRACE_CHECK(rank() > 0);
  return View(shape_.From(1), index * shape_.ProductFrom(1));
}

Tensor Tensor::Bitcast(DataType dtype, const Shape& shape) const {
  Tensor view = Borrow(dtype, shape, data_);
  HEADRACE_CHECK(!HoldsPointers(dtype) && !HoldsPointers(dtype_) && view.byte_size() == byte_size());
  if (reinterpret_cast<uintptr_t>(data_) % std::min<int64_t>(view.element_size(), 8) != 0) return view.Clone();
  view.buffer_ = buffer_;
  return view;
}

void Tensor::CopyFrom(const Tensor& source, int64_t offset) {
  HEADRACE_CHECK(source.dtype_ == dtype_ && offset >= 0 && source.size() <= size() - offset);
  if (source.size() > 0) std::memmove(data_ + offset * element_size(), source.data_, source.byte_size());
}

void Tensor::SetObject(int64_t i, std::shared_ptr<Object> object) {
  HEADRACE_CHECK(HoldsObjects(dtype_));
  values<Object*>()[i] = object.get();
  Hold(std::move(object));
}

void Tensor::Hold(std::shared_ptr<const void> owner) {
  HEADRACE_CHECK(!borrowed());
  buffer_.owners().push_back(std::move(owner));
}

void Tensor::Keep(const Tensor& source) {
  const Tensor* only = &source;
  Keep(std::span(&only, 1));
}

void Tensor::Keep(std::span<const Tensor* const> sources) {
  if (!HoldsPointers(dtype_)) return;
  HEADRACE_CHECK(!borrowed());
  Buffer::Owners& owners = buffer_.owners();
  if (HoldsObjects(dtype_)) {
    Buffer::Owners objects;
    for (Object* object : values<Object*>()) {
      if (object != nullptr) objects.push_back(object->shared_from_this());
    }
    owners = std::move(objects);
    return;
  }
  for (const Tensor* source : sources) {
    if (source->dtype_ != DataType::kString || source->size() == 0) continue;
    if (source->borrowed() || owners.size() + source->buffer_.owners().size() > kMostStringOwners) {
      CopyStringBytes();
      return;
    }
    if (source->buffer_.data() == buffer_.data()) continue;
    for (const std::shared_ptr<const void>& owner : source->buffer_.owners()) {
      if (std::ranges::find(owners, owner) == owners.end()) owners.push_back(owner);
    }
  }
}

void Tensor::CopyStringBytes() {
  const Buffer::Owners previous = std::exchange(buffer_.owners(), {});
  const std::span<std::string_view> strings = values<std::string_view>();
  int64_t total = 0;
  for (const std::string_view text : strings) total += std::ssize(text);
  StringWriter writer(*this, total);
  for (int64_t i = 0; i < size(); ++i) writer.Set(i, strings[i]);
}

bool Identical(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  if (a.byte_size() == 0) return true;
  if (a.dtype() == DataType::kString) {
    return std::ranges::equal(a.values<std::string_view>(), b.values<std::string_view>());
  }
  return std::memcmp(a.bytes(), b.bytes(), a.byte_size()) == 0;
}

}  // namespace headrace
