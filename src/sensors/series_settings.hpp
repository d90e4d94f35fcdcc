#pragma once

#include <array>

#include "fewsense/matrix.hpp"

namespace fewsense::sensors {

/// The numbers with which a series is learned.
struct SeriesSettings {
  /// Enough for a timetable's half-hour peaks, and for a monsoon's onset.
  Index most_day_harmonics = 48;
  Index most_year_harmonics = 6;
  /// One weekday is seen seldom, and the seasons change only the day's broad shape.
  Index most_weekday_harmonics = 12;
  Index most_seasonal_harmonics = 2;
  /// This many rows of each fold, and this many leading modes, choose among calendars.
  Index most_calendar_rows = 4000;
  Index most_calendar_scores = 64;
  /// The calendar's leading modes tell a kernel the season or the hour.
  Index calendar_inputs = 4;

  /// The averages' time constants, in steps: for a wave's phase, for weather, and for drift.
  std::array<std::array<double, 3>, 3> speeds{{{0.5, 1, 2}, {1, 4, 16}, {4, 16, 64}}};
  /// An average is used after three of its time constants, or after this many steps if sooner.
  double warm_up_steps = 5.5;
  /// A gap is bridged up to this many steps, or this many times the longest that recurs.
  double bridged_steps = 3.5;
  double bridged_factor = 1.5;
  /// More readings than this see enough of the state without their past.
  Index most_remembered_readings = 64;
};

constexpr SeriesSettings series_settings;

}  // namespace fewsense::sensors
