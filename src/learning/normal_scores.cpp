#include "learning/normal_scores.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/eigen.hpp"
#include "core/require.hpp"

namespace fewsense {
namespace {

constexpr Index n_score_knots = 25;
/// More rows would hardly move the knots.
constexpr Index most_ranked_rows = 4000;

double normal_cdf(double score) { return std::erfc(-score / std::numbers::sqrt2) / 2; }

/// Gives the knots that tie the mean score of the rows there.
void merge_ties(std::span<const double> knots, std::span<double> scores) {
  for (std::size_t first = 0, end = 0; first < knots.size(); first = end) {
    double sum = 0;
    double total = 0;
    for (; end < knots.size() && knots[end] == knots[first]; ++end) {
      const double density = std::exp(-scores[end] * scores[end] / 2);
      sum += density * scores[end];
      total += density;
    }
    std::ranges::fill(scores.subspan(first, end - first), sum / total);
  }
}

}  // namespace

NormalScores NormalScores::fit(MatrixView<const double> inputs) {
  const Index n = std::min(inputs.rows, most_ranked_rows);
  // The outermost knots have about one row beyond them.
  double reach = 3;
  while (reach > 0.5 && normal_cdf(-reach) * double(n) < 0.5) reach -= 0.05;
  NormalScores map{Matrix(inputs.cols, n_score_knots), Matrix(inputs.cols, n_score_knots)};
  std::vector<double> sorted(n);
  for (Index j = 0; j < inputs.cols; ++j) {
    for (Index i = 0; i < n; ++i) sorted[i] = inputs(i * inputs.rows / n, j);
    std::ranges::sort(sorted);
    for (Index k = 0; k < n_score_knots; ++k) {
      map.scores(j, k) = reach * (2 * double(k) / (n_score_knots - 1) - 1);
      map.knots(j, k) = sorted[Index(normal_cdf(map.scores(j, k)) * double(n))];
    }
    merge_ties(map.knots.row(j), map.scores.row(j));
  }
  return map;
}

void NormalScores::check() const {
  require(!knots.empty() && scores.rows() == knots.rows() && scores.cols() == knots.cols() &&
              as_eigen(knots).allFinite() && as_eigen(scores).allFinite(),
          "the normal scores do not match their knots");
  for (Index j = 0; j < knots.rows(); ++j) {
    require(std::ranges::is_sorted(knots.row(j)), "the knots of the normal scores must not fall");
  }
}

double NormalScores::score(Index input, double value) const {
  const Index last = knots.cols() - 1;
  const auto x = knots.row(input);
  const auto y = scores.row(input);
  const double unit = (x[last] - x[0]) / 2 + 1e-100;
  if (value <= x[0]) return value == x[0] ? y[0] : y[0] - std::log1p((x[0] - value) / unit);
  if (!(value < x[last])) return y[last] + std::log1p((value - x[last]) / unit);
  // Halving without branches, which would be mispredicted half the time.
  Index k = 0;
  for (Index size = last; size > 1; size -= size / 2) k += x[k + size / 2] <= value ? size / 2 : 0;
  return y[k] + (y[k + 1] - y[k]) * (value - x[k]) / (x[k + 1] - x[k]);
}

void NormalScores::apply(MatrixView<const double> inputs, MatrixView<double> outputs,
                         std::span<double>) const {
  for (Index j = 0; j < inputs.cols; ++j) {
    for (Index i = 0; i < inputs.rows; ++i) outputs(i, j) = score(j, inputs(i, j));
  }
}

}  // namespace fewsense
