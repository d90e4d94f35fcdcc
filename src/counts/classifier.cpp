// Designs on all the rows, and again without some of them, which calibrate the probabilities.

#include <algorithm>
#include <array>

#include "core/order.hpp"
#include "core/parallel.hpp"
#include "counts/class_training.hpp"
#include "counts/options.hpp"
#include "counts/pools.hpp"
#include "design/measure.hpp"
#include "design/task.hpp"
#include "learning/calibration.hpp"
#include "learning/moments.hpp"
#include "learning/sampling.hpp"

namespace fewsense::counts {
namespace {

struct HeldOutScores {
  Matrix scores;
  std::vector<double> totals;
  std::vector<int> labels;
};

/// The totals without the rows of `test`. Counts are whole, so the difference is exact.
Totals training_totals(const Totals& all, const Split& split, const Examples& test,
                       const Context& context) {
  Totals totals = count_totals(test.rows, context, test.labels, all.of_columns.rows()).value();
  std::ranges::transform(all.of_columns, totals.of_columns, totals.of_columns.begin(),
                         std::minus());
  totals.n_entries = all.n_entries - totals.n_entries;
  totals.of_rows.clear();
  for (const Index row : split.train) totals.of_rows.push_back(all.of_rows[row]);
  return totals;
}

HeldOutScores score_held_out(const Examples& examples, const Totals& totals, const Split& split,
                             const MaskOptions& options, const Context& context) {
  // Two numbers are calibrated, and more rows than this would not move them.
  constexpr Index most_rows = 4000;
  const Examples all_tested = select_rows(examples, split.test);
  const Trained trained =
      train_for_classes(select_rows(examples, split.train),
                        training_totals(totals, split, all_tested, context), options, context);
  const Examples test = sample_examples(all_tested, most_rows, context.seed);
  const Matrix sums = trained.masks.empty()
                          ? Matrix()
                          : weighted_sums(test.rows, Matrix(trained.masks.view()), context);
  HeldOutScores held{.labels = test.labels};
  held.scores =
      ClassDecoder(trained.scorer)
          .scores(sums.empty() ? test.rows : Data(sums), 0, test.rows.rows(), held.totals);
  return held;
}

Calibration calibrate(const std::vector<HeldOutScores>& folds, std::span<const double> log_priors,
                      const Context& context) {
  std::vector<int> labels;
  for (const auto& fold : folds)
    labels.insert(labels.end(), fold.labels.begin(), fold.labels.end());
  constexpr std::array exponents{0.0, 0.25, 0.5, 0.75, 1.0};
  std::array<double, exponents.size()> factors{};
  std::array<double, exponents.size()> merits{};
  parallel_for(context, std::ssize(exponents), [&](Index k) {
    Matrix scores(std::ssize(labels), std::ssize(log_priors));
    auto out = scores.begin();
    for (const auto& fold : folds) {
      for (Index s = 0; s < fold.scores.rows(); ++s) {
        const double factor = Calibration{1, exponents[k]}.for_total(fold.totals[s]);
        for (const double score : fold.scores.row(s)) *out++ = factor * score;
      }
    }
    factors[k] = calibration_factor(scores, labels, log_priors);
    merits[k] = -cross_entropy(scores, labels, factors[k], log_priors);
  });
  const Index best = argmax(merits);
  return {factors[best], exponents[best]};
}

/// The least leaves out one row in a hundred, which are too few to have taught the decoder much.
void set_total_range(Trained& trained, const Data& rows, std::vector<double> totals,
                     const Context& context) {
  if (const ByteMatrix& masks = trained.masks; !masks.empty()) {
    Matrix times_counted(1, masks.cols());
    for (Index i = 0; i < masks.rows(); ++i) {
      for (Index j = 0; j < masks.cols(); ++j) times_counted(0, j) += masks(i, j);
    }
    std::ranges::copy(weighted_sums(rows, times_counted, context), totals.begin());
  }
  const auto least = totals.begin() + std::ssize(totals) / 100;
  std::ranges::nth_element(totals, least);
  trained.scorer.calibration.least_total = *least;
  trained.scorer.calibration.most_total = std::ranges::max(totals);
}

/// By the logs of the readings, as if the classes were Gaussian there with one covariance.
std::vector<double> class_gains(const Examples& all, const ByteMatrix& masks,
                                const Context& context) {
  const Examples examples = sample_examples(all, 10'000, context.seed);
  Matrix logs = weighted_sums(examples.rows, Matrix(masks.view()), context);
  for (double& reading : logs) reading = std::log1p(reading);
  centre_columns(logs);
  const Matrix total = second_moments(logs, context);
  centre_classes(logs, examples.labels, std::ssize(class_names(examples)));
  return separation_gains(total, second_moments(logs, context), 1e-6);
}

}  // namespace
}  // namespace fewsense::counts

namespace fewsense {

Design design_count_classifier(const Examples& examples, const CountClassifierOptions& given,
                               const Context& context) {
  using namespace counts;
  CountClassifierOptions options = given;
  const Totals totals = check_counts(examples, context, true);
  check_mask_options(options, examples);
  Design design =
      begin_design("count_classifier", Record::of(options), Question::label, examples, context);

  // Masks learn their own rows, so only a design that never saw a row can calibrate on it.
  const std::vector<Split> folds = last_folds(examples, 5, 400, context.seed);
  std::vector<HeldOutScores> held_out(folds.size());
  Trained trained;
  // Small steps share threads poorly, so the designs run side by side unless each is large.
  const bool large =
      (options.n_masks && totals.n_entries > 4'000'000) || options.method == CountMethod::gradient;
  const Index n_designs = 1 + std::ssize(folds);
  parallel_blocks(context, n_designs, large ? n_designs : 1, [&](Index begin, Index end) {
    for (Index k = begin; k < end; ++k) {
      if (k == 0) trained = train_for_classes(examples, totals, options, context);
      if (k > 0) held_out[k - 1] = score_held_out(examples, totals, folds[k - 1], options, context);
    }
  });
  trained.scorer.calibration = calibrate(held_out, trained.scorer.log_priors, context);
  set_total_range(trained, examples.rows, totals.of_rows, context);
  if (!trained.masks.empty()) design.summary.gains = class_gains(examples, trained.masks, context);
  set_masks(design, std::move(trained.masks), totals.column_means());
  design.decoder = std::make_shared<ClassDecoder>(std::move(trained.scorer));
  return design;
}

}  // namespace fewsense
