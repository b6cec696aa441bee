#pragma once

#include <optional>

#include "headrace/linear/matrix.h"

// Dense decompositions, on this thread, for T of double and Complex. No matrix may be empty.
namespace headrace::linear {

// The lower l with l * adjoint(l) = a, from a's lower triangle. Nothing unless that is positive definite.
template <class T>
std::optional<Matrix<T>> Cholesky(const Matrix<T>& a);

template <class T>
struct LuFactors {
  Matrix<T> both;             // U, and below it L without its diagonal of ones.
  std::vector<int64_t> rows;  // Row i of L * U is this row of the matrix.
  int sign;                   // Of that permutation.
};

// With partial pivoting.
template <class T>
LuFactors<T> Lu(const Matrix<T>& a);

enum class Triangle { kLower, kUpper, kLowerWithUnitDiagonal };

// The x with a * x = b. Only that triangle of a is read.
template <class T>
Matrix<T> SolveTriangular(const Matrix<T>& a, Triangle triangle, Matrix<T> b);

template <class T>
struct QrFactors {
  Matrix<T> q;
  Matrix<T> r;
};

// By Householder reflections. q is square if `full`, and otherwise has no more columns than a.
template <class T>
QrFactors<T> Qr(const Matrix<T>& a, bool full);

enum class Vectors { kNone, kThin, kFull };

// a = u * diagonal(values) * adjoint(v).
template <class T>
struct SvdFactors {
  Matrix<T> values;  // One column, falling.
  Matrix<T> u;
  Matrix<T> v;
};

// All NaN if an element is not finite.
template <class T>
SvdFactors<T> Svd(const Matrix<T>& a, Vectors vectors);

template <class T>
struct EigenPairs {
  Matrix<T> values;   // One column.
  Matrix<T> vectors;  // A column for each, if they were asked for.
};

// From the lower triangle, with the values rising. Nothing if the iteration does not converge.
template <class T>
std::optional<EigenPairs<T>> SelfAdjointEigen(const Matrix<T>& a, bool with_vectors);

// With the values rising in magnitude. Nothing if the iteration does not converge.
std::optional<EigenPairs<Complex>> GeneralEigen(const Matrix<Complex>& a, bool with_vectors);

// The principal one. All NaN if an element is not finite.
Matrix<Complex> SquareRoot(const Matrix<Complex>& a);

}  // namespace headrace::linear
