#include "learning/calibration.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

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
  Matrix probabilities(scores.rows, scores.cols);
  double low = 1e-8;
  double high = 1e3;
  for (int halving = 0; halving < 16; ++halving) {
    const double factor = std::sqrt(low * high);
    for (Index i = 0; i < scores.rows; ++i) {
      rescale(scores.row(i), factor, offsets, probabilities.row(i));
    }
    softmax_rows(probabilities.view());
    double expected = 0;
    for (Index i = 0; i < scores.rows; ++i) {
      for (Index c = 0; c < scores.cols; ++c) expected += probabilities(i, c) * scores(i, c);
    }
    (expected > observed ? high : low) = factor;
  }
  return std::sqrt(low * high);
}

double cross_entropy(MatrixView<const double> scores, std::span<const int> labels, double factor,
                     std::span<const double> offsets) {
  std::vector<double> scaled(scores.cols);
  double loss = 0;
  for (Index i = 0; i < scores.rows; ++i) {
    rescale(scores.row(i), factor, offsets, scaled);
    loss -= scaled[labels[i]];
    loss += softmax(scaled);
  }
  return loss / double(std::max<Index>(1, scores.rows));
}

}  // namespace fewsense
