#include "sensors/pool.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "kernels/cpu/weighted_rows.hpp"
#include "learning/moments.hpp"
#include "learning/sampling.hpp"

namespace fewsense::sensors {

Pool::Pool(const Study& study, std::vector<Index> some_rows, Devices some_devices)
    : study(study),
      rows(std::move(some_rows)),
      devices(std::move(some_devices)),
      study_columns(study.rules.columns_of(devices)),
      targets(take_rows(study.targets, rows)),
      first_columns_(study.rules.n_devices(), -1) {
  cells = study.cells(rows, study_columns);
  const std::vector<double> mean = centre_columns(cells);
  centre_columns(targets);
  cross = product(study.context, transpose(targets), cells);
  as_eigen(cross) /= double(cells.rows());
  variance.resize(n_columns());
  for (Index i = 0; i < cells.rows(); ++i)
    as_vector(variance) += as_vector(cells.row(i)).cwiseAbs2();
  for (Index j = 0; j < n_columns(); ++j) {
    variance[j] /= double(cells.rows());
    // A column that is constant in these rows keeps only the rounding of its mean.
    if (variance[j] < 1e-20 * mean[j] * mean[j]) variance[j] = 0;
    // Filled cells are smoother than real ones, and must not make a column look the better.
    const double gaps = std::min(0.99, study.data.missing()[study_columns[j]]);
    noise.push_back(std::pow(study.noise[study_columns[j]], 2) +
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

std::vector<Index> pool_rows(const Study& study, std::span<const Index> rows) {
  constexpr Index most_pool_rows = 10'000;
  return sample_rows(rows, study.examples.labels, most_pool_rows,
                     Stream(study.context.seed, "pool rows"));
}

Pool pool_of(const Study& study, const Devices& devices) {
  return {study, pool_rows(study, index_range(study.n_rows())), devices};
}

}  // namespace fewsense::sensors
