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
  /// Each component's sum of `response`.
  std::span<const double> yields;
  std::span<const double> offsets;
  std::span<const double> reachable;
  double tolerance;
  double brightness_cv;

  Index workspace_size() const {
    return 5 * response.cols + 2 * response.rows + (response.rows + 1) * (response.rows + 1);
  }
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
void unmix_row(Isa isa, const MixtureTables& tables, MatrixView<const double> readings,
               const MixtureAnswers& answers, std::span<double> workspace);

/// The same for many rows, each in a lane of its own.
template <class Isa>
void unmix_rows(Isa isa, const MixtureTables& tables, MatrixView<const double> readings,
                const MixtureAnswers& answers);

}  // namespace fewsense::spectra
