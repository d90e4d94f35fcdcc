#include "spectra/validation.hpp"

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "learning/sampling.hpp"
#include "spectra/simulator.hpp"

namespace fewsense::spectra {
namespace {

/// One fold's rows of a stored table, which may come from a damaged file.
Matrix rows_of_fold(const Matrix& table, Index fold, const ReplicateFolds& folds) {
  const Index n_parts = folds.dark.rows();
  require(table.empty() || (table.rows() % n_parts == 0 && table.cols() == folds.dark.cols()),
          "the design's folds do not match its references");
  const Index size = table.rows() / n_parts;
  return Matrix(table.view().row_range(fold % n_parts * size, (fold % n_parts + 1) * size));
}

Labelled flagged_rows(const Labelled& counts, std::span<const double> flags) {
  std::vector<Index> rows = index_range(std::ssize(flags));
  for (const double flag : flags) require_between("a flag of the design's folds", flag, 0, 1);
  std::erase_if(rows, [&](Index row) { return flags[row] == 0; });
  require(!rows.empty(), "one of the design's folds has no rows");
  return take_rows(counts, rows);
}

/// The fold's model, with every replicate that it was trained on, and its held-out counts.
std::pair<ClassModel, Labelled> stored_fold(const ReplicateFolds& folds, Index fold,
                                            const Instrument& instrument, Index n_classes) {
  const Index n_rows = std::ssize(folds.labels);
  require(!folds.dark.empty() && folds.counts.rows() == folds.dark.rows() * n_rows &&
              folds.trained.rows() == folds.tested.rows() && folds.trained.cols() == n_rows &&
              folds.tested.cols() == n_rows,
          "the design's folds do not match its references");
  for (const int label : folds.labels) require_between("a label", label, 0, double(n_classes - 1));
  for (const double count : folds.counts) require_between("a fold's count", count, 0, 1e30);
  const auto list = [&](const Matrix& table) {
    const Matrix row = rows_of_fold(table, fold, folds);
    return std::vector(row.begin(), row.end());
  };
  const Labelled counts{rows_of_fold(folds.counts, fold, folds), folds.labels};
  Labelled trained = flagged_rows(counts, folds.trained.row(fold));
  ClassModel model{CountModel{.instrument = instrument,
                              .counts = std::move(trained.rows),
                              .offsets = list(folds.dark),
                              .exposures = list(folds.exposures)},
                   std::move(trained.labels), n_classes,
                   rows_of_fold(folds.strangers, fold, folds)};
  append_effects(model, n_classes, rows_of_fold(folds.effects, fold, folds));
  model.spreads = list(folds.spreads);
  return {std::move(model), flagged_rows(counts, folds.tested.row(fold))};
}

struct Trial {
  int label;
  int named;
  Support support;
};

Index affordable_trials(const PosteriorDecoder& decoder, Index n_trials) {
  const auto& simulation = settings.simulation;
  const double affordable = simulation.affordable_cost * double(n_trials) / decoder.cost();
  return std::min(n_trials, Index(std::max(simulation.least_trials, affordable)));
}

/// Adds the case's trials to the list, and their probabilities to `belief`.
void add_trials(const TestCase& test, Index n_trials, Stream stream, const Context& context,
                std::vector<Trial>& trials, Matrix& belief) {
  const Index n_classes = test.model.n_classes;
  const PosteriorDecoder decoder(test.model);
  const auto members = rows_of_present_classes(test.samples.labels);
  const Index each = block_count(affordable_trials(decoder, n_trials), n_classes);
  const Index blocks_each = std::max<Index>(1, 16 / n_classes);
  const Index first = std::ssize(trials);
  trials.resize(first + each * std::ssize(members));
  Matrix believed(blocks_each * std::ssize(members), n_classes);
  parallel_for(context, believed.rows(), [&](Index block) {
    const std::vector<Index>& rows = members[block / blocks_each];
    const int label = test.samples.labels[rows[0]];
    const Variation variation{test.model.effects_of(label).row_range(0, test.n_effects),
                              test.spreads, decoder.simulated_shape()};
    std::vector<double> counts(decoder.n_readings());
    std::vector<double> probabilities(n_classes);
    std::vector<double> sums(n_classes);
    std::vector<double> workspace(decoder.workspace_size());
    for (Index trial = block % blocks_each; trial < each; trial += blocks_each) {
      Random random(stream.at(label).at(trial));
      std::ranges::copy(test.samples.rows.row(rows[trial % std::ssize(rows)]), counts.begin());
      draw_counts(test.model, test.model.offsets, variation, random, counts);
      const Support support = decoder.support(counts, probabilities, workspace);
      trials[first + block / blocks_each * each + trial] = {label, int(argmax(probabilities)),
                                                            support};
      if (support.evidence > -HUGE_VAL) as_vector(sums) += as_vector(probabilities);
    }
    std::ranges::copy(sums, &believed(block, 0));
  });
  for (Index block = 0; block < believed.rows(); ++block) {
    const int label = test.samples.labels[members[block / blocks_each][0]];
    as_vector(belief.row(label)) += as_vector(believed.row(block));
  }
}

double affordable_support(const std::vector<Trial>& trials) {
  std::vector<double> supports;
  for (const Trial& trial : trials) {
    if (trial.support.evidence > -HUGE_VAL) supports.push_back(trial.support.evidence);
  }
  if (supports.empty()) return 0;
  const auto cut =
      supports.begin() + Index(settings.strangers.refusal_rate * double(supports.size()));
  std::ranges::nth_element(supports, cut);
  return std::min(*cut, settings.strangers.ample_evidence);
}

/// `ClassModel::doubts`, from how the cases' samples are confused without photon noise.
std::vector<double> lasting_doubts(std::vector<TestCase> cases, const Context& context) {
  for (TestCase& test : cases) {
    lengthen(test, 1e8 / (as_eigen(test.model.counts).mean() + least_count));
    test.model.strangers = {};
  }
  Matrix belief = simulate_confusion(cases, settings.simulation.n_trials / 16, context).belief;
  auto mistaken = as_eigen(belief);
  mistaken.diagonal().setZero();
  std::vector<double> doubts(belief.rows());
  as_vector(doubts) = (settings.replicates.lasting_doubt / 2 *
                       (mistaken.rowwise().sum() + mistaken.colwise().sum().transpose()))
                          .cwiseMin(0.25);
  return doubts;
}

/// Names the pairs of classes that, between them, get each other's probability a fifth of the time.
void note_confusable(const Matrix& belief, Design& design) {
  constexpr Index most_listed = 5;
  constexpr std::string_view opening = "this design cannot tell apart ";
  std::erase_if(design.warnings,
                [&](const std::string& text) { return text.starts_with(opening); });
  auto& pairs = design.summary.spectra.confusable = {};
  std::string listed;
  for (Index a = 0; a < belief.rows(); ++a) {
    for (Index b = a + 1; b < belief.rows(); ++b) {
      if (!(4 * (belief(a, b) + belief(b, a)) > belief(a, a) + belief(b, b))) continue;
      if (std::ssize(pairs) < most_listed) {
        listed += concat(listed.empty() ? "'" : "; '", design.output_names[a], "' and '",
                         design.output_names[b], "'");
      }
      pairs.push_back({a, b});
    }
  }
  const Index n_pairs = std::ssize(pairs);
  if (n_pairs == 0) return;
  if (n_pairs > most_listed) listed += concat("; and ", n_pairs - most_listed, " more pairs");
  design.warnings.push_back(
      concat(opening, listed,
             ". Use more light or more masks or, if they are one substance, give them one name"));
}

}  // namespace

void lengthen(TestCase& test, double scale) {
  ClassModel& model = test.model;
  for (Matrix* const counts :
       {&model.counts, &model.effects, &model.strangers, &test.samples.rows}) {
    as_eigen(*counts) *= scale;
  }
  as_vector(model.offsets) *= scale;
  as_vector(model.exposures) *= scale;
}

TestCase own_references(const ClassModel& model) {
  return {model, Labelled{model.counts, model.labels}, model.n_effects, model.spreads};
}

TestCase fresh_samples(ClassModel model, Labelled samples, std::vector<double> spreads) {
  const Index n_effects = std::min(model.n_effects, count_drift_effects(model.instrument).all);
  return {std::move(model), std::move(samples), n_effects, std::move(spreads)};
}

ReplicateFolds store_folds(const std::vector<Split>& folds, const std::vector<ClassModel>& models) {
  ReplicateFolds stored{.labels = models[0].labels};
  stored.trained = stored.tested = Matrix(std::ssize(folds), std::ssize(stored.labels));
  for (Index fold = 0; fold < std::ssize(folds); ++fold) {
    for (const Index row : folds[fold].train) stored.trained(fold, row) = 1;
    for (const Index row : folds[fold].test) stored.tested(fold, row) = 1;
  }
  for (const ClassModel& model : models) {
    append_rows(stored.counts, model.counts);
    append_rows(stored.dark, as_row(model.offsets));
    append_rows(stored.exposures, as_row(model.exposures));
    append_rows(stored.spreads, as_row(model.spreads));
    append_rows(stored.effects, model.effects);
    append_rows(stored.strangers, model.strangers);
  }
  return stored;
}

double held_out_bandwidth(const ReplicateFolds& folds, const Instrument& instrument,
                          Index n_classes) {
  std::vector<double> distances;
  for (Index fold = 0; fold < folds.tested.rows(); ++fold) {
    const auto [model, held_out] = stored_fold(folds, fold, instrument, n_classes);
    const Labelled trained{model.counts, model.labels};
    const Labelled clusters = cluster_replicates(trained);
    const Scatter scatter = replicate_scatter(trained, instrument);
    if (!(scatter.remainder > 0)) continue;
    const Matrix residuals = class_residuals(held_out, clusters, instrument);
    for (Index row = 0, tested = 0; row < folds.tested.cols(); ++row) {
      if (folds.tested(fold, row) == 0) continue;
      const double distance = scatter.distance(residuals.row(tested++)) / double(residuals.cols());
      if (folds.trained(fold, row) == 0 && distance >= 0) distances.push_back(distance);
    }
  }
  if (distances.empty()) return 1;
  // A mean would follow the few outliers, which the decoder's tails are for.
  const auto upper = distances.begin() + 3 * std::ssize(distances) / 5;
  std::ranges::nth_element(distances, upper);
  return std::clamp(*upper, settings.replicates.least_bandwidth, 1e6);
}

std::vector<TestCase> test_cases(const ClassModel& model, const ReplicateFolds& folds) {
  if (folds.tested.empty()) return {own_references(model)};
  require_between("the number of the design's folds", double(folds.tested.rows()), 1, 10);
  const double bandwidth = held_out_bandwidth(folds, model.instrument, model.n_classes);
  std::vector<TestCase> cases;
  for (Index fold = 0; fold < folds.tested.rows(); ++fold) {
    auto [trained, held_out] = stored_fold(folds, fold, model.instrument, model.n_classes);
    cases.push_back(
        fresh_samples(pool_replicates(trained, bandwidth), std::move(held_out), trained.spreads));
  }
  return cases;
}

Confusion simulate_confusion(const std::vector<TestCase>& cases, Index n_trials,
                             const Context& context, std::optional<double> least_support) {
  const Index n_classes = cases[0].model.n_classes;
  Confusion confusion{Matrix(n_classes, n_classes), Matrix(n_classes, n_classes)};
  const Stream stream(context.seed, "spectral trials");
  std::vector<Trial> trials;
  for (Index number = 0; number < std::ssize(cases); ++number) {
    add_trials(cases[number], n_trials / std::ssize(cases), stream.at(number), context, trials,
               confusion.belief);
  }
  confusion.least_support = least_support ? *least_support : affordable_support(trials);
  Eigen::ArrayXd n_tried = Eigen::ArrayXd::Zero(n_classes);
  for (const auto& [label, named, support] : trials) {
    n_tried[label] += 1;
    if (support.reaches(confusion.least_support)) confusion.named(label, named) += 1;
  }
  const auto n_present = double((n_tried > 0).count());
  as_eigen(confusion.named).array().colwise() /= n_tried.max(1.0);
  as_eigen(confusion.belief).array().colwise() /= n_tried.max(1.0);
  confusion.error_rate = std::max(0.0, 1 - as_eigen(confusion.named).trace() / n_present);
  confusion.refusal_rate = std::max(0.0, 1 - as_eigen(confusion.named).sum() / n_present);
  return confusion;
}

double simulate_strangers(ClassModel model, Index n_trials, const Context& context) {
  const Matrix all = std::move(model.strangers);
  const Index half = all.rows() / 2;
  model.strangers = Matrix(all.view().row_range(half, all.rows()));
  const PosteriorDecoder decoder(model);
  Matrix counts(affordable_trials(decoder, n_trials), decoder.n_readings());
  std::vector<double> named(counts.rows());
  const Stream stream(context.seed, "simulated strangers");
  parallel_blocks(context, counts.rows(), 256, [&](Index begin, Index end) {
    std::vector<double> probabilities(model.n_classes);
    std::vector<double> workspace(decoder.workspace_size());
    for (Index trial = begin; trial < end; ++trial) {
      Random random(stream.at(trial));
      std::ranges::copy(all.row(trial % std::max<Index>(1, half)), &counts(trial, 0));
      draw_counts(model, model.offsets, {.brightness_shape = decoder.simulated_shape()}, random,
                  counts.row(trial));
      named[trial] = double(decoder.decode_one(counts.row(trial), probabilities, {}, workspace));
    }
  });
  return as_vector(named).mean();
}

void finish_classifier(ClassModel model, const Context& context, Design& design) {
  SpectrumSummary& summary = design.summary.spectra;
  const Index n_trials = settings.simulation.n_trials;
  const std::vector<TestCase> cases = test_cases(model, summary.folds);
  Confusion confusion = simulate_confusion(cases, n_trials, context);
  const bool scatters = model.n_effects > count_drift_effects(model.instrument).all;
  model.doubts = scatters ? lasting_doubts(cases, context) : std::vector<double>();
  model.least_support = confusion.least_support;
  summary.error_rate = confusion.error_rate;
  summary.refusal_rate = confusion.refusal_rate;
  summary.confusion = std::move(confusion.named);
  if (!model.strangers.empty()) {
    summary.stranger_rate = simulate_strangers(model, n_trials / 16, context);
  }
  note_confusable(confusion.belief, design);
  design.decoder = std::make_shared<PosteriorDecoder>(model);
}

}  // namespace fewsense::spectra
