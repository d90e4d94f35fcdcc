#pragma once

// Predicting quantities from readings: ridge regression, alone or with a Gaussian kernel on a
// sample of the rows (Nyström's approximation of a Gaussian process).

#include <span>
#include <vector>

#include "sensors/decoders.hpp"
#include "sensors/study.hpp"

namespace fewsense::sensors {

struct RidgeTrial {
  /// The kernel's exponent at the readings' whole variance; 0 for a linear model.
  double sharpness = 0;
  double ridge = 0;
  /// The mean over held-out rows of the squared error, summed over the quantities.
  double error = 0;
  /// The same for a linear model, if one was tried beside it.
  double linear_error = 0;

  /// Whether it does better by more than luck is likely to.
  bool clearly_beats(const RidgeTrial& simpler) const { return error < 0.95 * simpler.error; }
};

/// The best linear model. `readings` has those of the design made for each tuning fold,
/// or one for them all; `quantities` is the study's rows x quantities.
RidgeTrial best_line(const Study& study, std::span<const Readings> readings,
                     const Matrix& quantities);

/// The linear model, or a kernel if that is clearly better.
RidgeTrial best_ridge(const Study& study, std::span<const Readings> readings,
                      const Matrix& quantities);

KernelModel fit_ridge(const Study& study, const Readings& readings, std::span<const Index> rows,
                      const Matrix& quantities, const RidgeTrial& trial);

/// The model's errors in the rows, with known noise added to their readings: rows x quantities.
Matrix model_errors(const Study& study, const KernelModel& model, const Readings& readings,
                    std::span<const Index> rows, const Matrix& quantities);

/// The decoder's inputs, whose dead ones are completed as a linear model with this ridge would.
Inputs ridge_inputs(const Readings& readings, double ridge);

}  // namespace fewsense::sensors
