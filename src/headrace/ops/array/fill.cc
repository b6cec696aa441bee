#include "headrace/ops/array/fill.h"

#include <algorithm>

#include "headrace/base/parallel.h"
#include "headrace/base/small_copy.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {

void FillWith(const std::byte* value, Tensor& tensor) {
  const int64_t size = tensor.element_size();
  const bool is_one_byte = std::all_of(value, value + size, [&](std::byte byte) { return byte == *value; });
  ParallelFor(tensor.size(), static_cast<double>(size) / 16, [&](int64_t begin, int64_t end) {
    std::byte* to = tensor.bytes() + begin * size;
    if (is_one_byte) {
      std::memset(to, static_cast<int>(*value), (end - begin) * size);
    } else {
      DispatchSize(
          size, [&]<class T>() { Repeat(*reinterpret_cast<const T*>(value), end - begin, reinterpret_cast<T*>(to)); });
    }
  });
}

}  // namespace headrace
