#include <algorithm>
#include <array>
#include <numeric>

#include "core/order.hpp"
#include "core/parallel.hpp"
#include "counts/baselines.hpp"
#include "counts/class_decoder.hpp"
#include "counts/class_refinement.hpp"
#include "counts/count_table.hpp"
#include "counts/options.hpp"
#include "counts/soft_masks.hpp"
#include "design/measure.hpp"
#include "design/task.hpp"
#include "evaluation/dealing.hpp"
#include "information/device_gradient.hpp"
#include "learning/calibration.hpp"

namespace fewsense::counts {
namespace {

/// One topic for each class.
struct Signatures {
  Signatures(const Examples& examples, Totals totals) {
    constexpr double topic_prior = 0.1;
    priors.assign(class_names(examples).size(), 1e-9);
    for (const int label : examples.labels) priors[label] += 1;
    const double n_rows = std::reduce(priors.begin(), priors.end());
    for (double& prior : priors) {
      prior /= n_rows;
      log_priors.push_back(std::log(prior));
    }
    mean_total = std::max(totals.mean_of_rows(), 1e-3);
    shapes = std::move(totals.of_columns);
    column_totals.resize(shapes.cols());
    for (Index c = 0; c < shapes.rows(); ++c) {
      const auto shape = shapes.row(c);
      const double sum =
          std::reduce(shape.begin(), shape.end(), topic_prior * double(shape.size()));
      for (Index j = 0; j < shapes.cols(); ++j) {
        column_totals[j] += shape[j];
        shape[j] = (shape[j] + topic_prior) / sum;
      }
    }
  }

