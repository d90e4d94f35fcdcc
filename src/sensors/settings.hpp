#pragma once

#include <array>

#include "fewsense/matrix.hpp"

namespace fewsense::sensors {

/// The default method's numbers.
struct Settings {
  /// More rows than this no longer change which of them a few columns should be.
  Index most_rows = 50'000;
  /// A pool's covariances are known well enough from this many.
  Index most_pool_rows = 10'000;
  /// Held-out rows that tell candidates apart to about a point of accuracy.
  Index enough_held_out = 600;
  /// A fold repeats the search, so only as many are used as read this many cells between them.
  Index most_tuning_cells = 100'000'000;
  /// With known noise, rows are read again and again until there are about this many.
  Index noisy_rows = 4000;

  /// The search's regularisers, from columns that are nearly exact to those that are mostly noise:
  /// shares of the variance within classes, and of a column's whole variance.
  std::array<double, 5> class_nuggets{1e-3, 1e-2, 0.1, 0.4, 1.2};
  std::array<double, 6> value_nuggets{1e-9, 1e-6, 1e-4, 3e-3, 0.03, 0.3};
  /// Screening only has to keep whatever a search with any other nugget might choose.
  double screening_nugget = 0.02;
  /// A design from a fold with this many rows is as good as one from them all would be.
  Index rows_that_suffice = 6000;
  /// Rows times devices in which what is lost without each device is tried.
  Index loss_trials = 5000;
  /// More classes than this are screened by random codes, not by an indicator each.
  Index most_class_codes = 32;

  /// A column is skewed if its skewness is beyond this, or heavy-tailed by its kurtosis. Normal
  /// scores are tried only then: they cost a sort, and blur a column that needs none.
  double least_skewness = 1;
  double least_kurtosis = 5;
  /// The search sees normal scores if they explain this many times what the raw columns do.
  double gain_from_ranks = 1.1;

  /// For the discriminant, shares of each variance within classes.
  std::array<double, 4> shrinkages{0.5, 0.1, 0.01, 1e-4};
  /// Classes that overlap want the strong decay, and intricate boundaries the weak.
  std::array<double, 2> weight_decays{0.05, 0.4};
  Index hidden_units = 128;
  /// A network sees each row about this often, within the bounds on its steps.
  double passes = 25;
  Index least_steps = 300;
  Index most_steps = 3000;
  double network_rate = 0.04;
  double logistic_rate = 0.1;

  /// The kernel's exponent at the readings' whole variance, from nearly quadratic to local.
  std::array<double, 3> sharpnesses{0.02, 0.2, 1.0};
  /// Centres of the kernel. A pilot with few costs a twentieth as much, and shows if more could
  /// win.
  Index most_centres = 256;
  Index pilot_centres = 48;
  Index most_kernel_rows = 10'000;
  /// Readings are curved if a kernel has less than this share of a line's error. Then each of up to
  /// `most_predictors` readings gets a kernel of its own, with fewer centres, for when it is dead.
  double curved_share = 0.5;
  Index most_predictors = 32;
  Index predictor_centres = 96;
  /// Up to this many targets each get their own model of how their noise varies.
  Index most_noise_models = 8;
  /// Its few numbers are fixed well by this many rows.
  Index most_noise_rows = 4000;
  /// With fewer rows than this, the deviations need the errors of every fold.
  Index rows_for_every_fold = 4000;

  /// A decoder relates each reading to every other up to this many. More are first reduced to modes
  /// and, unless they are a field, to some single columns, which the modes may miss.
  Index most_related_readings = 256;
  Index table_modes = 64;
  Index table_columns = 32;
  Index field_modes = 32;
};

constexpr Settings settings;

}  // namespace fewsense::sensors
