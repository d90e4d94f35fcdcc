// Designs on all the rows, and again without some of them, which calibrate the probabilities.

#include <algorithm>
#include <array>

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "counts/assay.hpp"
#include "counts/class_training.hpp"
#include "counts/mask_options.hpp"
#include "counts/mask_summary.hpp"
#include "counts/options.hpp"
#include "counts/settings.hpp"
#include "design/task.hpp"
#include "design/usable.hpp"
#include "learning/calibration.hpp"
#include "learning/class_moments.hpp"
#include "learning/sampling.hpp"
#include "learning/validation.hpp"
#include "pipeline/pipeline.hpp"

namespace fewsense::counts {
namespace {

/// Log-likelihoods of the classes, before calibration.
struct HeldOutScores {
  void append(const HeldOutScores& more) {
    scores.insert(scores.end(), more.scores.begin(), more.scores.end());
    totals.insert(totals.end(), more.totals.begin(), more.totals.end());
    labels.insert(labels.end(), more.labels.begin(), more.labels.end());
  }
  /// samples x classes: each sample's, times factor / (1 + its total)^exponent.
  Matrix scaled(double factor, double exponent) const {
    Matrix result = Matrix::unset(std::ssize(labels), std::ssize(scores) / std::ssize(labels));
    as_vector(result) = as_vector(scores);
    as_eigen(result).array().colwise() *= factor * (1 + as_vector(totals).array()).pow(-exponent);
    return result;
  }

