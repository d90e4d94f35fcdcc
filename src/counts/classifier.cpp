// Designs on all the rows, and again without some of them, which calibrate the probabilities.

#include <algorithm>
#include <array>

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "counts/class_training.hpp"
#include "counts/options.hpp"
#include "counts/pools.hpp"
#include "design/measure.hpp"
#include "design/task.hpp"
#include "design/usable.hpp"
#include "learning/calibration.hpp"
#include "learning/class_moments.hpp"
#include "learning/sampling.hpp"
#include "learning/validation.hpp"
#include "pipeline/pipeline.hpp"

namespace fewsense::counts {
namespace {

/// Scores are multiplied by factor / (1 + total reading)^exponent.
struct Calibration {
  double factor = 1;
  double exponent = 0;
};

Stages network_stages(Network network, CountShares shares) {
  return {.transforms = {{LogCounts{shares.size}}},
          .features = {{shares}},
          .models = {{std::move(network)}}};
}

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
  const ScoredMasks trained =
      train_for_classes(select_rows(examples, split.train),
                        training_totals(totals, split, all_tested, context), options, context);
  const Examples test = sample_examples(all_tested, most_rows, context.seed);
  const Matrix sums = trained.masks.empty()
                          ? Matrix()
                          : weighted_sums(test.rows, Matrix(trained.masks.view()), context);
  HeldOutScores held{.labels = test.labels};
  if (trained.poisson) {
    held.scores =
        PoissonClassDecoder(*trained.poisson)
            .scores(sums.empty() ? test.rows : Data(sums), 0, test.rows.rows(), held.totals);
    return held;
  }
  held.scores = model_outputs(network_stages(trained.network, {sums.cols(), 0, 1e300}), sums);
  for (Index i = 0; i < sums.rows(); ++i) held.totals.push_back(as_vector(sums.row(i)).sum());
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
        const double factor = std::pow(1 + fold.totals[s], -exponents[k]);
        for (const double score : fold.scores.row(s)) *out++ = factor * score;
      }
    }
    factors[k] = calibration_factor(scores, labels, log_priors);
    merits[k] = -cross_entropy(scores, labels, factors[k], log_priors);
  });
  const Index best = argmax(merits);
  return {factors[best], exponents[best]};
}

/// Gives the design its decoder and its masks' worth, from the readings of a sample of the rows.
void set_class_decoder(ScoredMasks trained, Calibration calibration, const Examples& all,
                       std::vector<double> totals, const Context& context, Design& design) {
  const Index n_classes = std::ssize(class_names(all));
  Matrix logs;
  if (!trained.masks.empty()) {
    const Examples examples = sample_examples(all, 20'000, context.seed);
    logs = weighted_sums(examples.rows, Matrix(trained.masks.view()), context);
    totals.resize(logs.rows());
    as_vector(totals) = as_eigen(logs).rowwise().sum();
    LogCounts{logs.cols()}.apply(logs, logs, {});
    // As if the classes were Gaussian there, with one covariance.
    separation_worth(logs, examples.labels, n_classes, 1e-6).record(design.summary);
  }
  // The least leaves out one row in a hundred, which are too few to have taught the decoder much.
  const auto least = totals.begin() + std::ssize(totals) / 100;
  std::ranges::nth_element(totals, least);
  Probabilities probabilities{calibration.factor, class_log_priors(all.labels, n_classes)};
  weigh_classes(design, probabilities.log_priors);
  design.summary.settings = {{"calibration", calibration.factor},
                             {"exponent", calibration.exponent}};
  design.summary.decoder = trained.poisson ? "Poisson posterior" : "neural network";
  if (trained.poisson) {
    trained.poisson->exponent = calibration.exponent;
    trained.poisson->least_total = *least;
    trained.poisson->probabilities = std::move(probabilities);
    design.decoder = std::make_shared<PoissonClassDecoder>(std::move(*trained.poisson));
    return;
  }
  Stages stages =
      network_stages(std::move(trained.network),
                     {logs.cols(), *least, std::ranges::max(totals), calibration.exponent});
  stages.imputer = Imputer::fit(logs, context);
  stages.probabilities = std::move(probabilities);
  design.decoder = std::make_shared<Pipeline>(std::move(stages));
}

}  // namespace
}  // namespace fewsense::counts

namespace fewsense {

Design design_count_classifier(const Examples& rows, const CountClassifierOptions& given,
                               const Context& context) {
  using namespace counts;
  CountClassifierOptions options = given;
  Examples examples = rows;
  check_mask_options(options, examples);
  Design design =
      begin_learning("count_classifier", Record::of(options), Question::label, examples, context);
  const Totals totals = check_counts(examples, context, true);

  // Masks learn their own rows, so only a design that never saw a row can calibrate on it.
  const Validation validation(examples, 400, context.seed);
  validation.add_warnings(design.warnings);
  const auto folds = validation.tuning_folds();
  std::vector<HeldOutScores> held_out(folds.size());
  ScoredMasks trained;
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
  const Calibration calibration = calibrate(
      held_out, class_log_priors(examples.labels, std::ssize(design.output_names)), context);
  set_class_decoder(trained, calibration, examples, totals.of_rows, context, design);
  set_masks(design, std::move(trained.masks), totals.column_means());
  return design;
}

}  // namespace fewsense
