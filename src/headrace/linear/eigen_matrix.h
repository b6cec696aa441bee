#pragma once

#include <Eigen/Core>

#include "headrace/linear/matrix.h"

// For this layer's own files.
namespace headrace::linear {

// Every decomposition works on this one type, since each other layout would be compiled all over again.
template <class T>
using EigenMatrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;

template <class T>
EigenMatrix<T> ToEigen(const Matrix<T>& matrix) {
  return Eigen::Map<const EigenMatrix<T>>(matrix.values.data(), matrix.columns, matrix.rows).transpose();
}

template <class T, class Expression>
Matrix<T> FromEigen(const Expression& matrix) {
  Matrix<T> result(matrix.rows(), matrix.cols());
  for (int64_t row = 0; row < result.rows; ++row) {
    for (int64_t column = 0; column < result.columns; ++column) result(row, column) = matrix(row, column);
  }
  return result;
}

}  // namespace headrace::linear
