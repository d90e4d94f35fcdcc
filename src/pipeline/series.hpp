// The decoder of a design that was fitted with times.
#pragma once

#include "pipeline/calendar.hpp"
#include "pipeline/history.hpp"
#include "pipeline/pipeline.hpp"

namespace fewsense {

/// What the calendar expects, and a second pipeline for the departures from that.
struct Series {
  bool takes_dates = false;
  /// The usual time between rows, and how much later than the readings the answer is.
  double step = 1;
  double horizon = 0;
  Calendar calendar;
  /// features x readings. A reading less this is its anomaly.
  Matrix usual_readings;
  /// features x modes, and modes x outputs: what the calendar adds to the baseline, by its features
  /// at the time of the answer.
  Matrix mode_amounts;
  Matrix mode_patterns;
  History history;
  /// Their readings are the anomalies, each of their averages in turn, and the amounts of the first
  /// few modes. Empty where times were found not to help.
  std::optional<Stages> stages;

  /// Those of the C export, but for the stages'.
  Index table_bytes(Index n_readings) const;
};

void visit_fields(Series& series, auto&& visit) {
  visit("takes_dates", series.takes_dates);
  visit("step", series.step);
  visit("horizon", series.horizon);
  visit("calendar", series.calendar);
  visit("usual_readings", series.usual_readings);
  visit("mode_amounts", series.mode_amounts);
  visit("mode_patterns", series.mode_patterns);
  visit("history", series.history);
  visit("stages", series.stages);
}

/// As a `Pipeline`, it decodes rows that have no times.
class SeriesPipeline final : public Pipeline {
 public:
  SeriesPipeline(Stages alone, Series series);
  /// Gives a plain `Pipeline` if the record has no series.
  static std::shared_ptr<const Decoder> read(const Record& record);
  TableBytes table_bytes() const override;
  Record write() const override;

  /// Its `stages` have been moved to `timed`, which is null if there were none.
  const Series& series() const { return series_; }
  const std::shared_ptr<const Pipeline>& timed() const { return timed_; }

  /// The latest time; each reading's latest value, and how often it has repeated while others
  /// changed; and the history's. All NaN is a cold start.
  Index state_size() const { return 1 + n_readings() * (2 + series_.history.state_size()); }
  /// For `advance`, and then for either pipeline.
  Index series_workspace_size() const;

  struct Step {
    bool is_familiar = true;
    /// If not, the sample must be decoded alone.
    bool is_timed = false;
  };

  /// Screens a sample in place, takes it into the state, and if it is timed sets the readings of
  /// `timed` and the modes' amounts. It does not allocate.
  Step advance(double time, std::span<double> readings, std::span<double> state,
               std::span<double> inputs, std::span<double> amounts,
               std::span<double> workspace) const;

 private:
  void kill_stuck(std::span<double> readings, std::span<double> latest,
                  std::span<double> repeats) const;

  Series series_;
  std::shared_ptr<const Pipeline> timed_;
};

/// Null unless the design was fitted with times or has a horizon.
const SeriesPipeline* series_pipeline(const Design& design);

}  // namespace fewsense
