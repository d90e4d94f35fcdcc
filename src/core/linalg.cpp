// BLAS is column-major, so it sees each of our matrices transposed.

#include "core/linalg.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

#include "core/blas.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"

namespace fewsense {
namespace {

/// An integer argument, which Fortran takes by address.
struct Int {
  explicit Int(Index wide) : value(int(wide)) {
    require(wide <= std::numeric_limits<int>::max(), "a matrix of extent ", wide, " is too large");
  }
  operator const int*() const { return &value; }
  int value;
};

template <class T>
Int leading(MatrixView<T> view) {
  return Int(std::max<Index>(1, view.stride));
}

template <class T>
void multiply_with(Blas::Gemm<T>* gemm, Factor<T> a, Factor<T> b, MatrixView<T> out, T scale,
                   T keep) {
  if (a.rows() != out.rows || b.cols() != out.cols || a.cols() != b.rows()) {
    throw std::logic_error("the shapes in a product do not agree");
  }
  const SerialBlas serial;
  gemm(b.transposed ? "T" : "N", a.transposed ? "T" : "N", Int(out.cols), Int(out.rows),
       Int(a.cols()), &scale, b.stored.data, leading(b.stored), a.stored.data, leading(a.stored),
       &keep, out.data, leading(out));
}

// Cuts the longest of the three extents, which repeats the least packing inside BLAS.
template <class T>
void multiply_in_tiles(const Context& context, Factor<T> a, Factor<T> b, MatrixView<T> out, T scale,
                       T keep) {
  constexpr double least_tile_work = 4e6;
  constexpr Index most_tiles = 32;
  const Index inner = a.cols();
  const bool cut_inner = inner > 8 * std::max(out.rows, out.cols);
  const Index longest = cut_inner ? inner : std::max(out.rows, out.cols);
  const double work = double(out.rows) * double(out.cols) * double(inner);
  const Index n_tiles =
      std::min({Index(work / least_tile_work), longest / 128, most_tiles}) / 2 * 2;
  if (n_tiles < 2) {
    multiply(a, b, out, scale, keep);
    return;
  }
  const Index tile = 16 * block_count(longest, 16 * n_tiles);
  if (!cut_inner) {
    parallel_blocks(context, longest, tile, [&](Index begin, Index end) {
      const Index n = end - begin;
      if (longest == out.rows) {
        multiply(a.block(begin, 0, n, inner), b, out.row_range(begin, end), scale, keep);
      } else {
        multiply(a, b.block(0, begin, inner, n), out.block(0, begin, out.rows, n), scale, keep);
      }
    });
    return;
  }
  std::vector<BasicMatrix<T>> parts(block_count(inner, tile));
  parallel_blocks(context, inner, tile, [&](Index begin, Index end) {
    auto& part = parts[begin / tile];
    if (begin > 0) part = BasicMatrix<T>(out.rows, out.cols);
    multiply(a.block(0, begin, out.rows, end - begin), b.block(begin, 0, end - begin, out.cols),
             begin == 0 ? out : part.view(), scale, begin == 0 ? keep : 0);
  });
  for (const auto& part : parts) {
    for (Index i = 0; i < part.rows(); ++i) {
      for (Index j = 0; j < out.cols; ++j) out(i, j) += part(i, j);
    }
  }
}

template <class T>
void gram_with(Blas::Syrk<T>* syrk, Factor<T> a, MatrixView<T> out, T keep) {
  const T one = 1;
  const SerialBlas serial;
  syrk("U", a.transposed ? "N" : "T", Int(a.rows()), Int(a.cols()), &one, a.stored.data,
       leading(a.stored), &keep, out.data, leading(out));
}

/// Whether each orthonormal row takes only modest multiples of the given rows at unit length.
/// The factor's own diagonal can hide large ones.
bool far_from_dependent(const Matrix& gram, const Matrix& lower) {
  Matrix multiples(gram.rows(), gram.rows());
  for (Index i = 0; i < gram.rows(); ++i) {
    if (!std::isnormal(gram(i, i))) return false;
    multiples(i, i) = std::sqrt(gram(i, i));
  }
  solve_lower(lower, multiples);
  return std::ranges::all_of(multiples, [](double value) { return value * value < 1e3; });
}

}  // namespace

void multiply(Factor<double> a, Factor<double> b, MatrixView<double> out, double scale,
              double keep) {
  multiply_with(blas().dgemm, a, b, out, scale, keep);
}

void multiply(Factor<float> a, Factor<float> b, MatrixView<float> out, float scale, float keep) {
  multiply_with(blas().sgemm, a, b, out, scale, keep);
}

void multiply(const Context& context, Factor<double> a, Factor<double> b, MatrixView<double> out,
              double scale, double keep) {
  multiply_in_tiles(context, a, b, out, scale, keep);
}

void multiply(const Context& context, Factor<float> a, Factor<float> b, MatrixView<float> out,
              float scale, float keep) {
  multiply_in_tiles(context, a, b, out, scale, keep);
}

Matrix product(const Context& context, Factor<double> a, Factor<double> b) {
  auto out = Matrix::unset(a.rows(), b.cols());
  multiply(context, a, b, out);
  return out;
}

FloatMatrix product(const Context& context, Factor<float> a, Factor<float> b) {
  auto out = FloatMatrix::unset(a.rows(), b.cols());
  multiply(context, a, b, out);
  return out;
}

void lower_gram(Factor<double> a, MatrixView<double> out, double keep) {
  gram_with(blas().dsyrk, a, out, keep);
}

void lower_gram(Factor<float> a, MatrixView<float> out, float keep) {
  gram_with(blas().ssyrk, a, out, keep);
}

template <class T>
static Matrix gram_in_parts(const Context& context, Factor<T> a) {
  const double work = double(a.rows()) * double(a.rows()) * double(a.cols());
  const Index n_parts =
      std::clamp<Index>(std::min(Index(work / 1e7), a.cols() / (2 * a.rows() + 1)), 1, 16);
  const Index width = std::max<Index>(1, block_count(a.cols(), n_parts));
  std::vector<Matrix> parts(n_parts, Matrix(a.rows(), a.rows()));
  parallel_blocks(context, a.cols(), width, [&](Index begin, Index end) {
    if constexpr (std::is_same_v<T, double>) {
      lower_gram(a.block(0, begin, a.rows(), end - begin), parts[begin / width]);
    } else {
      for (Index first = begin; first < end; first += 1024) {
        const Matrix strip(a.block(0, first, a.rows(), std::min<Index>(1024, end - first)).stored);
        lower_gram(Factor<double>(strip.view(), a.transposed), parts[begin / width], 1);
      }
    }
  });
  for (const Matrix& part : std::span(parts).subspan(1)) {
    std::ranges::transform(parts[0], part, parts[0].begin(), std::plus());
  }
  return std::move(parts[0]);
}

Matrix lower_gram(const Context& context, Factor<double> a) { return gram_in_parts(context, a); }

Matrix lower_gram(const Context& context, Factor<float> a) { return gram_in_parts(context, a); }

bool cholesky(MatrixView<double> matrix) {
  int info = 0;
  const SerialBlas serial;
  blas().dpotrf("U", Int(matrix.rows), matrix.data, leading(matrix), &info);
  for (Index i = 0; i < matrix.rows; ++i) std::ranges::fill(matrix.row(i).subspan(i + 1), 0.0);
  return info == 0;
}

void solve_lower(Factor<double> lower, MatrixView<double> b) {
  const double one = 1;
  const SerialBlas serial;
  blas().dtrsm("R", "U", lower.transposed ? "T" : "N", "N", Int(b.cols), Int(b.rows), &one,
               lower.stored.data, leading(lower.stored), b.data, leading(b));
}

void solve_cholesky(MatrixView<const double> lower, MatrixView<double> b) {
  solve_lower(lower, b);
  solve_lower(transpose(lower), b);
}

Eigenpairs symmetric_eigen(Matrix matrix) {
  const Index n = matrix.rows();
  std::vector<double> values(n);
  std::vector<double> work(1 + 64 * n + 2 * n * n);
  std::vector<int> integer_work(3 + 5 * n);
  int info = 0;
  const SerialBlas serial;
  blas().dsyevd("V", "U", Int(n), matrix.data(), leading(matrix.view()), values.data(), work.data(),
                Int(std::ssize(work)), integer_work.data(), Int(std::ssize(integer_work)), &info);
  require(info == 0, "an eigendecomposition did not converge; are the values extremely large?");
  std::ranges::reverse(values);
  for (Index i = 0; i < n / 2; ++i) std::ranges::swap_ranges(matrix.row(i), matrix.row(n - 1 - i));
  return {std::move(values), std::move(matrix)};
}

void orthonormalise_rows(MatrixView<double> matrix) {
  const Int length(matrix.cols);
  const Int count(matrix.rows);
  std::vector<double> reflectors(matrix.rows);
  std::vector<double> work(1 + 64 * matrix.rows);
  const Int work_size(std::ssize(work));
  int info = 0;
  const SerialBlas serial;
  blas().dgeqrf(length, count, matrix.data, leading(matrix), reflectors.data(), work.data(),
                work_size, &info);
  std::vector<Index> flipped;
  for (Index i = 0; i < matrix.rows; ++i) {
    if (matrix(i, i) < 0) flipped.push_back(i);
  }
  blas().dorgqr(length, count, count, matrix.data, leading(matrix), reflectors.data(), work.data(),
                work_size, &info);
  for (const Index i : flipped) {
    for (double& value : matrix.row(i)) value = -value;
  }
}

// By the Cholesky factor of the rows' products, whose error grows as they near dependence.
void orthonormalise_rows(const Context& context, MatrixView<double> matrix) {
  const Matrix gram = lower_gram(context, matrix);
  Matrix lower = gram;
  if (!cholesky(lower) || !far_from_dependent(gram, lower)) {
    orthonormalise_rows(matrix);
    return;
  }
  parallel_blocks(context, matrix.cols, 1024, [&](Index begin, Index end) {
    solve_lower(lower, matrix.block(0, begin, matrix.rows, end - begin));
  });
}

}  // namespace fewsense
