// The stages that stand plausible values in for dead readings, and say how usual the rest are.
#pragma once

#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "fewsense/context.hpp"
#include "kernels/random.hpp"
#include "learning/radial_basis.hpp"

namespace fewsense {

/// Where a reading is dead, a decoder averages its answers over this many completions.
constexpr Index n_completions = 32;

/// One completion's standard normal draws: the same in every call, and opposite to its neighbour's.
class CompletionNoise {
 public:
  explicit CompletionNoise(Index completion)
      : random_(Stream(0, "completions").at(completion / 2)), sign_(completion % 2 == 0 ? 1 : -1) {}
  double operator()() { return sign_ * random_.normal(); }

 private:
  Random random_;
  double sign_;
};

/// The first draws of each pair's first completion, for an exported decoder: pairs x `width`.
Matrix completion_noise(Index width);

/// The squared Mahalanobis distance of a sample's live inputs.
struct Distance {
  double squared = 0;
  Index n_inputs = 0;

  /// What Gaussian inputs pass about once in 10,000.
  double usual() const;
  /// The factor on standard deviations: 1 up to `usual`, and beyond it in proportion to the
  /// distance, as errors are.
  double widening() const;
};

/// One input from the others, where they tell more of it than a straight line can.
struct InputPredictor {
  Index input = 0;
  /// It sees that input as 0.
  RadialBasis model;
  double deviation = 0;
};

void visit_fields(InputPredictor& predictor, auto&& visit) {
  visit("input", predictor.input);
  visit("model", predictor.model);
  visit("deviation", predictor.deviation);
}

/// A Gaussian model of a decoder's inputs.
struct Imputer {
  std::vector<double> mean;
  /// The inverse covariance.
  Matrix precision;
  /// A sample is familiar up to this many times `Distance::usual`.
  double familiar_ratio = std::numeric_limits<double>::infinity();
  /// By input, the standard deviations from what the others imply at which it contradicts them.
  /// Empty if none can.
  std::vector<double> contradiction;
  /// Each serves where only its input is dead.
  std::vector<InputPredictor> predictors;

  /// From samples x inputs with none missing. The ridge is added to each variance. Without one, it
  /// suits the number of rows.
  static Imputer fit(MatrixView<const double> inputs, const Context& context,
                     std::optional<double> ridge = {});

  /// A series drifts. Widens the bounds to admit its last rows as well, as a model of the earlier
  /// ones sees them.
  void allow_for_drift(MatrixView<const double> earlier, MatrixView<const double> later,
                       const Context& context, std::optional<double> ridge = {});

  Index n_inputs() const { return std::ssize(mean); }
  Index workspace_size() const;
  void check() const;

  /// Fills `n_completions` rows with the inputs, the dead ones drawn given the live ones.
  void complete(std::span<const double> inputs, MatrixView<double> completions,
                std::span<double> workspace) const;
  /// Each row's squared distance, with its gradient, precision x (row - mean), as its `pulls`. The
  /// workspace is as large as the inputs.
  void measure(MatrixView<const double> inputs, std::span<double> squared_distances,
               MatrixView<double> pulls, std::span<double> workspace) const;
  /// How far past the familiar a sample is, as a ratio of squared distances.
  double strangeness(Distance distance) const {
    return distance.squared / (familiar_ratio * distance.usual());
  }
  /// The one input that contradicts the others, if any does.
  std::optional<Index> odd_one_out(Distance distance, std::span<const double> pulls) const;
};

void visit_fields(Imputer& imputer, auto&& visit) {
  visit("mean", imputer.mean);
  visit("precision", imputer.precision);
  visit("familiar_ratio", imputer.familiar_ratio);
  visit("contradiction", imputer.contradiction);
  visit("predictors", imputer.predictors);
}

/// For very many inputs: a few sums of them. Dead ones are drawn by probabilistic principal
/// components.
struct Reduction {
  /// inputs x sums. The first sums are along orthonormal modes.
  FloatMatrix weights;
  /// The variance along each mode, and what the modes leave of each input's.
  std::vector<double> mode_variances;
  std::vector<double> residual_variances;

  Index n_inputs() const { return weights.rows(); }
  Index n_sums() const { return weights.cols(); }
  Index workspace_size() const;
  void check() const;

  /// Fills `n_completions` rows with plausible sums.
  void complete(std::span<const double> inputs, MatrixView<double> completions,
                std::span<double> workspace) const;
};

void visit_fields(Reduction& reduction, auto&& visit) {
  visit("weights", reduction.weights);
  visit("mode_variances", reduction.mode_variances);
  visit("residual_variances", reduction.residual_variances);
}

bool any_missing(std::span<const double> inputs);
bool all_missing(std::span<const double> inputs);

}  // namespace fewsense
