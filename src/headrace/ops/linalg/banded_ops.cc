#include <limits>

#include "headrace/ops/linalg/matrix_batch.h"

// Matrices that are given by their few diagonals, each as a row whose element i belongs to the matrix's row i.
namespace headrace {
namespace {

template <class T>
void SubtractRow(Matrix<T>& x, int64_t row, T factor, int64_t other) {
  for (int64_t column = 0; column < x.columns; ++column) x(row, column) -= factor * x(other, column);
}

template <class T>
void DivideRow(Matrix<T>& x, int64_t row, T divisor) {
  for (int64_t column = 0; column < x.columns; ++column) x(row, column) /= divisor;
}

void BandedSolveShape(ShapeContext& c) {
  const MatricesShape bands(c, 0);
  const MatricesShape sides(c, 1);
  if (c.Input(0).num_elements().Is(0) || c.Input(1).num_elements().Is(0)) {
    throw InvalidArgument("the shapes are ", c.Input(0), " and ", c.Input(1), ", but neither may be empty");
  }
  const Dim size = c.SameDim(bands.columns, sides.rows, "length of the bands and the number of rows");
  c.SetOutput(0, c.Broadcast(bands.batch, sides.batch) + PartialShape{size, sides.columns});
}

Kernel MakeBandedSolve(const KernelSetup& setup) {
  const bool lower = setup.attrs().Bool("lower");
  const bool adjoint = setup.attrs().Bool("adjoint");
  return BatchKernel(setup, 1, [=]<class T>(const BatchItem& item) {
    const Matrix<T> bands = item.Read<T>(0);
    Matrix<T> x = item.Read<T>(1);
    const int64_t main = lower ? 0 : bands.rows - 1;
    CheckPivots(&bands(main, 0), x.rows, 1);
    const auto element = [&](int64_t i, int64_t j) {
      return adjoint ? linear::Conjugate(bands(main + j - i, j)) : bands(main + i - j, i);
    };
    const int64_t direction = lower != adjoint ? 1 : -1;
    for (int64_t done = 0; done < x.rows; ++done) {
      const int64_t row = direction > 0 ? done : x.rows - 1 - done;
      for (int64_t back = 1; back <= std::min(done, bands.rows - 1); ++back) {
        SubtractRow(x, row, element(row, row - direction * back), row - direction * back);
      }
      DivideRow(x, row, element(row, row));
    }
    item.Write(0, x);
  });
}

// The diagonals come in one input of three rows, or in three of one. The other matrix is the last input.
void TridiagonalShape(ShapeContext& c) {
  const int last = c.num_inputs() - 1;
  MatricesShape result(c, last);
  for (int i = 0; i < last; ++i) {
    const MatricesShape diagonals(c, i);
    c.SameDim(diagonals.rows, 3 / last, "number of diagonals given and needed");
    result.batch = c.SameShape(diagonals.batch, result.batch, "the batches");
    result.rows = c.SameDim(diagonals.columns, result.rows, "length of the diagonals and the number of rows");
  }
  c.SetOutput(0, result.batch + PartialShape{result.rows, result.columns});
}

Kernel MakeTridiagonalProduct(const KernelSetup& setup) {
  return BatchKernel(setup, 1, []<class T>(const BatchItem& item) {
    const Matrix<T> right = item.Read<T>(3);
    Matrix<T> product(right.rows, right.columns);
    for (int input = 0; input < 3; ++input) {
      const Matrix<T> diagonal = item.Read<T>(input);
      for (int64_t row = 0; row < right.rows; ++row) {
        const int64_t other = row + 1 - input;
        if (other < 0 || other >= right.rows) continue;
        for (int64_t k = 0; k < right.columns; ++k) product(row, k) += diagonal(0, row) * right(other, k);
      }
    }
    item.Write(0, product);
  });
}

// Gaussian elimination in place. A pivot below `least_pivot` is raised to that. Returns false if one is zero even so.
template <class T>
bool SolveTridiagonal(const Matrix<T>& diagonals, bool pivots, double least_pivot, Matrix<T>& x) {
  const int64_t size = x.rows;
  const auto above = [&](int64_t row) { return row + 1 < size ? diagonals(0, row) : T(); };
  // Each row of the upper factor, from the diagonal on. Swapping rows widens it to three.
  std::vector<std::array<T, 3>> upper(size);
  upper[0] = {diagonals(1, 0), above(0), T()};
  for (int64_t row = 0; row < size; ++row) {
    std::array<T, 3> next{};
    if (row + 1 < size) next = {diagonals(2, row + 1), diagonals(1, row + 1), above(row + 1)};
    if (pivots && std::abs(next[0]) > std::abs(upper[row][0])) {
      std::swap(next, upper[row]);
      std::swap_ranges(&x(row, 0), &x(row + 1, 0), &x(row + 1, 0));
    }
    T& pivot = upper[row][0];
    if (std::abs(pivot) < least_pivot) pivot = std::copysign(least_pivot, std::real(pivot));
    if (pivot == T()) return false;
    if (row + 1 == size) break;
    const T factor = next[0] / pivot;
    upper[row + 1] = {next[1] - factor * upper[row][1], next[2] - factor * upper[row][2], T()};
    SubtractRow(x, row + 1, factor, row);
  }
  for (int64_t row = size - 1; row >= 0; --row) {
    for (int64_t k = 1; k < 3 && row + k < size; ++k) SubtractRow(x, row, upper[row][k], row + k);
    DivideRow(x, row, upper[row][0]);
  }
  return true;
}

Kernel MakeTridiagonalSolve(const KernelSetup& setup) {
  const bool pivots = setup.attrs().Bool("partial_pivoting");
  const bool perturbs = setup.attrs().Bool("perturb_singular");
  if (perturbs && !pivots) throw InvalidArgument("perturb_singular needs partial_pivoting");
  return BatchKernel(setup, 1, [=]<class T>(const BatchItem& item) {
    const Matrix<T> diagonals = item.Read<T>(0);
    Matrix<T> x = item.Read<T>(1);
    double largest = 0;
    // One end of each outer diagonal lies outside the matrix.
    for (int64_t i = 0; perturbs && i < std::ssize(diagonals.values); ++i) {
      if (i != x.rows - 1 && i != 2 * x.rows) largest = std::max(largest, std::abs(diagonals.values[i]));
    }
    const double least_pivot = perturbs ? item.epsilon() * (largest > 0 ? largest : 1) : 0;
    if (!SolveTridiagonal(diagonals, pivots, least_pivot, x)) {
      std::ranges::fill(x.values, std::numeric_limits<double>::quiet_NaN());
    }
    item.Write(0, x);
  });
}

constexpr std::array kOps = {
    MatrixOp("BandedTriangularSolve", "Solves each triangular system that is given by its bands.",
             "(matrix: T, rhs: T) -> (output: T)",
             "lower: bool = true; adjoint: bool = false; T: {double, float, half, complex64, complex128}",
             BandedSolveShape, MakeBandedSolve),
    MatrixOp("TridiagonalMatMul", "Multiplies each matrix, from the left, by a tridiagonal one.",
             "(superdiag: T, maindiag: T, subdiag: T, rhs: T) -> (output: T)",
             "T: {double, float, complex64, complex128}", TridiagonalShape, MakeTridiagonalProduct),
    MatrixOp("TridiagonalSolve", "Solves each tridiagonal system. A singular one gives NaN.",
             "(diagonals: T, rhs: T) -> (output: T)",
             "partial_pivoting: bool = true; perturb_singular: bool = false; T: {double, float, complex64, complex128}",
             TridiagonalShape, MakeTridiagonalSolve),
};

}  // namespace

OpTable BandedOps() { return kOps; }

}  // namespace headrace
