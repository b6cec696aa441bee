#include <Eigen/Cholesky>
#include <Eigen/LU>

#include "headrace/linear/decompositions.h"
#include "headrace/linear/eigen_matrix.h"

namespace headrace::linear {

template <class T>
std::optional<Matrix<T>> Cholesky(const Matrix<T>& a) {
  const Eigen::LLT<EigenMatrix<T>> llt(ToEigen(a));
  if (llt.info() != Eigen::Success) return std::nullopt;
  return FromEigen<T>(EigenMatrix<T>(llt.matrixL()));
}

template <class T>
LuFactors<T> Lu(const Matrix<T>& a) {
  const Eigen::PartialPivLU<EigenMatrix<T>> lu(ToEigen(a));
  std::vector<int64_t> rows(a.rows);
  for (int64_t row = 0; row < a.rows; ++row) rows[lu.permutationP().indices()[row]] = row;
  return {FromEigen<T>(lu.matrixLU()), std::move(rows), static_cast<int>(lu.permutationP().determinant())};
}

template <class T>
Matrix<T> SolveTriangular(const Matrix<T>& a, Triangle triangle, Matrix<T> b) {
  // Reversing the order of the unknowns and of the equations makes an upper triangle a lower one.
  const bool is_upper = triangle == Triangle::kUpper;
  EigenMatrix<T> lower = ToEigen(a);
  if (is_upper) std::reverse(lower.data(), lower.data() + lower.size());
  if (triangle == Triangle::kLowerWithUnitDiagonal) lower.diagonal().setOnes();
  if (is_upper) std::ranges::reverse(b.values);
  EigenMatrix<T> x = ToEigen(b);
  lower.template triangularView<Eigen::Lower>().solveInPlace(x);
  b = FromEigen<T>(x);
  if (is_upper) std::ranges::reverse(b.values);
  return b;
}

template std::optional<Matrix<double>> Cholesky(const Matrix<double>&);
template std::optional<Matrix<Complex>> Cholesky(const Matrix<Complex>&);
template LuFactors<double> Lu(const Matrix<double>&);
template LuFactors<Complex> Lu(const Matrix<Complex>&);
template Matrix<double> SolveTriangular(const Matrix<double>&, Triangle, Matrix<double>);
template Matrix<Complex> SolveTriangular(const Matrix<Complex>&, Triangle, Matrix<Complex>);

}  // namespace headrace::linear
