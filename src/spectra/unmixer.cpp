#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/require.hpp"
#include "design/task.hpp"
#include "spectra/amounts.hpp"
#include "spectra/losses.hpp"
#include "spectra/plain_masks.hpp"
#include "spectra/replicates.hpp"

namespace fewsense {
namespace spectra {
namespace {

/// What a sample is made of, the wanted substances first.
struct Mixture {
  /// components x bins.
  Matrix spectra;
  std::vector<std::string> names;
  std::vector<double> amounts;
  Index n_wanted = 0;
};

/// Each substance's mean spectrum, and its name.
std::pair<Matrix, std::vector<std::string>> substances_of(Examples examples,
                                                          const Instrument& instrument) {
  if (examples.labels.empty()) {
    for (const Index row : index_range(examples.rows.rows())) examples.labels.push_back(int(row));
  }
  const std::vector<std::string> names = class_names(examples);
  require_between("the number of substances", double(names.size()), 1, max_components);
  const Labelled spectra{scaled_spectra(instrument, examples.rows), examples.labels};
  Matrix means = summarise_replicates(spectra, 1).rows;
  require(means.rows() == std::ssize(names), "there are ", names.size(), " names for ",
          means.rows(), " substances");
  return {std::move(means), names};
}

/// Bernstein's polynomials, whose non-negative sums are smooth baselines.
void fill_baselines(MatrixView<double> baselines, double light) {
  const auto degree = double(baselines.rows - 1);
  for (Index k = 0; k < baselines.rows; ++k) {
    for (Index bin = 0; bin < baselines.cols; ++bin) {
      const double x = (double(bin) + 0.5) / double(baselines.cols);
      baselines(k, bin) = std::pow(x, double(k)) * std::pow(1 - x, degree - double(k));
    }
    as_vector(baselines.row(k)) *= light / as_vector(baselines.row(k)).sum();
  }
}

Mixture mixture_of(const Examples& examples, const SpectrumUnmixerOptions& options) {
  const auto [spectra, names] = substances_of(examples, options.design.instrument);
  const Index n = spectra.rows();
  require(options.amounts.empty() || std::ssize(options.amounts) == n, "there are ",
          options.amounts.size(), " amounts for ", n, " substances");
  for (const double amount : options.amounts) require_between("an amount", amount, 1e-15, 1e15);
  for (const std::string& name : options.nuisance) {
    require(std::ranges::count(names, name) > 0, "nuisance names '", name,
            "', but there is no such substance");
  }
  require_between("fluorescence", double(options.fluorescence.value_or(0)), 0, 10);
  const Index n_baselines = options.fluorescence ? *options.fluorescence + 1 : 0;

  std::vector<Index> order = index_range(n);
  const auto unwanted = std::ranges::stable_partition(
      order, [&](Index k) { return std::ranges::count(options.nuisance, names[k]) == 0; });
  Mixture mixture{.spectra = Matrix(n + n_baselines, spectra.cols()),
                  .n_wanted = n - std::ssize(unwanted)};
  require(mixture.n_wanted > 0, "nuisance leaves no substance to measure");
  for (const Index k : order) {
    std::ranges::copy(spectra.row(k), &mixture.spectra(std::ssize(mixture.names), 0));
    mixture.names.push_back(names[k]);
    mixture.amounts.push_back(options.amounts.empty() ? 1 : options.amounts[k]);
  }
  const double typical = as_vector(mixture.amounts).mean();
  fill_baselines(mixture.spectra.view().row_range(n, n + n_baselines),
                 as_eigen(spectra).sum() / double(n));
  mixture.names.resize(n + n_baselines, "the fluorescence");
  mixture.amounts.resize(n + n_baselines, typical / double(std::max<Index>(1, n_baselines)));
  return mixture;
}

MaskProblem problem_of(const Mixture& mixture, const Instrument& instrument) {
  const Index n = mixture.spectra.rows();
  Matrix typical = with_background(instrument, Matrix(1, mixture.spectra.cols()));
  Matrix light(n + 1, typical.cols());
  for (Index k = 0; k < n; ++k) {
    std::ranges::copy(mixture.spectra.row(k), &light(k, 0));
    as_vector(typical.row(0)) += mixture.amounts[k] * as_vector(mixture.spectra.row(k));
  }
  std::ranges::copy(typical, &light(n, 0));
  return variance_problem(std::move(light), mixture.n_wanted, instrument);
}

/// The wanted substances that the counts cannot separate from mixtures of the others, as a list.
std::string inseparable(const Mixture& mixture, const Matrix& counts) {
  const Matrix covariance = amount_covariance(counts);
  const auto means = as_eigen(counts).col(counts.cols() - 1).array() + least_count;
  std::string listed;
  for (Index k = 0; k < mixture.n_wanted; ++k) {
    const double alone = (as_eigen(counts).col(k).array().square() / means).sum();
    if (alone > 0 && std::abs(covariance(k, k)) * alone < 1e10) continue;
    listed += concat(listed.empty() ? "'" : ", '", mixture.names[k], "'");
  }
  return listed;
}

/// The counts, and then for each amount a reading that tells it to within its typical size. So the
/// variance stays finite without a mask that cannot be spared.
Matrix with_prior_readings(const Matrix& counts, const Mixture& mixture) {
  const Index n = mixture.spectra.rows();
  Matrix all(counts.rows() + n, counts.cols());
  std::ranges::copy(counts, all.begin());
  for (Index k = 0; k < n; ++k) {
    all(counts.rows() + k, k) = 1 / mixture.amounts[k];
    all(counts.rows() + k, n) = 1;
  }
  return all;
}

void store_variances(const Mixture& mixture, const Matrix& counts, Design& design) {
  SpectrumSummary& summary = design.summary.spectra;
  const Matrix covariance = amount_covariance(counts);
  for (Index k = 0; k < mixture.n_wanted; ++k)
    summary.variances.push_back(std::abs(covariance(k, k)));
  summary.variance = as_vector(summary.variances).sum();
  summary.amounts = mixture.amounts;
}

CountModel mixture_model(const Mixture& mixture, const Instrument& instrument,
                         const Measurements& masks) {
  CountModel model{instrument, counts_through(instrument, masks, mixture.spectra),
                   dark_counts(instrument, masks)};
  const Matrix background =
      counts_through(instrument, masks, with_background(instrument, Matrix(1, masks.n_columns)));
  as_vector(model.offsets) += as_vector(background.row(0));
  return model;
}

}  // namespace
}  // namespace spectra

Design design_spectrum_unmixer(const Examples& examples, const SpectrumUnmixerOptions& options,
                               const Context& context) {
  using namespace spectra;
  Design design =
      begin_design("spectrum_unmixer", Record::of(options), Question::amounts, examples, context);
  const Instrument& instrument = options.design.instrument;
  const Index n_bins = examples.rows.cols();
  require(options.design.method != SpectrumMethod::gradient,
          "method is 'gradient', which tells classes apart; unmixing takes 'auto' or 'random'");
  const std::optional<Measurements> plain = plain_masks(options.design, n_bins, context);
  const Mixture mixture = mixture_of(examples, options);
  const MaskProblem problem = problem_of(mixture, instrument);
  const std::string alike =
      inseparable(mixture, problem_counts(problem, instrument, {.n_columns = n_bins}));
  require(alike.empty(), "no masks can measure ", alike,
          ": each is blank or a mixture of the other spectra; leave one out");
  // The second detector's readings all tell the same: the light in the whole spectrum.
  const Index n_components = mixture.spectra.rows();
  const Index least_masks = n_components + 1 - n_detectors(instrument);
  const Index n_masks = plain ? plain->count() : *options.design.n_masks;
  require(n_masks >= least_masks, "n_masks is ", n_masks, ", but ", n_components,
          " unknown amounts need at least ", least_masks, " masks");

  design.measurements = plain ? *plain : search_masks(problem, instrument, n_masks, context);
  const Matrix counts = problem_counts(problem, instrument, design.measurements);
  if (const std::string unseen = inseparable(mixture, counts); !unseen.empty()) {
    design.warnings.push_back(concat("these masks cannot tell the amounts of ", unseen));
  }
  store_variances(mixture, counts, design);
  if (design.measurements.kind == Measurements::Kind::masks) {
    design.summary.gains =
        mask_gains(problem.loss, with_prior_readings(counts, mixture), instrument, n_masks);
  }
  design.output_names.assign(mixture.names.begin(), mixture.names.begin() + mixture.n_wanted);
  design.decoder = std::make_shared<AmountsDecoder>(
      mixture_model(mixture, instrument, design.measurements), mixture.n_wanted);
  return design;
}

}  // namespace fewsense
