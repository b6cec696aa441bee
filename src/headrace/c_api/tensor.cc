#include "headrace/c_api/tensor.h"

#include <algorithm>
#include <cstring>

#include "headrace/base/arithmetic.h"
#include "headrace/c_api/status.h"
#include "headrace/c_api/tstring.h"

using headrace::Buffer;
using headrace::DataType;
using headrace::Shape;
using headrace::Tensor;

namespace {

std::span<TF_TString> StringsOf(const TF_Tensor& tensor) {
  return {reinterpret_cast<TF_TString*>(tensor.strings.data()), static_cast<size_t>(tensor.tensor.size())};
}

int64_t ClientBytes(DataType dtype, const Shape& shape) {
  return headrace::CheckedMul(shape.num_elements(),
                              dtype == DataType::kString ? int64_t{sizeof(TF_TString)} : SizeOf(dtype));
}

}  // namespace

TF_Tensor::TF_Tensor(Tensor result) : tensor(std::move(result)) {
  if (tensor.dtype() != DataType::kString) {
    if (!tensor.unique()) tensor = tensor.Clone();
    return;
  }
  strings = Buffer(ClientBytes(tensor.dtype(), tensor.shape()));
  const std::span<const std::string_view> texts = std::as_const(tensor).values<std::string_view>();
  for (size_t i = 0; i < texts.size(); ++i) headrace::c_api::PointAt(StringsOf(*this)[i], texts[i]);
}

TF_Tensor::TF_Tensor(DataType dtype, const Shape& shape)
    : tensor(dtype == DataType::kString ? Tensor::Borrow(dtype, shape, nullptr) : Tensor(dtype, shape)) {
  if (dtype != DataType::kString) return;
  strings = Buffer(ClientBytes(dtype, shape));
  std::ranges::fill(StringsOf(*this), TF_TString{});
}

Tensor TF_Tensor::Lend(Buffer& views) const {
  if (!strings) return Tensor::Borrow(tensor.dtype(), tensor.shape(), tensor.bytes());
  views = Buffer(tensor.byte_size());
  std::ranges::transform(StringsOf(*this), reinterpret_cast<std::string_view*>(views.data()), headrace::c_api::ViewOf);
  return Tensor::Borrow(DataType::kString, tensor.shape(), views.data());
}

TF_Tensor* TF_AllocateTensor(TF_DataType type, const int64_t* dims, int num_dims, size_t length) {
  TF_Status status;
  TF_Tensor* tensor = nullptr;
  headrace::c_api::Guard(&status, [&] {
    const auto dtype = static_cast<DataType>(type);
    const Shape shape(std::span(dims, std::max(num_dims, 0)));
    if (!HoldsObjects(dtype) && static_cast<size_t>(ClientBytes(dtype, shape)) <= length)
      tensor = new TF_Tensor(dtype, shape);
  });
  return tensor;
}

void TF_DeleteTensor(TF_Tensor* tensor) { delete tensor; }
TF_DataType TF_TensorType(const TF_Tensor* tensor) { return static_cast<TF_DataType>(tensor->tensor.dtype()); }
int TF_NumDims(const TF_Tensor* tensor) { return tensor->tensor.rank(); }
int64_t TF_Dim(const TF_Tensor* tensor, int axis) {
  return axis >= 0 && axis < tensor->tensor.rank() ? tensor->tensor.dim(axis) : -1;
}

void* TF_TensorData(const TF_Tensor* tensor) {
  return tensor->strings ? tensor->strings.data() : const_cast<std::byte*>(tensor->tensor.bytes());
}

size_t TF_TensorByteSize(const TF_Tensor* tensor) {
  return ClientBytes(tensor->tensor.dtype(), tensor->tensor.shape());
}
