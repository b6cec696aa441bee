#include "headrace/ops/linalg/matrix_batch.h"

namespace headrace {
namespace {

using linear::SolveTriangular;
using linear::Triangle;

// Without right-hand sides, the result is the inverse.
template <bool kBroadcasts>
void SolveShape(ShapeContext& c) {
  const MatricesShape matrix(c, 0);
  const MatricesShape sides(c, c.num_inputs() - 1);
  const PartialShape batch =
      kBroadcasts ? c.Broadcast(matrix.batch, sides.batch) : c.SameShape(matrix.batch, sides.batch, "the batches");
  c.SetOutput(0, batch + PartialShape{c.SameDim(matrix.Side(), sides.rows, "number of rows"), sides.columns});
}

Kernel MakeSolve(const KernelSetup& setup) {
  return BatchKernel(setup, 1, [adjoint = setup.attrs().Bool("adjoint")]<class T>(const BatchItem& item) {
    const linear::LuFactors<T> lu = linear::Lu(adjoint ? item.Read<T>(0).Adjoint() : item.Read<T>(0));
    const int64_t size = lu.both.rows;
    CheckPivots(lu.both.values.data(), size, size + 1);
    const Matrix<T> b = item.run().num_inputs() > 1 ? item.Read<T>(1) : Matrix<T>::Identity(size);
    Matrix<T> x(size, b.columns);
    for (int64_t row = 0; row < size; ++row) std::copy_n(&b(lu.rows[row], 0), b.columns, &x(row, 0));
    x = SolveTriangular(lu.both, Triangle::kLowerWithUnitDiagonal, std::move(x));
    item.Write(0, SolveTriangular(lu.both, Triangle::kUpper, std::move(x)));
  });
}

Kernel MakeTriangularSolve(const KernelSetup& setup) {
  const bool adjoint = setup.attrs().Bool("adjoint");
  const Triangle triangle = setup.attrs().Bool("lower") != adjoint ? Triangle::kLower : Triangle::kUpper;
  return BatchKernel(setup, 1, [=]<class T>(const BatchItem& item) {
    item.Write(0, SolveTriangular(adjoint ? item.Read<T>(0).Adjoint() : item.Read<T>(0), triangle, item.Read<T>(1)));
  });
}

void LeastSquaresShape(ShapeContext& c) {
  const MatricesShape matrix(c, 0);
  const MatricesShape sides(c, 1);
  c.InputOfRank(2, 0);
  c.SameDim(matrix.rows, sides.rows, "number of rows");
  c.SetOutput(0, c.SameShape(matrix.batch, sides.batch, "the batches") + PartialShape{matrix.columns, sides.columns});
}

// By the normal equations, of whichever side of the matrix is smaller.
template <class T>
Matrix<T> SolveRegularized(const Matrix<T>& a, const Matrix<T>& b, double regularizer) {
  const Matrix<T> adjoint = a.Adjoint();
  const bool is_tall = a.rows >= a.columns;
  Matrix<T> gramian = is_tall ? adjoint * a : a * adjoint;
  for (int64_t i = 0; i < gramian.rows; ++i) gramian(i, i) += regularizer;
  const std::optional<Matrix<T>> lower = linear::Cholesky(gramian);
  if (!lower) throw InvalidArgument("the matrix lacks full rank, so it needs a larger l2_regularizer or fast = false");
  const Matrix<T> half_way = SolveTriangular(*lower, Triangle::kLower, is_tall ? adjoint * b : b);
  const Matrix<T> x = SolveTriangular(lower->Adjoint(), Triangle::kUpper, half_way);
  return is_tall ? x : adjoint * x;
}

// The smallest of the best solutions. Singular values that rounding could account for are taken as zero.
template <class T>
Matrix<T> SolveForLeastNorm(const Matrix<T>& a, const Matrix<T>& b, double epsilon) {
  const auto [values, u, v] = linear::Svd(a, linear::Vectors::kThin);
  const double noise = epsilon * static_cast<double>(values.rows) * std::abs(values(0, 0));
  Matrix<T> x = u.Adjoint() * b;
  for (int64_t row = 0; row < x.rows; ++row) {
    const double value = std::abs(values(row, 0));
    for (int64_t column = 0; column < x.columns; ++column) x(row, column) *= value <= noise ? 0 : 1 / value;
  }
  return v * x;
}

Kernel MakeLeastSquares(const KernelSetup& setup) {
  return BatchKernel(setup, 1, [fast = setup.attrs().Bool("fast")]<class T>(const BatchItem& item) {
    const double regularizer = item.run().Input<double>(2)[0];
    if (!(regularizer >= 0)) throw InvalidArgument("l2_regularizer is ", regularizer, ", but must be at least 0");
    const Matrix<T> a = item.Read<T>(0);
    const Matrix<T> b = item.Read<T>(1);
    if (a.rows == 0) {
      item.Write(0, Matrix<T>(a.columns, b.columns));
    } else {
      item.Write(0, fast ? SolveRegularized(a, b, regularizer) : SolveForLeastNorm(a, b, item.epsilon()));
    }
  });
}

constexpr std::string_view kSolveSignature = "(matrix: T, rhs: T) -> (output: T)";
constexpr std::string_view kSolveAttrs = "adjoint: bool = false; T: {double, float, half, complex64, complex128}";
constexpr std::string_view kOldSolveAttrs = "adjoint: bool = false; T: {double, float}";

constexpr OpDef kInverse = MatrixOp("MatrixInverse", "The inverse of each matrix.", "(input: T) -> (output: T)",
                                    kSolveAttrs, SolveShape<false>, MakeSolve);
constexpr OpDef kSolve = MatrixOp("MatrixSolve", "Solves each system of linear equations.", kSolveSignature,
                                  kSolveAttrs, SolveShape<false>, MakeSolve);
constexpr OpDef kTriangularSolve =
    MatrixOp("MatrixTriangularSolve", "Solves each triangular system, with the batches broadcast.", kSolveSignature,
             "lower: bool = true; adjoint: bool = false; T: {bfloat16, double, float, half, complex64, complex128}",
             SolveShape<true>, MakeTriangularSolve);
constexpr OpDef kLeastSquares =
    MatrixOp("MatrixSolveLs", "Solves each system in the sense of least squares.",
             "(matrix: T, rhs: T, l2_regularizer: double) -> (output: T)",
             "T: {double, float, half, complex64, complex128}; fast: bool = true", LeastSquaresShape, MakeLeastSquares);

constexpr std::array kOps = {
    kInverse,
    OldName(kInverse, "BatchMatrixInverse", kOldSolveAttrs),
    kSolve,
    OldName(kSolve, "BatchMatrixSolve", kOldSolveAttrs),
    kTriangularSolve,
    OldName(kTriangularSolve, "BatchMatrixTriangularSolve",
            "lower: bool = true; adjoint: bool = false; T: {double, float}"),
    kLeastSquares,
    OldName(kLeastSquares, "BatchMatrixSolveLs", "T: {double, float}; fast: bool = true"),
};

}  // namespace

OpTable SolverOps() { return kOps; }

}  // namespace headrace
