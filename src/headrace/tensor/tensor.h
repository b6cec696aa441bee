#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

#include "headrace/base/error.h"
#include "headrace/tensor/buffer.h"
#include "headrace/tensor/data_type.h"
#include "headrace/tensor/object.h"
#include "headrace/tensor/shape.h"

namespace headrace {

// A dense row-major array. Copies share their elements, so write only to a tensor that you made or that is unique().
//
// A tensor is owned or borrowed. A borrowed one points at memory that someone else keeps alive: a caller's feed, or a
// run's arena. Copying it gives an owned tensor with elements of its own, so a copy is always safe to keep.
// Elements are aligned for their type and no further, and nothing may be read past the last one.
class HEADRACE_API Tensor {
 public:
  // No tensor at all: its dtype is kInvalid.
  Tensor() = default;
  // Numbers are uninitialised, strings empty and objects null.
  Tensor(DataType dtype, const Shape& shape);
  static Tensor Zeros(DataType dtype, const Shape& shape);
  static Tensor Borrow(DataType dtype, const Shape& shape, const void* data) {
    Tensor tensor;
    tensor.dtype_ = dtype;
    tensor.shape_ = shape;
    tensor.data_ = static_cast<std::byte*>(const_cast<void*>(data));
    return tensor;
  }

  // These copy the values, and the bytes of strings.
  template <class T>
  static Tensor Of(const Shape& shape, std::span<const T> values) {
    if (std::ssize(values) != shape.num_elements()) {
      throw InvalidArgument("got ", values.size(), " values for the shape ", shape);
    }
    return Borrow(kDataTypeOf<T>, shape, values.data()).Clone();
  }
  template <class T>
  static Tensor Vector(std::span<const T> values) {
    return Of<T>({std::ssize(values)}, values);
  }
  template <class T>
  static Tensor Scalar(T value) {
    return Of<T>({}, std::span(&value, 1));
  }
  // A resource or variant scalar.
  static Tensor OfObject(DataType dtype, std::shared_ptr<Object> object);

  Tensor(const Tensor& other);
  Tensor& operator=(const Tensor& other) { return *this = Tensor(other); }
  Tensor(Tensor&&) noexcept = default;
  Tensor& operator=(Tensor&&) noexcept = default;
  ~Tensor() = default;

  bool valid() const { return dtype_ != DataType::kInvalid; }
  DataType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int rank() const { return shape_.rank(); }
  int64_t dim(int axis) const { return shape_[axis]; }
  int64_t size() const { return shape_.num_elements(); }
  int64_t element_size() const { return SizeOf(dtype_); }
  int64_t byte_size() const { return size() * element_size(); }

  const std::byte* bytes() const { return data_; }
  std::byte* bytes() { return data_; }
  // T is the element type or another of its size.
  template <class T>
  std::span<const T> values() const {
    HEADRACE_CHECK(sizeof(T) == static_cast<size_t>(element_size()));
    return {reinterpret_cast<const T*>(data_), static_cast<size_t>(size())};
  }
  template <class T>
  std::span<T> values() {
    HEADRACE_CHECK(sizeof(T) == static_cast<size_t>(element_size()));
    return {reinterpret_cast<T*>(data_), static_cast<size_t>(size())};
  }
  // The only element. Throws if there is not exactly one.
  template <class T>
  T scalar() const {
    if (size() != 1) throw InvalidArgument("expected a scalar, but got the shape ", shape_);
    return values<T>()[0];
  }
  // Element i of a tensor of any integer type.
  int64_t IntAt(int64_t i) const;
  // The T that a resource or variant scalar holds. Throws if it holds anything else.
  template <class T>
  T& object() const {
    if (!HoldsObjects(dtype_)) throw InvalidArgument("expected ", T::kKind, ", but got a tensor of ", dtype_);
    return ObjectCast<T>(scalar<Object*>());
  }

  bool borrowed() const { return !buffer_; }
  // Whether nothing else shares the elements, so that they may be changed.
  bool unique() const { return buffer_.unique(); }
  // An owned tensor with elements, and string bytes, of its own.
  Tensor Clone() const;

  // The elements from `offset` on under another shape. They are shared, or borrowed if this tensor is borrowed.
  Tensor View(const Shape& shape, int64_t offset = 0) const;
  // The same for the rows [begin, end) of axis 0, and for one row without that axis.
  Tensor Rows(int64_t begin, int64_t end) const;
  Tensor Row(int64_t index) const;
  // The same bytes as another type. Neither type holds pointers.
  Tensor Bitcast(DataType dtype, const Shape& shape) const;
  // Copies the elements of `source` to `offset` and on. Follow it with Keep(source) if they are pointers.
  void CopyFrom(const Tensor& source, int64_t offset = 0);

  // Sets element i of a resource or variant tensor and keeps the object alive.
  void SetObject(int64_t i, std::shared_ptr<Object> object);
  // Keeps `owner` alive as long as the elements.
  void Hold(std::shared_ptr<const void> owner);
  // After strings or objects were moved here from `sources`, makes them outlive those tensors. Call it once, when
  // all elements are in place. It does nothing for numbers.
  void Keep(std::span<const Tensor* const> sources);
  void Keep(const Tensor& source);
  // Whether Keep, Hold, SetObject or a StringWriter has given the elements an owner.
  bool has_owners() const { return buffer_ && !buffer_.owners().empty(); }

  // For the executor, which fills the same slot on every run: these change where the elements are and keep the rest.
  void PointAt(const void* data) {
    buffer_ = Buffer();
    data_ = static_cast<std::byte*>(const_cast<void*>(data));
  }
  void ShareElementsOf(const Tensor& other) {
    buffer_ = other.buffer_;
    data_ = other.data_;
  }
  void Allocate();

 private:
  void CopyStringBytes();

  std::byte* data_ = nullptr;
  Buffer buffer_;
  DataType dtype_ = DataType::kInvalid;
  Shape shape_;
};

// Whether dtype, shape and elements are the same. Floats compare by their bits, and objects by identity.
HEADRACE_API bool Identical(const Tensor& a, const Tensor& b);

}  // namespace headrace
