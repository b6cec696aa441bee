#pragma once

#include <cstdint>

namespace headrace::linear {

// The sizes of c = a * b, and how many elements lie between the starts of two rows of each matrix.
struct ProductLayout {
  int64_t rows = 1;
  int64_t depth = 1;
  int64_t columns = 1;
  int64_t a_stride = 0;
  int64_t b_stride = 0;
  int64_t c_stride = 0;
};

// On this thread, for double and std::complex<double>.
template <class T>
void Multiply(const ProductLayout& layout, const T* a, const T* b, T* c);

}  // namespace headrace::linear
