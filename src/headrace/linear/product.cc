#include "headrace/linear/product.h"

#include <Eigen/Core>

namespace headrace::linear {

template <class T>
void Multiply(const ProductLayout& layout, const T* a, const T* b, T* c) {
  using Rows = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Input = Eigen::Map<const Rows, Eigen::Unaligned, Eigen::OuterStride<>>;
  Eigen::Map<Rows, Eigen::Unaligned, Eigen::OuterStride<>>(c, layout.rows, layout.columns, layout.c_stride).noalias() =
      Input(a, layout.rows, layout.depth, layout.a_stride) * Input(b, layout.depth, layout.columns, layout.b_stride);
}

template void Multiply(const ProductLayout&, const double*, const double*, double*);
template void Multiply(const ProductLayout&, const std::complex<double>*, const std::complex<double>*,
                       std::complex<double>*);

}  // namespace headrace::linear