  std::vector<double> scores;
  std::vector<double> totals;
  std::vector<int> labels;
};

/// At varied depths, and then at each of those that are reported.
using DepthScores = std::array<HeldOutScores, 1 + settings.reported_depths.size()>;

struct Calibration {
  double factor = 1;
  double exponent = 0;
  std::vector<double> log_priors;
  HeldOutLoss loss;
};

/// The sums without the rows of `test`. Counts are whole, so the difference is exact.
Totals training_totals(const Totals& all, const Split& split, const Examples& test,
                       const Context& context) {
  Totals totals = count_totals(test.rows, context, test.labels, all.of_columns.rows()).value();
  std::ranges::transform(all.of_columns, totals.of_columns, totals.of_columns.begin(),
                         std::minus());
  totals.of_rows.clear();
  for (const Index row : split.train) totals.of_rows.push_back(all.of_rows[row]);
  return totals;
}

DepthScores score_held_out(const Examples& examples, const Totals& totals, const Split& split,
                           const MaskOptions& options, const std::optional<Pools>& pools,
                           Index room, const Context& context) {
  const Examples all_tested = select_rows(examples, split.test);
  const ScoredMasks trained = train_for_classes(select_rows(examples, split.train),
                                                training_totals(totals, split, all_tested, context),
                                                options, pools, room, context);
  const Examples test = sample_examples(all_tested, settings.most_held_out, context.seed);
  const Index n_rows = test.rows.rows();
  const Stream stream = Stream(context.seed, "held out").at(split.test.front());
  const auto score = [&](const Data& readings) {
    HeldOutScores held{.labels = take_labels(test.labels, index_range(n_rows), readings.rows())};
    const Matrix scores = trained.poisson
                              ? PoissonClassDecoder(*trained.poisson)
                                    .scores(readings, 0, readings.rows(), held.totals)
                              : trained.network.scores(readings.in_place<float>(), held.totals);
    held.scores.assign(scores.begin(), scores.end());
    return held;
  };
  if (trained.masks.empty()) {
    const auto depths = varied_depths(n_rows, stream.at(-1));
    return {score(assayed_rows(test.rows, depths, trained.spreads, stream).view())};
  }
  const Index n_copies = settings.held_out_copies * n_rows;
  const Assay assay(test.rows, trained.masks, trained.spreads);
  DepthScores scores{score(
      assay.read(varied_depths(n_copies, stream.at(-1), settings.shallow_share), stream, context))};
  // Efficiencies are as stated. The groups' differences are in these rows already.
  const Assay stated(
      test.rows, trained.masks,
      std::vector(options.efficiency_cv > 0 ? test.rows.cols() : 0, options.efficiency_cv));
  for (std::size_t k = 1; k < scores.size(); ++k) {
    const std::vector depths(n_copies, settings.reported_depths.at(k - 1));
    scores.at(k) = score(stated.read(depths, stream.at(Index(k)), context));
  }
  return scores;
}

Calibration calibrate(const HeldOutScores& held, const std::vector<double>& log_priors,
                      const Validation& validation, const Context& context) {
  std::vector<Calibration> candidates(settings.exponents.size());
  parallel_for(context, std::ssize(candidates), [&](Index k) {
    const double exponent = settings.exponents.at(k);
    const Matrix scores = held.scaled(1, exponent);
    const double factor = calibration_factor(scores, held.labels, log_priors);
    candidates[k] = {factor, exponent, log_priors};
    candidates[k].loss.rows = cross_entropies(scores, held.labels, factor, log_priors);
  });
  return validation.winner(candidates);
}

double accuracy_of(const HeldOutScores& held, const Calibration& calibration) {
  Matrix scores = held.scaled(calibration.factor, calibration.exponent);
  as_eigen(scores).rowwise() += as_vector(calibration.log_priors).transpose();
  double n_right = 0;
  for (Index i = 0; i < scores.rows(); ++i)
    n_right += double(argmax(scores.row(i)) == held.labels[i]);
  return n_right / double(scores.rows());
}

/// `readings` are those of some of the examples.
std::shared_ptr<const Decoder> poisson_decoder(PoissonClasses model, const Data& readings,
                                               const Context& context) {
  std::vector<double> totals = count_totals(readings, context).value().of_rows;
  model.least_total = settings.least_depth * quantile(totals, 0.5);
  model.limits = CountLimits::fit(readings);
  return std::make_shared<PoissonClassDecoder>(std::move(model));
}

/// The guards learn what is usual from copies too, so another depth or efficiency is not strange.
Stages network_stages(ScoredMasks& trained, const Examples& sample, const Matrix& readings,
                      const Context& context) {
  const Examples few = sample_examples(sample, settings.guard_copies, context.seed);
  const Stream stream(context.seed, "guards");
  const Index n_copies = std::max(settings.guard_copies, few.rows.rows());
  const FloatMatrix copies =
      Assay(few.rows, trained.masks, trained.spreads)
          .read(varied_depths(n_copies, stream.at(-1), settings.shallow_share), stream, context);
  const CountShares& shares = trained.network.shares;
  return {.transforms = {{LogCounts{shares.size, shares.most_total, CountLimits::fit(readings)}}},
          .imputer = Imputer::fit(log_counts(copies, shares.most_total), context),
          .features = {{shares}},
          .models = {{std::move(trained.network.network)}}};
}

void set_masks_and_decoder(Design& design, ScoredMasks trained, const Calibration& calibration,
                           const Examples& examples, const Totals& totals,
                           const MaskOptions& options, const Context& context) {
  const Index n_classes = totals.of_columns.rows();
  const Examples sample = sample_examples(
      examples, trained.masks.empty() ? settings.most_held_out : settings.described_rows,
      context.seed);
  Matrix readings = set_masks(design, trained.masks, options, totals, sample.rows, context);
  const Probabilities probabilities{calibration.factor, calibration.log_priors};
  design.summary.settings = {{"calibration", calibration.factor},
                             {"exponent", calibration.exponent}};
  design.summary.decoder = trained.poisson                             ? "Poisson posterior"
                           : trained.network.network.layers.size() > 1 ? "neural network"
                                                                       : "linear";
  if (trained.poisson) {
    trained.poisson->exponent = calibration.exponent;
    trained.poisson->probabilities = probabilities;
    design.decoder = poisson_decoder(std::move(*trained.poisson),
                                     readings.empty() ? sample.rows : Data(readings), context);
  } else {
    trained.network.shares.exponent = calibration.exponent;
    Stages stages = network_stages(trained, sample, readings, context);
    stages.probabilities = probabilities;
    design.decoder = std::make_shared<Pipeline>(std::move(stages));
  }
  if (readings.empty()) return;
  // As if the classes were Gaussian in the logs, with one covariance.
  LogCounts{readings.cols()}.apply(readings, readings, {});
  separation_worth(std::move(readings), sample.labels, n_classes, 1e-6).record(design.summary);
}

Design design_for_classes(const Examples& rows, const CountClassifierOptions& given, Index room,
                          const Context& context) {
  CountClassifierOptions options = given;
  Examples examples = rows;
  check_mask_options(options, examples);
  Design design =
      begin_learning("count_classifier", Record::of(options), Question::label, examples, context);
  const Totals totals = check_counts(examples, context, true);

  const std::optional<Pools> pools = pools_to_design(options, totals);

  // Masks learn their own rows, so only a design that never saw a row can calibrate on it.
  const Validation validation(examples, settings.enough_held_out, context.seed);
  validation.add_warnings(design.warnings);
  // Groups that were only inferred, such as copies of a row, are no donors or batches.
  if (rows.groups.empty()) examples.groups.clear();
  const auto folds = validation.tuning_folds();
  std::vector<DepthScores> by_fold(folds.size());
  ScoredMasks trained;
  const bool is_large = (pools && totals.n_entries > settings.large_entries) ||
                        options.method == CountMethod::gradient;
  const Index n_designs = 1 + std::ssize(folds);
  parallel_blocks(context, n_designs, is_large ? n_designs : 1, [&](Index begin, Index end) {
    for (Index k = begin; k < end; ++k) {
      if (k == 0) {
        trained = train_for_classes(examples, totals, options, pools, room, context);
      } else {
        by_fold[k - 1] =
            score_held_out(examples, totals, folds[k - 1], options, pools, room, context);
      }
    }
  });
  DepthScores held_out;
  for (const DepthScores& fold : by_fold) {
    for (std::size_t k = 0; k < fold.size(); ++k) held_out.at(k).append(fold.at(k));
  }
  const auto log_priors = class_log_priors(examples.labels, totals.of_columns.rows());
  // Real rows, at their own depth, count as much as all the copies do.
  HeldOutScores calibrating = held_out[0];
  calibrating.append(held_out[1]);
  Calibration calibration = calibrate(calibrating, log_priors, validation, context);
  weigh_classes(design, calibration.log_priors);
  if (has_masks(options) && std::ssize(folds[0].train) < examples.rows.rows()) {
    DepthAccuracies& summary = design.summary.counts.by_depth;
    summary.depths.assign(settings.reported_depths.begin(), settings.reported_depths.end());
    for (const HeldOutScores& held : std::span(held_out).subspan(1)) {
      summary.accuracies.push_back(accuracy_of(held, calibration));
    }
    summary.n_held_out = std::ssize(held_out[0].labels) / settings.held_out_copies;
  }
  set_masks_and_decoder(design, std::move(trained), calibration, examples, totals, options,
                        context);
  return design;
}

}  // namespace
}  // namespace fewsense::counts

namespace fewsense {

Design design_count_classifier(const Examples& examples, const CountClassifierOptions& options,
                               const Context& context) {
  return design_within(options.max_decoder_bytes, [&](Index room) {
    return counts::design_for_classes(examples, options, room, context);
  });
}

}  // namespace fewsense
