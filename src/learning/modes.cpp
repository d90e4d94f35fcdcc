#include "learning/modes.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/parallel.hpp"
#include "kernels/random.hpp"

namespace fewsense {
namespace {

/// The leading eigenpairs, without those that are only rounding error.
Eigenpairs leading_pairs(Matrix gram, Index count) {
  Eigenpairs pairs = symmetric_eigen(std::move(gram));
  const double floor = 1e-12 * pairs.values[0];
  const Index rank = std::ranges::count_if(pairs.values, [&](double v) { return v > floor; });
  pairs.values.resize(std::min(count, rank));
  pairs.vectors = Matrix(pairs.vectors.view().row_range(0, std::ssize(pairs.values)));
  return pairs;
}

/// The modes of a matrix with few rows, worked out in double a strip at a time.
template <class T>
Modes modes_of_rows(const BasicMatrix<T>& rows, Index count, const Context& context) {
  const Index width = std::max<Index>(1024, block_count(rows.cols(), 64));
  const auto strip = [&](Index begin, Index end) {
    return Matrix(rows.view().block(0, begin, rows.rows(), end - begin));
  };
  std::vector<Matrix> grams(block_count(rows.cols(), width));
  parallel_blocks(context, rows.cols(), width, [&](Index begin, Index end) {
    lower_gram(strip(begin, end), grams[begin / width] = Matrix(rows.rows(), rows.rows()));
  });
  for (std::size_t i = 1; i < grams.size(); ++i) as_eigen(grams[0]) += as_eigen(grams[i]);
  Eigenpairs pairs = leading_pairs(std::move(grams[0]), count);
  Modes modes{std::move(pairs.values), Matrix(pairs.vectors.rows(), rows.cols())};
  as_vector(modes.singular_values) = as_vector(modes.singular_values).cwiseSqrt();
  as_eigen(pairs.vectors).array().colwise() /= as_vector(modes.singular_values).array();
  parallel_blocks(context, rows.cols(), width, [&](Index begin, Index end) {
    multiply(pairs.vectors, strip(begin, end),
             modes.directions.view().block(0, begin, pairs.vectors.rows(), end - begin));
  });
  return modes;
}

Modes exact_modes(const CentredData& data, Index count, const Context& context) {
  Eigenpairs pairs = leading_pairs(data.smaller_gram(context), count);
  if (pairs.values.empty()) return {{}, Matrix(0, data.cols())};
  if (data.rows() <= data.cols()) {
    return modes_of_rows(data.combine_rows(pairs.vectors, context), count, context);
  }
  as_vector(pairs.values) = as_vector(pairs.values).cwiseSqrt();
  return {std::move(pairs.values), std::move(pairs.vectors)};
}

Matrix random_row_basis(Index count, Index length) {
  Matrix basis(count, length);
  // The modes belong to the data, so the user's seed does not move them.
  Random random(Stream(0, "modes"));
  for (double& value : basis) value = random.uniform() - 0.5;
  orthonormalise_rows(basis);
  return basis;
}

Modes iterated_modes(const CentredData& data, Index count, const Context& context, int max_rounds) {
  const Index width = 16 * block_count(count + std::max<Index>(10, count / 4), 16);
  const double norm = std::sqrt(
      double(data.rows()) * as_vector(data.variance()).dot(as_vector(data.scale()).cwiseAbs2()));
  if (norm == 0) return {{}, Matrix(0, data.cols())};
  Matrix basis = random_row_basis(width, data.rows());
  for (int round = 0; round < max_rounds; ++round) {
    report_progress(context, "finding the leading modes", double(round) / max_rounds);
    FloatMatrix sums = data.combine_rows(FloatMatrix(basis.view()), context);
    // Keeps the squares of any units within the range of float.
    as_eigen(sums) *= float(1 / norm);
    const Matrix image = Matrix(data.combine_columns(sums, context).view()).transposed();
    const Eigenpairs ritz = symmetric_eigen(product(context, basis, transpose(image)));
    basis = product(context, ritz.vectors, image);
    // A Ritz vector's image is longer than its Ritz value by about the error that the vector had.
    // Each of the three half-rounds since then shrinks that by the ratio of the gap.
    const double last = std::max(ritz.values[count - 1], 1e-10 * ritz.values[0]);
    const double error = as_vector(basis.row(count - 1)).norm() / last - 1;
    const double gap = std::max(0.0, ritz.values[width - 1] / last);
    orthonormalise_rows(basis);
    if (round > 0 && error * gap * gap < 1e-3) break;
  }
  return modes_of_rows(data.combine_rows(FloatMatrix(basis.view()), context), count, context);
}

}  // namespace

Modes leading_modes(const CentredData& data, Index count, const Context& context, int max_rounds) {
  const double side = double(std::min(data.rows(), data.cols()));
  const double work = side * double(data.rows()) * double(data.cols());
  const bool exact = side <= 3 * double(count) + 300 || (side <= 1100 && work <= 1e10);
  Modes modes =
      exact ? exact_modes(data, count, context) : iterated_modes(data, count, context, max_rounds);
  for (Index m = 0; m < modes.directions.rows(); ++m) {
    auto direction = as_vector(modes.directions.row(m));
    if (direction.maxCoeff() < -direction.minCoeff()) direction = -direction;
  }
  return modes;
}

// Regularised iterative principal components (Josse and Husson 2012), with one round of subspace
// iteration between fills. The weakest mode that is computed stands for the noise. Modes are
// let in gradually, or the errors of the first fill would become modes and stay.
void fill_missing_cells(CentredData& data, const Context& context) {
  double worst = 0;
  for (const double share : data.missing()) worst = std::max(worst, share < 1 ? share : 0);
  if (worst == 0) return;
  const Index rank = std::min({std::min(data.rows(), data.cols()) / 2 + 1, Index(48),
                               std::max<Index>(8, 10'000'000 / data.cols())});
  const double cells = double(data.rows()) * double(data.cols());
  const int rounds = int(std::clamp(std::min(4e8 / cells, 10 + 100 * worst), 3.0, 40.0));
  Matrix basis = random_row_basis(rank, data.rows());
  for (int round = 0; round < rounds; ++round) {
    report_progress(context, "filling missing cells", double(round) / rounds);
    const Modes modes =
        modes_of_rows(data.combine_rows(FloatMatrix(basis.view()), context), rank, context);
    const std::vector<double>& strengths = modes.singular_values;
    if (strengths.empty()) return;
    FloatMatrix directions(modes.directions.view());
    FloatMatrix scores = data.combine_columns(directions, context);
    as_eigen(basis).topRows(scores.cols()) = as_eigen(scores).transpose().cast<double>();
    orthonormalise_rows(basis);
    const double noise = std::max(scores.cols() == rank ? strengths.back() : 0,
                                  strengths[0] * std::pow(0.005, double(round + 1) / rounds));
    for (Index m = 0; m < scores.cols(); ++m) {
      as_eigen(scores).col(m) *= float(std::max(0.0, 1 - std::pow(noise / strengths[m], 2)));
    }
    data.set_fill(std::move(scores), std::move(directions));
  }
}

}  // namespace fewsense
