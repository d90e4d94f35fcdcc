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

/// The modes of the table's projection on a few orthonormal combinations of its rows. The pass is
/// made in T, and the rest in double a strip at a time.
template <class T>
Modes modes_in_row_basis(const CentredData& data, const Matrix& basis, Index count,
                         const Context& context) {
  const BasicMatrix<T> rows = data.combine_rows(BasicMatrix<T>(basis.view()), context);
  Eigenpairs pairs = leading_pairs(lower_gram(context, Factor<T>(rows)), count);
  Modes modes{std::move(pairs.values), Matrix(pairs.vectors.rows(), rows.cols())};
  as_vector(modes.singular_values) = as_vector(modes.singular_values).cwiseSqrt();
  modes.scores = product(context, transpose(basis), transpose(pairs.vectors));
  as_eigen(modes.scores).array().rowwise() *= as_vector(modes.singular_values).transpose().array();
  as_eigen(pairs.vectors).array().colwise() /= as_vector(modes.singular_values).array();
  parallel_blocks(context, rows.cols(), 1024, [&](Index begin, Index end) {
    multiply(pairs.vectors, Matrix(rows.view().block(0, begin, rows.rows(), end - begin)),
             modes.directions.view().block(0, begin, pairs.vectors.rows(), end - begin));
  });
  return modes;
}

Modes exact_modes(const CentredData& data, Index count, const Context& context) {
  Eigenpairs pairs = leading_pairs(data.smaller_gram(context), count);
  if (pairs.values.empty()) return {{}, Matrix(0, data.cols())};
  if (data.rows() <= data.cols()) {
    return modes_in_row_basis<double>(data, pairs.vectors, count, context);
  }
  as_vector(pairs.values) = as_vector(pairs.values).cwiseSqrt();
  return {std::move(pairs.values), std::move(pairs.vectors)};
}

Matrix random_row_basis(Index count, Index length, const Context& context) {
  Matrix basis(count, length);
  // The modes belong to the data, so the user's seed does not move them.
  Random random(Stream(0, "modes"));
  for (double& value : basis) value = random.uniform() - 0.5;
  orthonormalise_rows(context, basis);
  return basis;
}

/// One round of subspace iteration on orthonormal combinations of the rows. Returns about how far,
/// as a share, the variance of the worst of the first `count` modes will then be from its own.
double refine_row_basis(const CentredData& data, Matrix& basis, Index count,
                        const Context& context) {
  FloatMatrix sums = data.combine_rows(FloatMatrix(basis.view()), context);
  // Keeps the squares of any units within the range of float.
  as_eigen(sums) /= std::max(as_eigen(sums).cwiseAbs().maxCoeff(), 1e-30F);
  const Matrix image = Matrix(data.combine_columns(sums, context).view()).transposed();
  const Eigenpairs ritz = symmetric_eigen(product(context, basis, transpose(image)));
  basis = product(context, ritz.vectors, image);
  // A Ritz vector's image is longer than its Ritz value by about the error that the vector had.
  // The round shrinks that by the square of the gap.
  double worst = 0;
  for (Index m = 0; m < count; ++m) {
    const double value = std::max(ritz.values[m], 1e-10 * ritz.values[0] + 1e-100);
    const double gap = ritz.values.back() / value;
    worst = std::max(worst, (as_vector(basis.row(m)).norm() / value - 1) * gap * gap);
  }
  orthonormalise_rows(context, basis);
  return worst;
}

Modes iterated_modes(const CentredData& data, Index count, const Context& context, int max_rounds) {
  Matrix basis = random_row_basis(16 * block_count(count + std::max<Index>(10, count / 4), 16),
                                  data.rows(), context);
  // In a wide table, a sixteenth of the columns finds nearly the same rows, and saves a round.
  constexpr Index run = 16;
  const Index n_sampled = std::min(data.cols() / 16, 8'000'000 / data.rows()) / run * run;
  const bool warm = n_sampled >= 8 * basis.rows();
  if (warm) {
    std::vector<Index> columns(n_sampled);
    for (Index j = 0; j < n_sampled; ++j)
      columns[j] = j / run * run * data.cols() / n_sampled + j % run;
    const Matrix cells = data.read_columns(columns, context);
    const CentredData sample(cells, context);
    for (int round = 0; round < 2; ++round) refine_row_basis(sample, basis, count, context);
  }
  for (int round = 0; round < max_rounds; ++round) {
    report_progress(context, "finding the leading modes", double(round) / max_rounds);
    if (refine_row_basis(data, basis, count, context) < 1e-3 && (warm || round > 0)) break;
  }
  return modes_in_row_basis<float>(data, basis, count, context);
}

