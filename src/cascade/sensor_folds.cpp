#include "cascade/sensor_folds.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "cascade/sensor_settings.hpp"
#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/require.hpp"
#include "design/usable.hpp"
#include "learning/bad_cells.hpp"
#include "learning/sampling.hpp"

namespace fewsense::cascade {
namespace {

std::vector<Index> columns_of(const Design& fixed) {
  const Measurements& measurements = fixed.measurements;
  return measurements.kind == Measurements::Kind::sensors ? measurements.sensors
                                                          : index_range(measurements.n_columns);
}

Examples usable(const Examples& given, const Context& context) {
  // The fixed design gives the same warnings.
  std::vector<std::string> warnings;
  const Examples sample = sample_examples(given, settings.most_rows, context.seed);
  return answered_rows(without_bad_cells(sample, context, warnings), warnings);
}

/// 1 for a wrong label, or the standardised squared error.
double loss_of(const Fold& fold, std::span<const double> answer, Index row) {
  return fold.model.targets ? squared_error(fold.model, answer, fold.test.targets.row(row))
                            : double(argmax(answer) != fold.test.labels[row]);
}

}  // namespace

Rows::Rows(const Examples& given, const SensorOptions& options, bool balanced,
           const Context& context)
    : examples(usable(given, context)),
      validation(examples, settings.enough_held_out, context.seed),
      balanced(balanced),
      labels_(examples.targets.empty() ? examples.labels : strata_of(examples.targets)),
      noise_(options.noise),
      context_(context) {
  const Split& split = validation.tuning_folds()[0];
  require(split.train != split.test,
          "a cascade learns when to stop on held-out rows, but none of the ", examples.rows.rows(),
          " can be held out: each class needs two rows or two groups");
  class_sizes_.resize(examples.targets.empty() ? class_names(examples).size()
                                               : std::ranges::max(labels_) + 1);
  for (const int label : labels_) class_sizes_[label] += 1;
}

double Rows::weight_of(int label) const {
  return balanced ? double(labels_.size()) / double(n_classes()) / class_sizes_[label] : 1;
}

std::vector<double> Rows::noise_of(const Design& fixed) const {
  std::vector<double> noise;
  for (const Index column : columns_of(fixed)) {
    noise.push_back(noise_.empty() ? 0 : noise_[column % std::ssize(noise_)]);
  }
  return noise;
}

Samples Rows::read(const Design& fixed, std::span<const Index> rows) const {
  Examples some = select_rows(examples, rows);
  Samples samples{fixed.measure(some.rows, context_), take_labels(labels_, rows, std::ssize(rows)),
                  std::move(some.targets)};
  if (!noise_.empty()) {
    samples.readings = noisy_copies(samples.readings, noise_of(fixed), 1,
                                    Stream(context_.seed, "sensor noise").at(std::ssize(rows)));
  }
  samples.fixed_answers = fixed.decode(samples.readings, context_).values;
  return samples;
}

Fold Rows::begin_fold(Design fixed, const Split& split, const CascadeOptions& options) const {
  const Index n_sensors = fixed.n_readings();
  require(n_sensors <= settings.most_sensors, "the fixed design reads ", n_sensors,
          " columns, but a cascade takes at most ", settings.most_sensors, "; lower n_sensors");
  Fold fold{.model = SensorModel{.columns = columns_of(fixed),
                                 .noise = noise_of(fixed),
                                 .policy = {bundles_for(fixed, options), options.max_cost}},
            .train = read(fixed, sample_rows(split.train, labels_, settings.most_cells / n_sensors,
                                             Stream(context_.seed, "cascade rows")))};
  if (!split.test.empty()) fold.test = read(fixed, split.test);
  fold.fixed = std::move(fixed);
  return fold;
}

std::vector<double> losses_of(std::span<const Fold> folds,
                              const std::function<Matrix(Index fold)>& answers_of) {
  std::vector<double> losses;
  for (Index i = 0; i < std::ssize(folds); ++i) {
    const Matrix answers = answers_of(i);
    for (Index row = 0; row < answers.rows(); ++row) {
      losses.push_back(loss_of(folds[i], answers.row(row), row));
    }
  }
  return losses;
}

CrossValidation::CrossValidation(std::vector<Fold> begun, const Rows& rows, const Context& context)
    : folds(std::move(begun)),
      choice(choose_policy(folds, rows.n_classes(), rows.validation, context)) {
  parallel_for(context, std::ssize(folds), [&](Index i) {
    train_network(folds[i].train, rows.balanced, folds[i].model, context);
  });
  calibrate(folds, rows.balanced, context);
  fixed_losses = losses_of(folds, [&](Index i) { return folds[i].test.fixed_answers; });
  const double accuracy_per_loss =
      folds[0].model.targets
          ? settings.accuracy_per_squared_error / (as_vector(fixed_losses).mean() + 1e-6)
          : 1;
  for (const Fold& fold : folds) {
    for (const int label : fold.test.labels)
      weights.push_back(accuracy_per_loss * rows.weight_of(label));
    add_runs(fold, context);
  }
  for (std::size_t i = 0; i < runs.size(); ++i)
    runs[i].cluster = rows.validation.cluster_of(Index(i));
}

std::pair<double, double> CrossValidation::lead_over(std::span<const double> losses) const {
  std::vector<double> leads;
  leads.reserve(runs.size());
  for (std::size_t i = 0; i < runs.size(); ++i) {
    leads.push_back(weights[i] * (losses[i] - runs[i].points.back().loss));
  }
  const double mean = as_vector(leads).mean();
  std::map<Index, double> departures;
  for (std::size_t i = 0; i < runs.size(); ++i) departures[runs[i].cluster] += leads[i] - mean;
  double variance = 0;
  for (const auto& [cluster, departure] : departures) variance += departure * departure;
  return {mean, std::sqrt(variance) / double(runs.size())};
}

// Each answer is judged against the truth, and a label also against that of all the sensors.
void CrossValidation::add_runs(const Fold& fold, const Context& context) {
  const SensorCascade cascade(fold.model, fold.fixed.decoder);
  const Index n_bundles = std::ssize(fold.model.policy.bundles);
  const double strictness = fold.model.targets
                                ? settings.stopping_tolerance / settings.squared_error_tolerance /
                                      settings.accuracy_per_squared_error
                                : 1;
  const Index first = std::ssize(runs);
  runs.resize(first + fold.test.readings.rows());
  parallel_blocks(context, fold.test.readings.rows(), 32, [&](Index begin, Index end) {
    std::vector<double> state(cascade.workspace_size());
    const auto answer = std::span(state).first(cascade.n_outputs());
    Matrix answers(n_bundles, cascade.n_outputs());
    for (Index row = begin; row < end; ++row) {
      auto& points = runs[first + row].points;
      cascade.run(
          fold.test.readings.row(row), nullptr, state, [&](const auto&, const auto& so_far) {
            if (so_far.n_steps == 0) return;
            std::ranges::copy(answer, answers.row(so_far.n_steps - 1).begin());
            points.push_back({cascade.status(state), so_far.cost, loss_of(fold, answer, row)});
            if (!fold.model.targets) return;
            const auto errors = as_vector(answer) - as_vector(fold.test.targets.row(row));
            const auto deviations =
                as_vector(std::span(state).subspan(answer.size(), answer.size()));
            points.back().surprise =
                (errors.array() / (deviations.array() + 1e-50)).square().mean();
          });
      const auto fixed = fold.test.fixed_answers.row(row);
      if (std::ssize(points) < n_bundles)
        as_vector(answer) = (as_vector(answer) + as_vector(fixed)) / 2;
      const auto expected_loss = [&](std::span<const double> given) {
        const double loss = loss_of(fold, given, row);
        if (fold.model.targets) return loss;
        return std::lerp(loss, 1 - answer[argmax(given)], settings.trust_in_all_sensors);
      };
      for (Index step = 0; step < std::ssize(points); ++step) {
        points[step].lead = strictness * weights[first + row] *
                            (expected_loss(fixed) - expected_loss(answers.row(step)));
      }
    }
  });
}

}  // namespace fewsense::cascade
