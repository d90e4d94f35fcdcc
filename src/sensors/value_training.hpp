#pragma once

// The decoder of a regressor or a reconstructor, with standard deviations from held-out rows. All
// readings here are transformed as the trial's were.

#include "sensors/outputs.hpp"
#include "sensors/ridge.hpp"

namespace fewsense::sensors {

/// The summed variance of the model's errors in rows that it was not trained on.
double held_out_error(const Problem& problem, const Readings& readings, const Matrix& scores,
                      const RidgeTrial& trial);

/// Trains on all the rows, and says in the summary what won. The errors of these very sensors in
/// the folds say where the answer is unsure; but the sensors were chosen with those rows, so the
/// trial says by how much.
Stages train_value_decoder(const Problem& problem, const Outputs& outputs, const Readings& readings,
                           const RidgeTrial& trial, Summary& summary);

}  // namespace fewsense::sensors
