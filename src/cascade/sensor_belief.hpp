#pragma once

// What the readings so far suggest about the class and about the sensors not yet read.

#include <span>
#include <vector>

#include "fewsense/context.hpp"
#include "fewsense/matrix.hpp"

namespace fewsense::cascade {

/// A heavy-tailed Gaussian model of each class's standardised readings.
struct ClassGaussians {
  /// classes x sensors.
  Matrix means;
  /// One for each class, or one for all if that would be too large.
  std::vector<FloatMatrix> covariances;
  std::vector<double> log_priors;
  /// Readings after this many no longer update a belief, which bounds its time and size.
  Index depth = 0;

  Index n_classes() const { return means.rows(); }
  Index n_sensors() const { return means.cols(); }
  const FloatMatrix& covariance(Index label) const {
    return covariances[covariances.size() == 1 ? 0 : label];
  }
  /// Refuses a model, as read from a file, whose parts do not fit together.
  void check() const;
};

void visit_fields(ClassGaussians& model, auto&& visit) {
  visit("means", model.means);
  visit("covariances", model.covariances);
  visit("log_priors", model.log_priors);
  visit("depth", model.depth);
}

struct FittedGaussians {
  ClassGaussians model;
  /// The covariance that the classes share.
  Matrix pooled;
};

/// From rows x sensors with none missing.
FittedGaussians fit_class_gaussians(const Matrix& readings, std::span<const int> labels,
                                    Index n_classes, const Context& context);

/// A view of one sample's belief, whose numbers lie in the caller's memory. Nothing allocates.
class Belief {
 public:
  static Index size(const ClassGaussians& model);
  Belief(const ClassGaussians& model, std::span<double> memory);

  void start();
  /// Conditions each class that is still plausible on one more reading.
  void observe(Index sensor, double reading);
  std::span<const double> probabilities() const { return probabilities_; }
  /// Each sensor's expected reading. Those that were observed have theirs.
  void expect(std::span<double> readings) const;
  /// For each sensor not yet observed, the ratio of signal to noise of its reading about the class.
  /// It holds until the next call.
  std::span<const double> promise();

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
  MatrixView<double> scratch_;
};

}  // namespace fewsense::cascade
