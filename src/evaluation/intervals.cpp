#include "evaluation/intervals.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace fewsense {
namespace {

/// Two units may agree by luck, and their interval would then have no width.
constexpr Index least_units_for_a_spread = 3;

/// Replaces keys with their ranks among the different keys, and returns the number of those.
Index rank_keys(std::vector<Index>& keys) {
  std::vector<Index> different = keys;
  if (!std::ranges::is_sorted(different)) std::ranges::sort(different);
  different.erase(std::unique(different.begin(), different.end()), different.end());
  // Keys mostly rise, so the next is looked for first where the last was found.
  Index rank = 0;
  for (Index& key : keys) {
    if (different[rank] < key) ++rank;
    if (different[rank] != key) rank = std::ranges::lower_bound(different, key) - different.begin();
    key = rank;
  }
  return std::ssize(different);
}

/// The variance of the sum of independent residuals whose mean was fitted.
double variance_of_sum(const std::vector<double>& residuals) {
  const auto n = double(residuals.size());
  double squares = 0;
  for (const double residual : residuals) squares += residual * residual;
  return n > 1 ? squares * n / (n - 1) : 0;
}

}  // namespace

Estimate wilson_interval(double share, double n, double quantile) {
  const double pull = quantile * quantile / n;
  const double centre = (share + pull / 2) / (1 + pull);
  const double reach = std::sqrt(pull * (share * (1 - share) + pull / 4)) / (1 + pull);
  return {share, std::clamp(centre - reach, 0.0, share), std::clamp(centre + reach, share, 1.0)};
}

double student_quantile(Index degrees_of_freedom) {
  constexpr std::array first{12.7062, 4.3027, 3.1824, 2.7764};
  if (degrees_of_freedom <= std::ssize(first)) return first.at(degrees_of_freedom - 1);
  // The Cornish-Fisher series about the normal's point.
  const auto n = double(degrees_of_freedom);
  return 1.959964 + (2.372271 + (2.822499 + (2.555850 + 1.589534 / n) / n) / n) / n;
}

Clusters::Clusters(const Examples& examples, std::span<const Index> rows, std::vector<Index> splits,
                   double overlap)
    : units_(rows.begin(), rows.end()), splits_(std::move(splits)) {
  n_different_rows_ = rank_keys(units_);
  n_splits_ = rank_keys(splits_);
  // Nadeau and Bengio's correction (2003), over the splits of one pass through the rows.
  std::vector<Index> visits = units_;
  for (std::size_t i = 0; i < visits.size(); ++i) visits[i] = visits[i] * n_splits_ + splits_[i];
  const double passes = double(rank_keys(visits)) / double(std::max<Index>(n_different_rows_, 1));
  inflation_ = 1 + overlap * std::max(0.0, double(n_splits_) / passes - 1);

  if (!examples.groups.empty()) {
    for (std::size_t i = 0; i < rows.size(); ++i) units_[i] = examples.groups[rows[i]];
  } else if (examples.time_ordered) {
    constexpr Index n_stretches = 8;
    for (Index& unit : units_) unit = unit * n_stretches / n_different_rows_;
  }
  n_units_ = rank_keys(units_);
}

double Clusters::variance(const Term& residual) const {
  std::vector<double> by_unit(n_units_);
  std::vector<double> by_split(n_splits_);
  for (Index i = 0; i < std::ssize(units_); ++i) {
    const double value = residual(i);
    by_unit[units_[i]] += value;
    by_split[splits_[i]] += value;
  }
  // The second is greater where designs differ much from split to split, as random ones do.
  return std::max(inflation_ * variance_of_sum(by_unit), variance_of_sum(by_split));
}

double Clusters::reach(const Term& residual) const {
  if (n_units_ < least_units_for_a_spread) return std::numeric_limits<double>::infinity();
  return student_quantile(n_units_ - 1) * std::sqrt(variance(residual));
}

Estimate Clusters::ratio(const Term& numerator, const Term& denominator, Range range) const {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  double above = 0;
  double below = 0;
  for (Index i = 0; i < std::ssize(units_); ++i) {
    above += numerator(i);
    below += denominator(i);
  }
  if (!(below > 0)) return {std::nan(""), std::nan(""), std::nan("")};
  const double value = above / below;
  if (n_units_ < (range == Range::proportion ? 2 : least_units_for_a_spread)) {
    return {value, range == Range::any ? -infinity : 0, range == Range::proportion ? 1 : infinity};
  }

  const double variance =
      this->variance([&](Index i) { return (numerator(i) - value * denominator(i)) / below; });
  const double quantile = student_quantile(n_units_ - 1);
  if (range == Range::proportion) {
    // Without a mistake, nothing shows that a unit's rows are worth more than one.
    const double spread = value * (1 - value);
    const double worth = spread > 1e-12 && variance > 0 ? spread / variance : double(n_units_);
    return wilson_interval(
        value, std::min(worth, below * double(n_different_rows_) / double(units_.size())),
        quantile);
  }
  const double reach = quantile * std::sqrt(variance);
  if (range == Range::any || value == 0) return {value, value - reach, value + reach};
  return {value, value * std::exp(-reach / value), value * std::exp(reach / value)};
}

}  // namespace fewsense
