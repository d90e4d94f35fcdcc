#include "spectra/class_model.hpp"

#include "core/eigen.hpp"
#include "core/require.hpp"
#include "spectra/strangers.hpp"

namespace fewsense::spectra {
namespace {

Instrument checked_with_defaults(const Instrument& instrument, Index n_bins) {
  check_instrument(instrument, n_bins);
  return with_defaults(instrument, true);
}

/// The square roots of mean counts, kept from zero so that residuals can be divided by them.
Eigen::ArrayXd noise_of(std::span<const double> means) {
  return (as_vector(means).array() + 1e-3 * as_vector(means).mean() + least_count).sqrt();
}

}  // namespace

Library::Library(const Examples& examples, const SpectrumOptions& options, std::uint64_t seed)
    : instrument_(checked_with_defaults(options.instrument, examples.rows.cols())),
      drift_(instrument_, examples.rows.cols()),
      closed_set_(options.closed_set),
      seed_(seed),
      spectra_{scaled_spectra(instrument_, examples.rows), examples.labels},
      means_(class_means(spectra_, std::ssize(class_names(examples)))) {}

Matrix Library::light_of(Matrix spectra) const {
  return with_background(instrument_, drift_.with_baseline(std::move(spectra)));
}

Labelled Library::light_of_copies(const Labelled& spectra) const {
  const Index room = settings.search.n_references;
  Labelled copies = drift_.copies(spectra, 4 * n_classes() <= room ? 4
                                           : n_classes() <= room   ? 2
                                                                   : 1);
  copies.rows = with_background(instrument_, std::move(copies.rows));
  return copies;
}

Labelled Library::design_references(std::span<const Index> rows) const {
  const Index each = std::max<Index>(1, settings.search.n_references / n_classes());
  return light_of_copies(summarise_replicates(take_rows(spectra_, rows), each));
}

Labelled Library::drifted_light(std::span<const Index> rows) const {
  return light_of_copies(take_rows(spectra_, rows));
}

Matrix Library::mean_light(std::span<const Index> rows) const {
  return light_of(summarise_replicates(take_rows(spectra_, rows), 1).rows);
}

Matrix Library::strangers(Index count, std::string_view purpose) const {
  if (closed_set_) return Matrix(0, means_.cols());
  return light_of(make_strangers(means_, count, Stream(seed_, purpose)));
}

ClassModel Library::counts_of(const Measurements& masks) const {
  ClassModel model{empty_model(instrument_, masks), spectra_.labels, n_classes()};
  model.counts = counts_through(instrument_, masks, light_of(spectra_.rows));
  append_effects(model, n_classes(), drift_.count_changes(instrument_, masks, means_));
  model.spreads = drift_.spreads(instrument_, masks, means_);
  const Matrix others = strangers(settings.strangers.n_in_decoder, "strangers to decode");
  if (!others.empty()) model.strangers = counts_through(instrument_, masks, others);
  return model;
}

Matrix class_residuals(const Labelled& counts, const Labelled& means,
                       const Instrument& instrument) {
  Matrix residuals(counts.rows.rows(), counts.rows.cols());
  Eigen::ArrayXd residual;
  for (Index row = 0; row < residuals.rows(); ++row) {
    const auto own = as_vector(counts.rows.row(row)).array();
    double least = HUGE_VAL;
    for (Index k = 0; k < means.rows.rows(); ++k) {
      if (means.labels[k] != counts.labels[row]) continue;
      const auto mean = as_vector(means.rows.row(k)).array();
      const double scale = instrument.brightness_cv || own.sum() == 0 ? 1 : mean.sum() / own.sum();
      residual = (scale * own - mean) / noise_of(means.rows.row(k));
      if (residual.square().sum() >= least) continue;
      least = residual.square().sum();
      as_vector(residuals.row(row)) = residual;
    }
  }
  return residuals;
}

Scatter replicate_scatter(const Labelled& counts, const Instrument& instrument) {
  const Labelled means = summarise_replicates(counts, 1);
  const auto& replicates = settings.replicates;
  const Index n_free = counts.rows.rows() - means.rows.rows();
  Scatter scatter = leading_scatter(class_residuals(counts, means, instrument), n_free,
                                    replicates.n_class_directions);
  scatter.shrink(replicates.shrinkage / (replicates.shrinkage + double(n_free)));
  return scatter;
}

void add_scatter(const Scatter& scatter, const Matrix& means, CountModel& model) {
  const Index n_directions = scatter.directions.rows();
  Matrix effects(means.rows() * n_directions, means.cols());
  for (Index k = 0; k < means.rows(); ++k) {
    as_eigen(effects).middleRows(k * n_directions, n_directions) =
        as_eigen(scatter.directions).array().rowwise() * noise_of(means.row(k)).transpose();
  }
  append_effects(model, means.rows(), effects);
  const auto n_lit = double((as_eigen(means).rowwise().sum().array() > 0).count());
  const double level = as_eigen(means).sum() / std::max(1.0, n_lit * double(means.cols()));
  const double relative = std::sqrt(scatter.remainder / (level + least_count));
  add_spread(model, relative);
}

ClassModel pool_replicates(ClassModel model, double bandwidth) {
  const Labelled replicates{std::move(model.counts), std::move(model.labels)};
  Labelled clusters = cluster_replicates(replicates);
  Scatter scatter = replicate_scatter(replicates, model.instrument);
  scatter.inflate(bandwidth);
  add_scatter(scatter, class_means(replicates, model.n_classes), model);
  model.counts = std::move(clusters.rows);
  model.labels = std::move(clusters.labels);
  return model;
}

}  // namespace fewsense::spectra
