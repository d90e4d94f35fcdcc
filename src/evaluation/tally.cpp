#include "evaluation/tally.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/parallel.hpp"
#include "evaluation/intervals.hpp"
#include "fewsense/scores.hpp"

namespace fewsense {
namespace {

using Range = Sampling::Range;

enum ErrorTerm : std::uint8_t {
  weighted_squares,
  yardstick_squares,
  plain_squares,
  n_cells,
  n_intervals,
  n_covered,
  n_error_terms
};

template <class T>
std::vector<T> pooled(std::span<const Tally* const> splits, std::vector<T> Tally::* member) {
  std::vector<T> all;
  for (const Tally* tally : splits) {
    all.insert(all.end(), (tally->*member).begin(), (tally->*member).end());
  }
  return all;
}

Matrix pooled(std::span<const Tally* const> splits, Matrix Tally::* member) {
  Index n_rows = 0;
  for (const Tally* tally : splits) n_rows += (tally->*member).rows();
  Matrix all(n_rows, (splits[0]->*member).cols());
  auto next = all.begin();
  for (const Tally* tally : splits) next = std::ranges::copy(tally->*member, next).out;
  return all;
}

Sampling::Term term_in(const Matrix& terms, Index column) {
  return [&terms, column](Index row) { return terms(row, column); };
}

double one_each(Index) { return 1; }

Estimate square_root(Estimate squares) {
  return {std::sqrt(squares.value), std::sqrt(squares.low), std::sqrt(squares.high)};
}

void score_chances(const Matrix& chances, const Sampling::Term& correct, const Sampling& sampling,
                   Scores& scores) {
  constexpr double least_chance = 1e-15;
  scores.figures["log_loss"] =
      sampling.ratio([&](Index row) { return -std::log(std::max(chances(row, 1), least_chance)); },
                     one_each, Range::positive);

  constexpr Index n_bands = 10;
  const auto band_of = [&](Index row) {
    return std::clamp<Index>(Index(chances(row, 0) * n_bands), 0, n_bands - 1);
  };
  Matrix sums(n_bands, 3);
  for (Index row = 0; row < chances.rows(); ++row) {
    sums(band_of(row), 0) += chances(row, 0);
    sums(band_of(row), 1) += correct(row);
    sums(band_of(row), 2) += 1;
  }
  std::vector<double> used;
  for (Index band = 0; band < n_bands; ++band) {
    const double n = sums(band, 2);
    if (n > 0) used.insert(used.end(), {sums(band, 0) / n, sums(band, 1) / n, n});
  }
  scores.calibration = Matrix(MatrixView<double>{used.data(), std::ssize(used) / 3, 3});
  const auto gap = [&](Index row) {
    const bool overconfident = sums(band_of(row), 0) > sums(band_of(row), 1);
    return (chances(row, 0) - correct(row)) * (overconfident ? 1 : -1);
  };
  Estimate error = sampling.ratio(gap, one_each, Range::any);
  error.low = std::max(error.low, 0.0);
  scores.figures["calibration_error"] = error;
}

void score_labels(std::span<const Tally* const> splits, const Sampling& sampling, Scores& scores) {
  constexpr Index max_confused_classes = 500;
  std::vector<int> labels = pooled(splits, &Tally::labels);
  std::vector<int> predicted = pooled(splits, &Tally::predicted);
  const Index n_classes = splits[0]->n_classes;
  std::vector<double> sizes(n_classes);
  for (const int label : labels) sizes[label] += 1;
  const double mean_size =
      double(labels.size()) / double(std::ranges::count_if(sizes, std::identity()));

  const auto correct = [&](Index row) { return double(labels[row] == predicted[row]); };
  const auto weight = [&](Index row) { return mean_size / sizes[labels[row]]; };
  scores.name = "accuracy";
  scores.figures["accuracy"] = sampling.ratio(correct, one_each, Range::proportion);
  scores.figures["balanced_accuracy"] = sampling.ratio(
      [&](Index row) { return correct(row) * weight(row); }, weight, Range::proportion);
  if (const std::vector<double> costs = pooled(splits, &Tally::costs); costs.empty()) {
    score_chances(pooled(splits, &Tally::chances), correct, sampling, scores);
  } else {
    scores.figures["mean_cost"] =
        sampling.ratio([&](Index row) { return costs[row]; }, one_each, Range::positive);
  }
  if (!splits[0]->costs.empty() || std::ranges::min(predicted) < 0) {
    scores.figures["unsure_rate"] = sampling.ratio(
        [&](Index row) { return double(predicted[row] < 0); }, one_each, Range::proportion);
  }

  if (n_classes > max_confused_classes) return;
  for (std::size_t row = 0; row < labels.size(); ++row) {
    if (predicted[row] < 0) labels[row] = -1;
  }
  for (auto* answered : {&labels, &predicted}) std::erase(*answered, -1);
  scores.confusion = confusion_matrix(labels, predicted, n_classes);
}

void score_errors(std::span<const Tally* const> splits, const Sampling& sampling, Scores& scores) {
  const Matrix errors = pooled(splits, &Tally::errors);
  const auto ratio = [&](ErrorTerm above, ErrorTerm below, Range range) {
    return sampling.ratio(term_in(errors, above), term_in(errors, below), range);
  };
  scores.name = "relative_error";
  scores.figures["relative_error"] =
      square_root(ratio(weighted_squares, yardstick_squares, Range::positive));
  scores.figures["rmse"] = square_root(ratio(plain_squares, n_cells, Range::positive));
  const Estimate coverage = ratio(n_covered, n_intervals, Range::proportion);
  if (!std::isnan(coverage.value)) scores.figures["coverage"] = coverage;

  scores.output_errors = Matrix(1, splits[0]->by_output.cols());
  for (Index output = 0; output < scores.output_errors.cols(); ++output) {
    double squares = 0;
    double n = 0;
    for (const Tally* tally : splits) {
      squares += tally->by_output(0, output);
      n += tally->by_output(1, output);
    }
    scores.output_errors(0, output) = std::sqrt(squares / n);
  }
}

}  // namespace

Yardstick yardstick_of(const Data& truth, bool standardise) {
  const Index width = truth.cols();
  Yardstick yardstick{std::vector<double>(width), std::vector<double>(width, 1)};
  std::vector<double> counts(width);
  std::vector<double> squares(width);
  Matrix cells(1, width);
  for (Index row = 0; row < truth.rows(); ++row) {
    truth.read_block(row, 0, cells.view());
    for (Index j = 0; j < width; ++j) {
      if (std::isnan(cells(0, j))) continue;
      const double step = cells(0, j) - yardstick.centre[j];
      yardstick.centre[j] += step / ++counts[j];
      squares[j] += step * (cells(0, j) - yardstick.centre[j]);
    }
  }
  for (Index j = 0; standardise && j < width; ++j) {
    yardstick.weights[j] = squares[j] > 0 ? counts[j] / squares[j] : 0;
  }
  return yardstick;
}

Tally empty_tally(Question question, Index n_rows, Index n_outputs) {
  if (question != Question::label) {
    return {.errors = Matrix(n_rows, n_error_terms), .by_output = Matrix(2, n_outputs)};
  }
  return {.labels = std::vector<int>(n_rows),
          .predicted = std::vector<int>(n_rows),
          .chances = Matrix(n_rows, 2),
          .n_classes = n_outputs};
}

void add_labels(const Answers& answers, std::span<const int> labels, Index first, Tally& tally) {
  for (Index row = 0; row < answers.values.rows(); ++row) {
    tally.labels[first + row] = labels[row];
    tally.predicted[first + row] = answers.recognised[row] != 0 ? answers.labels[row] : -1;
    tally.chances(first + row, 0) = answers.values(row, answers.labels[row]);
    tally.chances(first + row, 1) = answers.values(row, labels[row]);
  }
}

void add_errors(const Answers& answers, const Data& truth, const Yardstick& yardstick, Index first,
                Tally& tally, const Context& context) {
  constexpr double normal_quantile = 1.959964;
  constexpr Index block_rows = 32;
  const Index width = truth.cols();
  const bool has_intervals = !answers.deviations.empty();
  std::vector<Matrix> by_block(block_count(truth.rows(), block_rows));
  parallel_blocks(context, truth.rows(), block_rows, [&](Index begin, Index end) {
    Matrix& by_output = by_block[begin / block_rows] = Matrix(2, width);
    Matrix cells(1, width);
    for (Index row = begin; row < end; ++row) {
      truth.read_block(row, 0, cells.view());
      std::array<double, n_error_terms> terms{};
      for (Index j = 0; j < width; ++j) {
        const double error = answers.values(row, j) - cells(0, j);
        if (std::isnan(error)) continue;
        const double departure = cells(0, j) - yardstick.centre[j];
        terms[weighted_squares] += yardstick.weights[j] * error * error;
        terms[yardstick_squares] += yardstick.weights[j] * departure * departure;
        terms[plain_squares] += error * error;
        terms[n_cells] += 1;
        by_output(0, j) += error * error;
        by_output(1, j) += 1;
        if (!has_intervals) continue;
        terms[n_covered] += double(std::abs(error) <= normal_quantile * answers.deviations(row, j));
      }
      terms[n_intervals] = has_intervals ? terms[n_cells] : 0;
      std::ranges::copy(terms, tally.errors.row(first + row).begin());
    }
  });
  for (const Matrix& sums : by_block) {
    std::ranges::transform(sums, tally.by_output, tally.by_output.begin(), std::plus());
  }
}

Scores summarise(std::span<const Tally* const> splits, const Examples& examples, double overlap) {
  std::vector<Index> split_of_row;
  for (Index split = 0; split < std::ssize(splits); ++split) {
    split_of_row.insert(split_of_row.end(), splits[split]->rows.size(), split);
  }
  const Sampling sampling(examples, pooled(splits, &Tally::rows), std::move(split_of_row), overlap);
  Scores scores;
  scores.n_rows = sampling.n_different_rows();
  if (!splits[0]->labels.empty()) {
    score_labels(splits, sampling, scores);
  } else if (!splits[0]->errors.empty()) {
    score_errors(splits, sampling, scores);
  } else {
    const Matrix words = pooled(splits, &Tally::words);
    scores.name = "log_likelihood";
    scores.figures[scores.name] = sampling.ratio(term_in(words, 0), term_in(words, 1), Range::any);
  }
  static_cast<Estimate&>(scores) = scores.figures.at(scores.name);
  return scores;
}

}  // namespace fewsense
