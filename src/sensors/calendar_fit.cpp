#include "sensors/calendar_fit.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "design/timeline.hpp"
#include "learning/moments.hpp"
#include "learning/sampling.hpp"
#include "sensors/series_settings.hpp"

namespace fewsense::sensors {
namespace {

/// A feature is shrunk as if by one more row of zeros, and a single weekday's by half a day of
/// them.
std::vector<double> calendar_ridges(const Calendar& calendar, double step) {
  std::vector<double> ridges(calendar.size(), 1);
  ridges[0] = 1e-9;
  std::fill_n(ridges.begin() + calendar.day_terms + calendar.year_terms + calendar.weekend_terms,
              7 * calendar.weekday_terms, std::max(1.0, seconds_in_a_day / step / 2));
  return ridges;
}

/// The most terms that the dates can support.
Calendar fullest_calendar(std::span<const double> dates, double step) {
  constexpr auto& settings = series_settings;
  const auto [first, last] = std::ranges::minmax(dates);
  const double span = last - first + 1.5 * step;
  const auto harmonics = [&](double period, Index most) {
    // A harmonic needs more than two steps in each of its turns.
    const double limit = std::min(period / step / 2 - 0.25, double(dates.size()) / 8);
    return span < 2 * period ? 0 : Index(std::clamp(limit, 0.0, double(most)));
  };
  Calendar full{.day_terms = 1 + 2 * harmonics(seconds_in_a_day, settings.most_day_harmonics),
                .year_terms = 2 * harmonics(seconds_in_a_year, settings.most_year_harmonics)};
  if (harmonics(7 * seconds_in_a_day, 3) == 3) {
    full.weekend_terms = full.day_terms;
    full.weekday_terms = std::min(full.day_terms, 1 + 2 * settings.most_weekday_harmonics);
  }
  if (full.year_terms > 0)
    full.seasonal_terms = std::min(full.day_terms - 1, 2 * settings.most_seasonal_harmonics);
  return full;
}

/// Where a calendar's features lie among those of a fuller one.
std::vector<Index> places_among(const Calendar& part, const Calendar& full) {
  std::vector<Index> places;
  Index first = 0;
  const auto add = [&](Index Calendar::* terms, int n_blocks) {
    for (int block = 0; block < n_blocks; ++block, first += full.*terms) {
      for (Index k = 0; k < part.*terms; ++k) places.push_back(first + k);
    }
  };
  add(&Calendar::day_terms, 1);
  add(&Calendar::year_terms, 1);
  add(&Calendar::weekend_terms, 1);
  add(&Calendar::weekday_terms, 7);
  add(&Calendar::seasonal_terms, 2);
  return places;
}

/// The held-out errors of any part of a calendar, from sums over each fold.
class CalendarTrials {
 public:
  CalendarTrials(const Calendar& full, std::span<const double> dates, double step,
                 const Matrix& quantities, std::span<const Split> folds, const Context& context)
      : full_(full), step_(step), context_(context), sums_(folds.size()) {
    parallel_for(context, std::ssize(folds), [&](Index f) {
      const std::vector<Index> rows =
          sample_rows(folds[f].test, {}, series_settings.most_calendar_rows, Stream(0, "calendar"));
      std::vector<double> times(rows.size());
      as_vector(times) = as_vector(dates)(rows);
      const Matrix features = full.features(times);
      const Matrix wanted = take_rows(quantities, rows);
      sums_[f] = {product(context, transpose(features), features),
                  product(context, transpose(features), wanted), as_eigen(wanted).squaredNorm()};
    });
    all_ = sums_[0];
    for (const Sums& sums : std::span(sums_).subspan(1)) {
      as_eigen(all_.gram) += as_eigen(sums.gram);
      as_eigen(all_.cross) += as_eigen(sums.cross);
    }
  }

  /// The summed squares in each fold: |y - X b|² = |y|² + bᵀ (XᵀX b - 2 Xᵀy).
  std::vector<double> errors(const Calendar& calendar) const {
    const std::vector<Index> places = places_among(calendar, full_);
    const std::vector<double> ridges = calendar_ridges(calendar, step_);
    std::vector<double> errors(sums_.size());
    parallel_for(context_, std::ssize(sums_), [&](Index f) {
      Sums own = sums_[f].part(places);
      Sums others = all_.part(places);
      as_eigen(others.gram) -= as_eigen(own.gram);
      as_eigen(others.gram).diagonal() += as_vector(ridges);
      Matrix& weights = others.cross;
      as_eigen(weights) -= as_eigen(own.cross);
      solve_cholesky(factorised(std::move(others.gram)), weights);
      multiply(own.gram, weights, own.cross, 1.0, -2.0);
      errors[f] = own.squares + as_eigen(weights).cwiseProduct(as_eigen(own.cross)).sum();
    });
    return errors;
  }

 private:
  struct Sums {
    Matrix gram;
    Matrix cross;
    double squares = 0;

