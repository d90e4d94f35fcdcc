#include "evaluation/scorer.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/require.hpp"
#include "evaluation/roc.hpp"
#include "fewsense/scores.hpp"

namespace fewsense {
namespace {

using Range = Clusters::Range;

constexpr Index n_bands = 10;

template <class T>
void append_rows(std::vector<T>& all, const std::vector<T>& more) {
  all.insert(all.end(), more.begin(), more.end());
}

Matrix stacked(std::span<const Outcomes* const> splits, Matrix Outcomes::* member) {
  Index n_rows = 0;
  for (const Outcomes* split : splits) n_rows += (split->*member).rows();
  Matrix all = Matrix::unset(n_rows, (splits[0]->*member).cols());
  auto next = all.begin();
  for (const Outcomes* split : splits) next = std::ranges::copy(split->*member, next).out;
  return all;
}

Outcomes pooled(std::span<const Outcomes* const> splits) {
  Outcomes all{.confidence = stacked(splits, &Outcomes::confidence),
               .probabilities = stacked(splits, &Outcomes::probabilities),
               .n_classes = splits[0]->n_classes,
               .errors = stacked(splits, &Outcomes::errors),
               .by_output = Matrix(splits[0]->by_output.rows(), splits[0]->by_output.cols()),
               .words = stacked(splits, &Outcomes::words)};
  for (const Outcomes* split : splits) {
    append_rows(all.rows, split->rows);
    append_rows(all.labels, split->labels);
    append_rows(all.predicted, split->predicted);
    append_rows(all.costs, split->costs);
    std::ranges::transform(all.by_output, split->by_output, all.by_output.begin(), std::plus());
  }
  require(!all.rows.empty(), "the rows that were to be scored are all empty");
  return all;
}

std::vector<Index> splits_of_rows(std::span<const Outcomes* const> splits) {
  std::vector<Index> numbers;
  for (Index split = 0; split < std::ssize(splits); ++split) {
    numbers.insert(numbers.end(), splits[split]->rows.size(), split);
  }
  return numbers;
}

Clusters::Term term_in(const Matrix& terms, Index column) {
  return [&terms, column](Index row) { return terms(row, column); };
}

double one_each(Index) { return 1; }

double sum_of(const Clusters::Term& term, Index n_rows) {
  double sum = 0;
  for (Index row = 0; row < n_rows; ++row) sum += term(row);
  return sum;
}

Index band_of(double confidence) {
  return std::clamp<Index>(Index(confidence * n_bands), 0, n_bands - 1);
}

/// From `Outcomes::by_output`, since var(answer - truth) = var(answer) + var(truth) - 2 cov.
double correlation_of(const Matrix& sums, Index output) {
  const auto mean = [&](Index term) { return sums(term, output) / sums(1, output); };
  const double of_truth = mean(4) - mean(2) * mean(2);
  const double of_answer = mean(5) - mean(3) * mean(3);
  const double of_error = mean(0) - std::pow(mean(3) - mean(2), 2);
  constexpr double rounding = 1e-13;
  if (!(of_truth > rounding * mean(4) && of_answer > rounding * mean(5))) return std::nan("");
  return std::clamp((of_truth + of_answer - of_error) / (2 * std::sqrt(of_truth * of_answer)), -1.0,
                    1.0);
}

/// Whether always naming the commonest class is far more accurate than it is balanced.
bool are_unbalanced(std::span<const int> labels) {
  constexpr double least_excess = 0.2;
  if (labels.empty()) return false;
  std::vector<double> sizes(std::ranges::max(labels) + 1);
  for (const int label : labels) sizes[label] += 1;
  const auto n_classes = double(std::ranges::count_if(sizes, std::identity()));
  return std::ranges::max(sizes) / double(labels.size()) > 1 / n_classes + least_excess;
}

}  // namespace

bool Scores::higher_is_better() const {
  return name != "relative_error" && name != "rmse" && name != "log_loss";
}

std::string main_figure(Question question, std::span<const int> labels, std::string_view metric) {
  std::vector<std::string_view> names{"relative_error", "rmse"};
  if (question == Question::topics) names = {"log_likelihood"};
  if (question == Question::label) {
    names = {"accuracy", "balanced_accuracy", "roc_auc", "log_loss"};
    if (are_unbalanced(labels)) std::swap(names[0], names[1]);
  }
  if (metric.empty()) return std::string(names[0]);
  std::string listed;
  for (const std::string_view name : names)
    listed += concat(listed.empty() ? "'" : ", '", name, "'");
  require(std::ranges::count(names, metric) > 0, "metric is '", metric,
          "', but for this design must be one of ", listed);
  return std::string(metric);
}

Scorer::Scorer(std::span<const Outcomes* const> splits, const Examples& examples, double overlap)
    : examples_(examples),
      overlap_(overlap),
      all_(pooled(splits)),
      split_of_row_(splits_of_rows(splits)),
      clusters_(examples, all_.rows, split_of_row_, overlap) {
  if (!all_.costs.empty()) {
    figures_["mean_cost"] = {[this](Index row) { return all_.costs[row]; }, one_each,
                             Range::positive};
  }
  if (!all_.labels.empty()) add_label_figures();
  if (!all_.confidence.empty()) add_probability_figures();
  if (!all_.errors.empty()) add_error_figures();
  if (!all_.words.empty())
    figures_["log_likelihood"] = {term_in(all_.words, 0), term_in(all_.words, 1)};
}

void Scorer::add_label_figures() {
  class_sizes_.resize(all_.n_classes);
  for (const int label : all_.labels) class_sizes_[label] += 1;
  const auto n_rows = double(all_.labels.size());
  const auto n_present = double(std::ranges::count_if(class_sizes_, std::identity()));
  const auto weight = [this, mean_size = n_rows / n_present](Index row) {
    return mean_size / class_sizes_[all_.labels[row]];
  };
  figures_["accuracy"] = {[this](Index row) { return double(is_correct(row)); }, one_each,
                          Range::proportion, std::ranges::max(class_sizes_) / n_rows};
  figures_["balanced_accuracy"] = {
      [this, weight](Index row) { return is_correct(row) ? weight(row) : 0; }, weight,
      Range::proportion, 1 / n_present};
  if (!all_.costs.empty() || std::ranges::min(all_.predicted) < 0) {
    figures_["unsure_rate"] = {[this](Index row) { return double(all_.predicted[row] < 0); },
                               one_each, Range::proportion};
  }
}

void Scorer::add_probability_figures() {
  const Matrix& confidence = all_.confidence;
  double entropy = 0;
  for (const double size : class_sizes_) {
    const double share = size / double(confidence.rows());
    if (share > 0) entropy -= share * std::log(share);
  }
  static constexpr double least_probability = 1e-15;
  figures_["log_loss"] = {
      [&](Index row) { return -std::log(std::max(confidence(row, 1), least_probability)); },
      one_each, Range::positive, entropy};

  bands_ = Matrix(n_bands, 3);
  for (Index row = 0; row < confidence.rows(); ++row) {
    const auto band = bands_.row(band_of(confidence(row, 0)));
    band[0] += confidence(row, 0);
    band[1] += double(is_correct(row));
    band[2] += 1;
  }
  const auto gap = [&](Index row) {
    const auto band = bands_.row(band_of(confidence(row, 0)));
    return (confidence(row, 0) - double(is_correct(row))) * (band[0] > band[1] ? 1 : -1);
  };
  figures_["calibration_error"] = {gap, one_each};

  if (all_.probabilities.empty() || entropy == 0) return;
  const auto roc_term = [this](Index row) {
    if (roc_terms_.empty()) roc_terms_ = roc_area_terms(all_.probabilities, all_.labels);
    return roc_terms_[row];
  };
  figures_["roc_auc"] = {roc_term, one_each, Range::proportion, 0.5};
}

void Scorer::add_error_figures() {
  const auto term = [&](ErrorTerm column) { return term_in(all_.errors, column); };
  const auto sum = [&](ErrorTerm column) { return sum_of(term(column), all_.errors.rows()); };
  figures_["relative_error"] = {term(weighted_squares), term(weighted_unmeasured_squares),
                                Range::positive, 1, true};
  figures_["rmse"] = {term(plain_squares), term(n_cells), Range::positive,
                      std::sqrt(sum(plain_unmeasured_squares) / sum(n_cells)), true};
  const auto add_rival = [&](const char* name, ErrorTerm column) {
    if (sum(column) > 0)
      figures_[name] = {term(column), term(weighted_unmeasured_squares), Range::positive, {}, true};
  };
  add_rival("calendar_alone", weighted_calendar_squares);
  add_rival("persistence", weighted_persistence_squares);
  if (figures_.contains("calendar_alone")) {
    figures_["relative_error"].unmeasured = std::min(1.0, estimate("calendar_alone").value);
  }
  if (sum(n_intervals) > 0)
    figures_["coverage"] = {term(n_covered), term(n_intervals), Range::proportion};
}

const Scorer::Figure& Scorer::figure(const std::string& name) const {
  const auto found = figures_.find(name);
  require(found != figures_.end(), "metric is '", name,
          "', which needs the probabilities of a fixed "
          "design and, for the ROC curve, rows of 2 to 30 classes");
  return found->second;
}

Estimate Scorer::estimate(const std::string& name) const {
  const Figure& wanted = figure(name);
  const Estimate ratio = clusters_.ratio(wanted.above, wanted.below, wanted.range);
  if (!wanted.is_root) return ratio;
  return {std::sqrt(ratio.value), std::sqrt(ratio.low), std::sqrt(ratio.high)};
}

// What each row adds to the figure's error, to first order.
std::vector<double> Scorer::residuals(const std::string& name) const {
  const Figure& wanted = figure(name);
  const Index n = std::ssize(all_.rows);
  const double below = sum_of(wanted.below, n);
  const double ratio = sum_of(wanted.above, n) / below;
  const double slope = wanted.is_root && ratio > 0 ? 0.5 / std::sqrt(ratio) : 1;
  std::vector<double> found(n);
  for (Index row = 0; row < n; ++row) {
    found[row] = slope * (wanted.above(row) - ratio * wanted.below(row)) / below;
  }
  return found;
}

Estimate Scorer::less(const Scorer& other, const std::string& name) const {
  std::vector<Index> rows = all_.rows;
  std::vector<Index> splits = split_of_row_;
  std::vector<double> both = residuals(name);
  append_rows(rows, other.all_.rows);
  append_rows(splits, other.split_of_row_);
  for (const double residual : other.residuals(name)) both.push_back(-residual);
  const double reach = Clusters(examples_, rows, std::move(splits), overlap_).reach([&](Index i) {
    return both[i];
  });
  const double difference = estimate(name).value - other.estimate(name).value;
  return {difference, difference - reach, difference + reach};
}

void Scorer::add_class_tables(std::span<const std::string> class_names, Scores& scores) const {
  std::vector<std::vector<Index>> members(all_.n_classes);
  std::vector<int> labels;
  std::vector<int> predicted;
  for (Index row = 0; row < std::ssize(all_.labels); ++row) {
    members[all_.labels[row]].push_back(row);
    if (all_.predicted[row] < 0) continue;
    labels.push_back(all_.labels[row]);
    predicted.push_back(all_.predicted[row]);
  }
  scores.confusion = confusion_matrix(labels, predicted, all_.n_classes);
  for (Index label = 0; label < all_.n_classes; ++label) {
    std::vector<Index> rows;
    std::vector<Index> splits;
    for (const Index row : members[label]) {
      rows.push_back(all_.rows[row]);
      splits.push_back(split_of_row_[row]);
    }
    if (rows.empty()) continue;
    const auto found = [&](Index i) { return double(is_correct(members[label][i])); };
    scores.recall[label < std::ssize(class_names) ? class_names[label] : concat(label)] =
        Clusters(examples_, rows, std::move(splits), overlap_)
            .ratio(found, one_each, Range::proportion);
  }
}

Scores Scorer::scores(const std::string& main_name,
                      std::span<const std::string> class_names) const {
  Scores scores{estimate(main_name), main_name};
  scores.n_rows = clusters_.n_different_rows();
  for (const auto& [name, each] : figures_) {
    scores.figures[name] = estimate(name);
    if (each.unmeasured) scores.unmeasured[name] = *each.unmeasured;
  }

  constexpr Index most_tabled_classes = 500;
  if (!all_.labels.empty() && all_.n_classes <= most_tabled_classes)
    add_class_tables(class_names, scores);
  if (!bands_.empty()) {
    double& low = scores.figures.at("calibration_error").low;
    low = std::max(low, 0.0);
    std::vector<double> used;
    for (Index band = 0; band < n_bands; ++band) {
      const double n = bands_(band, 2);
      if (n > 0) used.insert(used.end(), {bands_(band, 0) / n, bands_(band, 1) / n, n});
    }
    scores.calibration = Matrix(MatrixView<double>{used.data(), std::ssize(used) / 3, 3});
  }
  if (!all_.errors.empty()) scores.output_errors = Matrix(1, all_.by_output.cols());
  for (Index output = 0; output < scores.output_errors.cols(); ++output) {
    scores.output_errors(0, output) =
        std::sqrt(all_.by_output(0, output) / all_.by_output(1, output));
    if (all_.by_output.rows() > 2)
      scores.output_correlations.push_back(correlation_of(all_.by_output, output));
  }
  return scores;
}

}  // namespace fewsense
