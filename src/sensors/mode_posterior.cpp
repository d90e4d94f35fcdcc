#include "sensors/mode_posterior.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "learning/moments.hpp"
#include "learning/sampling.hpp"

namespace fewsense::sensors {
namespace {

/// A difference this much smaller than its terms is worked out afresh.
constexpr double worst_cancellation = 1e-4;
/// Of devices with several columns, this many of the most promising are judged exactly.
constexpr Index n_exact_devices = 96;

/// Effective independence (Kammer 1991): drops the columns of least leverage until `count` are
/// left. While many remain, they go a share at a time, which hardly changes the rest's leverages.
Devices most_independent(const Matrix& responses, const Rules& rules, Index count) {
  Devices kept = rules.allowed;
  while (std::ssize(kept) > count) {
    Matrix whitened = take_rows(responses, rules.columns_of(kept));
    Matrix precision(responses.cols(), responses.cols());
    lower_gram(transpose(whitened), precision);
    as_eigen(precision).diagonal().array() += 1;
    whitened = whitened.transposed();
    solve_lower(factorised(std::move(precision)), whitened);
    const Eigen::RowVectorXd by_column = as_eigen(whitened).colwise().squaredNorm();
    std::vector<double> leverages;
    for (Index first = 0; const Index device : kept) {
      const Index width = std::ssize(rules.columns[device]);
      leverages.push_back(by_column.segment(first, width).sum());
      first += width;
    }
    const Index n = std::ssize(kept);
    const Index n_dropped = n > 8 * count ? n / 4 : 1 + (n - count) / 16;
    Devices best = top_indices(leverages, n - n_dropped);
    for (Index& device : best) device = kept[device];
    kept = std::move(best);
  }
  return kept;
}

}  // namespace

ModePosterior::ModePosterior(const Matrix& responses, const Matrix& metric, const Rules& rules,
                             const Context& context)
    : responses_(responses),
      metric_(metric),
      rules_(rules),
      context_(context),
      precision_(responses.cols(), responses.cols()) {
  as_eigen(precision_).setIdentity();
  covariance_ = precision_;
}

// The new covariance is P' = P - sign v vᵀ (Sherman and Morrison). With t = aᵀv, a leverage falls
// by sign t², and a reach by 2 sign t aᵀP'Mv + t² vᵀMv.
void ModePosterior::count_in(Index column, double sign) {
  const auto response = as_vector(responses_.row(column));
  as_eigen(precision_).noalias() += sign * response * response.transpose();
  Eigen::VectorXd v = as_eigen(covariance_) * response;
  const double divisor = 1 + sign * response.dot(v);
  if (divisor > worst_cancellation) {
    v /= std::sqrt(divisor);
    as_eigen(covariance_).noalias() -= sign * v * v.transpose();
  } else {
    covariance_ = inverse_of_factored(factorised(precision_));
    v = as_eigen(covariance_) * response;
    v /= std::sqrt(1 + response.dot(v));
  }
  const bool is_put_back = sign > 0 && column == removed_;
  removed_ = sign < 0 && !leverages_.empty() ? column : -1;
  if (leverages_.empty()) return;

  Eigen::VectorXd pull;
  double size = 0;
  if (!metric_.empty()) {
    const Eigen::VectorXd image = as_eigen(metric_) * v;
    pull = 2 * sign * (as_eigen(covariance_) * image);
    size = v.dot(image);
  }
  parallel_blocks(context_, responses_.rows(), 1 + 400'000 / v.size(), [&](Index begin, Index end) {
    const auto block = as_eigen(responses_).middleRows(begin, end - begin);
    if (!is_put_back) as_vector(along_).segment(begin, end - begin).noalias() = block * v;
    const auto t = as_vector(along_).segment(begin, end - begin).array();
    as_vector(leverages_).segment(begin, t.size()).array() -= sign * t.square();
    if (metric_.empty()) return;
    as_vector(reaches_).segment(begin, t.size()).array() -= t * ((block * pull).array() + size * t);
  });
  const double total = as_vector(leverages_).sum();
  peak_ = std::max(peak_, total);
  if (total < worst_cancellation * peak_) leverages_.clear();
}

