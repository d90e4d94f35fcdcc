#include "learning/calibration.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "core/eigen.hpp"
#include "kernels/vector_math.hpp"

namespace fewsense {
namespace {

void rescale(std::span<const double> scores, double factor, std::span<const double> offsets,
             std::span<double> out) {
  for (std::size_t c = 0; c < scores.size(); ++c) {
    out[c] = factor * scores[c] + (offsets.empty() ? 0 : offsets[c]);
  }
}

}  // namespace

double calibration_factor(MatrixView<const double> scores, std::span<const int> labels,
                          std::span<const double> offsets) {
  if (scores.rows == 0) return 1;
  // The loss is convex in the factor, and its slope is the expected score less the observed one.
  const double doubt = 1 / double(scores.rows + 2);
  double observed = 0;
  for (Index i = 0; i < scores.rows; ++i) {
    double rival = std::numeric_limits<double>::lowest();
    for (Index c = 0; c < scores.cols; ++c) {
      if (c != labels[i]) rival = std::max(rival, scores(i, c));
    }
    observed += (1 - doubt) * scores(i, labels[i]) + doubt * rival;
  }
  // Newton's method, which halves the bracket instead wherever it would leave it.
  Matrix probabilities(scores.rows, scores.cols);
  double low = 1e-8;
  double high = 1e3;
  double factor = 0.1;
  for (int step = 0; step < 40; ++step) {
    for (Index i = 0; i < scores.rows; ++i) {
      rescale(scores.row(i), factor, offsets, probabilities.row(i));
    }
    softmax_rows(probabilities.view());
    double slope = -observed;
    double curvature = 0;
    for (Index i = 0; i < scores.rows; ++i) {
      const auto chances = as_vector(probabilities.row(i));
      const double expected = chances.dot(as_vector(scores.row(i)));
      slope += expected;
      curvature += chances.dot((as_vector(scores.row(i)).array() - expected).square().matrix());
    }
    (slope > 0 ? high : low) = factor;
    const double newton = factor - slope / curvature;
    const double last =
        std::exchange(factor, low <= newton && newton <= high ? newton : std::sqrt(low * high));
    if (std::abs(factor - last) < 1e-3 * factor) break;
  }
  return factor;
}

std::vector<double> class_log_priors(std::span<const int> labels, Index n_classes) {
  std::vector<double> shares(n_classes, 1e-9);
  for (const int label : labels) shares[label] += 1;
  as_vector(shares) = (as_vector(shares) / as_vector(shares).sum()).array().log();
  return shares;
}

std::vector<double> cross_entropies(MatrixView<const double> scores, std::span<const int> labels,
                                    double factor, std::span<const double> offsets) {
  std::vector<double> scaled(scores.cols);
  std::vector<double> losses(scores.rows);
  for (Index i = 0; i < scores.rows; ++i) {
    rescale(scores.row(i), factor, offsets, scaled);
    losses[i] = -scaled[labels[i]];
    losses[i] += softmax(scaled);
  }
  return losses;
}

double cross_entropy(MatrixView<const double> scores, std::span<const int> labels, double factor,
                     std::span<const double> offsets) {
  return as_vector(cross_entropies(scores, labels, factor, offsets)).sum() /
         double(std::max<Index>(1, scores.rows));
}

}  // namespace fewsense
