#pragma once

#include <span>

#include "fewsense/matrix.hpp"

namespace fewsense::spectra {

/// What `AmountsDecoder` knows, as its kernels read it.
struct MixtureTables {
  /// components x readings: the counts from unit amounts.
  MatrixView<const double> response;
  /// components x readings: weights on the counts, less their offsets, that estimate the amounts.
  MatrixView<const double> estimator;
  /// As in `CountModel`: those of each component, and then of the offsets.
  MatrixView<const double> effects;
  Index n_effects;
  /// Each component's sum of `response`, whatever its sign.
  std::span<const double> yields;
  std::span<const double> offsets;
  std::span<const double> extra_deviations;
  /// What the test of fit allows: a relative error of each reading, and a factor on the effects.
  double tolerance;
  double unusual_factor;
  double brightness_cv;

  Index workspace_size() const {
    const Index size = response.rows + n_effects;
    return (5 + n_effects) * response.cols + 2 * size + (size + 1) * (size + 1);
  }
};

/// samples x readings. A count that is NaN is left out.
struct MixtureCounts {
  MatrixView<const double> counts;
  /// On each count's log likelihood. It has no rows if they are all 1.
  MatrixView<const double> weights;
};

/// Where the answers for some rows go. Either matrix has a column for each wanted amount, and
/// `deviations` has no data unless they are wanted.
struct MixtureAnswers {
  MatrixView<double> amounts;
  MatrixView<double> deviations;
  std::uint8_t* recognised;
};

/// One row, with no allocation.
template <class Isa>
void unmix_row(Isa isa, const MixtureTables& tables, const MixtureCounts& readings,
               const MixtureAnswers& answers, std::span<double> workspace);

/// The same for many rows, each in a lane of its own.
template <class Isa>
void unmix_rows(Isa isa, const MixtureTables& tables, const MixtureCounts& readings,
                const MixtureAnswers& answers);

}  // namespace fewsense::spectra
