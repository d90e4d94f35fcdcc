#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/examples.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "learning/sampling.hpp"
#include "sensors/gaussian.hpp"

namespace fewsense::sensors {
namespace {

// Two Gaussians a squared distance D apart overlap by exp(-D / 4). The power (1 + D / 32)^-8 is
// quicker, allows for heavier tails, and never underflows to a tie.
constexpr double overlap_scale = 32;

double overlap(double distance) {
  const double base = overlap_scale / (overlap_scale + distance);
  const double fourth = base * base * (base * base);
  return fourth * fourth;
}

void add_distances(std::span<const double> loading, double sign, Matrix& distances) {
  for (Index a = 0; a < distances.rows(); ++a) {
    as_vector(distances.row(a)).array() +=
        sign * (as_vector(loading).array() - loading[a]).square();
  }
}

Matrix between_classes(const ClassMeans& classes) {
  Matrix between = classes.means;
  as_eigen(between).array().colwise() *= as_vector(classes.shares).array().sqrt();
  return between;
}

}  // namespace

ClassMeans::ClassMeans(const Pool& pool)
    : labels(take_labels(pool.problem.examples.labels, pool.rows, pool.cells.rows())) {
  constexpr Index most_classes = 256;
  std::vector<Index> sizes(std::ranges::max(labels) + 1);
  for (const int label : labels) ++sizes[label];
  std::vector<int> renumbered(sizes.size(), -1);
  for (const Index label : top_indices(sizes, most_classes)) {
    if (sizes[label] == 0) break;
    renumbered[label] = int(shares.size());
    shares.push_back(double(sizes[label]) / double(labels.size()));
    weights.push_back(std::pow(shares.back(), pool.problem.class_power));
  }
  as_vector(weights) /= as_vector(weights).sum();
  means = Matrix(std::ssize(shares), pool.n_columns());
  for (Index i = 0; i < pool.cells.rows(); ++i) {
    const double size = double(sizes[labels[i]]);
    labels[i] = renumbered[labels[i]];
    if (labels[i] >= 0)
      as_vector(means.row(labels[i])) += (1 / size) * as_vector(pool.cells.row(i));
  }
}

ClassSeparation::ClassSeparation(const Pool& pool, const ClassMeans& classes, double nugget)
    : GaussianObjective(pool, classes.means, between_classes(classes)),
      weights_(classes.weights),
      distances_(classes.means.rows(), classes.means.rows()) {
  entropy_ = confusion(distances_) + 1e-100;
  std::vector<double> nuggets(pool.n_columns());
  as_vector(nuggets).array() = nugget * as_vector(variance()).array().abs() +
                               1e-6 * as_vector(pool.variance).array() + 1e-30;
  set_nuggets(nuggets);
}

double ClassSeparation::confusion(const Matrix& distances) const {
  std::vector<double> overlaps(distances.cols());
  double sum = 0;
  for (Index a = 0; a < distances.rows(); ++a) {
    std::ranges::transform(distances.row(a), overlaps.begin(), overlap);
    overlaps[a] = 0;
    sum += weights_[a] * std::log1p(as_vector(overlaps).dot(as_vector(weights_)) / weights_[a]);
  }
  return sum / entropy_;
}

void ClassSeparation::account(std::span<const double> loading, double sign) {
  add_distances(loading, sign, distances_);
  confusion_ = confusion(distances_);
}

// The slope is a weighted sum of squared differences between classes, which a Laplacian gives.
std::vector<double> ClassSeparation::scaled_slopes(const Matrix& cross) const {
  const Index n = distances_.rows();
  Matrix laplacian(n, n);
  for (Index a = 0; a < n; ++a) {
    double mass = 0;
    for (Index b = 0; b < n; ++b) mass += weights_[b] * overlap(distances_(a, b));
    for (Index b = 0; b < n; ++b) {
      const double slope = 8 * overlap(distances_(a, b)) / (overlap_scale + distances_(a, b));
      const double weight = a == b ? 0 : weights_[a] * weights_[b] * slope / mass / entropy_;
      laplacian(a, a) += weight;
      laplacian(b, b) += weight;
      laplacian(a, b) -= weight;
      laplacian(b, a) -= weight;
    }
  }
  Matrix image(n, cross.cols());
  multiply(laplacian, cross, image);
  std::vector<double> slopes(cross.cols());
  for (Index a = 0; a < n; ++a) {
    as_vector(slopes) += as_vector(image.row(a)).cwiseProduct(as_vector(cross.row(a)));
  }
  return slopes;
}

double ClassSeparation::gain_from(const Matrix& loadings) const {
  Matrix distances = distances_;
  for (Index i = 0; i < loadings.rows(); ++i) add_distances(loadings.row(i), 1, distances);
  return confusion_ - confusion(distances);
}

Index ClassSeparation::n_exact() const {
  return std::clamp<Index>(50'000 / distances_.size(), 16, 96);
}

}  // namespace fewsense::sensors