    Sums part(std::span<const Index> places) const {
      const Index n = std::ssize(places);
      Sums some{Matrix::unset(n, n), take_rows(cross, places), squares};
      as_eigen(some.gram) = as_eigen(gram)(places, places);
      return some;
    }
  };

  Calendar full_;
  double step_;
  const Context& context_;
  std::vector<Sums> sums_;
  Sums all_;
};

/// Slow weather can pass for a cycle in one stretch, but seldom in most.
bool is_better_in_most(std::span<const double> rival, std::span<const double> best) {
  const auto n_better = (as_vector(rival).array() < as_vector(best).array()).count();
  return as_vector(rival).sum() < as_vector(best).sum() && 3 * n_better >= 2 * std::ssize(best);
}

}  // namespace

CalendarRegression::CalendarRegression(const Calendar& calendar, std::span<const double> times,
                                       double step, std::span<const Split> folds,
                                       const Context& context)
    : context_(context),
      features_(calendar.features(times)),
      folds_(folds),
      fold_of_row_(times.size(), std::ssize(folds_)),
      factors_(folds_.size() + 1) {
  Matrix all = lower_gram(context, transpose(features_));
  const std::vector<double> ridges = calendar_ridges(calendar, step);
  as_eigen(all).diagonal() += as_vector(ridges);
  parallel_for(context, std::ssize(folds_), [&](Index f) {
    for (const Index row : folds_[f].test) fold_of_row_[row] = f;
    const Matrix own = take_rows(features_, folds_[f].test);
    Matrix gram = lower_gram(context, transpose(own));
    as_eigen(gram) = as_eigen(all) - as_eigen(gram);
    factors_[f] = factorised(std::move(gram));
  });
  factors_.back() = factorised(std::move(all));
}

std::vector<Matrix> CalendarRegression::coefficients(const Matrix& quantities) const {
  std::vector<Matrix> found(factors_.size(), product(context_, transpose(features_), quantities));
  parallel_for(context_, std::ssize(found), [&](Index f) {
    if (f < std::ssize(folds_)) {
      const Matrix own = take_rows(features_, folds_[f].test);
      multiply(transpose(own), take_rows(quantities, folds_[f].test), found[f], -1.0, 1.0);
    }
    solve_cholesky(factors_[f], found[f]);
  });
  // All keep one mean. A model fits its own in each fold, and would otherwise count its error
  // twice.
  const Eigen::RowVectorXd means = as_eigen(features_).colwise().mean();
  for (Matrix& own : found) {
    as_eigen(own).row(0) += (means * (as_eigen(found.back()) - as_eigen(own))).eval();
  }
  return found;
}

Matrix CalendarRegression::held_out_anomalies(Matrix quantities,
                                              std::span<const Matrix> coefficients) const {
  for (Index first = 0, end = 0; first < quantities.rows(); first = end) {
    while (end < quantities.rows() && unseen_by(end) == unseen_by(first)) ++end;
    multiply(features_.view().row_range(first, end), coefficients[unseen_by(first)],
             quantities.view().row_range(first, end), -1.0, 1.0);
  }
  return quantities;
}

Matrix CalendarRegression::basis() const {
  Matrix by_feature = features_.transposed();
  solve_lower(factors_.back(), by_feature);
  return by_feature.transposed();
}

Calendar choose_calendar(std::span<const double> dates, double step, const Matrix& quantities,
                         std::span<const Split> folds, const Context& context) {
  const Calendar full = fullest_calendar(dates, step);
  Calendar best;
  if (full.size() == 1 || folds.size() < 2) return best;
  const CalendarTrials trials(full, dates, step, quantities, folds, context);
  std::vector<double> least = trials.errors(best);
  // More and more harmonics of one kind, until several in a row have not helped.
  const auto extend = [&](Index Calendar::* terms, Index constant) {
    constexpr std::array ladder{0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 1000};
    Calendar rival = best;
    for (int n_failed = 0; const Index harmonics : ladder) {
      const Index count = std::min(full.*terms, constant + 2 * harmonics);
      if (count <= rival.*terms) continue;
      rival.*terms = count;
      Calendar tried = rival;
      tried.day_terms = std::max({tried.day_terms, tried.weekend_terms, tried.weekday_terms});
      if (!tried.is_valid()) return;
      std::vector<double> errors = trials.errors(tried);
      if (is_better_in_most(errors, least)) {
        best = tried;
        least = std::move(errors);
        n_failed = 0;
      } else if (++n_failed == 4) {
        return;
      }
    }
  };
  extend(&Calendar::year_terms, 0);
  extend(&Calendar::day_terms, 1);
  extend(&Calendar::weekend_terms, 1);
  extend(&Calendar::weekday_terms, 1);
  extend(&Calendar::seasonal_terms, 0);
  return best;
}

}  // namespace fewsense::sensors