/// Each column's standard deviation about the fill, which has fitted `freedom` modes to those very
/// cells.
std::vector<float> scatter_about(const CentredData& data, const FloatMatrix& scores,
                                 const FloatMatrix& directions, double freedom,
                                 const Context& context) {
  const Index rank = scores.cols();
  const double n = double(data.rows());
  Matrix weights(rank + 1, data.rows(), 1);
  as_eigen(weights).topRows(rank) = as_eigen(scores).transpose().cast<double>();
  Matrix sums = data.combine_rows(weights, context, 1);
  // |x - S d|² = |x|² - dᵀ (2 Sᵀx - SᵀS d), to which filled cells add nothing.
  const auto by_mode = weights.view().row_range(0, rank);
  const Matrix along(directions.view());
  multiply(context, product(context, by_mode, transpose(by_mode)), along,
           sums.view().row_range(0, rank), -1.0, 2.0);
  const double spare = (1 - freedom / (n + 1)) * (1 - freedom / double(data.cols() + 1));
  std::vector<float> deviations(data.cols());
  for (Index j = 0; j < data.cols(); ++j) {
    const double square =
        sums(rank, j) - as_eigen(sums).col(j).head(rank).dot(as_eigen(along).col(j));
    deviations[j] =
        float(std::sqrt(std::abs(square) / std::max(1.0, n * (1 - data.missing()[j])) / spare));
  }
  return deviations;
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
    if (direction.maxCoeff() >= -direction.minCoeff()) continue;
    direction = -direction;
    if (!modes.scores.empty()) as_eigen(modes.scores).col(m) *= -1;
  }
  return modes;
}

Matrix mode_scores(const CentredData& data, const Modes& modes, const Context& context) {
  return modes.scores.empty() ? data.combine_columns(modes.directions, context) : modes.scores;
}

// Regularised iterative principal components (Josse and Husson 2012), with one round of subspace
// iteration between fills. The weakest mode that is computed stands for the noise. Modes are
// let in gradually, or the errors of the first fill would become modes and stay.
void fill_missing_cells(CentredData& data, bool scatter, const Context& context) {
  double worst = 0;
  for (const double share : data.missing()) worst = std::max(worst, share < 1 ? share : 0);
  if (worst == 0) return;
  const Index rank = std::min({std::min(data.rows(), data.cols()) / 2 + 1, Index(48),
                               std::max<Index>(8, 10'000'000 / data.cols())});
  const double cells = double(data.rows()) * double(data.cols());
  const int rounds = int(std::clamp(std::min(4e8 / cells, 10 + 100 * worst), 3.0, 40.0));
  Matrix basis = random_row_basis(rank, data.rows(), context);
  for (int round = 0; round < rounds; ++round) {
    report_progress(context, "filling missing cells", double(round) / rounds);
    const Modes modes = modes_in_row_basis<float>(data, basis, rank, context);
    const std::vector<double>& strengths = modes.singular_values;
    if (strengths.empty()) return;
    FloatMatrix directions(modes.directions.view());
    FloatMatrix scores = data.combine_columns(directions, context);
    as_eigen(basis).topRows(scores.cols()) = as_eigen(scores).transpose().cast<double>();
    orthonormalise_rows(context, basis);
    const double noise = std::max(scores.cols() == rank ? strengths.back() : 0,
                                  strengths[0] * std::pow(0.005, double(round + 1) / rounds));
    double freedom = 0;
    for (Index m = 0; m < scores.cols(); ++m) {
      const double weight = std::max(0.0, 1 - std::pow(noise / strengths[m], 2));
      as_eigen(scores).col(m) *= float(weight);
      freedom += weight;
    }
    data.set_fill(scores, directions);
    if (scatter && round + 1 == rounds) {
      data.set_fill(scores, directions, scatter_about(data, scores, directions, freedom, context));
    }
  }
  data.recentre(context);
}

}  // namespace fewsense
