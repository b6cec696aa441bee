#include <Eigen/Eigenvalues>
#include <Eigen/QR>
#include <Eigen/SVD>
#include <limits>
#include <unsupported/Eigen/MatrixFunctions>

#include "headrace/linear/decompositions.h"
#include "headrace/linear/eigen_matrix.h"

// The decompositions that are built from Householder reflections. In one file, that machinery is compiled once.
namespace headrace::linear {
namespace {

template <class T>
Matrix<T> AllNan(int64_t rows, int64_t columns) {
  return Matrix<T>(rows, columns, std::numeric_limits<double>::quiet_NaN());
}

template <class T, class Solver>
std::optional<EigenPairs<T>> PairsOf(const Solver& solver, bool with_vectors) {
  if (solver.info() != Eigen::Success) return std::nullopt;
  return EigenPairs<T>{FromEigen<T>(solver.eigenvalues()),
                       with_vectors ? FromEigen<T>(solver.eigenvectors()) : Matrix<T>()};
}

}  // namespace

template <class T>
QrFactors<T> Qr(const Matrix<T>& a, bool full) {
  const Eigen::HouseholderQR<EigenMatrix<T>> qr(ToEigen(a));
  const int64_t inner = full ? a.rows : std::min(a.rows, a.columns);
  EigenMatrix<T> q = EigenMatrix<T>::Identity(a.rows, inner);
  qr.householderQ().applyThisOnTheLeft(q);
  const EigenMatrix<T> r = qr.matrixQR().topRows(inner).template triangularView<Eigen::Upper>();
  return {FromEigen<T>(q), FromEigen<T>(r)};
}

template <class T>
SvdFactors<T> Svd(const Matrix<T>& a, Vectors vectors) {
  const int64_t count = std::min(a.rows, a.columns);
  if (!a.IsFinite()) {
    const auto side = [&](int64_t size) { return AllNan<T>(size, vectors == Vectors::kFull ? size : count); };
    return {AllNan<T>(count, 1), side(a.rows), side(a.columns)};
  }
  const unsigned options = vectors == Vectors::kFull   ? Eigen::ComputeFullU | Eigen::ComputeFullV
                           : vectors == Vectors::kThin ? Eigen::ComputeThinU | Eigen::ComputeThinV
                                                       : 0;
  const Eigen::BDCSVD<EigenMatrix<T>> svd(ToEigen(a), options);
  if (vectors == Vectors::kNone) return {FromEigen<T>(svd.singularValues()), {}, {}};
  return {FromEigen<T>(svd.singularValues()), FromEigen<T>(svd.matrixU()), FromEigen<T>(svd.matrixV())};
}

template <class T>
std::optional<EigenPairs<T>> SelfAdjointEigen(const Matrix<T>& a, bool with_vectors) {
  const int options = with_vectors ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly;
  return PairsOf<T>(Eigen::SelfAdjointEigenSolver<EigenMatrix<T>>(ToEigen(a), options), with_vectors);
}

std::optional<EigenPairs<Complex>> GeneralEigen(const Matrix<Complex>& a, bool with_vectors) {
  return PairsOf<Complex>(Eigen::ComplexEigenSolver<EigenMatrix<Complex>>(ToEigen(a), with_vectors), with_vectors);
}

Matrix<Complex> SquareRoot(const Matrix<Complex>& a) {
  if (!a.IsFinite()) return AllNan<Complex>(a.rows, a.rows);
  return FromEigen<Complex>(EigenMatrix<Complex>(ToEigen(a).sqrt()));
}

template QrFactors<double> Qr(const Matrix<double>&, bool);
template QrFactors<Complex> Qr(const Matrix<Complex>&, bool);
template SvdFactors<double> Svd(const Matrix<double>&, Vectors);
template SvdFactors<Complex> Svd(const Matrix<Complex>&, Vectors);
template std::optional<EigenPairs<double>> SelfAdjointEigen(const Matrix<double>&, bool);
template std::optional<EigenPairs<Complex>> SelfAdjointEigen(const Matrix<Complex>&, bool);

}  // namespace headrace::linear
