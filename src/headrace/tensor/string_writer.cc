#include "headrace/tensor/string_writer.h"

#include <algorithm>
#include <optional>

#include "headrace/base/mutex.h"
#include "headrace/base/parallel.h"

namespace headrace {

void StringHeap::Grow(size_t size) {
  constexpr int64_t kSmallestBlock = 256;
  constexpr int64_t kLargestDoubled = int64_t{1} << 20;
  const int64_t bytes =
      std::max({static_cast<int64_t>(std::min<size_t>(size, INT64_MAX)), next_block_bytes_, kSmallestBlock});
  next_ = reinterpret_cast<char*>(blocks_.emplace_back(bytes).data());
  left_ = bytes;
  next_block_bytes_ = std::min(2 * bytes, kLargestDoubled);
}

StringWriter::StringWriter(Tensor& tensor, int64_t expected_bytes) : elements_(tensor.values<std::string_view>()) {
  auto heap = std::make_shared<StringHeap>(expected_bytes);
  heap_ = heap.get();
  if (tensor.size() <= 1) {
    tensor.Hold(std::move(heap));
    return;
  }
  static Mutex among_writers;
  const Lock lock(among_writers);
  tensor.Hold(std::move(heap));
}

}  // namespace headrace
