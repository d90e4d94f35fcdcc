#pragma once

#include <vector>

#include "sensors/gaussian.hpp"

namespace fewsense::sensors {

/// The information on the class when each class is a few clusters, each a Student's t with its own
/// covariance: the mean log-probability of the true labels. It sees what a network can use and a
/// discriminant cannot, such as differences in spread or correlation. It costs rows x clusters for
/// each candidate at each step, so it is given only a short list, of single columns.
class MixtureInformation final : public ReversibleObjective {
 public:
  /// The clusters are found in the columns of `start`, which must be on the short list.
  MixtureInformation(const Pool& pool, const ClassMeans& classes, const Devices& short_list,
                     const Devices& start, double nugget);

  /// Whether the classes have enough rows for a covariance each.
  static bool is_supported(const Pool& pool, const ClassMeans& classes, Index n_sensors);

  void add(Index device) override;
  void remove(Index device) override;
  std::vector<double> gains(std::span<const Index> devices) override;
  double value() override;

 private:
  struct Cluster {
    int label = 0;
    double log_weight = 0;
    std::vector<double> mean;
    Matrix covariance;
  };
  struct Conditional;

  void fit_clusters(const Matrix& cells, const ClassMeans& classes, std::span<const Index> start,
                    std::span<const double> noise, double nugget);
  Conditional condition(const Cluster& cluster, std::span<const Index> given,
                        std::span<const Index> candidates) const;
  /// The value of the given columns with each candidate in turn.
  std::vector<double> values_with(std::span<const Index> given,
                                  std::span<const Index> candidates) const;

  const Pool& pool_;
  /// The pool's columns that are on the short list, and by the pool's column its place there.
  std::vector<Index> columns_;
  std::vector<Index> places_;
  std::vector<Cluster> clusters_;
  /// The rows that are scored: short list x rows, and each one's class and weight.
  FloatMatrix cells_;
  std::vector<int> labels_;
  std::vector<float> row_weights_;
  double entropy_ = 0;
  std::vector<Index> chosen_;
};

}  // namespace fewsense::sensors
