#pragma once

#include "spectra/count_decoder.hpp"

namespace fewsense::spectra {

/// Known samples, as the real instrument read them.
struct Standards {
  /// samples x readings: photons, or NaN.
  Matrix counts;
  /// samples x components.
  Matrix amounts;
};

/// Mean counts that are linear in the amounts: amounts · counts + offsets.
struct Response {
  Matrix counts;
  std::vector<double> offsets;
  /// The instrument's brightness over the planned one, through each mask.
  std::vector<double> gains;
  /// The relative error that is left in the counts of the components that were measured.
  double error = 0;

  Matrix predict(const Matrix& amounts) const;
};

/// The instrument's response, given the standards. First one gain and one drift are fitted for all
/// components, so that those without a standard move too; then each count's own departure from
/// that, against a prior. `model` has a row of counts for each owner of effects. Components from
/// `n_known` on have uncertain amounts, and get only the first step.
Response fit_response(const CountModel& model, const Standards& standards, Index n_known,
                      bool with_offsets);

/// Gives the model that response's gain in its effects, less of the optics' drift, and none of its
/// scatter unless `keeps_scatter`.
void settle_effects(const Response& response, Index n_owners, bool keeps_scatter,
                    CountModel& model);

}  // namespace fewsense::spectra
