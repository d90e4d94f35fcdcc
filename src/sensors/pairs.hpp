#pragma once

#include <optional>
#include <string_view>

#include "design/timeline.hpp"
#include "sensors/problem.hpp"

namespace fewsense::sensors {

/// What sensors could read in each row, paired with the answer that is wanted for it. For a series
/// the rows are put in order, and with a horizon the answer is a later row's.
struct Pairs {
  /// Without times, a horizon counts rows.
  Pairs(const Examples& given, const SensorOptions& options, std::string_view horizon,
        const Context& context);

  /// Where each of a problem's rows is in `series`.
  static std::vector<Index> positions(const Problem& problem);
  /// Whether a field is other than the row that the sensors read.
  bool has_own_field() const { return whole_rows_.rows() > 0; }
  /// That field, for each of the problem's rows.
  Data field(const Problem& problem) const;

  /// To learn from. Their `times` are their positions, which so survive any sampling of the rows.
  Examples examples;
  /// By position, every row that sensors could read, whether or not it has an answer.
  Data series;
  std::optional<Timeline> timeline;
  bool has_times = false;
  bool has_dates = false;
  double horizon = 0;
  std::vector<std::string> warnings;

 private:
  /// By position.
  Data whole_rows_;
  std::vector<Index> later_;
};

}  // namespace fewsense::sensors
