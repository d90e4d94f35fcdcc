#pragma once

#include <vector>

#include "fewsense/context.hpp"
#include "fewsense/matrix.hpp"

namespace fewsense {

/// A factor of a product: a matrix, a view, or `transpose` of either.
template <class T>
struct Factor {
  Factor(MatrixView<const T> view, bool is_transposed = false)
      : stored(view), transposed(is_transposed) {}
  Factor(MatrixView<T> view) : stored(view) {}
  Factor(const BasicMatrix<T>& matrix) : stored(matrix.view()) {}

  Index rows() const { return transposed ? stored.cols : stored.rows; }
  Index cols() const { return transposed ? stored.rows : stored.cols; }
  Factor block(Index row, Index col, Index n_rows, Index n_cols) const {
    return {transposed ? stored.block(col, row, n_cols, n_rows)
                       : stored.block(row, col, n_rows, n_cols),
            transposed};
  }

  MatrixView<const T> stored;
  bool transposed = false;
};

template <class T>
Factor<std::remove_const_t<T>> transpose(MatrixView<T> view) {
  return {view, true};
}

template <class T>
Factor<T> transpose(const BasicMatrix<T>& matrix) {
  return {matrix.view(), true};
}

/// out = scale * a b + keep * out, on this thread.
void multiply(Factor<double> a, Factor<double> b, MatrixView<double> out, double scale = 1,
              double keep = 0);
void multiply(Factor<float> a, Factor<float> b, MatrixView<float> out, float scale = 1,
              float keep = 0);

/// The same on the context's threads, in tiles that depend only on the shapes.
void multiply(const Context& context, Factor<double> a, Factor<double> b, MatrixView<double> out,
              double scale = 1, double keep = 0);
void multiply(const Context& context, Factor<float> a, Factor<float> b, MatrixView<float> out,
              float scale = 1, float keep = 0);

Matrix product(const Context& context, Factor<double> a, Factor<double> b);
FloatMatrix product(const Context& context, Factor<float> a, Factor<float> b);

/// The lower triangle of out = a aᵀ + keep * out, on this thread, at half a product's cost.
void lower_gram(Factor<double> a, MatrixView<double> out, double keep = 0);
void lower_gram(Factor<float> a, MatrixView<float> out, float keep = 0);

/// The lower triangle of a aᵀ on the context's threads, in parts that depend only on its shape.
Matrix lower_gram(const Context& context, Factor<double> a);
/// The same, summed in double.
Matrix lower_gram(const Context& context, Factor<float> a);

/// Replaces a symmetric matrix, read from its lower triangle, with L such that it was L Lᵀ.
/// Returns false if it is not positive definite.
[[nodiscard]] bool cholesky(MatrixView<double> matrix);

/// Replaces b with L⁻¹ b, or with L⁻ᵀ b for transpose(L).
void solve_lower(Factor<double> lower, MatrixView<double> b);

/// Replaces b with (L Lᵀ)⁻¹ b.
void solve_cholesky(MatrixView<const double> lower, MatrixView<double> b);

struct Eigenpairs {
  /// Falling.
  std::vector<double> values;
  /// One eigenvector a row.
  Matrix vectors;
};

/// Reads the lower triangle.
Eigenpairs symmetric_eigen(Matrix matrix);

/// Gram-Schmidt's result, by Householder reflections. There must be no more rows than columns.
void orthonormalise_rows(MatrixView<double> matrix);

/// The same, to about 1e-10, and many times quicker for long rows that are far from dependent.
void orthonormalise_rows(const Context& context, MatrixView<double> matrix);

}  // namespace fewsense
