#pragma once

#include <cstdint>

#include "headrace/tensor/tensor.h"

namespace headrace {

// The elements of an integer tensor as int64, so that a kernel needs one instantiation for all index types.
// An int64 tensor is read in place and must outlive the view.
class IndexView {
 public:
  explicit IndexView(const Tensor& tensor);
  IndexView(const IndexView&) = delete;
  IndexView& operator=(const IndexView&) = delete;

  int64_t size() const { return size_; }
  int64_t operator[](int64_t i) const { return data_[i]; }
  const int64_t* data() const { return data_; }
  const int64_t* begin() const { return data_; }
  const int64_t* end() const { return data_ + size_; }
  std::span<const int64_t> span() const { return {begin(), end()}; }

 private:
  std::array<int64_t, 16> few_;
  Buffer many_;
  const int64_t* data_;
  int64_t size_;
};

// The reverse: fills an integer tensor of any type.
void StoreIndices(std::span<const int64_t> values, Tensor& into);

}  // namespace headrace
