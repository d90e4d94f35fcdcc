#include "sensors/gaussian.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"

namespace fewsense::sensors {

GaussianObjective::GaussianObjective(const Pool& pool, Matrix cross, Matrix between)
    : pool_(pool),
      cross_(std::move(cross)),
      between_(std::move(between)),
      variance_(pool.variance),
      copies_(pool.n_columns()) {
  for (Index c = 0; c < between_.rows(); ++c) {
    as_vector(variance_) -= as_vector(between_.row(c)).cwiseAbs2();
  }
}

void GaussianObjective::set_nuggets(const std::vector<double>& nuggets) {
  noise_ = nuggets;
  as_vector(noise_) += as_vector(pool_.noise);
  as_vector(variance_) += as_vector(noise_);
}

void GaussianObjective::apply(const Innovation& innovation, double sign) {
  const auto on_columns = as_vector(innovation.on_columns);
  as_vector(variance_) -= sign * on_columns.cwiseAbs2();
  for (Index k = 0; k < cross_.rows(); ++k) {
    as_vector(cross_.row(k)) -= sign * innovation.loading[k] * on_columns;
  }
  account(innovation.loading, sign);
}

// Under the nugget, a copy of a chosen column would seem to help by averaging its noise away.
void GaussianObjective::count_copies(Index column, int change) {
  const auto covariance = pool_.covariance(column);
  for (Index j = 0; j < pool_.n_columns(); ++j) {
    if (pool_.repeats(column, j, covariance[j])) copies_[j] += change;
  }
}

void GaussianObjective::add_column(Index column) {
  const auto covariance = pool_.covariance(column);
  Innovation next{{covariance.begin(), covariance.end()}, std::vector<double>(cross_.rows())};
  auto on_columns = as_vector(next.on_columns);
  on_columns[column] += noise_[column];
  for (Index c = 0; c < between_.rows(); ++c) {
    on_columns -= between_(c, column) * as_vector(between_.row(c));
  }
  for (const Innovation& earlier : innovations_) {
    on_columns -= earlier.on_columns[column] * as_vector(earlier.on_columns);
  }
  const double deviation = std::sqrt(std::max(on_columns[column], noise_[column]));
  on_columns /= deviation;
  as_vector(next.loading) = as_eigen(cross_).col(column) / deviation;
  apply(next, 1);
  count_copies(column, 1);
  chosen_.push_back(column);
  innovations_.push_back(std::move(next));
}

// Givens rotations move the column to the end of the factor, where it can be dropped.
void GaussianObjective::remove_column(Index column) {
  const Index position = std::ranges::find(chosen_, column) - chosen_.begin();
  chosen_.erase(chosen_.begin() + position);
  for (Index t = position; t < std::ssize(chosen_); ++t) {
    Innovation& upper = innovations_[t];
    Innovation& lower = innovations_[t + 1];
    const double length = std::hypot(upper.on_columns[chosen_[t]], lower.on_columns[chosen_[t]]);
    const double cosine = upper.on_columns[chosen_[t]] / length;
    const double sine = lower.on_columns[chosen_[t]] / length;
    for (const auto part : {&Innovation::on_columns, &Innovation::loading}) {
      double* __restrict const x = (upper.*part).data();
      double* __restrict const y = (lower.*part).data();
      for (Index j = 0, n = std::ssize(upper.*part); j < n; ++j) {
        const double rotated = cosine * x[j] + sine * y[j];
        y[j] = cosine * y[j] - sine * x[j];
        x[j] = rotated;
      }
    }
  }
  apply(innovations_.back(), -1);
  innovations_.pop_back();
  count_copies(column, -1);
}

void GaussianObjective::add(Index device) {
  for (Index j = 0; j < pool_.width(device); ++j) add_column(pool_.first_column(device) + j);
}

void GaussianObjective::remove(Index device) {
  for (Index j = pool_.width(device) - 1; j >= 0; --j) {
    remove_column(pool_.first_column(device) + j);
  }
}

Matrix GaussianObjective::loadings_of(Index device) const {
  const Index first = pool_.first_column(device);
  const Index width = pool_.width(device);
  Matrix loadings(width, cross_.rows());
  as_eigen(loadings) = as_eigen(cross_).middleCols(first, width).transpose();
  if (width == 1) {
    as_eigen(loadings) /= std::sqrt(std::max(variance_[first], noise_[first]));
    return loadings;
  }
  Matrix known(between_.rows() + std::ssize(innovations_), width);
  for (Index t = 0; t < known.rows(); ++t) {
    const double* const row = t < between_.rows()
                                  ? between_.row(t).data()
                                  : innovations_[t - between_.rows()].on_columns.data();
    std::copy_n(row + first, width, known.row(t).begin());
  }
  Matrix covariance(width, width);
  for (Index j = 0; j < width; ++j) {
    std::ranges::copy(pool_.covariance(first + j).subspan(first, width), covariance.row(j).begin());
    covariance(j, j) += noise_[first + j];
  }
  multiply(transpose(known), known, covariance, -1.0, 1.0);
  if (!cholesky(covariance)) return {};
  solve_lower(covariance, loadings);
  return loadings;
}

std::vector<double> GaussianObjective::gains(std::span<const Index> devices) {
  const std::vector<double> slopes = scaled_slopes(cross_);
  std::vector<double> gains(devices.size());
  bool any_wide = false;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    const Index first = pool_.first_column(devices[i]);
    const Index end = first + pool_.width(devices[i]);
    any_wide |= end > first + 1;
    // A constant column comes even after a copy.
    gains[i] = -2;
    for (Index j = first; j < end; ++j) {
      if (pool_.variance[j] == 0) continue;
      const double slope = std::max(0.0, slopes[j]) / std::max(variance_[j], noise_[j]);
      gains[i] = copies_[j] > 0 ? std::max(gains[i], -1.0) : std::max(gains[i], 0.0) + slope;
    }
  }
  const Index n_worked_out = any_wide ? 64 : n_exact();
  if (n_worked_out == 0) return gains;
  // The others are scaled down as far as any of these was, so that none of them comes out on top.
  std::vector<std::pair<Index, double>> exact;
  double least_ratio = 1;
  for (const Index i : top_indices(gains, n_worked_out)) {
    if (gains[i] <= 0) break;
    exact.emplace_back(i, std::max(0.0, gain_from(loadings_of(devices[i]))));
    least_ratio = std::min(least_ratio, exact.back().second / gains[i]);
  }
  for (double& gain : gains) gain *= gain > 0 ? least_ratio : 1;
  for (const auto& [i, gain] : exact) gains[i] = gain;
  return gains;
}

ExplainedVariance::ExplainedVariance(const Pool& pool, double nugget)
    : GaussianObjective(pool, pool.cross, {}),
      total_(as_eigen(pool.targets).squaredNorm() / double(pool.cells.rows()) + 1e-100) {
  set_nuggets(std::vector(pool.n_columns(), nugget));
}

void ExplainedVariance::account(std::span<const double> loading, double sign) {
  explained_ += sign * as_vector(loading).squaredNorm();
}

std::vector<double> ExplainedVariance::scaled_slopes(const Matrix& cross) const {
  std::vector<double> slopes(cross.cols());
  for (Index k = 0; k < cross.rows(); ++k) as_vector(slopes) += as_vector(cross.row(k)).cwiseAbs2();
  as_vector(slopes) /= total_;
  return slopes;
}

double ExplainedVariance::gain_from(const Matrix& loadings) const {
  return as_eigen(loadings).squaredNorm() / total_;
}

}  // namespace fewsense::sensors
