#include "sensors/pool.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "kernels/cpu/weighted_rows.hpp"
#include "learning/moments.hpp"
#include "learning/sampling.hpp"
#include "sensors/settings.hpp"

namespace fewsense::sensors {

namespace {

/// What the `count` best columns explain of the targets' variance, each by itself, summed. Both
/// tables are some rows, and `all` has the rows over which the columns' variances are taken.
double marginal_worth(Matrix cells, const Matrix& targets, const Matrix& all, Index count,
                      const Context& context) {
  const Eigen::ArrayXd mean = as_vector(centre_columns(cells));
  Eigen::ArrayXd variances = Eigen::ArrayXd::Constant(cells.cols(), 1e-100);
  for (Index i = 0; i < all.rows(); ++i) {
    variances += (as_vector(all.row(i)).array() - mean).square() / double(all.rows());
  }
  std::vector<double> worths(cells.cols());
  as_vector(worths) = as_eigen(product(context, transpose(targets), cells)).colwise().squaredNorm();
  Eigen::ArrayXd own = Eigen::ArrayXd::Zero(cells.cols());
  for (Index i = 0; i < cells.rows(); ++i) own += as_vector(cells.row(i)).array().square();
  as_vector(worths).array() /= variances.max(own / double(cells.rows()));
  return as_vector(worths)(top_indices(worths, count)).sum();
}

void rank_columns(Matrix& cells, std::span<const Index> columns, const Context& context) {
  parallel_blocks(context, std::ssize(columns), 16, [&](Index begin, Index end) {
    const auto some = columns.subspan(begin, end - begin);
    Matrix part = Matrix::unset(cells.rows(), end - begin);
    as_eigen(part) = as_eigen(cells)(Eigen::all, some);
    NormalScores::fit(part).apply(part, part);
    as_eigen(cells)(Eigen::all, some) = as_eigen(part);
  });
}

/// A few hundred rows decide, and neither form is favoured by being judged on its own rows.
bool rank_if_better(Matrix& cells, const Matrix& targets, Index count, const Context& context) {
  const std::vector<Index> skewed = skewed_columns(cells);
  if (skewed.empty()) return false;
  const std::vector<Index> rows =
      sample_rows(index_range(cells.rows()), {}, 400, Stream(0, "pilot"));
  Matrix pilot = take_rows(cells, rows);
  const Matrix answers = take_rows(targets, rows);
  const double raw = marginal_worth(pilot, answers, cells, count, context);
  rank_columns(pilot, skewed, context);
  if (marginal_worth(pilot, answers, pilot, count, context) < settings.gain_from_ranks * raw)
    return false;
  rank_columns(cells, skewed, context);
  return true;
}

}  // namespace

Pool::Pool(const Problem& problem, std::vector<Index> some_rows, Devices some_devices,
           bool may_rank)
    : problem(problem),
      rows(std::move(some_rows)),
      devices(std::move(some_devices)),
      table_columns(problem.rules.columns_of(devices)),
      targets(take_rows(problem.targets, rows)),
      first_columns_(problem.rules.n_devices(), -1) {
  cells = problem.cells(rows, table_columns);
  centre_columns(targets);
  is_ranked = may_rank && problem.units == Units::own && problem.noise_copies == 1 &&
              rank_if_better(cells, targets, problem.rules.expected_count(), problem.context);
  const std::vector<double> mean = centre_columns(cells);
  cross = product(problem.context, transpose(targets), cells);
  as_eigen(cross) /= double(cells.rows());
  variance.resize(n_columns());
  for (Index i = 0; i < cells.rows(); ++i)
    as_vector(variance) += as_vector(cells.row(i)).cwiseAbs2();
  for (Index j = 0; j < n_columns(); ++j) {
    variance[j] /= double(cells.rows());
    // A column that is constant in these rows keeps only the rounding of its mean.
    if (variance[j] < 1e-20 * mean[j] * mean[j]) variance[j] = 0;
    // Filled cells are smoother than real ones, and must not make a column look the better.
    const double gaps = std::min(0.99, problem.data.missing()[table_columns[j]]);
    noise.push_back(std::pow(problem.noise[table_columns[j]], 2) +
                    0.25 * variance[j] * gaps * gaps / (1 - gaps));
  }
  Index next = 0;
  for (const Index device : devices)
    first_columns_[device] = std::exchange(next, next + width(device));
  covariances_.resize(n_columns());
  computed_ = std::vector<std::once_flag>(n_columns());
}

std::vector<Index> Pool::columns_of(std::span<const Index> some_devices) const {
  std::vector<Index> columns;
  for (const Index device : some_devices) {
    for (Index j = 0; j < width(device); ++j) columns.push_back(first_column(device) + j);
  }
  return columns;
}

std::span<const double> Pool::covariance(Index column) const {
  std::call_once(computed_[column], [&] {
    covariances_[column].resize(n_columns());
    const Eigen::VectorXd weights = as_eigen(cells).col(column) / double(cells.rows());
    add_weighted_rows({weights.data(), std::size_t(weights.size())}, cells, covariances_[column]);
  });
  return covariances_[column];
}

void Pool::expect_covariances(Index n_needed) const {
  if (n_columns() > std::min<Index>(2048, 16 * n_needed)) return;
  Matrix gram(n_columns(), n_columns());
  lower_gram(transpose(cells), gram);
  for (Index a = 0; a < n_columns(); ++a) {
    std::call_once(computed_[a], [&] {
      covariances_[a].resize(n_columns());
      for (Index b = 0; b < n_columns(); ++b) {
        covariances_[a][b] = gram(std::max(a, b), std::min(a, b)) / double(cells.rows());
      }
    });
  }
}

std::vector<Index> pool_rows(const Problem& problem, std::span<const Index> rows) {
  return sample_rows(rows, problem.examples.labels, settings.most_pool_rows,
                     Stream(problem.context.seed, "pool rows"));
}

Pool pool_of(const Problem& problem, const Devices& devices) {
  return {problem, pool_rows(problem, index_range(problem.n_rows())), devices};
}

}  // namespace fewsense::sensors
