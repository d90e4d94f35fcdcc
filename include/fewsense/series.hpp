#pragma once

// Decoding readings that come one after another. A regressor or reconstructor that was fitted with
// `Examples::times` then also uses the calendar and the earlier readings. Any other design answers
// as `Design::decode` does, and so does this one for a row whose time is NaN.

#include <span>
#include <vector>

#include "fewsense/design.hpp"

namespace fewsense {

/// Whether the design was fitted with times, or has a horizon.
bool takes_times(const Design& design);

/// How much later than their readings its answers are, on the scale of the times.
double horizon_of(const Design& design);

/// A live stream, which remembers what it needs of the readings so far.
class SeriesRun {
 public:
  /// It may outlive the design.
  explicit SeriesRun(const Design& design);

  /// Forgets the past. A time that is earlier than the one before does so too.
  void restart();

  /// Answers the next sample without allocating. The time is on the scale of those that made the
  /// design, and `deviations` may be empty.
  void update(double time, std::span<const double> readings, std::span<double> values,
              std::span<double> deviations = {});

  /// The same for the next rows, in the order given.
  Answers decode(const Data& readings, const Times& times, const Context& context = {},
                 bool with_deviations = false);

 private:
  friend Answers decode_series(const Design&, const Data&, const Times&, const Context&, bool,
                               std::span<const Index>);

  /// Takes the rows in this order, and restarts at the positions that `starts` marks, if any.
  Answers decode_in_order(const Data& readings, const Times& times, std::span<const Index> order,
                          std::span<const std::uint8_t> starts, const Context& context,
                          bool with_deviations);

  /// Only its question and its decoder.
  Design design_;
  std::vector<double> state_;
  std::vector<double> workspace_;
};

/// Decodes a whole record from a cold start. No answer depends on a later reading. Rows that are
/// far from time order are taken in that order, and `runs` may say which run each belongs to.
Answers decode_series(const Design& design, const Data& readings, const Times& times,
                      const Context& context = {}, bool with_deviations = false,
                      std::span<const Index> runs = {});

/// What the calendar alone answers, with no readings: times x outputs.
Matrix calendar_answers(const Design& design, const Times& times, const Context& context = {});

}  // namespace fewsense
