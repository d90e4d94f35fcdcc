#pragma once

#include <vector>

#include "evaluation/outcomes.hpp"
#include "evaluation/words.hpp"
#include "fewsense/design.hpp"

namespace fewsense {

/// Harm done to the readings before they are decoded.
struct Fault {
  /// The standard deviation of added noise, as a fraction of each reading's spread.
  double noise = 0;
  /// The reading that is dead, if not negative.
  Index dead = -1;
};

/// A design with the samples that it is scored on. Noise is drawn from the context's seed.
class TestSet {
 public:
  /// On the given rows. Errors are relative to the mean of `training` if that is given. Spectra are
  /// each read many times through the design's simulated instrument.
  static TestSet of_rows(const Design& design, const Examples& rows, const Examples* training,
                         const Context& context);
  /// On rows that are a real instrument's readings.
  static TestSet of_readings(const Design& design, const Examples& readings,
                             const Examples& training, const Context& context);
  /// On fresh samples of the references that the design was made from.
  static TestSet of_references(const Design& design, const Examples& references,
                               const Context& context);

  /// Its rows are numbered as in the examples that were given.
  Outcomes outcomes(Fault fault = {}) const;
  const Examples& samples() const { return samples_; }
  Data readings() const { return readings_.empty() ? samples_.rows : Data(readings_); }
  bool simulated() const { return simulated_; }

 private:
  TestSet(const Design& design, const Context& context);
  void take_readings();
  Matrix harmed_readings(Fault fault) const;
  Outcomes outcomes_of(const Data& readings) const;

  const Design& design_;
  const Context& context_;
  Examples samples_;
  /// The row that each sample is, or was simulated from.
  std::vector<Index> sources_;
  ErrorScale scale_;
  SplitWords words_;
  /// Empty where rows are their own readings, and for a cascade.
  Matrix readings_;
  bool simulated_ = false;
  /// Whether a cascade is run on the samples, and so has costs.
  bool runs_cascade_ = false;
};

/// Renumbers simulated samples, whose `outcomes.rows` are rows of `spectra`, for `summarise`.
/// Samples of one replicate share its quirks, so they count as one; those of a lone reference do
/// not.
void number_simulated_samples(const Examples& spectra, int split, Outcomes& outcomes);

}  // namespace fewsense
