#include "core/linalg.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "kernels/random.hpp"

namespace fewsense {
namespace {

Matrix normal_matrix(Index rows, Index cols) {
  Random random(Stream(rows * 1000 + cols, "linalg"));
  Matrix matrix(rows, cols);
  for (double& cell : matrix) cell = random.normal();
  return matrix;
}

Matrix product_by_loops(const Matrix& a, const Matrix& b) {
  Matrix out(a.rows(), b.cols());
  for (Index i = 0; i < a.rows(); ++i) {
    for (Index k = 0; k < a.cols(); ++k) {
      for (Index j = 0; j < b.cols(); ++j) out(i, j) += a(i, k) * b(k, j);
    }
  }
  return out;
}

double gap(const Matrix& a, const Matrix& b) {
  if (a.rows() != b.rows() || a.cols() != b.cols()) return INFINITY;
  double sum = 0;
  for (Index i = 0; i < a.size(); ++i) sum += std::abs(a.data()[i] - b.data()[i]);
  return sum / double(a.size() + 1);
}

TEST(Linalg, ProductsMatchLoopsInEveryOrientation) {
  for (const auto [m, k, n] :
       {std::array<Index, 3>{1, 1, 1}, {1, 5, 3}, {4, 5, 1}, {3, 0, 2}, {7, 9, 11}, {600, 5, 70}}) {
    const Matrix a = normal_matrix(m, k);
    const Matrix b = normal_matrix(k, n);
    const Matrix expected = product_by_loops(a, b);
    const Matrix a_turned = a.transposed();
    const Matrix b_turned = b.transposed();
    for (const Factor<double> left : {Factor<double>(a), transpose(a_turned)}) {
      for (const Factor<double> right : {Factor<double>(b), transpose(b_turned)}) {
        EXPECT_LT(gap(product({.n_threads = 3}, left, right), expected), 1e-13);
      }
    }
    const FloatMatrix single = product({}, FloatMatrix(a.view()), FloatMatrix(b.view()));
    EXPECT_LT(gap(Matrix(single.view()), expected), 1e-5);
  }
}

TEST(Linalg, AProductStaysInsideItsBlock) {
  const Matrix a{{9, 1, 2}, {9, 3, 4}};
  Matrix out(3, 3, 1);
  const auto square = a.view().block(0, 1, 2, 2);
  multiply(square, square, out.view().block(1, 0, 2, 2), 2.0, 3.0);
  EXPECT_EQ(out, (Matrix{{1, 1, 1}, {17, 23, 1}, {33, 47, 1}}));
}

TEST(Linalg, LargeProductsDoNotDependOnTheThreads) {
  const Matrix a = normal_matrix(700, 300);
  EXPECT_EQ(product({.n_threads = 1}, a, transpose(a)), product({.n_threads = 4}, a, transpose(a)));
}

TEST(Linalg, CholeskySolves) {
  for (const Index n : {1, 6, 70}) {
    const Matrix a = normal_matrix(n, 2 * n);
    const Matrix solution = normal_matrix(n, 3);
    Matrix lower(n, n);
    lower_gram(a, lower);
    ASSERT_TRUE(cholesky(lower));
    Matrix b = product_by_loops(product_by_loops(a, a.transposed()), solution);
    solve_cholesky(lower, b);
    EXPECT_LT(gap(b, solution), 1e-11);
  }
  Matrix indefinite{{1, 2}, {2, 1}};
  EXPECT_FALSE(cholesky(indefinite));
}

TEST(Linalg, EigenpairsRebuildTheMatrix) {
  const Matrix a = normal_matrix(9, 6);
  const Matrix square = product_by_loops(a, a.transposed());
  const auto [values, vectors] = symmetric_eigen(square);
  EXPECT_TRUE(std::ranges::is_sorted(values, std::greater()));
  Matrix diagonal(9, 9);
  for (Index i = 0; i < 9; ++i) diagonal(i, i) = values[i];
  EXPECT_LT(
      gap(product_by_loops(vectors.transposed(), product_by_loops(diagonal, vectors)), square),
      1e-12);
}

TEST(Linalg, OrthonormalRowsAreGramSchmidts) {
  Matrix rows{{3, 0, 4}, {-1, 2, 7}};
  orthonormalise_rows(rows);
  const double length = std::sqrt(29.0);
  EXPECT_LT(gap(rows, {{0.6, 0, 0.8}, {-4 / length, 2 / length, 3 / length}}), 1e-14);
}

Matrix identity_matrix(Index size) {
  Matrix identity(size, size);
  for (Index i = 0; i < size; ++i) identity(i, i) = 1;
  return identity;
}

TEST(Linalg, AGramMatrixInPartsMatchesLoopsOnAnyThreads) {
  for (const auto [rows, cols] : {std::array<Index, 2>{0, 5}, {3, 0}, {5, 3}, {70, 6301}}) {
    const Matrix a = normal_matrix(rows, cols);
    Matrix expected = product_by_loops(a, a.transposed());
    for (Index i = 0; i < rows; ++i) std::ranges::fill(expected.row(i).subspan(i + 1), 0.0);
    const Matrix found = lower_gram({.n_threads = 1}, a);
    EXPECT_LT(gap(found, expected), 1e-11);
    EXPECT_EQ(lower_gram({.n_threads = 4}, a), found);
  }
}

void expect_quick_rows_are_householders(Matrix rows) {
  Matrix expected = rows;
  orthonormalise_rows(expected);
  orthonormalise_rows({.n_threads = 3}, rows);
  EXPECT_LT(gap(rows, expected), 1e-12);
  EXPECT_LT(gap(product_by_loops(rows, rows.transposed()), identity_matrix(rows.rows())), 1e-12);
}

TEST(Linalg, RowsOfAnyScaleBecomeOrthonormal) {
  for (const double scale : {1.0, 0.0, 1e-30, 1e30, 1e-162, 1e200}) {
    SCOPED_TRACE(scale);
    Matrix rows = normal_matrix(6, 2500);
    for (double& cell : rows.row(2)) cell *= scale;
    expect_quick_rows_are_householders(rows);
  }
}

TEST(Linalg, ARowThatRepeatsAnotherBecomesOrthonormal) {
  for (const double difference : {0.0, 1e-8, 1e-4, 0.05}) {
    SCOPED_TRACE(difference);
    Matrix rows = normal_matrix(6, 300);
    for (Index j = 0; j < rows.cols(); ++j) rows(4, j) = rows(1, j) + difference * rows(4, j);
    expect_quick_rows_are_householders(rows);
  }
}

// As in Kahan's matrix, no row lies near those before it, yet the first lies near the rest.
TEST(Linalg, RowsWhoseDependenceNoPivotShowsBecomeOrthonormal) {
  Matrix mixing = identity_matrix(24);
  for (Index i = 0; i < mixing.rows(); ++i) std::ranges::fill(mixing.row(i).first(i), -1.0);
  expect_quick_rows_are_householders(product_by_loops(mixing, normal_matrix(24, 300)));
}

}  // namespace
}  // namespace fewsense
