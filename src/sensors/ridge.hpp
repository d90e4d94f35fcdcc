#pragma once

// Predicting quantities from readings: ridge regression, alone or with a Gaussian kernel on a
// sample of the rows (Nyström's approximation of a Gaussian process).

#include <span>
#include <vector>

#include "sensors/problem.hpp"

namespace fewsense::sensors {

struct RidgeTrial {
  /// The kernel's exponent at the readings' whole variance; 0 for a linear model.
  double sharpness = 0;
  double ridge = 0;
  /// Whether it sees the readings' normal scores.
  bool ranked = false;
  /// The squared errors, summed over the quantities.
  HeldOutLoss loss;
  /// The mean loss of the best linear model, if this is not one.
  double line_loss = 0;
  /// Whether it is a kernel that did far better than a line.
  bool is_curved = false;
  /// The share of the answer that a forest gives instead, if the loss is that of their blend.
  double forest_share = 0;
};

/// What fits the problem's room, for readings that are transformed as they will be.
ValueSizes sizes_in_room(const Problem& problem, const Readings& readings,
                         const Matrix& quantities);

/// The best ridge for a linear model of the readings as they are. `readings` has those of the
/// design made for each tuning fold, or one for them all; `quantities` is the problem's rows x
/// quantities.
RidgeTrial tune_line(const Problem& problem, std::span<const Readings> readings,
                     const Matrix& quantities);

/// The same, or one of their normal scores if that is better.
RidgeTrial best_line(const Problem& problem, std::span<const Readings> readings,
                     const Matrix& quantities);

/// Whether it clearly does better. In a series it must also lead in the last block, the only one
/// that lies beyond its training rows, as the future will.
bool is_worth_its_risk(const Problem& problem, const RidgeTrial& rival, const RidgeTrial& simpler);

/// The linear model, or a kernel if that is clearly better.
RidgeTrial best_ridge(const Problem& problem, std::span<const Readings> readings,
                      const Matrix& quantities);

/// The readings must be transformed as the trial's were.
RadialBasis fit_ridge(const Problem& problem, const Readings& readings, std::span<const Index> rows,
                      const Matrix& quantities, const RidgeTrial& trial);

/// The model's errors in the rows, with known noise added to their readings: rows x quantities.
Matrix model_errors(const Problem& problem, const RadialBasis& model, const Readings& readings,
                    std::span<const Index> rows, const Matrix& quantities);

/// The loss of each fold's errors, which `model_errors` gave for its held-out rows.
HeldOutLoss loss_of_errors(const Problem& problem, std::span<const Readings> readings,
                           std::span<const Matrix> errors);

/// For curved readings, gives the imputer a kernel for each one that the others tell far more of
/// than a line does. A Gaussian's guess would lie where the decoder has never been. Together they
/// take no more than `room` bytes.
void add_predictors(const Problem& problem, const Readings& readings, double sharpness, Index room,
                    Imputer& imputer);

}  // namespace fewsense::sensors
