#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "design/usable.hpp"
#include "spectra/amounts.hpp"
#include "spectra/mixture.hpp"
#include "spectra/plain_masks.hpp"
#include "spectra/simulator.hpp"
#include "spectra/strangers.hpp"

namespace fewsense {
namespace spectra {
namespace {

/// The wanted substances that the masks cannot separate from mixtures of the others, as a list.
std::string inseparable(const Mixture& mixture, const Measurements& masks) {
  const MixtureProblem plain = plain_problem(mixture);
  const Matrix counts = problem_counts(plain, mixture.instrument, masks);
  const Matrix covariance = amount_covariance(counts, plain.rows);
  const auto means = as_eigen(counts).col(counts.cols() - 1).array() + least_count;
  std::string listed;
  for (Index k = 0; k < mixture.n_wanted; ++k) {
    const double alone = (as_eigen(counts).col(k).array().square() / means).sum();
    if (alone > 0 && std::abs(covariance(k, k)) * alone < 1e10) continue;
    listed += concat(listed.empty() ? "'" : ", '", mixture.names[k], "'");
  }
  return listed;
}

/// Substances outside the library, each in the amount of one typical component.
Matrix contaminants_of(const Mixture& mixture, Index count, Stream stream) {
  const Index n = mixture.n_components();
  Matrix typical(n, mixture.spectra.cols());
  as_eigen(typical) =
      (as_vector(mixture.amounts).asDiagonal() * as_eigen(mixture.spectra).topRows(n)).cwiseMax(0);
  return make_strangers(typical, count, stream, Blends::left_out);
}

/// Masks beyond one for each unknown also look for contaminants.
Measurements least_variance_masks(const Mixture& mixture, Index n_masks, const Context& context) {
  const Instrument& instrument = mixture.instrument;
  Matrix contaminants;
  if (n_masks > mixture.n_components()) {
    contaminants = contaminants_of(mixture, settings.strangers.n_in_search,
                                   Stream(context.seed, "contaminants to catch"));
    // In dim light they look for as much as can be seen.
    const double photons = total_of(instrument) * as_eigen(contaminants).sum() /
                           double(std::max<Index>(1, contaminants.rows()));
    as_eigen(contaminants) *=
        std::max(settings.strangers.contaminant_amount,
                 std::sqrt(settings.strangers.contaminant_photons / (photons + least_count)));
  }
  return search_masks(full_problem(mixture, contaminants), instrument, n_masks, context);
}

AmountModel amount_model(const Mixture& mixture, const Measurements& masks) {
  const Instrument& instrument = mixture.instrument;
  const Index n = mixture.n_components();
  AmountModel model{empty_model(instrument, masks), mixture.n_wanted};
  const Matrix counts = counts_through(instrument, masks, mixture.spectra);
  model.counts = Matrix(counts.view().row_range(0, n));
  as_vector(model.offsets) += as_vector(counts.row(n));
  // A spare mask may pass none of the references' light, and is evidence all the same.
  if (masks.masks.rows() > n) as_vector(model.offsets).array() += least_count;
  if (mixture.n_effects() > 0) {
    append_effects(model, n + 1, counts_through(instrument, masks, mixture.effects));
  }
  model.tolerance = mixture.tolerance;
  model.spreads = reading_spreads(mixture, masks);
  return model;
}

/// The counts, and then for each amount a reading that tells it to within its typical size. So the
/// variance stays finite without a mask that cannot be spared.
Matrix with_prior_readings(const Matrix& counts, const Mixture& mixture) {
  Matrix priors(mixture.n_components(), counts.cols());
  for (Index k = 0; k < priors.rows(); ++k) {
    priors(k, k) = 1 / mixture.amounts[k];
    priors(k, counts.cols() - 1) = 1;
  }
  Matrix all = counts;
  append_rows(all, priors);
  return all;
}

void summarise_variances(const Mixture& mixture, Design& design) {
  const MixtureProblem mixed = full_problem(mixture, {});
  const Matrix counts = problem_counts(mixed, mixture.instrument, design.measurements);
  const Matrix covariance = amount_covariance(counts, mixed.rows);
  SpectrumSummary& summary = design.summary.spectra;
  for (Index k = 0; k < mixture.n_wanted; ++k) {
    summary.variances.push_back(std::abs(covariance(k, k)));
  }
  summary.amounts = mixture.amounts;
  if (design.measurements.kind != Measurements::Kind::masks) return;
  design.summary.losses = design.summary.gains =
      mask_gains(mixed.loss, with_prior_readings(counts, mixture), mixture.instrument,
                 design.measurements.masks.rows());
}

/// The share of typical mixtures that fit the references with a contaminant added.
std::optional<double> simulate_contaminants(const Mixture& mixture, const Design& design,
                                            const Context& context) {
  const auto& decoder = decoder_as<AmountsDecoder>(design, "a spectrum unmixer");
  const Stream stream(context.seed, "simulated contaminants");
  const Matrix spectra = contaminants_of(mixture, settings.strangers.n_in_decoder, stream.at(-1));
  if (spectra.empty()) return {};
  Matrix counts = counts_through(mixture.instrument, design.measurements, spectra);
  MixtureSampler sampler(decoder.model(), decoder.simulated_shape());
  for (Index row = 0; row < counts.rows(); ++row) {
    Random random(stream.at(row));
    sampler.draw(mixture.amounts, random, counts.row(row));
  }
  const Answers answers = design.decode(counts, context);
  return double(std::ranges::count(answers.recognised, 1)) / double(counts.rows());
}

/// Designs again without each fold of the calibration mixtures, and decodes that fold. Sets the
/// summary's variances to the errors found, and returns what the deviations lack of those.
std::vector<double> hold_out_mixtures(const Examples& examples,
                                      const SpectrumUnmixerOptions& options, const Mixture& whole,
                                      const std::optional<Measurements>& plain,
                                      const Context& context, Design& design) {
  constexpr Index n_draws = 20;
  const Index n = whole.n_wanted;
  Eigen::ArrayXd errors = Eigen::ArrayXd::Zero(n);
  Eigen::ArrayXd stated = errors;
  double n_tried = 0;
  const int n_folds = settings.replicates.n_mixture_folds;
  for (const Split& fold : make_folds(examples, n_folds, context.seed)) {
    report_progress(context, "predicting the error",
                    n_tried / double(n_draws * examples.rows.rows()));
    Mixture mixture;
    try {
      mixture = mixture_of(select_rows(examples, fold.train), options);
    } catch (const InvalidInput&) {
      continue;  // The others do not determine the spectra.
    }
    Design trial{.question = Question::amounts};
    trial.measurements =
        plain ? *plain : least_variance_masks(mixture, *options.design.n_masks, context);
    trial.decoder = std::make_shared<AmountsDecoder>(amount_model(mixture, trial.measurements));
    std::vector<Index> rows;
    for (const Index row : fold.test) rows.insert(rows.end(), n_draws, row);
    const Matrix readings = simulate_readings(trial, examples.rows.select_rows(rows), context);
    const Answers answers = trial.decode(readings, context, true);
    for (Index k = 0; k < n; ++k) {
      const Index column = whole.sources[k];
      for (Index i = 0; i < std::ssize(rows); ++i) {
        errors[k] += std::pow(answers.values(i, k) - examples.targets(rows[i], column), 2);
      }
      stated[k] += as_eigen(answers.deviations).col(k).squaredNorm();
    }
    n_tried += double(rows.size());
  }
  if (n_tried == 0) {
    design.warnings.emplace_back(
        "the mixtures are too few to hold any out, so the deviations are likely to be too small");
    return {};
  }
  design.summary.spectra.held_out.assign(n, 1);
  as_vector(design.summary.spectra.variances) = errors / n_tried;
  std::vector<double> lacking(n);
  as_vector(lacking) = ((errors - stated).max(0.0) / n_tried).sqrt();
  return lacking;
}

}  // namespace
}  // namespace spectra

Design design_spectrum_unmixer(const Examples& given, const SpectrumUnmixerOptions& options,
                               const Context& context) {
  using namespace spectra;
  std::vector<std::string> notes;
  const Examples examples = answered_rows(given, notes);
  Design design =
      begin_design("spectrum_unmixer", Record::of(options), Question::amounts, examples, context);
  design.warnings.insert(design.warnings.end(), notes.begin(), notes.end());
  const Index n_bins = examples.rows.cols();
  require(options.design.method != SpectrumMethod::gradient,
          "method is 'gradient', which tells classes apart; unmixing takes 'auto' or 'random'");
  const std::optional<Measurements> plain = plain_masks(options.design, n_bins, context);
  const Mixture mixture = mixture_of(examples, options);
  const std::string alike = inseparable(mixture, {.n_columns = n_bins});
  require(alike.empty(), "no masks can measure ", alike,
          ": each is blank or a mixture of the other spectra; leave one out");
  // The second detector's readings all tell the same: the light in the whole spectrum.
  const Index least_masks = mixture.n_components() + 1 - n_detectors(mixture.instrument);
  const Index n_masks = plain ? plain->count() : *options.design.n_masks;
  require(n_masks >= least_masks, "n_masks is ", n_masks, ", but ", mixture.n_components(),
          " unknown amounts need at least ", least_masks, " masks");

  design.measurements = plain ? *plain : least_variance_masks(mixture, n_masks, context);
  if (const std::string unseen = inseparable(mixture, design.measurements); !unseen.empty()) {
    design.warnings.push_back(concat("these masks cannot tell the amounts of ", unseen));
  }
  design.output_names.assign(mixture.names.begin(), mixture.names.begin() + mixture.n_wanted);
  summarise_variances(mixture, design);
  AmountModel model = amount_model(mixture, design.measurements);
  if (!examples.targets.empty()) {
    model.extra_deviations = hold_out_mixtures(examples, options, mixture, plain, context, design);
  }
  design.decoder = std::make_shared<AmountsDecoder>(model);
  SpectrumSummary& summary = design.summary.spectra;
  summary.variance = as_vector(summary.variances).sum();
  summary.stranger_rate = simulate_contaminants(mixture, design, context);
  summary.from_mixtures = !examples.targets.empty();
  if (!summary.from_mixtures) {
    summary.lights.resize(mixture.n_wanted);
    as_vector(summary.lights) = as_eigen(mixture.spectra).topRows(mixture.n_wanted).rowwise().sum();
  }
  return design;
}

Matrix shares_of_light(const Design& design, Matrix amounts) {
  const std::vector<double>& lights = design.summary.spectra.lights;
  require(!lights.empty(), "only an unmixer made from pure spectra knows its substances' light");
  require(amounts.cols() == std::ssize(lights), "there are ", amounts.cols(), " amounts for ",
          lights.size(), " substances");
  auto shares = as_eigen(amounts).array();
  shares.rowwise() *= as_vector(lights).transpose().array();
  shares.colwise() /= shares.rowwise().sum().max(1e-300).eval();
  return amounts;
}

}  // namespace fewsense
