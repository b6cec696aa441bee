#include <limits>

#include "headrace/ops/linalg/matrix_batch.h"

namespace headrace {
namespace {

Dim Smaller(Dim a, Dim b) { return a.known() && b.known() ? std::min(a.value(), b.value()) : Dim(); }

void SquareShape(ShapeContext& c) {
  const MatricesShape input(c, 0);
  c.SetOutput(0, input.batch + PartialShape{input.Side(), input.Side()});
}

Kernel MakeCholesky(const KernelSetup& setup) {
  return BatchKernel(setup, 1, []<class T>(const BatchItem& item) {
    const Matrix<T> a = item.Read<T>(0);
    std::optional<Matrix<T>> lower = linear::Cholesky(a);
    // A matrix that is not positive definite is no error, so that it does not fail the rest of its batch.
    if (!lower) {
      lower.emplace(a.rows, a.rows);
      for (int64_t i = 0; i < a.rows; ++i)
        std::fill_n(&(*lower)(i, 0), i + 1, std::numeric_limits<double>::quiet_NaN());
    }
    item.Write(0, *lower);
  });
}

void LuShape(ShapeContext& c) {
  SquareShape(c);
  const MatricesShape input(c, 0);
  c.SetOutput(1, input.batch + PartialShape{input.Side()});
}

Kernel MakeLu(const KernelSetup& setup) {
  return BatchKernel(setup, 2, []<class T>(const BatchItem& item) {
    const linear::LuFactors<T> lu = linear::Lu(item.Read<T>(0));
    CheckPivots(lu.both.values.data(), lu.both.rows, lu.both.rows + 1);
    Matrix<double> rows(lu.both.rows, 1);
    std::ranges::copy(lu.rows, rows.values.begin());
    item.Write(0, lu.both);
    item.Write(1, rows);
  });
}

void DeterminantShape(ShapeContext& c) {
  const MatricesShape input(c, 0);
  input.Side();
  c.SetOutputs(input.batch);
}

// With two outputs, it gives the sign and the logarithm of the magnitude.
Kernel MakeDeterminant(const KernelSetup& setup) {
  return BatchKernel(setup, setup.num_outputs(), []<class T>(const BatchItem& item) {
    const Matrix<T> a = item.Read<T>(0);
    const linear::LuFactors<T> lu = a.rows > 0 ? linear::Lu(a) : linear::LuFactors<T>{a, {}, 1};
    T sign = lu.sign;
    double logarithm = 0;
    for (int64_t i = 0; i < a.rows; ++i) {
      sign *= lu.both(i, i) / std::abs(lu.both(i, i));
      logarithm += std::log(std::abs(lu.both(i, i)));
    }
    // TensorFlow takes even a NaN for a singular matrix.
    if (!std::isfinite(logarithm)) sign = 0;
    if (std::isnan(logarithm)) logarithm = -std::numeric_limits<double>::infinity();
    const bool gives_parts = item.run().num_outputs() == 2;
    item.Write(0, Matrix<T>(1, 1, gives_parts ? sign : sign * std::exp(logarithm)));
    if (gives_parts) item.Write(1, Matrix<T>(1, 1, logarithm));
  });
}

void QrShape(ShapeContext& c) {
  const MatricesShape input(c, 0);
  const Dim inner = c.attrs().Bool("full_matrices") ? input.rows : Smaller(input.rows, input.columns);
  c.SetOutput(0, input.batch + PartialShape{input.rows, inner});
  c.SetOutput(1, input.batch + PartialShape{inner, input.columns});
}

Kernel MakeQr(const KernelSetup& setup) {
  return BatchKernel(setup, 2, [full = setup.attrs().Bool("full_matrices")]<class T>(const BatchItem& item) {
    const Matrix<T> a = item.Read<T>(0);
    const auto [q, r] = a.values.empty() ? linear::QrFactors<T>{Matrix<T>::Identity(a.rows), a} : linear::Qr(a, full);
    item.Write(0, q);
    item.Write(1, r);
  });
}

linear::Vectors VectorsOf(const Attrs& attrs) {
  if (!attrs.Bool("compute_uv")) return linear::Vectors::kNone;
  return attrs.Bool("full_matrices") ? linear::Vectors::kFull : linear::Vectors::kThin;
}

void SvdShape(ShapeContext& c) {
  const MatricesShape input(c, 0);
  const Dim count = Smaller(input.rows, input.columns);
  const linear::Vectors vectors = VectorsOf(c.attrs());
  c.SetOutputs(PartialShape::Scalar());
  c.SetOutput(0, input.batch + PartialShape{count});
  if (vectors == linear::Vectors::kNone) return;
  c.SetOutput(1, input.batch + PartialShape{input.rows, vectors == linear::Vectors::kFull ? input.rows : count});
  c.SetOutput(2, input.batch + PartialShape{input.columns, vectors == linear::Vectors::kFull ? input.columns : count});
}

Kernel MakeSvd(const KernelSetup& setup) {
  const linear::Vectors vectors = VectorsOf(setup.attrs());
  return BatchKernel(setup, vectors == linear::Vectors::kNone ? 1 : 3, [=]<class T>(const BatchItem& item) {
    const Matrix<T> a = item.Read<T>(0);
    const auto [values, u, v] =
        a.values.empty() ? linear::SvdFactors<T>{a, Matrix<T>::Identity(a.rows), Matrix<T>::Identity(a.columns)}
                         : linear::Svd(a, vectors);
    item.Write(0, values);
    if (vectors == linear::Vectors::kNone) return;
    item.Write(1, u);
    item.Write(2, v);
  });
}

void EigenShape(ShapeContext& c) {
  const MatricesShape input(c, 0);
  const PartialShape values = input.batch + PartialShape{input.Side()};
  c.SetOutput(0, values);
  c.SetOutput(1, c.attrs().Bool("compute_v") ? values + PartialShape{input.Side()} : PartialShape::Scalar());
}

template <class T>
linear::EigenPairs<T> Converged(std::optional<linear::EigenPairs<T>> pairs) {
  if (!pairs) throw InvalidArgument("the eigenvalues do not converge, as happens if the matrix is not finite");
  return std::move(*pairs);
}

template <bool kSelfAdjoint>
Kernel MakeEigen(const KernelSetup& setup) {
  const bool with_vectors = setup.attrs().Bool("compute_v");
  return BatchKernel(setup, with_vectors ? 2 : 1, [=]<class T>(const BatchItem& item) {
    const auto write = [&](const auto& pairs) {
      item.Write(0, pairs.values);
      if (with_vectors) item.Write(1, pairs.vectors);
    };
    if constexpr (kSelfAdjoint) {
      write(Converged(linear::SelfAdjointEigen(item.Read<T>(0), with_vectors)));
    } else {
      write(Converged(linear::GeneralEigen(item.Read<Complex128>(0), with_vectors)));
    }
  });
}

void StackedEigenShape(ShapeContext& c) {
  const MatricesShape input(c, 0);
  c.SetOutput(0, input.batch + PartialShape{input.Side() + 1, input.Side()});
}

// A row of values, and under it a row for each vector.
void RunStackedEigen(RunContext& run) {
  ForEachInBatch(run, 1, [](const BatchItem& item) {
    const auto [values, vectors] = Converged(linear::SelfAdjointEigen(item.Read<double>(0), true));
    Matrix<double> stacked(values.rows + 1, values.rows);
    std::ranges::copy(vectors.Adjoint().values, std::ranges::copy(values.values, stacked.values.begin()).out);
    item.Write(0, stacked);
  });
}

void RunSquareRoot(RunContext& run) {
  ForEachInBatch(run, 1, [&](const BatchItem& item) {
    Matrix<Complex128> root = linear::SquareRoot(item.Read<Complex128>(0));
    // A real matrix with a negative eigenvalue has no real root.
    double real = 0;
    double imaginary = 0;
    for (const Complex128 value : root.values) {
      real += std::abs(value.real());
      imaginary += std::abs(value.imag());
    }
    if (!IsComplex(run.output_type(0)) && imaginary > std::sqrt(item.epsilon()) * real) {
      std::ranges::fill(root.values, std::numeric_limits<double>::quiet_NaN());
    }
    item.Write(0, root);
  });
}

constexpr std::string_view kOneToOne = "(input: T) -> (output: T)";
constexpr std::string_view kAnyType = "T: {double, float, half, complex64, complex128}";
constexpr std::string_view kRealType = "T: {double, float}";

constexpr OpDef kCholesky = MatrixOp("Cholesky", "The lower triangular factor of each positive definite matrix.",
                                     kOneToOne, kAnyType, SquareShape, MakeCholesky);
constexpr OpDef kDeterminant = MatrixOp("MatrixDeterminant", "The determinant of each matrix.", kOneToOne, kAnyType,
                                        DeterminantShape, MakeDeterminant);
constexpr OpDef kSvd =
    MatrixOp("Svd", "The singular values and vectors of each matrix.", "(input: T) -> (s: T, u: T, v: T)",
             "compute_uv: bool = true; full_matrices: bool = false; T: {double, float, half, complex64, complex128}",
             SvdShape, MakeSvd);
constexpr OpDef kStackedEigen =
    MatrixOp("SelfAdjointEig", "The eigenvalues of each symmetric matrix, above its eigenvectors as rows.", kOneToOne,
             "T: {double, float, half}", StackedEigenShape, Plain<RunStackedEigen>);
constexpr OpDef kSelfAdjointEigen = MatrixOp(
    "SelfAdjointEigV2", "The eigenvalues and eigenvectors of each self-adjoint matrix.", "(input: T) -> (e: T, v: T)",
    "compute_v: bool = true; T: {double, float, half, complex64, complex128}", EigenShape, MakeEigen<true>);

constexpr std::array kOps = {
    kCholesky,
    OldName(kCholesky, "BatchCholesky", kRealType),
    MatrixOp("Lu", "The triangular factors of each matrix, and the order of its rows in their product.",
             "(input: T) -> (lu: T, p: output_idx_type)",
             "T: {double, float, half, complex64, complex128}; output_idx_type: {int32, int64} = int32", LuShape,
             MakeLu),
    kDeterminant,
    OldName(kDeterminant, "BatchMatrixDeterminant", "T: {float, double, complex64, complex128}"),
    MatrixOp("LogMatrixDeterminant", "The sign of each matrix's determinant, and the logarithm of its magnitude.",
             "(input: T) -> (sign: T, log_abs_determinant: T)", kAnyType, DeterminantShape, MakeDeterminant),
    MatrixOp("Qr", "Each matrix as an orthonormal one times an upper triangular one.", "(input: T) -> (q: T, r: T)",
             "full_matrices: bool = false; T: {double, float, half, complex64, complex128}", QrShape, MakeQr),
    kSvd,
    OldName(kSvd, "BatchSvd",
            "compute_uv: bool = true; full_matrices: bool = false; T: {double, float, complex64, complex128}"),
    kStackedEigen,
    OldName(kStackedEigen, "BatchSelfAdjointEig", kRealType),
    kSelfAdjointEigen,
    OldName(kSelfAdjointEigen, "BatchSelfAdjointEigV2", "compute_v: bool = true; T: {double, float}"),
    MatrixOp("Eig", "The eigenvalues and eigenvectors of each matrix.", "(input: T) -> (e: Tout, v: Tout)",
             "compute_v: bool = true; T: {float, double, complex64, complex128}; Tout: {complex64, complex128}",
             EigenShape, MakeEigen<false>),
    MatrixOp("MatrixSquareRoot", "The principal square root of each matrix.", kOneToOne, kAnyType, SquareShape,
             Plain<RunSquareRoot>),
};

}  // namespace

OpTable DecompositionOps() { return kOps; }

}  // namespace headrace
