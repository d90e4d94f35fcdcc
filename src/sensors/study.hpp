#pragma once

#include <span>
#include <vector>

#include "evaluation/splits.hpp"
#include "kernels/random.hpp"
#include "learning/modes.hpp"
#include "sensors/search.hpp"

namespace fewsense::sensors {

/// What some columns read in every row of a study, centred and scaled, and without gaps.
struct Readings {
  Matrix values;
  /// The known noise's standard deviation, on the same scale.
  std::vector<double> noise;
  /// value = (raw reading - mean) * scale.
  std::vector<double> mean;
  std::vector<double> scale;
  Index copies = 1;
  /// Which rows had a cell filled. Empty if none did, and for a field, whose fills are good.
  std::vector<bool> gappy;

  /// Those of the rows that had no gap, or all of them if that would leave under a quarter.
  std::vector<Index> prefer_whole(std::span<const Index> rows) const;
  /// `copies` of the rows in turn, with the known noise added.
  Matrix as_read(std::span<const Index> rows, Stream stream) const;
};

/// A table's columns each have their own units, while a field's share theirs.
enum class Units : std::uint8_t { own, shared };

/// The rows, limits and validation folds that one design is made from.
struct Study {
  Study(const Examples& all, const SensorOptions& options, Units units, const Context& context);

  Index n_rows() const { return data.rows(); }
  /// The folds in which the search is repeated: all of them, unless the table is large.
  std::span<const Split> tuning_folds() const { return std::span(folds).last(n_tuning_folds); }
  /// The centred and scaled cells of some columns, in some rows.
  Matrix cells(std::span<const Index> rows, std::span<const Index> columns) const;
  /// Keeps these columns in memory if the table is so large that it may be on disk, where reading
  /// a few columns costs as much as reading them all. No other thread may be using the study.
  void expect_to_read(std::vector<Index> columns) const;
  Readings readings(std::span<const Index> devices) const;
  /// Sets the design's measurements and their part of its summary.
  void record(const Ranking& ranking, Design& design) const;

  const Context& context;
  Units units;
  /// A sample of the caller's rows, if they are very many.
  Examples examples;
  CentredData data;
  Rules rules;
  /// Each column's known noise, as a standard deviation on the scale of `data`.
  std::vector<double> noise;
  /// How many times each row is read with different noise; once if there is none.
  Index noise_copies = 1;
  std::vector<Split> folds;
  Index n_tuning_folds = 0;
  /// False if the subjects were too few for the folds to keep them whole.
  bool folds_respect_groups = true;
  /// rows x a few centred quantities that stand for the answer when columns are screened.
  Matrix targets;
  /// A class counts in every choice as its share of the rows to this power. The root keeps a rare
  /// class from being passed over; 0 makes the classes equal.
  double class_power = 0.5;

 private:
  /// Rising, and rows x those.
  mutable std::vector<Index> kept_columns_;
  mutable Matrix kept_cells_;
};

/// Scales each column to unit variance, or all alike to a mean variance of one.
void normalise(CentredData& data, Units units);

/// The user's `n_modes` of the study's data, checked, or else `usual`; fewer if its rank is less.
Modes modes_for_sensors(const Study& study, std::optional<Index> n_modes, Index usual,
                        int max_rounds = 6);

/// Where the losses of a rising setting are least, each averaged with its neighbours to calm noise.
Index steadiest_least(std::span<const double> losses);

/// The design that the limits leave no choice in, or for the chance baseline one drawn at random.
/// Empty if a search is needed.
Devices design_without_search(const Study& study, bool at_random);

}  // namespace fewsense::sensors
