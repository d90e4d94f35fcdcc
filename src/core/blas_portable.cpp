// Each routine takes only the forms of its arguments that linalg.cpp gives it: upper triangles, and
// triangular systems on the right.

#include "core/blas_portable.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/QR>

namespace fewsense {
namespace {

using Char = Blas::Char;
using Size = Blas::Int;

template <class T>
auto columns_of(T* values, int rows, int cols, Size stride) {
  using Plain = Eigen::MatrixX<std::remove_const_t<T>>;
  using Mapped = std::conditional_t<std::is_const_v<T>, const Plain, Plain>;
  return Eigen::Map<Mapped, Eigen::Unaligned, Eigen::OuterStride<>>(values, rows, cols,
                                                                    Eigen::OuterStride<>(*stride));
}

/// Calls use(factor) with the rows x cols matrix that is stored as it is, or transposed.
template <class T>
void with_factor(Char form, const T* values, int rows, int cols, Size stride, auto use) {
  if (*form == 'N') {
    use(columns_of(values, rows, cols, stride));
  } else {
    use(columns_of(values, cols, rows, stride).transpose());
  }
}

template <class T>
void gemm(Char form_a, Char form_b, Size m, Size n, Size k, const T* scale, const T* a,
          Size stride_a, const T* b, Size stride_b, const T* keep, T* c, Size stride_c) {
  auto out = columns_of(c, *m, *n, stride_c);
  if (*keep == 0) out.setZero();
  out *= *keep;
  with_factor(form_a, a, *m, *k, stride_a, [&](const auto& left) {
    with_factor(form_b, b, *k, *n, stride_b, [&](const auto& right) {
      // Eigen's blocked product may allocate, and decoding one sample must not.
      if (*n <= 32) {
        for (int j = 0; j < *n; ++j) out.col(j).noalias() += *scale * left * right.col(j);
      } else {
        out.noalias() += *scale * left * right;
      }
    });
  });
}

template <class T>
void syrk(Char, Char form, Size n, Size k, const T* scale, const T* a, Size stride_a, const T* keep,
          T* c, Size stride_c) {
  auto out = columns_of(c, *n, *n, stride_c);
  if (*keep == 0) out.template triangularView<Eigen::Upper>().setZero();
  out.template triangularView<Eigen::Upper>() *= *keep;
  with_factor(form, a, *n, *k, stride_a, [&](const auto& factor) {
    out.template selfadjointView<Eigen::Upper>().rankUpdate(factor, *scale);
  });
}

void trsm(Char, Char, Char form, Char, Size m, Size n, const double*, const double* a,
          Size stride_a, double* b, Size stride_b) {
  const auto upper = columns_of(a, *n, *n, stride_a);
  auto out = columns_of(b, *m, *n, stride_b);
  for (int step = 0; step < *n; ++step) {
    const int j = *form == 'N' ? step : *n - 1 - step;
    if (*form == 'N') {
      out.col(j).noalias() -= out.leftCols(step) * upper.col(j).head(step);
    } else {
      out.col(j).noalias() -= out.rightCols(step) * upper.row(j).tail(step).transpose();
    }
    out.col(j) /= upper(j, j);
  }
}

void potrf(Char, Size n, double* a, Size stride, int* info) {
  auto upper = columns_of(a, *n, *n, stride);
  for (int j = 0; j < *n && *info == 0; ++j) {
    for (int i = 0; i < j; ++i) {
      upper(i, j) = (upper(i, j) - upper.col(i).head(i).dot(upper.col(j).head(i))) / upper(i, i);
    }
    upper(j, j) = std::sqrt(upper(j, j) - upper.col(j).head(j).squaredNorm());
    if (!(upper(j, j) > 0)) *info = j + 1;
  }
}

void syevd(Char, Char, Size n, double* a, Size stride, double* values, double*, Size, int*, Size,
           int* info) {
  auto matrix = columns_of(a, *n, *n, stride);
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(matrix.transpose());
  *info = int(solver.info() != Eigen::Success);
  matrix = solver.eigenvectors();
  columns_of(values, *n, 1, n) = solver.eigenvalues();
}

void geqrf(Size m, Size n, double* a, Size stride, double* scales, double*, Size, int*) {
  auto matrix = columns_of(a, *m, *n, stride);
  const Eigen::HouseholderQR<Eigen::MatrixXd> factors(matrix);
  matrix = factors.matrixQR();
  columns_of(scales, *n, 1, n) = factors.hCoeffs();
}

void orgqr(Size m, Size n, Size, double* a, Size stride, const double* scales, double*, Size,
           int*) {
  auto matrix = columns_of(a, *m, *n, stride);
  const Eigen::MatrixXd reflectors = matrix;
  const Eigen::VectorXd coefficients = columns_of(scales, *n, 1, n);
  Eigen::MatrixXd basis = Eigen::MatrixXd::Identity(*m, *n);
  basis.applyOnTheLeft(Eigen::householderSequence(reflectors, coefficients));
  matrix = basis;
}

Blas routines_in_use{gemm<float>, gemm<double>, syrk<float>, syrk<double>, trsm,
                     potrf,       syevd,        geqrf,       orgqr};

}  // namespace

void use_blas(const Blas& routines) { routines_in_use = routines; }

const Blas& blas() { return routines_in_use; }

// Ours have no threads, and fewsense._native holds SciPy's to one.
SerialBlas::SerialBlas() = default;
SerialBlas::~SerialBlas() = default;

}  // namespace fewsense