void ModePosterior::refresh() {
  covariance_ = inverse_of_factored(factorised(precision_));
  leverages_.resize(responses_.rows());
  reaches_.resize(responses_.rows());
  along_.resize(responses_.rows());
  parallel_blocks(context_, responses_.rows(), 512, [&](Index begin, Index end) {
    const auto block = responses_.view().row_range(begin, end);
    Matrix pulls = Matrix::unset(block.rows, block.cols);
    multiply(block, covariance_, pulls);
    as_vector(leverages_).segment(begin, block.rows) =
        as_eigen(pulls).cwiseProduct(as_eigen(block)).rowwise().sum();
    if (metric_.empty()) return;
    Matrix images = Matrix::unset(block.rows, block.cols);
    multiply(pulls, metric_, images);
    as_vector(reaches_).segment(begin, block.rows) =
        as_eigen(pulls).cwiseProduct(as_eigen(images)).rowwise().sum();
  });
  peak_ = as_vector(leverages_).sum();
}

void ModePosterior::add(Index device) {
  for (const Index column : rules_.columns[device]) count_in(column, 1);
}

void ModePosterior::remove(Index device) {
  for (const Index column : rules_.columns[device]) count_in(column, -1);
}

double ModePosterior::exact_gain(Index device) const {
  const Matrix own = take_rows(responses_, rules_.columns[device]);
  Matrix pulls = Matrix::unset(own.rows(), own.cols());
  multiply(own, covariance_, pulls);
  Matrix lower(own.rows(), own.rows());
  as_eigen(lower).setIdentity();
  multiply(pulls, transpose(own), lower, 1.0, 1.0);
  if (!cholesky(lower)) return 0;
  if (metric_.empty()) return 2 * as_eigen(lower).diagonal().array().log().sum();
  solve_lower(lower, pulls);
  Matrix images = Matrix::unset(own.rows(), own.cols());
  multiply(pulls, metric_, images);
  return as_eigen(pulls).cwiseProduct(as_eigen(images)).sum();
}

std::vector<double> ModePosterior::gains(std::span<const Index> devices) {
  std::vector<double> gains(devices.size());
  if (leverages_.empty() && std::ssize(devices) <= n_exact_devices) {
    std::ranges::transform(devices, gains.begin(),
                           [&](Index device) { return exact_gain(device); });
    return gains;
  }
  if (leverages_.empty()) refresh();
  // A logarithm keeps the order, so it is needed only where gains are added or weighed by costs.
  const bool any_wide = rules_.n_devices() < responses_.rows();
  const bool needs_log = any_wide || rules_.budget;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    for (const Index column : rules_.columns[devices[i]]) {
      const double leverage = std::max(0.0, leverages_[column]);
      gains[i] += !metric_.empty() ? std::max(0.0, reaches_[column]) / (1 + leverage)
                  : needs_log      ? std::log1p(leverage)
                                   : leverage;
    }
  }
  if (!any_wide) return gains;
  // The others are scaled down as far as any of these was, so that none of them comes out on top.
  std::vector<std::pair<Index, double>> exact;
  double least_ratio = 1;
  for (const Index i : top_indices(gains, n_exact_devices)) {
    exact.emplace_back(i, exact_gain(devices[i]));
    if (gains[i] > 0) least_ratio = std::min(least_ratio, exact.back().second / gains[i]);
  }
  as_vector(gains) *= least_ratio;
  for (const auto& [i, gain] : exact) gains[i] = gain;
  return gains;
}

double ModePosterior::value() {
  if (!metric_.empty()) {
    return -as_eigen(metric_).cwiseProduct(as_eigen(covariance_)).sum() / as_eigen(metric_).trace();
  }
  // The geometric mean of the variances that are left.
  const Matrix lower = factorised(precision_);
  return -std::exp(-2 * as_eigen(lower).diagonal().array().log().mean());
}

Index expected_readings(const Rules& rules) {
  return rules.expected_count() * std::ssize(rules.columns_of(rules.allowed)) /
         std::ssize(rules.allowed);
}

// Exchanges end in a local optimum, so they start both from nothing and from everything.
Devices search_modes(const Matrix& responses, const Matrix& metric, const Rules& rules,
                     const Context& context) {
  constexpr int most_sweeps = 6;
  const Search search{rules, rules.allowed, context};
  const bool sees_all = rules.count && expected_readings(rules) >= responses.cols();
  std::vector<Devices> designs(sees_all && rules.n_lost == 0 ? 2 : 1);
  std::vector<double> values(designs.size());
  parallel_for(context, std::ssize(designs), [&](Index start) {
    ModePosterior posterior(responses, metric, rules, context);
    if (rules.n_lost > 0) {
      designs[start] = search.with_exchanges(posterior);
      return;
    }
    designs[start] =
        start == 0 ? search.best_forward(posterior)
                   : search.forward(&posterior, most_independent(responses, rules, *rules.count));
    search.exchange(posterior, designs[start], std::ssize(rules.required), most_sweeps);
    values[start] = posterior.value();
  });
  return designs[argmax(values)];
}

}  // namespace fewsense::sensors
