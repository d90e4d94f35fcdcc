#include "spectra/mixture.hpp"

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "core/require.hpp"
#include "learning/sampling.hpp"
#include "spectra/amounts.hpp"
#include "spectra/drift.hpp"
#include "spectra/scatter.hpp"

namespace fewsense::spectra {
namespace {

/// The same instrument for spectra that keep their scale, where one of `light` gives its `photons`.
Instrument on_common_scale(Instrument instrument, const Data& rows) {
  if (!instrument.photons) return instrument;
  const double light = as_eigen(scaled_spectra({.exposure = 1}, rows)).rowwise().sum().mean();
  require_between("the spectra's mean sum", light, 1e-9, 1e14);
  instrument.exposure = *std::exchange(instrument.photons, std::nullopt) / light;
  as_vector(instrument.background) *= light;
  instrument.dark *= light;
  instrument.min_exposure /= light;
  instrument.dead_time = *instrument.dead_time / light;
  return instrument;
}

/// Each substance's mean spectrum, in the examples' order.
void average_references(Examples examples, Mixture& mixture) {
  if (examples.labels.empty()) {
    for (const Index row : index_range(examples.rows.rows())) examples.labels.push_back(int(row));
  }
  mixture.names = class_names(examples);
  const Index n = std::ssize(mixture.names);
  require_between("the number of substances", double(n), 1, max_components);
  const Labelled spectra{scaled_spectra(mixture.instrument, examples.rows), examples.labels};
  mixture.spectra = summarise_replicates(spectra, 1).rows;
  require(mixture.spectra.rows() == n, "there are ", n, " names for ", mixture.spectra.rows(),
          " substances");
  append_rows(mixture.spectra, Matrix(1, mixture.spectra.cols()));
  mixture.amounts.assign(n, 1);
}

/// Least squares gives each substance's spectrum, and an offset. Returns the leading ways in which
/// the mixtures differ from that, as effects on the offset.
Matrix regress_mixtures(const Examples& examples, Mixture& mixture) {
  const Matrix& targets = examples.targets;
  const Index n = targets.cols();
  require_between("the number of substances", double(n), 1, max_components);
  check_values(targets, {.non_negative = true}, "the table of amounts", {}, examples.output_names);
  require(targets.rows() >= n + 3, "there are ", targets.rows(), " mixtures, but ", n,
          " amounts need at least ", n + 3);
  mixture.names = examples.output_names;
  for (Index k = std::ssize(mixture.names); k < n; ++k) mixture.names.push_back(concat(k));

  Matrix amounts(targets.rows(), n + 1, 1);
  as_eigen(amounts).leftCols(n) = as_eigen(targets);
  Matrix gram(n + 1, n + 1);
  multiply(transpose(amounts), amounts, gram.view());
  const std::vector<double> squares(as_eigen(gram).diagonal().begin(),
                                    as_eigen(gram).diagonal().end());
  // Fractions that sum to 1 leave the offset open, and this settles it at 0.
  gram(n, n) += 0.01;
  const bool solved = cholesky(gram);
  for (Index k = 0; k < n; ++k) {
    const auto column = as_eigen(targets).col(k).array();
    mixture.amounts.push_back(column.mean());
    mixture.variations.push_back(std::sqrt((column - column.mean()).square().mean()));
    require(mixture.variations[k] > 1e-9 * mixture.amounts[k], "the amount of '", mixture.names[k],
            "' is the same in every mixture, so its spectrum cannot be found; leave it out");
  }
  for (Index k = 0; k < n; ++k) {
    require(solved && gram(k, k) * gram(k, k) > 1e-10 * squares[k],
            "some amounts follow from the others in every mixture, so their spectra cannot be "
            "told apart; leave one out, or add mixtures");
  }
  Matrix residuals = scaled_spectra(mixture.instrument, examples.rows);
  const Eigen::RowVectorXd means = as_eigen(residuals).colwise().mean();
  const Eigen::RowVectorXd noise = (means.array() + 1e-3 * means.mean() + 1e-300).sqrt();
  mixture.spectra = Matrix(n + 1, residuals.cols());
  multiply(transpose(amounts), residuals, mixture.spectra.view());
  solve_cholesky(gram, mixture.spectra);
  multiply(amounts, mixture.spectra, residuals.view(), -1, 1);
  as_eigen(residuals).array().rowwise() /= noise.array();
  // Half of the directions are left to show what fresh mixtures have beyond the rest.
  const Index n_free = targets.rows() - n - 1;
  Scatter scatter = leading_scatter(residuals, n_free,
                                    std::min(settings.replicates.n_mixture_directions, n_free / 2));
  as_eigen(scatter.directions).array().rowwise() *= noise.array();
  mixture.dispersion = scatter.remainder;
  return scatter.directions;
}

void put_wanted_first(std::span<const std::string> nuisance, Mixture& mixture) {
  for (const std::string& name : nuisance) {
    require(std::ranges::count(mixture.names, name) > 0, "nuisance names '", name,
            "', but there is no such substance");
  }
  const Mixture given = mixture;
  std::vector<Index> order = index_range(mixture.n_components());
  const auto unwanted = std::ranges::stable_partition(
      order, [&](Index k) { return std::ranges::count(nuisance, given.names[k]) == 0; });
  mixture.n_wanted = mixture.n_components() - std::ssize(unwanted);
  require(mixture.n_wanted > 0, "nuisance leaves no substance to measure");
  for (Index k = 0; k < std::ssize(order); ++k) {
    std::ranges::copy(given.spectra.row(order[k]), &mixture.spectra(k, 0));
    mixture.names[k] = given.names[order[k]];
    mixture.amounts[k] = given.amounts[order[k]];
    mixture.variations[k] = given.variations[order[k]];
  }
  mixture.sources = std::move(order);
}

/// Makes a baseline's coefficients unknown amounts. Without a level it is as bright as a substance.
void add_baselines(Index degree, std::optional<double> level, Mixture& mixture) {
  const Index n = mixture.n_components();
  const Eigen::VectorXd lights = as_eigen(mixture.spectra).topRows(n).cwiseAbs().rowwise().sum();
  const auto amounts = as_vector(mixture.amounts);
  const double typical =
      (level > 0 ? *level * lights.dot(amounts) / lights.mean() : amounts.mean()) /
      double(degree + 1);
  Matrix baselines = baseline_shapes(degree, mixture.spectra.cols());
  as_eigen(baselines) *= lights.mean();
  Matrix all(mixture.spectra.view().row_range(0, n));
  append_rows(all, baselines);
  append_rows(all, mixture.spectra.view().row_range(n, n + 1));
  mixture.spectra = std::move(all);
  mixture.names.resize(mixture.n_components(), "the fluorescence");
  mixture.amounts.resize(mixture.n_components(), typical);
  mixture.variations.resize(mixture.n_components(), 0);
}

/// The effects on the typical mixture, and on each component's departure from it.
Matrix typical_effects(const Mixture& mixture) {
  const Index n = mixture.n_components();
  const Index n_effects = mixture.n_effects();
  const auto effects_on = [&](Index k) {
    return as_eigen(mixture.effects).middleRows(k * n_effects, n_effects);
  };
  Matrix all(mixture.effects.rows(), mixture.spectra.cols());
  auto typical = as_eigen(all).topRows(n_effects);
  typical = effects_on(n);
  for (Index k = 0; k < n; ++k) {
    typical += mixture.amounts[k] * effects_on(k);
    as_eigen(all).middleRows((k + 1) * n_effects, n_effects) =
        mixture.variations[k] * effects_on(k);
  }
  std::vector<Index> rows = index_range(all.rows());
  std::erase_if(rows, [&](Index row) { return !as_vector(all.row(row)).any(); });
  all = fewsense::take_rows(all, rows);
  if (all.rows() <= settings.search.n_effects) return all;
  return leading_scatter(all, 1, settings.search.n_effects).directions;
}

}  // namespace

Mixture mixture_of(const Examples& examples, const SpectrumUnmixerOptions& options) {
  Instrument stated = options.design.instrument;
  if (options.fluorescence) stated.fluorescence = options.fluorescence;
  check_instrument(stated, examples.rows.cols());
  Mixture mixture{.instrument = with_defaults(stated, false)};
  if (stated.fluorescence) mixture.instrument.fluorescence_level = 0;
  const bool from_mixtures = !examples.targets.empty();
  if (from_mixtures || options.amount_unit == AmountUnit::references) {
    mixture.instrument = on_common_scale(mixture.instrument, examples.rows);
  }

  Matrix scatter;
  if (from_mixtures) {
    scatter = regress_mixtures(examples, mixture);
  } else {
    average_references(examples, mixture);
  }
  if (!options.amounts.empty()) {
    require(options.amounts.size() == mixture.amounts.size(), "there are ", options.amounts.size(),
            " amounts for ", mixture.amounts.size(), " substances");
    for (const double amount : options.amounts) require_between("an amount", amount, 1e-15, 1e15);
    mixture.amounts = options.amounts;
  }
  if (!from_mixtures) {
    mixture.variations = mixture.amounts;
    as_vector(mixture.variations) *= settings.search.amount_variation;
  }
  put_wanted_first(options.nuisance, mixture);
  if (stated.fluorescence) add_baselines(*stated.fluorescence, stated.fluorescence_level, mixture);

  const Drift drift(mixture.instrument, examples.rows.cols());
  const Index n = mixture.n_components();
  CountModel effects;
  append_effects(effects, n + 1, drift.changes(mixture.spectra));
  Matrix on_offset(n * scatter.rows(), scatter.cols());
  append_rows(on_offset, scatter);
  append_effects(effects, n + 1, on_offset);
  mixture.effects = std::move(effects.effects);
  if (mixture.instrument.shift > 0) mixture.tolerance = settings.samples.tolerance_beside_drift;
  mixture.spectra = drift.with_baseline(std::move(mixture.spectra));
  const Matrix background = with_background(mixture.instrument, Matrix(1, examples.rows.cols()));
  as_vector(mixture.spectra.row(n)) += as_vector(background.row(0));
  return mixture;
}

Matrix typical_light(const Mixture& mixture) {
  const Index n = mixture.n_components();
  Matrix typical(mixture.spectra.view().row_range(n, n + 1));
  for (Index k = 0; k < n; ++k) {
    as_vector(typical.row(0)) += mixture.amounts[k] * as_vector(mixture.spectra.row(k));
  }
  as_eigen(typical) = as_eigen(typical).cwiseMax(0);
  return typical;
}

std::vector<double> reading_spreads(const Mixture& mixture, const Measurements& masks) {
  Instrument instrument = mixture.instrument;
  instrument.background.clear();
  CountModel model = empty_model(instrument, masks);
  model.spreads =
      Drift(instrument, masks.n_columns).spreads(instrument, masks, typical_light(mixture));
  if (mixture.dispersion == 0) return model.spreads;
  const Matrix counts = counts_through(instrument, masks, typical_light(mixture));
  model.spreads.resize(counts.cols());
  for (Index i = 0; i < counts.cols(); ++i) {
    const double exposure = model.exposures.empty() ? total_of(instrument) : model.exposures[i];
    const double variance = mixture.dispersion * exposure / (counts(0, i) + least_count);
    model.spreads[i] = std::min(1.0, std::hypot(model.spreads[i], std::sqrt(variance)));
  }
  return model.spreads;
}

MixtureProblem plain_problem(const Mixture& mixture) {
  Matrix light(mixture.spectra.view().row_range(0, mixture.n_components()));
  append_rows(light, typical_light(mixture));
  const MixtureRows rows{.n_wanted = mixture.n_wanted, .n_components = mixture.n_components()};
  return {variance_problem(std::move(light), rows, mixture.instrument), rows};
}

MixtureProblem full_problem(const Mixture& mixture, const Matrix& contaminants) {
  const Drift drift(mixture.instrument, mixture.spectra.cols());
  const Matrix effects = mixture.effects.empty() ? Matrix() : typical_effects(mixture);
  const Matrix typical = typical_light(mixture);
  Matrix light(mixture.spectra.view().row_range(0, mixture.n_components()));
  for (const Matrix* const part : {&effects, &contaminants, &typical}) append_rows(light, *part);
  const MixtureRows rows{mixture.n_wanted,
                         mixture.n_components(),
                         effects.rows(),
                         contaminants.rows(),
                         drift.n_effects() > 0 ? settings.drift.spread : 0,
                         mixture.tolerance};
  MixtureProblem problem{variance_problem(std::move(light), rows, mixture.instrument), rows};
  problem.dispersion = mixture.dispersion;
  problem.edge_variances = drift.edge_variances(typical);
  return problem;
}

}  // namespace fewsense::spectra