  /// classes x columns. Each row sums to 1.
  Matrix shapes;
  std::vector<double> priors;
  std::vector<double> log_priors;
  std::vector<double> column_totals;
  double mean_total;
};

/// No masks means every column.
struct Trained {
  ByteMatrix masks;
  ClassScorer scorer;
};

Trained with_class_model(ByteMatrix masks, const Signatures& signatures, const Context& context) {
  const Matrix response =
      masks.empty() ? signatures.shapes.transposed()
                    : product(context, Matrix(masks.view()), transpose(signatures.shapes));
  ClassModel model{FloatMatrix(response.view()), 1, 1 / signatures.mean_total};
  return {std::move(masks), {.model = std::move(model), .log_priors = signatures.log_priors}};
}

Trained with_network(ByteMatrix masks, Network network, const Data& rows,
                     const Signatures& signatures, const Context& context) {
  FloatMatrix& bias = network.layers.back().bias;
  for (Index c = 0; c < bias.cols(); ++c) bias(0, c) -= float(signatures.log_priors[c]);
  Matrix logs = weighted_sums(rows, Matrix(masks.view()), context);
  for (double& reading : logs) reading = std::log1p(reading);
  return {std::move(masks),
          {.network = {{std::move(network), Imputer::fit(logs, context)}},
           .log_priors = signatures.log_priors}};
}

void ascend_class_information(Backend& backend, SoftMasks& masks, const Signatures& signatures,
                              const MaskSchedule& schedule, Index n_draws, const Context& context) {
  // The paper's prior means one count a row, which is too few to design for. With hundreds the
  // model is always sure, as real rows never let it be, and its gradient vanishes.
  const double level = std::min(signatures.mean_total, 30.0);
  ascend_information(backend, masks,
                     Array<float>(backend, FloatMatrix(signatures.shapes.transposed().view())),
                     ClassGradient(backend, signatures.priors, masks.values().cols(), 1,
                                   float(1 / level), n_draws),
                     schedule, Stream(context.seed, "class draws"), context);
}

Trained train_automatically(Backend& backend, const Examples& examples, const MaskOptions& options,
                            const Signatures& signatures, const Pools& pools,
                            const Context& context) {
  ClassRefinement refinement(backend, examples, pools.n_masks(),
                             Stream(context.seed, "refinement"));
  const Index n_steps = std::max<Index>(1000, 8 * refinement.n_batches());
  if (!options.masks.empty()) {
    return with_network(options.masks, refinement.finish(options.masks, n_steps, context),
                        examples.rows, signatures, context);
  }
  SoftMasks masks(backend, pools, ClassRefinement::width_for(pools.n_masks()),
                  Stream(context.seed, "masks"));
  ascend_class_information(backend, masks, signatures, {"designing masks", 200, 0.15}, 512,
                           context);
  masks.soften(0.6);
  const MaskSchedule schedule{
      .stage = "refining masks",
      .n_steps = n_steps,
      .learning_rate = 0.1,
      .final_sharpness = 8,
      // Its noise guards against overfitting, but few masks for many classes underfit.
      .sampled = 2 * pools.n_masks() > std::ssize(signatures.priors),
      .prunes = true,
      // A cell must earn this many nats over all the rows, which keeps rare columns out.
      .cell_cost = 0.08 / double(examples.rows.rows())};
  masks.descend(schedule, context, [&](Index step, const Array<float>& gradient) {
    refinement.step(masks.values(), double(step) / double(n_steps), gradient);
  });
  const ByteMatrix rounded = masks.rounded();
  return with_network(rounded, refinement.finish(rounded, n_steps / 5, context), examples.rows,
                      signatures, context);
}

Trained train(const Examples& examples, Totals totals, const MaskOptions& options,
              const Context& context) {
  const auto backend = make_backend(context);
  const Signatures signatures(examples, std::move(totals));
  if (!options.n_masks) return with_class_model({}, signatures, context);
  const Pools pools(options.limits, *options.n_masks, signatures.column_totals);
  if (options.method == CountMethod::automatic) {
    return train_automatically(*backend, examples, options, signatures, pools, context);
  }
  if (!options.masks.empty()) return with_class_model(options.masks, signatures, context);
  if (options.method != CountMethod::gradient) {
    return with_class_model(
        baseline_masks(options.method, pools, examples.rows, signatures.shapes, 0.1, context),
        signatures, context);
  }
  SoftMasks masks(*backend, pools, padded(pools.n_masks()), Stream(context.seed, "masks"));
  ascend_class_information(*backend, masks, signatures, published_schedule,
                           published_draws(pools.n_columns()), context);
  return with_class_model(masks.rounded(), signatures, context);
}

struct HeldOutScores {
  Matrix scores;
  std::vector<double> totals;
  std::vector<int> labels;
};

/// The totals without the rows of `test`. Counts are whole, so the difference is exact.
Totals training_totals(const Totals& all, const Split& split, const Examples& test) {
  Totals totals = count_totals(test.rows, test.labels, all.of_columns.rows());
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
  Examples test = select_rows(examples, split.test);
  const Trained trained = train(select_rows(examples, split.train),
                                training_totals(totals, split, test), options, context);
  if (test.rows.rows() > most_rows) {
    std::vector<Index> some =
        permutation(test.rows.rows(), Random(Stream(context.seed, "calibration")));
    some.resize(most_rows);
    test = select_rows(test, some);
  }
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

// Masks learn their own rows, so only a design that never saw a row can calibrate on it.
std::vector<Split> calibration_folds(const Examples& examples, const Context& context) {
  constexpr Index enough_rows = 400;
  const Folds folds(examples, 5, context.seed);
  std::vector<Split> used;
  for (Index rows = 0; std::ssize(used) < folds.size() && rows < enough_rows;) {
    used.push_back(folds[std::ssize(used)]);
    rows += std::ssize(used.back().test);
  }
  return used;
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

  const std::vector<Split> folds = calibration_folds(examples, context);
  std::vector<HeldOutScores> held_out(folds.size());
  Trained trained;
  // Small steps share threads poorly, so the designs run side by side unless each is large.
  const bool large = totals.n_entries > 4'000'000 || options.method == CountMethod::gradient;
  const Index n_designs = 1 + std::ssize(folds);
  parallel_blocks(context, n_designs, large ? n_designs : 1, [&](Index begin, Index end) {
    for (Index k = begin; k < end; ++k) {
      if (k == 0) trained = train(examples, totals, options, context);
      if (k > 0) held_out[k - 1] = score_held_out(examples, totals, folds[k - 1], options, context);
    }
  });
  trained.scorer.calibration = calibrate(held_out, trained.scorer.log_priors, context);
  set_total_range(trained, examples.rows, totals.of_rows, context);
  set_masks(design, std::move(trained.masks), totals.column_means());
  design.decoder = std::make_shared<ClassDecoder>(std::move(trained.scorer));
  return design;
}

}  // namespace fewsense
