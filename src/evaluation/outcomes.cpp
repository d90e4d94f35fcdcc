#include "evaluation/outcomes.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/examples.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"

namespace fewsense {

ErrorScale error_scale_of(const Data& truth, bool standardise) {
  const Index width = truth.cols();
  ErrorScale scale{std::vector<double>(width), std::vector<double>(width, 1)};
  std::vector<double> counts(width);
  std::vector<double> squares(width);
  Matrix cells(1, width);
  for (Index row = 0; row < truth.rows(); ++row) {
    truth.read_block(row, 0, cells.view());
    for (Index j = 0; j < width; ++j) {
      if (std::isnan(cells(0, j))) continue;
      const double step = cells(0, j) - scale.centre[j];
      scale.centre[j] += step / ++counts[j];
      squares[j] += step * (cells(0, j) - scale.centre[j]);
    }
  }
  for (Index j = 0; standardise && j < width; ++j) {
    scale.weights[j] = squares[j] > 0 ? counts[j] / squares[j] : 0;
  }
  return scale;
}

Outcomes empty_outcomes(Question question, Index n_rows, Index n_outputs) {
  if (question != Question::label) {
    return {.errors = Matrix(n_rows, n_error_terms),
            .by_output = Matrix(question == Question::field ? 2 : 6, n_outputs)};
  }
  constexpr Index most_roc_classes = 30;
  return {.labels = std::vector<int>(n_rows),
          .predicted = std::vector<int>(n_rows),
          .confidence = Matrix(n_rows, 2),
          .probabilities = Matrix(n_rows, n_outputs <= most_roc_classes ? n_outputs : 0),
          .n_classes = n_outputs};
}

void add_labels(const Answers& answers, std::span<const int> labels, Index first,
                Outcomes& outcomes) {
  for (Index row = 0; row < answers.values.rows(); ++row) {
    outcomes.labels[first + row] = labels[row];
    outcomes.predicted[first + row] = answers.recognised[row] != 0 ? answers.labels[row] : -1;
    outcomes.confidence(first + row, 0) = answers.values(row, answers.labels[row]);
    outcomes.confidence(first + row, 1) = answers.values(row, labels[row]);
  }
  if (outcomes.probabilities.empty()) return;
  std::ranges::copy(answers.values, outcomes.probabilities.row(first).begin());
}

void add_errors(const Answers& answers, const Data& truth, const ErrorScale& scale, Index first,
                Outcomes& outcomes, const Context& context) {
  constexpr double normal_quantile = 1.959964;
  constexpr Index block_rows = 32;
  const Index width = truth.cols();
  const bool has_intervals = !answers.deviations.empty();
  std::vector<Matrix> by_block(block_count(truth.rows(), block_rows));
  parallel_blocks(context, truth.rows(), block_rows, [&](Index begin, Index end) {
    Matrix& by_output = by_block[begin / block_rows] = Matrix(outcomes.by_output.rows(), width);
    Matrix cells(1, width);
    for (Index row = begin; row < end; ++row) {
      truth.read_block(row, 0, cells.view());
      std::array<double, n_error_terms> terms{};
      for (Index j = 0; j < width; ++j) {
        const double error = answers.values(row, j) - cells(0, j);
        if (std::isnan(error)) continue;
        const double departure = cells(0, j) - scale.centre[j];
        terms[weighted_squares] += scale.weights[j] * error * error;
        terms[plain_unmeasured_squares] += departure * departure;
        terms[weighted_unmeasured_squares] += scale.weights[j] * departure * departure;
        terms[plain_squares] += error * error;
        terms[n_cells] += 1;
        by_output(0, j) += error * error;
        by_output(1, j) += 1;
        if (by_output.rows() > 2) {
          by_output(2, j) += cells(0, j);
          by_output(3, j) += answers.values(row, j);
          by_output(4, j) += cells(0, j) * cells(0, j);
          by_output(5, j) += answers.values(row, j) * answers.values(row, j);
        }
        if (!has_intervals) continue;
        terms[n_covered] += double(std::abs(error) <= normal_quantile * answers.deviations(row, j));
      }
      terms[n_intervals] = has_intervals ? terms[n_cells] : 0;
      std::ranges::copy(terms, outcomes.errors.row(first + row).begin());
    }
  });
  for (const Matrix& sums : by_block) {
    std::ranges::transform(sums, outcomes.by_output, outcomes.by_output.begin(), std::plus());
  }
}

void drop_empty_rows(Outcomes& outcomes) {
  Matrix& terms = outcomes.words.empty() ? outcomes.errors : outcomes.words;
  const Index count = outcomes.words.empty() ? Index(n_cells) : 1;
  std::vector<Index> kept = index_range(terms.rows());
  if (std::erase_if(kept, [&](Index row) { return terms(row, count) == 0; }) == 0) return;
  terms = read_all(Data(terms).select_rows(kept));
  if (!outcomes.costs.empty()) {
    for (std::size_t i = 0; i < kept.size(); ++i) outcomes.costs[i] = outcomes.costs[kept[i]];
    outcomes.costs.resize(kept.size());
  }
  for (Index& row : kept) row = outcomes.rows[row];
  outcomes.rows = std::move(kept);
}

}  // namespace fewsense
