#pragma once

#include <memory>

#include "sensors/decoders.hpp"
#include "sensors/study.hpp"

namespace fewsense::sensors {

/// What a regressor or a reconstructor predicts, as amounts of its leading modes.
struct Outputs {
  /// The data must outlive this.
  Outputs(const CentredData& data, Modes modes, const Context& context);

  /// The leading amounts, as many as choosing sensors needs.
  Matrix leading_scores(Index n_sensors) const;

  /// Turns gains in the study's targets, which are leading amounts, into shares of all the
  /// variance.
  Ranking as_shares_of_all(const Study& study, Ranking ranking) const;
  Ranking gains_in_order(const Study& study, const Devices& devices) const;

  /// A decoder around a model of the amounts. `error_covariance` is that of its errors on new rows,
  /// to which the standard deviations add whatever the modes leave out.
  std::shared_ptr<const InputDecoder> decoder(Inputs inputs, KernelModel model,
                                              const Matrix& error_covariance,
                                              const Readings& readings, const Context& context,
                                              double held_out_widening = 1) const;

  const CentredData& data;
  Modes modes;
  /// rows x modes.
  Matrix scores;
};

/// NaN for a column that was never valid.
std::vector<double> valid_means(const CentredData& data);

}  // namespace fewsense::sensors
