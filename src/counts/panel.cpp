// A count with mean μ and variance μ + dμ² has about unit variance on the scale
// z = 2 asinh(√(dμ)) / √d. There two kinds lie at a squared Mahalanobis distance D, to which one
// more column adds the square of what is left of its difference between them, over what is left of
// its variance, once the columns before it have explained what they can. The search lowers the sum,
// over the pairs of kinds, of how often each pair is confused.

#include "counts/panel.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/examples.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "counts/settings.hpp"
#include "learning/calibration.hpp"
#include "learning/sampling.hpp"

namespace fewsense::counts {
namespace {

/// kinds x kinds: how often each two are confused, if they are so far apart, to a `power`.
Matrix confusions(const Matrix& distances, std::span<const double> priors, double power) {
  Matrix pairs(distances.rows(), distances.rows());
  for (Index a = 0; a < pairs.rows(); ++a) {
    for (Index b = 0; b < a; ++b) {
      pairs(a, b) = pairs(b, a) =
          std::sqrt(priors[a] * priors[b]) * std::pow(1 + distances(a, b) / 8, -power);
    }
  }
  return pairs;
}

/// For each column, Σ over the pairs of kinds of weight x (the difference of their means)².
std::vector<double> separations(Matrix weights, const Matrix& means, const Context& context) {
  // That sum is the quadratic form of the weights' Laplacian.
  for (Index a = 0; a < weights.rows(); ++a) weights(a, a) = -as_vector(weights.row(a)).sum();
  const Matrix pulls = product(context, weights, means);
  std::vector<double> sums(means.cols());
  for (Index a = 0; a < means.rows(); ++a) {
    as_vector(sums) -= as_vector(pulls.row(a)).cwiseProduct(as_vector(means.row(a)));
  }
  return sums;
}

struct Panel {
  std::vector<Index> columns;
  double confusion = 0;
};

/// A column's gain is set against its load plus the `place_price`.
Panel grow_panel(const Pools& pools, Matrix means, const Matrix& covariance,
                 std::span<const double> priors, double place_price, const Context& context) {
  const Index n = pools.n_columns();
  Pools::Assignment chosen(pools);
  std::vector<double> variances(n);
  as_vector(variances) = as_eigen(covariance).diagonal();
  // The rows of a Cholesky factor, one for each column chosen.
  Matrix factor(pools.n_masks(), n);
  Matrix distances(means.rows(), means.rows());
  Panel panel;
  for (Index place = 0; place < pools.n_masks(); ++place) {
    report_progress(context, "choosing columns", double(place) / double(pools.n_masks()));
    std::vector<double> gains =
        separations(confusions(distances, priors, settings.confusion_power + 1), means, context);
    for (Index j = 0; j < n; ++j) {
      const double price = place_price + double(pools.n_masks()) * pools.load(j);
      gains[j] = pools.usable(j) && chosen.fits(j, place) ? gains[j] / variances[j] / price : -1;
    }
    const bool is_included = place < std::ssize(pools.included());
    const Index best = is_included ? pools.included()[place] : argmax(gains);
    if ((!is_included && gains[best] == -1) || !chosen.add(best, place)) break;
    panel.columns.push_back(best);

    const double deviation = std::sqrt(variances[best]);
    auto shared = as_vector(factor.row(place));
    for (Index j = 0; j < n; ++j) shared[j] = covariance(std::max(j, best), std::min(j, best));
    for (Index k = 0; k < place; ++k) shared -= factor(k, best) * as_vector(factor.row(k));
    shared /= deviation;
    const Eigen::VectorXd apart = as_eigen(means).col(best) / deviation;
    for (Index a = 0; a < means.rows(); ++a) {
      as_vector(distances.row(a)).array() += (apart.array() - apart[a]).square();
      as_vector(means.row(a)) -= apart[a] * shared;
    }
    // The floor keeps a copy of a chosen column from gaining by a ratio of rounding errors.
    as_vector(variances) = (as_vector(variances) - shared.cwiseAbs2()).cwiseMax(1e-3);
  }
  panel.confusion = as_eigen(confusions(distances, priors, settings.confusion_power)).sum();
  return panel;
}

}  // namespace

Kinds::Kinds(Matrix shares, std::vector<double> priors, std::vector<double> dispersions,
             const Totals& totals, const ColumnNoise& noise, const Pools& pools)
    : shares_(std::move(shares)),
      priors_(std::move(priors)),
      depth_(pools.is_crowded() ? settings.crowded_depth : settings.panel_depth),
      total_(depth_ * totals.mean_of_rows()),
      dispersions_(std::move(dispersions)),
      means_(shares_.rows(), shares_.cols()) {
  // Never quite Poisson, so that the scale's formula holds.
  as_vector(dispersions_).array() +=
      as_vector(noise.group_variances).array() +
      std::pow(settings.searched_efficiency * noise.efficiency_cv, 2) + 1e-4;
  for (Index c = 0; c < means_.rows(); ++c) {
    for (Index j = 0; j < means_.cols(); ++j) {
      const double root = std::sqrt(dispersions_[j]);
      means_(c, j) = 2 * std::asinh(root * std::sqrt(total_ * shares_(c, j))) / root;
    }
  }
  const Eigen::RowVectorXd centre = as_vector(priors_).transpose() * as_eigen(means_);
  as_eigen(means_).rowwise() -= centre;
}

Kinds Kinds::of_classes(const Examples& examples, const Totals& totals, const ColumnNoise& noise,
                        const Pools& pools) {
  Matrix shares = totals.of_columns;
  const Index n_classes = shares.rows();
  const std::vector<double> class_totals = totals.of_classes();
  const double all = as_vector(class_totals).sum();
  // Half a count in a class of the usual size keeps a zero from looking like a certainty.
  for (Index c = 0; c < n_classes; ++c) {
    auto row = as_vector(shares.row(c)).array();
    row = row / std::max(1.0, class_totals[c]) + 0.5 * double(n_classes) / std::max(1.0, all);
  }
  std::vector<double> priors = class_log_priors(examples.labels, n_classes);
  as_vector(priors) = as_vector(priors).array().exp();
  Kinds kinds(std::move(shares), std::move(priors), noise.dispersions, totals, noise, pools);
  kinds.examples_ = &examples;
  // As in James and Stein's estimator, the spread that chance gives the means is taken off.
  const double chance = kinds.depth_ * double(n_classes - 1) / double(totals.of_rows.size());
  const Eigen::RowVectorXd spread =
      as_vector(kinds.priors_).transpose() * as_eigen(kinds.means_).cwiseAbs2();
  as_eigen(kinds.means_).array().rowwise() *=
      (1 - chance / spread.array().max(1.01 * chance)).sqrt();
  return kinds;
}

Kinds Kinds::of_topics(const TopicModel& topics, const Totals& totals, const ColumnNoise& noise,
                       const Pools& pools) {
  Matrix shares = topics.components;
  const Eigen::RowVectorXd usual = as_eigen(totals.of_columns).row(0) / totals.of_classes()[0];
  as_eigen(shares) *= settings.topic_prominence;
  as_eigen(shares).rowwise() += (1 - settings.topic_prominence) * usual;
  std::vector<double> dispersions(shares.cols(), settings.topic_dispersion);
  return {std::move(shares), topics.shares, std::move(dispersions), totals, noise, pools};
}

std::vector<Index> Kinds::shortlist(const Pools& pools, Index count, const Context& context) const {
  const Matrix products = lower_gram(context, means_);
  Matrix distances(products.rows(), products.rows());
  for (Index a = 0; a < products.rows(); ++a) {
    for (Index b = 0; b < a; ++b) {
      distances(a, b) = std::max(0.0, products(a, a) + products(b, b) - 2 * products(a, b));
    }
  }
  return pools.shortlist(separations(confusions(distances, priors_, 1), means_, context), count);
}

Matrix Kinds::covariance(std::span<const Index> columns, const Context& context) const {
  const Index n = std::ssize(columns);
  Matrix result(n, n);
  if (examples_ != nullptr) {
    const Examples sample = sample_examples(*examples_, settings.correlation_rows, context.seed);
    const std::vector<double> totals = count_totals(sample.rows, context).value().of_rows;
    const ColumnSubset subset(sample.rows, {columns.begin(), columns.end()}, true);
    FloatMatrix residuals = FloatMatrix::unset(sample.rows.rows(), n);
    parallel_blocks(context, residuals.rows(), 256, [&](Index begin, Index end) {
      subset.rows.read_block(begin, 0, residuals.view().row_range(begin, end));
      for (Index i = begin; i < end; ++i) {
        for (Index k = 0; k < n; ++k) {
          const double mean = totals[i] * shares_(sample.labels[i], columns[k]);
          const double variance = mean * (1 + dispersions_[columns[k]] * mean) + 1e-12;
          residuals(i, k) = float(std::clamp((residuals(i, k) - mean) / std::sqrt(variance),
                                             -settings.most_residual, settings.most_residual));
        }
      }
    });
    result = lower_gram(context, transpose(residuals));
  }
  // The correlations were seen in deeper rows, and partly by chance. So the weak ones are shrunk,
  // while a copy stays a copy. An unknown depth moves every column by its own slope.
  const Eigen::ArrayXd scales = (as_eigen(result).diagonal().array() + 1e-12).rsqrt();
  std::vector<double> slopes(n);
  for (Index k = 0; k < n; ++k) {
    for (Index c = 0; c < shares_.rows(); ++c) {
      const double mean = total_ * shares_(c, columns[k]);
      slopes[k] += settings.unknown_depth * priors_[c] *
                   std::sqrt(mean / (1 + dispersions_[columns[k]] * mean));
    }
    for (Index l = 0; l <= k; ++l) {
      const double r = l == k ? 1 : result(k, l) * scales[k] * scales[l];
      result(k, l) =
          r * std::lerp(settings.weak_correlation_share, 1.0, r * r) + slopes[k] * slopes[l];
    }
  }
  return result;
}

ByteMatrix Kinds::choose_panel(const Pools& all, const Context& context) const {
  const Index n_spare = std::min(3 * all.n_masks(), settings.most_spare_candidates);
  const std::vector<Index> columns =
      shortlist(all, std::max(settings.least_candidates, all.n_masks() + n_spare), context);
  const Pools pools = all.among(columns);
  const Matrix means = read_columns(means_, columns, context);
  const Matrix noise = covariance(columns, context);

  // At the first price, loads count for nothing. If there are any, the others are tried too.
  std::vector<double> prices{1e100};
  if (pools.has_allowance()) {
    prices.insert(prices.end(), settings.place_prices.begin(), settings.place_prices.end());
  }
  std::vector<Panel> panels(prices.size());
  parallel_for(context, std::ssize(prices), [&](Index k) {
    panels[k] = grow_panel(pools, means, noise, priors_, prices[k], context);
  });
  const Panel& best = *std::ranges::min_element(panels, {}, &Panel::confusion);
  FloatMatrix priority(pools.n_columns(), pools.n_masks());
  for (Index place = 0; place < std::ssize(best.columns); ++place) {
    priority(best.columns[place], place) = 1;
  }
  return widened_masks(pools.finish(priority), columns, all.n_columns());
}

}  // namespace fewsense::counts
