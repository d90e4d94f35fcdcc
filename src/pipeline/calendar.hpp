#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "fewsense/matrix.hpp"

namespace fewsense {

/// Features of a date, which is in seconds since 1970. With x the angle of the day, the day's terms
/// are 1, cos x, sin x, cos 2x, sin 2x and so on. The members count features, which come in order.
struct Calendar {
  /// The day's first terms. 1 is the constant alone.
  Index day_terms = 1;
  /// The year's, without its constant.
  Index year_terms = 0;
  /// The day's first terms again, on Saturday and Sunday, and 0 on other days.
  Index weekend_terms = 0;
  /// The same for each day from Monday, so that there are seven times as many.
  Index weekday_terms = 0;
  /// The day's terms after its constant, times the year's cosine, and then as many times its sine.
  Index seasonal_terms = 0;
  /// 1 for each of the 24 hours, 7 days and 12 twelfths of the year in which the features can be
  /// trusted. Empty if they always can.
  std::vector<std::uint8_t> trusted;

  Index size() const {
    return day_terms + year_terms + weekend_terms + 7 * weekday_terms + 2 * seasonal_terms;
  }
  bool is_valid() const;
  void apply(double time, std::span<double> features) const;
  /// times x features.
  Matrix features(std::span<const double> times) const;

  /// Trusts each cycle that is in use only near these times.
  void trust_near(std::span<const double> times);
  bool trusts(double time) const;
};

void visit_fields(Calendar& calendar, auto&& visit) {
  visit("day_terms", calendar.day_terms);
  visit("year_terms", calendar.year_terms);
  visit("weekend_terms", calendar.weekend_terms);
  visit("weekday_terms", calendar.weekday_terms);
  visit("seasonal_terms", calendar.seasonal_terms);
  visit("trusted", calendar.trusted);
}

}  // namespace fewsense
