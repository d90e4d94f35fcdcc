#include "core/eigen.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "design/task.hpp"
#include "evaluation/splits.hpp"
#include "spectra/losses.hpp"
#include "spectra/plain_masks.hpp"
#include "spectra/recipe.hpp"
#include "spectra/simulator.hpp"

namespace fewsense {
namespace spectra {
namespace {

constexpr Index max_substances = 2000;
constexpr Index error_trials = 100'000;

std::shared_ptr<PosteriorDecoder> posterior_for(const Labelled& light, Index n_classes,
                                                const Instrument& instrument,
                                                const Measurements& measurements) {
  Labelled counts{counts_through(instrument, measurements, light.rows), light.labels};
  CountModel model{.instrument = instrument, .offsets = dark_counts(instrument, measurements)};
  model.tolerance = replicate_tolerance(counts, model.tolerance);
  model.counts = std::move(counts.rows);
  return std::make_shared<PosteriorDecoder>(std::move(model), light.labels, n_classes);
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
    const auto decoder = posterior_for(references, n_classes, instrument, masks);
    const double error =
        simulate_confusion(*decoder, decoder->references(), error_trials / 8, context).error_rate();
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

/// Designs again on two thirds of the replicates and simulates the rest, for each third. A class
/// with nothing to hold out is simulated from its references.
Confusion held_out_confusion(const Examples& examples, const std::vector<Split>& folds,
                             Index n_classes, const SpectrumOptions& options,
                             const Context& context) {
  const Instrument& instrument = options.instrument;
  Confusion sum{Matrix(n_classes, n_classes), Matrix(n_classes, n_classes),
                std::vector<double>(n_classes)};
  for (const Split& fold : folds) {
    const Labelled train = labelled_light(select_rows(examples, fold.train), instrument);
    const Measurements masks = classifier_masks(train, n_classes, options, context);
    Labelled test =
        labelled_light(select_rows(examples, rows_to_test(examples, folds, fold)), instrument);
    test.rows = counts_through(instrument, masks, test.rows);
    sum.add(simulate_confusion(*posterior_for(train, n_classes, instrument, masks), test,
                               error_trials / std::ssize(folds), context));
  }
  return sum;
}

/// Names the pairs of classes that, between them, get each other's probability a fifth of the time.
void note_confusable(const Confusion& confusion, Design& design) {
  constexpr Index most_listed = 5;
  const Matrix& belief = confusion.belief;
  std::vector<double> pairs;
  std::string listed;
  for (Index a = 0; a < belief.rows(); ++a) {
    for (Index b = a + 1; b < belief.rows(); ++b) {
      if (!(4 * (belief(a, b) + belief(b, a)) > belief(a, a) + belief(b, b))) continue;
      if (std::ssize(pairs) < 2 * most_listed) {
        listed += concat(listed.empty() ? "'" : "; '", design.output_names[a], "' and '",
                         design.output_names[b], "'");
      }
      pairs.insert(pairs.end(), {double(a), double(b)});
    }
  }
  const Index n_pairs = std::ssize(pairs) / 2;
  design.details["confusable"] = Matrix(MatrixView<double>{pairs.data(), n_pairs, 2});
  if (n_pairs == 0) return;
  if (n_pairs > most_listed) listed += concat("; and ", n_pairs - most_listed, " more pairs");
  design.warnings.push_back(
      concat("this design cannot tell apart ", listed,
             ". Use more light or more masks or, if they are one substance, give them one name"));
}

Matrix mask_gains(const Labelled& light, Index n_classes, const Instrument& instrument,
                  const Measurements& measurements) {
  const Index n_masks = measurements.masks.rows();
  Labelled references = design_references(light, n_classes);
  const MaskProblem problem =
      overlap_problem(std::move(references.rows), references.labels, instrument, n_masks);
  const Matrix counts = problem_counts(problem, instrument, measurements);
  const double loss = problem.loss(counts, nullptr);
  Matrix gains(1, n_masks);
  for (Index mask = 0; mask < n_masks; ++mask) {
    Matrix others = counts;
    for (Index i = mask; i < counts.rows(); i += n_masks) std::ranges::fill(others.row(i), 0);
    gains(0, mask) = std::max(0.0, problem.loss(others, nullptr) - loss);
  }
  return gains;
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
  const auto decoder = posterior_for(light, n_classes, instrument, design.measurements);
  design.decoder = decoder;

  report_progress(context, "predicting the error", 0);
  const std::vector<Split> folds = make_folds(examples, 3, context.seed);
  Confusion confusion =
      folds.empty() ? simulate_confusion(*decoder, decoder->references(), error_trials, context)
                    : held_out_confusion(examples, folds, n_classes, options, context);
  design.details["error_rate"] = Matrix{{confusion.error_rate()}};
  for (Matrix* const sums : {&confusion.named, &confusion.belief}) {
    as_eigen(*sums).array().colwise() /= as_vector(confusion.n_trials).array().max(1.0);
  }
  note_confusable(confusion, design);
  design.details["confusion"] = std::move(confusion.named);
  if (design.measurements.kind == Measurements::Kind::masks) {
    design.details["gains"] = mask_gains(light, n_classes, instrument, design.measurements);
  }
  return design;
}

}  // namespace fewsense
