// A model of each class that knows how its readings vary together.
#pragma once

#include <span>
#include <vector>

#include "fewsense/context.hpp"
#include "fewsense/matrix.hpp"

namespace fewsense::cascade {

/// A heavy-tailed Gaussian model of each class's standardised readings.
struct ClassGaussians {
  /// classes x sensors.
  Matrix means;
  /// One for each class, or one for all.
  std::vector<FloatMatrix> covariances;
  std::vector<double> log_priors;
  /// Readings after this many no longer update a posterior, which bounds its time and size.
  Index depth = 0;

  /// From rows x sensors with none missing.
  static ClassGaussians fit(const Matrix& readings, std::span<const int> labels, Index n_classes,
                            bool share_covariance, const Context& context);

  Index n_classes() const { return means.rows(); }
  Index n_sensors() const { return means.cols(); }
  const FloatMatrix& covariance(Index label) const {
    return covariances[covariances.size() == 1 ? 0 : label];
  }
  Matrix mean_covariance() const;
  /// Refuses a model, as read from a file, whose parts do not fit together.
  void check() const;
};

void visit_fields(ClassGaussians& model, auto&& visit) {
  visit("means", model.means);
  visit("covariances", model.covariances);
  visit("log_priors", model.log_priors);
  visit("depth", model.depth);
}

/// What one sample's readings say of its class and of its other readings. It is a view of the
/// caller's memory, and allocates nothing.
class GaussianPosterior {
 public:
  static Index size(const ClassGaussians& model);
  GaussianPosterior(const ClassGaussians& model, std::span<double> memory);

  void start();
  /// Conditions each class that is still plausible on one more reading.
  void observe(Index sensor, double reading);
  std::span<const double> probabilities() const { return probabilities_; }
  /// The squared Mahalanobis distance from the nearest plausible class, over the usual limit.
  double distance_ratio() const;
  /// Each sensor's expected reading. Those that were observed have theirs.
  void expect(std::span<double> readings) const;
  /// For each sensor not yet observed, its variance between the classes over that within them, if
  /// they have these probabilities.
  void signal_to_noise(std::span<const double> probabilities, std::span<double> ratios);

 private:
  void weigh_classes();

  const ClassGaussians& model_;
  double& n_observed_;
  std::span<double> probabilities_;
  /// By class: the squared Mahalanobis distance of the readings, and half the log determinant.
  std::span<double> distances_;
  std::span<double> log_spreads_;
  /// classes x sensors, given the readings.
  MatrixView<double> means_;
  MatrixView<double> variances_;
  /// For each class, `depth` rows: the columns of its Cholesky factor in the order observed.
  MatrixView<double> factors_;
  std::span<double> weights_;
};

}  // namespace fewsense::cascade
