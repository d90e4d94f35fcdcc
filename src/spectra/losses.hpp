#pragma once

#include "spectra/replicates.hpp"
#include "spectra/search.hpp"
#include "spectra/settings.hpp"

namespace fewsense::spectra {

/// Minimise the Bhattacharyya bound on the error: the summed overlap of the counts' distributions
/// over the pairs of references of different classes, and of a reference and a stranger. The light
/// of both includes the background.
MaskProblem overlap_problem(const Labelled& references, const Matrix& strangers,
                            const Instrument& instrument, Index n_masks);

/// The rows of a mixture's light, in this order. One more, last, is the typical mixture with its
/// background.
struct MixtureRows {
  /// The unknown amounts, of which the wanted come first.
  Index n_wanted = 0;
  Index n_components = 0;
  /// One standard deviation of each random effect.
  Index n_effects = 0;
  /// Light that no sample should have, and that the test of fit should notice.
  Index n_contaminants = 0;
  /// The relative error of each reading besides.
  double spread = 0;
  /// The relative error that the test of fit allows.
  double tolerance = settings.samples.tolerance;
};

/// Minimise the summed variance of the wanted amounts by generalised least squares, and the share
/// of the contaminants that pass.
MaskProblem variance_problem(Matrix light, const MixtureRows& rows, const Instrument& instrument);

/// The covariance of the amounts and effects, from counts laid out as for that problem's loss.
Matrix amount_covariance(const Matrix& counts, const MixtureRows& rows);

/// The counts that a problem's loss takes, for finished masks.
Matrix problem_counts(const MaskProblem& problem, const Instrument& instrument,
                      const Measurements& measurements);

/// How far the loss rises without each mask's readings. Further rows of `counts` stay.
std::vector<double> mask_gains(const Loss& loss, const Matrix& counts, const Instrument& instrument,
                               Index n_masks);

}  // namespace fewsense::spectra
