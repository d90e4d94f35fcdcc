// The part of a regressor or a reconstructor that uses the calendar and earlier readings.
#pragma once

#include "pipeline/series.hpp"
#include "sensors/calendar_fit.hpp"
#include "sensors/outputs.hpp"
#include "sensors/pairs.hpp"
#include "sensors/ridge.hpp"

namespace fewsense::sensors {

class SeriesTraining {
 public:
  /// Chooses and fits the calendar of the outputs. The pairs must be a series.
  SeriesTraining(const Pairs& pairs, const Problem& problem, const Outputs& outputs);

  bool has_calendar() const { return series_.calendar.size() > 1; }
  /// What the calendar tells of every column, for a search to leave out.
  KnownPart known_part() const;
  /// What it leaves of the outputs' scores, along the principal axes of that.
  Matrix anomalies(Matrix scores) const;

  /// What the calendar and any history take in the C export, beside their pipeline.
  Index table_bytes(Index n_readings) const;

  /// Wraps the design's decoder, which has this loss on rows alone, in one for series. `designs`
  /// has one for each tuning fold and then the final one, or only that; with none, only the
  /// calendar is added. The outputs' scores are used up.
  void add_to(Design& design, std::span<const Devices> designs, const HeldOutLoss& alone,
              Outputs& outputs) const;

 private:
  /// Some sensors' departures from the calendar, on the problem's scale.
  struct Sensed {
    std::vector<Index> columns;
    /// features x readings.
    Matrix usual;
    /// For each position in the series, as a decoder would see them; and for each of the problem's
    /// rows, with no gaps.
    Matrix in_series;
    Matrix filled;
  };
  struct Candidate {
    History history;
    RidgeTrial trial;
  };

  Sensed sense(const Devices& devices) const;
  /// Anomalies, their averages, and the calendar's leading modes.
  Readings inputs(const Sensed& sensed, const History& history) const;
  /// Those to try, if a line of their inputs fits the problem's room.
  std::vector<History> histories_in_room(Index n_readings, Index n_modes) const;
  Candidate best_history(std::span<const History> histories, std::span<const Sensed> in_folds,
                         const Matrix& scores) const;
  Stages train(const Sensed& sensed, const Candidate& candidate, const Outputs& outputs,
               Summary& summary) const;

  const Pairs& pairs_;
  const Problem& problem_;
  std::vector<Index> positions_;
  /// With all but the members that depend on the sensors.
  Series series_;
  /// At the times of the readings, and of the answers.
  CalendarRegression now_;
  CalendarRegression then_;
  std::vector<Matrix> score_coefficients_;
  /// rows x the leading modes of the calendar, the first with a variance of 1; and its amounts' sd.
  Matrix mode_inputs_;
  double mode_deviation_ = 0;
};

}  // namespace fewsense::sensors
