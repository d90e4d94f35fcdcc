#include "evaluation/roc.hpp"

#include <algorithm>

namespace fewsense {
namespace {

/// The share of the pairs in which a member of the class outscores a row that is not one, ties
/// counting half. Adds to `influence` how far each row moves it.
double area_for_class(const Matrix& probabilities, std::span<const int> labels, int label,
                      std::span<double> influence) {
  std::vector<std::pair<double, Index>> members;
  for (Index row = 0; row < probabilities.rows(); ++row) {
    if (labels[row] == label) members.emplace_back(probabilities(row, label), row);
  }
  std::ranges::sort(members);
  const auto n_members = double(members.size());
  const double n_others = double(labels.size()) - n_members;
  // Only the members are sorted. Each other row marks the first that ties it and that beats it.
  std::vector<double> marks(members.size() + 1);
  double area = 0;
  for (Index row = 0; row < probabilities.rows(); ++row) {
    if (labels[row] == label) continue;
    const auto ties = std::ranges::equal_range(members, probabilities(row, label), {},
                                               &std::pair<double, Index>::first);
    const auto first = ties.begin() - members.begin();
    marks[first] += 0.5;
    marks[first + std::ssize(ties)] += 0.5;
    const double beaten = 1 - (double(first) + double(ties.size()) / 2) / n_members;
    influence[row] += beaten / n_others;
    area += beaten / n_others;
  }
  double n_beaten = 0;
  for (std::size_t k = 0; k < members.size(); ++k) {
    influence[members[k].second] += (n_beaten += marks[k]) / n_others / n_members;
  }
  for (std::size_t row = 0; row < labels.size(); ++row) {
    influence[row] -= area / (labels[row] == label ? n_members : n_others);
  }
  return area;
}

}  // namespace

std::vector<double> roc_area_terms(const Matrix& probabilities, std::span<const int> labels) {
  std::vector<int> present;
  for (int label = 0; label < probabilities.cols(); ++label) {
    if (std::ranges::find(labels, label) != labels.end()) present.push_back(label);
  }
  if (present.size() < 2) return {};
  // Two classes' curves are mirror images, and the rarer has less to sort.
  if (probabilities.cols() == 2)
    present = {int(2 * std::ranges::count(labels, 1) < std::ssize(labels))};
  std::vector<double> terms(labels.size());
  double areas = 0;
  for (const int label : present) areas += area_for_class(probabilities, labels, label, terms);
  for (double& term : terms) term = (areas + double(labels.size()) * term) / double(present.size());
  return terms;
}

}  // namespace fewsense
