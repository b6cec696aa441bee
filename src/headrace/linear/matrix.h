#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <vector>

#include "headrace/linear/product.h"

namespace headrace::linear {

using Complex = std::complex<double>;

inline double Conjugate(double value) { return value; }
inline Complex Conjugate(Complex value) { return std::conj(value); }

// A row-major matrix of double or Complex, the two types that all decompositions are compiled for.
template <class T>
struct Matrix {
  Matrix() = default;
  Matrix(int64_t row_count, int64_t column_count, T value = T())
      : rows(row_count), columns(column_count), values(row_count * column_count, value) {}

  static Matrix Identity(int64_t size) {
    Matrix identity(size, size);
    for (int64_t i = 0; i < size; ++i) identity(i, i) = 1;
    return identity;
  }

  T& operator()(int64_t row, int64_t column) { return values[row * columns + column]; }
  const T& operator()(int64_t row, int64_t column) const { return values[row * columns + column]; }

  bool IsFinite() const {
    return std::ranges::all_of(values, [](T x) { return std::isfinite(std::real(x)) && std::isfinite(std::imag(x)); });
  }

  Matrix Adjoint() const {
    Matrix adjoint(columns, rows);
    for (int64_t i = 0; i < std::ssize(values); ++i) adjoint(i % columns, i / columns) = Conjugate(values[i]);
    return adjoint;
  }

  Matrix operator*(const Matrix& right) const {
    Matrix product(rows, right.columns);
    Multiply<T>({rows, columns, right.columns, columns, right.columns, right.columns}, values.data(),
                right.values.data(), product.values.data());
    return product;
  }

  int64_t rows = 0;
  int64_t columns = 0;
  std::vector<T> values;
};

}  // namespace headrace::linear
