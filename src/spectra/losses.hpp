#pragma once

#include "spectra/search.hpp"

namespace fewsense::spectra {

/// Minimise the Bhattacharyya bound on the error: the summed overlap of the counts' distributions
/// over the pairs of references of different classes. `light` includes the background.
MaskProblem overlap_problem(Matrix light, const std::vector<int>& labels,
                            const Instrument& instrument, Index n_masks);

/// Minimise the summed Cramér-Rao variance of the first `n_wanted` amounts. The last row of `light`
/// is the typical mixture with its background; the others are its components.
MaskProblem variance_problem(Matrix light, Index n_wanted, const Instrument& instrument);

/// The Cramér-Rao covariance of the amounts, from counts laid out as for that problem's loss.
Matrix amount_covariance(const Matrix& counts);

/// The counts that a problem's loss takes, for finished masks.
Matrix problem_counts(const MaskProblem& problem, const Instrument& instrument,
                      const Measurements& measurements);

/// How far the loss rises without each mask's readings. Further rows of `counts` stay.
std::vector<double> mask_gains(const Loss& loss, const Matrix& counts, const Instrument& instrument,
                               Index n_masks);

}  // namespace fewsense::spectra
