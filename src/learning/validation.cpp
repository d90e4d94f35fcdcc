#include "learning/validation.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/eigen.hpp"
#include "core/order.hpp"

namespace fewsense {

double HeldOutLoss::mean() const { return as_vector(rows).mean(); }

Validation::Validation(const Examples& examples, Index enough_rows, std::uint64_t seed,
                       Index most_tuning_folds)
    : clusters_(examples.groups) {
  constexpr int n_folds = 5;
  constexpr Index stretches_in_a_series = 50;
  const Index n_rows = examples.rows.rows();
  folds_ = make_folds(examples, n_folds, seed);
  if (folds_.empty() && !examples.groups.empty()) {
    warning_ =
        "there are too few groups to hold any out, so the design's certainty holds only for these "
        "groups, not for new ones";
    Examples ungrouped = examples;
    ungrouped.groups.clear();
    clusters_.clear();
    folds_ = make_folds(ungrouped, n_folds, seed);
  }
  if (folds_.empty()) {
    warning_ = "no rows could be held out, so the design is surer of its answers than it should be";
    folds_.push_back({index_range(n_rows), index_range(n_rows)});
  }
  if (clusters_.empty()) {
    clusters_ = index_range(n_rows);
    for (Index& row : clusters_) {
      if (examples.time_ordered) row = row * stretches_in_a_series / n_rows;
    }
  }
  do {
    tune_on_last(n_tuning_folds_ + 1);
  } while (std::ssize(tested_rows_) < enough_rows &&
           n_tuning_folds_ < std::min(most_tuning_folds, std::ssize(folds_)));
}

void Validation::tune_on_last(Index n_folds) {
  n_tuning_folds_ = n_folds;
  tested_rows_.clear();
  for (const Split& fold : tuning_folds()) {
    tested_rows_.insert(tested_rows_.end(), fold.test.begin(), fold.test.end());
  }
}

void Validation::add_warnings(std::vector<std::string>& warnings) const {
  if (!warning_.empty()) warnings.push_back(warning_);
}

bool Validation::clearly_beats(const HeldOutLoss& rival, const HeldOutLoss& simpler) const {
  constexpr double least_total_lead = 4;
  // For Gaussian errors, a nat is twice their variance.
  const double nat = simpler.squared ? 2 * std::sqrt(simpler.mean() * rival.mean()) : 1;
  const double lead = simpler.mean() - rival.mean();
  std::map<Index, double> departures;
  for (std::size_t i = 0; i < tested_rows_.size(); ++i) {
    departures[clusters_[tested_rows_[i]]] += simpler.rows[i] - rival.rows[i] - lead;
  }
  double variance = 0;
  for (const auto& [cluster, departure] : departures) variance += departure * departure;
  return lead * double(tested_rows_.size()) > std::sqrt(variance) + least_total_lead * nat;
}

Index steadiest_least(std::span<const double> losses) {
  const Index last = std::ssize(losses) - 1;
  std::vector<double> merits;
  for (Index i = 0; i <= last; ++i) {
    merits.push_back(-std::pow(losses[i], 3) * losses[std::max<Index>(0, i - 1)] *
                     losses[std::min(last, i + 1)]);
  }
  return argmax(merits);
}

}  // namespace fewsense
