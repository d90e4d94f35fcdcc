#pragma once

#include "sensors/problem.hpp"

namespace fewsense::sensors {

/// What a regressor or a reconstructor predicts, as amounts of its leading modes.
struct Outputs {
  /// The data must outlive this.
  Outputs(const CentredData& data, Modes modes, const Context& context);

  /// The leading amounts, as many as choosing sensors needs.
  Matrix leading_scores(Index n_sensors) const;

  /// Turns gains in the problem's targets, which are leading amounts, into shares of all the
  /// variance.
  Ranking as_shares_of_all(const Problem& problem, Ranking ranking) const;
  Ranking gains_in_order(const Problem& problem, const Devices& devices) const;

  /// Of all the outputs, on the scale of the amounts.
  double variance() const;

  /// Some mixtures of the modes (mixtures x modes) in the outputs' own units: mixtures x outputs.
  Matrix patterns(MatrixView<const double> mixtures, const Context& context) const;

  /// Ends the stages with a model of the amounts. `error_covariance` is that of its errors on new
  /// rows, to which the standard deviations add whatever the modes leave out.
  /// The answer of `trees`, if there are any, is added to the model's.
  void add_model(RadialBasis model, std::optional<Forest> trees, const Matrix& error_covariance,
                 const Readings& readings, const Problem& problem, Stages& stages) const;

  const CentredData& data;
  Modes modes;
  /// rows x modes. A series replaces them with what its calendar leaves.
  Matrix scores;
  /// Of the scores as they first were.
  std::vector<double> mode_variances;
};

/// The fewest leading values whose tail sums to no more than `negligible`, and at least one.
Index n_significant(std::span<const double> values, double negligible);

}  // namespace fewsense::sensors
