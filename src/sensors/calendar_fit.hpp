// Learning what the calendar alone tells.
#pragma once

#include <span>
#include <vector>

#include "learning/validation.hpp"
#include "pipeline/calendar.hpp"

namespace fewsense::sensors {

/// Ridge regression on a calendar's features, from all the rows and without each fold.
class CalendarRegression {
 public:
  /// `step` is the usual time between rows.
  CalendarRegression(const Calendar& calendar, std::span<const double> times, double step,
                     std::span<const Split> folds, const Context& context);

  /// features x quantities without each fold in turn, and last from all the rows.
  std::vector<Matrix> coefficients(const Matrix& quantities) const;
  /// Which of those has not seen a row.
  Index unseen_by(Index row) const { return fold_of_row_[row]; }
  /// The quantities less the calendar of the other folds, which errs as it will on new rows.
  Matrix held_out_anomalies(Matrix quantities, std::span<const Matrix> coefficients) const;
  /// rows x features. The fit from all the rows is this times its transpose times the quantities.
  Matrix basis() const;

  const Matrix& features() const { return features_; }

 private:
  const Context& context_;
  Matrix features_;
  std::span<const Split> folds_;
  std::vector<Index> fold_of_row_;
  /// The Cholesky factors of the Gram matrices with their ridges, in the order of `coefficients`.
  std::vector<Matrix> factors_;
};

/// The terms that lower the quantities' error in most of the folds, among cycles that the dates
/// have been through twice.
Calendar choose_calendar(std::span<const double> dates, double step, const Matrix& quantities,
                         std::span<const Split> folds, const Context& context);

}  // namespace fewsense::sensors
