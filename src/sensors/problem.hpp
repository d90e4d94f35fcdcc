#pragma once

#include <functional>
#include <span>
#include <vector>

#include "learning/modes.hpp"
#include "learning/validation.hpp"
#include "pipeline/pipeline.hpp"
#include "sensors/readings.hpp"
#include "sensors/room.hpp"
#include "sensors/search.hpp"

namespace fewsense::sensors {

/// A table's columns each have their own units, while a field's share theirs.
enum class Units : std::uint8_t { own, shared };

/// A factor for each column, from their variances. It may add warnings.
using Scaling =
    std::function<std::vector<double>(std::span<const double>, std::vector<std::string>&)>;

/// A part of the cells that needs no measuring, as rows x k times k x columns. The basis is about
/// orthonormal.
struct KnownPart {
  Matrix basis;
  FloatMatrix loadings;
};

/// The rows, limits and validation folds that one design is made from.
struct Problem {
  Problem(const Examples& all, const SensorOptions& options, Units units, const Context& context,
          const Scaling& scaling = {});

  Index n_rows() const { return data.rows(); }
  /// The centred and scaled cells of some columns, in some rows.
  Matrix cells(std::span<const Index> rows, std::span<const Index> columns) const;
  /// Keeps these columns in memory if the table is so large that it may be on disk, where reading
  /// a few columns costs as much as reading them all. No other thread may be using the problem.
  void expect_to_read(std::vector<Index> columns);
  Readings readings(std::span<const Index> devices) const;
  /// The stages that come before a model of the readings, with the imputer's ridge if it has one.
  Stages input_stages(const Readings& readings, std::optional<double> ridge = {}) const;
  /// Sets the design's measurements, their part of its summary, and its warnings.
  void record(const Ranking& ranking, Design& design) const;
  /// Gives a recorded design its decoder, and finds what is lost without each device. That is given
  /// as a share of the answer's `uncertainty`: its entropy, or its components' variance.
  void set_decoder(Stages stages, const Readings& readings, double uncertainty,
                   Design& design) const;
  /// Finds those losses, for a decoder whose first inputs are `n_each` blocks of one for each
  /// sensor.
  void record_losses(const Pipeline& decoder, const Readings& readings, Index n_each,
                     double uncertainty, Summary& summary) const;

  const Context& context;
  Units units;
  std::vector<std::string> warnings;
  /// A sample of the caller's rows, if they are very many, with their bad cells hidden.
  Examples examples;
  CentredData data;
  Rules rules;
  /// Each column's known noise, as a standard deviation on the scale of `data`.
  std::vector<double> noise;
  /// How many times each row is read with different noise; once if there is none.
  Index noise_copies = 1;
  /// The search is repeated in its tuning folds.
  Validation validation;
  /// rows x a few centred quantities that stand for the answer when columns are screened.
  Matrix targets;
  /// While this is set, `cells` leave it out, so that a search looks only for the rest.
  KnownPart known;
  /// A class counts in every choice as its share of the rows to this power. The root keeps a rare
  /// class from being passed over; 0 makes the classes equal.
  double class_power = 0.5;
  Room room;

 private:
  Matrix whole_cells(std::span<const Index> rows, std::span<const Index> columns) const;

  /// Rising, and rows x those.
  std::vector<Index> kept_columns_;
  Matrix kept_cells_;
};

/// Sets the design's measurements and their part of its summary.
void record_ranking(const Rules& rules, const Ranking& ranking, Design& design);

/// Scales each column to unit variance, or all alike to a mean variance of one.
void normalise(CentredData& data, Units units);

/// The user's `n_modes` of some data, checked, or else `usual`; fewer if its rank is less.
Modes modes_for_sensors(const CentredData& data, std::optional<Index> n_modes, Index usual,
                        const Context& context, int max_rounds = 6);

/// The design that the limits leave no choice in, or for the chance baseline one drawn at random.
/// Empty if a search is needed.
Devices design_without_search(const Problem& problem, bool at_random);

}  // namespace fewsense::sensors
