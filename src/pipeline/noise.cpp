// The log of the variance is a sum of broken lines, each along one direction of the inputs, fitted
// by a gamma regression of the squared errors. Directions enter one by one, by a score test.

#include "pipeline/noise.hpp"

#include <array>
#include <cmath>

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "learning/moments.hpp"

namespace fewsense {
namespace {

/// In standard deviations. The lines are level beyond the outermost, and so never extrapolate.
constexpr std::array noise_knots{-2.5, -1.0, 0.0, 1.0, 2.5};
constexpr Index n_ramps = noise_knots.size() - 1;
constexpr Index most_directions = 3;
/// The χ² that four ramps of no use pass about once in 300, before allowing for the search.
constexpr double least_score = 16;

struct Direction {
  /// Of the inputs, then of a constant. The result has a mean of 0 and a variance of 1.
  Eigen::VectorXd weights;
  /// rows x ramps, centred: how far along each gap between knots a row is.
  Eigen::MatrixXd ramps;
  Eigen::RowVectorXd ramp_means;
};

Direction direction_of(const Matrix& inputs, const Eigen::VectorXd& along) {
  Eigen::ArrayXd places = as_eigen(inputs) * along;
  const double mean = places.mean();
  const double scale = 1 / (std::sqrt((places - mean).square().mean()) + 1e-12);
  places = (places - mean) * scale;
  Direction direction{Eigen::VectorXd(along.size() + 1), Eigen::MatrixXd(inputs.rows(), n_ramps)};
  direction.weights << scale * along, -scale * mean;
  for (Index k = 0; k < n_ramps; ++k) {
    direction.ramps.col(k) = places.max(noise_knots[k]).min(noise_knots[k + 1]) - noise_knots[k];
  }
  direction.ramp_means = direction.ramps.colwise().mean();
  direction.ramps.rowwise() -= direction.ramp_means;
  return direction;
}

/// Least squares, with a ridge of one row that stills a ramp which few rows reach.
Eigen::VectorXd ridge_step(const Eigen::MatrixXd& features, const Eigen::VectorXd& right_side) {
  Matrix gram(features.cols(), features.cols());
  as_eigen(gram) = features.transpose() * features;
  as_eigen(gram).diagonal().array() += 1;
  Eigen::VectorXd step = right_side;
  solve_cholesky(factorised(std::move(gram)), {step.data(), step.size(), 1});
  return step;
}

/// One output's model.
struct VarianceFit {
  std::vector<Direction> directions;
  /// For each direction's ramps, then the constant.
  Eigen::VectorXd slopes = Eigen::VectorXd::Zero(1);
};

VarianceFit fit_variance(const Matrix& inputs, const Eigen::VectorXd& answers,
                         Eigen::ArrayXd squares) {
  VarianceFit fit;
  if (!(squares.mean() > 0)) return fit;
  squares /= squares.mean();
  // Noise often grows with the answer, which may draw a little on every input.
  Eigen::MatrixXd centred = as_eigen(inputs);
  centred.rowwise() -= centred.colwise().mean();
  std::vector<Eigen::VectorXd> candidates = {ridge_step(centred, centred.transpose() * answers)};
  for (Index j = 0; j < inputs.cols(); ++j) {
    candidates.emplace_back(Eigen::VectorXd::Unit(inputs.cols(), j));
  }
  Eigen::MatrixXd features = Eigen::MatrixXd::Ones(inputs.rows(), 1);
  const auto ratios = [&] { return (squares * (-features * fit.slopes).array().exp()).eval(); };
  while (std::ssize(fit.directions) < most_directions) {
    // Roots keep a few large errors from deciding.
    Eigen::VectorXd sizes = ratios().sqrt();
    sizes.array() -= sizes.mean();
    // The errors of neighbours in a series are alike, and so count as fewer.
    const Index n = sizes.size();
    const double likeness =
        std::max(0.0, sizes.head(n - 1).dot(sizes.tail(n - 1)) / sizes.squaredNorm());
    const double variance = sizes.array().square().mean() * (1 + likeness) / (1 - likeness);
    std::vector<double> scores;
    for (const Eigen::VectorXd& along : candidates) {
      const Eigen::MatrixXd ramps = direction_of(inputs, along).ramps;
      const Eigen::VectorXd cross = ramps.transpose() * sizes;
      scores.push_back(cross.dot(ridge_step(ramps, cross)) / variance);
    }
    const Index best = argmax(scores);
    if (!(scores[best] > least_score + 2 * std::log(double(scores.size())))) break;
    fit.directions.push_back(direction_of(inputs, candidates[best]));
    features = (Eigen::MatrixXd(inputs.rows(), features.cols() + n_ramps)
                    << features.leftCols(features.cols() - 1),
                fit.directions.back().ramps, features.rightCols(1))
                   .finished();
    fit.slopes.setZero(features.cols());
    // Fisher scoring, whose steps are bounded so that it cannot overshoot.
    for (int round = 0; round < 20; ++round) {
      const Eigen::VectorXd step =
          ridge_step(features, features.transpose() * (ratios() - 1).matrix() - fit.slopes);
      fit.slopes += step / std::max(1.0, (features * step).cwiseAbs().maxCoeff());
    }
  }
  return fit;
}

}  // namespace

std::optional<Network> fit_noise(const Matrix& inputs, const Matrix& answers,
                                 const Matrix& squared_errors) {
  std::vector<VarianceFit> fits;
  Index n_units = 0;
  for (Index output = 0; output < answers.cols(); ++output) {
    fits.push_back(
        fit_variance(inputs, as_eigen(answers).col(output), as_eigen(squared_errors).col(output)));
    n_units += std::ssize(fits.back().directions) * std::ssize(noise_knots);
  }
  if (n_units == 0) return {};
  // A ramp is the difference of two rectified units.
  Layer hidden{FloatMatrix(inputs.cols(), n_units), FloatMatrix(1, n_units)};
  Layer last{FloatMatrix(n_units, answers.cols()), FloatMatrix(1, answers.cols())};
  for (Index output = 0, unit = 0; output < answers.cols(); ++output) {
    const double* slope = fits[output].slopes.data();
    for (const Direction& direction : fits[output].directions) {
      for (Index k = 0; k <= n_ramps; ++k, ++unit) {
        as_eigen(hidden.weights).col(unit) = direction.weights.head(inputs.cols()).cast<float>();
        hidden.bias(0, unit) = float(direction.weights[inputs.cols()] - noise_knots[k]);
        if (k == n_ramps) continue;
        last.weights(unit, output) += float(*slope);
        last.weights(unit + 1, output) -= float(*slope);
        last.bias(0, output) -= float(*slope++ * direction.ramp_means[k]);
      }
    }
    last.bias(0, output) += float(*slope);
  }
  return Network{{std::move(hidden), std::move(last)}};
}

}  // namespace fewsense
