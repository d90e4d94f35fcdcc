#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "design/usable.hpp"
#include "evaluation/splits.hpp"
#include "spectra/gradient_method.hpp"
#include "spectra/losses.hpp"
#include "spectra/plain_masks.hpp"
#include "spectra/validation.hpp"

namespace fewsense {
namespace spectra {
namespace {

constexpr Index max_substances = 2000;

double error_of_references(const Labelled& references, const Library& library,
                           const Measurements& masks, const Context& context) {
  ClassModel model{empty_model(library.instrument(), masks), references.labels,
                   library.n_classes()};
  model.counts = counts_through(library.instrument(), masks, references.rows);
  return simulate_confusion({own_references(model)}, settings.simulation.n_trials / 8, context)
      .error_rate;
}

/// The bound on the error is loose where errors are common, and there it favours a few masks shown
/// many times. So masks are planned for a longer exposure, and longer still while that helps.
Measurements least_error_masks(const Library& library, std::span<const Index> rows, Index n_masks,
                               const Context& context) {
  const Labelled references = library.design_references(rows);
  const Matrix strangers = library.strangers(settings.strangers.n_in_search, "strangers to avoid");
  Measurements best;
  double least_error = 2;
  for (const double factor : settings.search.exposure_factors) {
    const Instrument longer =
        with_total(library.instrument(), factor * total_of(library.instrument()));
    MaskProblem problem = overlap_problem(references, strangers, longer, n_masks);
    problem.edge_variances = library.edge_variances();
    Measurements masks = search_masks(problem, longer, n_masks, context);
    const double error = error_of_references(references, library, masks, context);
    if (error >= least_error) break;
    least_error = error;
    best = std::move(masks);
    if (error < settings.search.common_error) break;
  }
  return best;
}

Measurements classifier_masks(const Library& library, std::span<const Index> rows,
                              const SpectrumOptions& options, const Context& context) {
  if (options.method == SpectrumMethod::gradient) {
    return ascend_information(library.mean_light(rows), options, context);
  }
  return least_error_masks(library, rows, *options.n_masks, context);
}

std::vector<double> overlap_gains(const Library& library, std::span<const Index> rows,
                                  const Measurements& measurements) {
  const Index n_masks = measurements.masks.rows();
  const Instrument& instrument = library.instrument();
  MaskProblem problem = overlap_problem(
      library.design_references(rows),
      library.strangers(settings.strangers.n_in_search, "strangers to avoid"), instrument, n_masks);
  problem.edge_variances = library.edge_variances();
  return mask_gains(problem.loss, problem_counts(problem, instrument, measurements), instrument,
                    n_masks);
}

}  // namespace
}  // namespace spectra

Design design_spectrum_classifier(const Examples& given, const SpectrumOptions& options,
                                  const Context& context) {
  using namespace spectra;
  std::vector<std::string> notes;
  const Examples examples = answered_rows(given, notes);
  Design design =
      begin_design("spectrum_classifier", Record::of(options), Question::label, examples, context);
  design.warnings = notes;  // One reference for a class is usual, and its error is simulated.
  const Index n_classes = std::ssize(design.output_names);
  require_between("the number of substances", double(n_classes), 2, max_substances);
  const std::optional<Measurements> plain = plain_masks(options, examples.rows.cols(), context);
  const Library library(examples, options, context.seed);
  const std::vector<Index> all = index_range(examples.rows.rows());
  design.measurements = plain ? *plain : classifier_masks(library, all, options, context);
  const ClassModel model = library.counts_of(design.measurements);

  report_progress(context, "predicting the error", 0);
  SpectrumSummary& summary = design.summary.spectra;
  summary.held_out.resize(n_classes);
  const std::vector<Split> folds =
      replicate_folds(examples, settings.replicates.n_folds, context.seed);
  std::vector<ClassModel> fold_models;
  for (const Split& fold : folds) {
    if (!plain) {
      fold_models.push_back(
          library.counts_of(classifier_masks(library, fold.train, options, context)));
    }
    for (const Index row : fold.test) {
      if (!std::ranges::binary_search(fold.train, row)) summary.held_out[examples.labels[row]] = 1;
    }
  }
  if (!folds.empty()) summary.folds = store_folds(folds, plain ? std::vector{model} : fold_models);
  const double bandwidth = held_out_bandwidth(summary.folds, library.instrument(), n_classes);
  finish_classifier(pool_replicates(model, bandwidth), context, design);
  if (design.measurements.kind == Measurements::Kind::masks) {
    design.summary.losses = design.summary.gains = overlap_gains(library, all, design.measurements);
  }
  return design;
}

}  // namespace fewsense
