#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "evaluation/intervals.hpp"
#include "evaluation/outcomes.hpp"

namespace fewsense {

/// The main figure for these examples: `metric` if that is given. Refuses one that is none.
std::string main_figure(Question question, std::span<const int> labels, std::string_view metric);

/// The figures of several splits' outcomes, pooled. `examples` say which rows are independent, and
/// must outlive it. See `Clusters` for `overlap`. Refuses outcomes that hold no row.
class Scorer {
 public:
  Scorer(std::span<const Outcomes* const> splits, const Examples& examples, double overlap);
  Scorer(const Scorer&) = delete;
  Scorer& operator=(const Scorer&) = delete;

  /// Refuses a figure that these outcomes do not have.
  Estimate estimate(const std::string& name) const;
  /// This one's figure less the other's. The rows that they share cancel in its interval.
  Estimate less(const Scorer& other, const std::string& name) const;
  Scores scores(const std::string& main_name, std::span<const std::string> class_names) const;

 private:
  /// A ratio of sums over the rows, or the root of one.
  struct Figure {
    Clusters::Term above;
    Clusters::Term below;
    Clusters::Range range = Clusters::Range::any;
    std::optional<double> unmeasured;
    bool is_root = false;
  };

  void add_label_figures();
  void add_probability_figures();
  void add_error_figures();
  const Figure& figure(const std::string& name) const;
  std::vector<double> residuals(const std::string& name) const;
  void add_class_tables(std::span<const std::string> class_names, Scores& scores) const;
  bool is_correct(Index row) const { return all_.labels[row] == all_.predicted[row]; }

  const Examples& examples_;
  double overlap_;
  Outcomes all_;
  std::vector<Index> split_of_row_;
  Clusters clusters_;
  std::map<std::string, Figure> figures_;
  std::vector<double> class_sizes_;
  /// For each tenth of confidence: the summed confidence, the right answers and the rows.
  Matrix bands_;
  /// Found when first wanted, since they take a sort.
  mutable std::vector<double> roc_terms_;
};

}  // namespace fewsense
