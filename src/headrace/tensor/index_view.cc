#include "headrace/tensor/index_view.h"

#include "headrace/tensor/type_dispatch.h"

namespace headrace {

IndexView::IndexView(const Tensor& tensor)
    : data_(reinterpret_cast<const int64_t*>(tensor.bytes())), size_(tensor.size()) {
  if (tensor.dtype() == DataType::kInt64) return;
  int64_t* wide = few_.data();
  if (size_ > std::ssize(few_)) {
    many_ = Buffer(size_ * SizeOf(DataType::kInt64));
    wide = reinterpret_cast<int64_t*>(many_.data());
  }
  data_ = wide;
  Dispatch(Types<int32_t, int16_t, int8_t>() + kUnsignedIntegers, tensor.dtype(),
           [&]<class T>() { std::ranges::copy(tensor.values<T>(), wide); });
}

void StoreIndices(std::span<const int64_t> values, Tensor& into) {
  HEADRACE_CHECK(std::ssize(values) == into.size());
  Dispatch(kIntegers, into.dtype(), [&]<class T>() {
    std::ranges::transform(values, into.values<T>().begin(), [](int64_t value) { return static_cast<T>(value); });
  });
}

}  // namespace headrace
