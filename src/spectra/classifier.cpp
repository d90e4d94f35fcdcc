#include "core/eigen.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "design/task.hpp"
#include "evaluation/splits.hpp"
#include "spectra/losses.hpp"
#include "spectra/plain_masks.hpp"
#include "spectra/recipe.hpp"
#include "spectra/rehearsal.hpp"

namespace fewsense {
namespace spectra {
namespace {

constexpr Index max_substances = 2000;
constexpr Index error_trials = 100'000;

CountModel model_through(const Measurements& masks, const Labelled& light,
                         const Instrument& instrument) {
  return class_model(instrument, {counts_through(instrument, masks, light.rows), light.labels},
                     dark_counts(instrument, masks));
}

/// The bound on the error is loose where errors are common, and there it favours a few masks shown
/// many times. So masks are planned for a longer exposure, and longer still while that helps.
Measurements least_error_masks(const Labelled& references, Index n_classes,
                               const Instrument& instrument, Index n_masks,
                               const Context& context) {
  Measurements best;
  double least_error = 2;
  for (const double factor : {1.5, 4.0, 12.0}) {
    const Instrument longer = with_total(instrument, factor * total_of(instrument));
    const MaskProblem problem =
        overlap_problem(references.rows, references.labels, longer, n_masks);
    Measurements masks = search_masks(problem, longer, n_masks, context);
    const CountModel model = model_through(masks, references, instrument);
    const Rehearsal rehearsal{model, references.labels, {model.counts, references.labels}};
    const double error =
        simulate_confusion({rehearsal}, n_classes, error_trials / 8, context).error_rate();
    if (error >= least_error) break;
    least_error = error;
    best = std::move(masks);
    if (error < 0.05) break;
  }
  return best;
}

Measurements classifier_masks(const Labelled& light, Index n_classes,
                              const SpectrumOptions& options, const Context& context) {
  if (auto plain = plain_masks(options, light.rows.cols(), context)) return *std::move(plain);
  if (options.method == SpectrumMethod::gradient) {
    return ascend_information(summarise_replicates(light, 1).rows, options, context);
  }
  return least_error_masks(design_references(light, n_classes), n_classes, options.instrument,
                           *options.n_masks, context);
}

/// Designs again on two thirds of the replicates, for each third, so that the rest can be tried.
void design_folds(const Examples& examples, const Labelled& light, const SpectrumOptions& options,
                  const Context& context, Design& design) {
  const std::vector<Split> folds = replicate_folds(examples, 3, context.seed);
  std::vector<std::uint8_t>& held_out = design.summary.spectra.held_out;
  held_out.resize(design.n_outputs());
  std::vector<Measurements> masks;
  for (const Split& fold : folds) {
    masks.push_back(
        classifier_masks(take_rows(light, fold.train), design.n_outputs(), options, context));
    for (const Index row : fold.test) {
      if (!std::ranges::binary_search(fold.train, row)) held_out[light.labels[row]] = 1;
    }
  }
  if (!folds.empty()) store_folds(light, options.instrument, folds, masks, design);
}

/// Names the pairs of classes that, between them, get each other's probability a fifth of the time.
void note_confusable(const Confusion& confusion, Design& design) {
  constexpr Index most_listed = 5;
  const Matrix& belief = confusion.belief;
  auto& pairs = design.summary.spectra.confusable;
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
      concat("this design cannot tell apart ", listed,
             ". Use more light or more masks or, if they are one substance, give them one name"));
}

std::vector<double> overlap_gains(const Labelled& light, Index n_classes,
                                  const Instrument& instrument, const Measurements& measurements) {
  const Index n_masks = measurements.masks.rows();
  Labelled references = design_references(light, n_classes);
  const MaskProblem problem =
      overlap_problem(std::move(references.rows), references.labels, instrument, n_masks);
  return mask_gains(problem.loss, problem_counts(problem, instrument, measurements), instrument,
                    n_masks);
}

}  // namespace
}  // namespace spectra

Design design_spectrum_classifier(const Examples& examples, const SpectrumOptions& options,
                                  const Context& context) {
  using namespace spectra;
  Design design =
      begin_design("spectrum_classifier", Record::of(options), Question::label, examples, context);
  design.warnings.clear();  // One reference for a class is usual, and its error is simulated.
  const Index n_classes = std::ssize(design.output_names);
  require_between("the number of substances", double(n_classes), 2, max_substances);
  const Instrument& instrument = options.instrument;
  check_instrument(instrument, examples.rows.cols());
  const Labelled light = labelled_light(examples, instrument);
  design.measurements = classifier_masks(light, n_classes, options, context);
  design.decoder = std::make_shared<PosteriorDecoder>(
      model_through(design.measurements, light, instrument), light.labels, n_classes);

  report_progress(context, "predicting the error", 0);
  design_folds(examples, light, options, context, design);
  Confusion confusion = simulate_confusion(rehearsals_of(design), n_classes, error_trials, context);
  design.summary.spectra.error_rate = confusion.error_rate();
  for (Matrix* const sums : {&confusion.named, &confusion.belief}) {
    as_eigen(*sums).array().colwise() /= as_vector(confusion.n_trials).array().max(1.0);
  }
  note_confusable(confusion, design);
  design.summary.spectra.confusion = std::move(confusion.named);
  if (design.measurements.kind == Measurements::Kind::masks) {
    design.summary.gains = overlap_gains(light, n_classes, instrument, design.measurements);
  }
  return design;
}

}  // namespace fewsense
