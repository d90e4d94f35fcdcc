#include "spectra/calibration.hpp"

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/require.hpp"
#include "spectra/amounts.hpp"
#include "spectra/response.hpp"
#include "spectra/simulator.hpp"
#include "spectra/validation.hpp"

namespace fewsense::spectra {
namespace {

/// Unknown brightness or amounts, and the response, are fitted in turn this many times.
constexpr int n_rounds = 3;

Matrix photons_of(const CountDecoder& decoder, const Examples& standards) {
  Matrix counts = read_all(standards.rows);
  std::vector<double> readings(counts.cols());
  for (Index row = 0; row < counts.rows(); ++row) {
    std::ranges::copy(counts.row(row), readings.begin());
    decoder.find_photons(readings, counts.row(row));
  }
  return counts;
}

/// Over the readings that are not dead: a sample's counts, and those expected of it.
std::pair<double, double> live_sums(std::span<const double> counts,
                                    std::span<const double> expected) {
  const auto live = as_vector(counts).array() >= 0;
  return {live.select(as_vector(counts).array(), 0).sum(),
          live.select(as_vector(expected).array(), 0).sum()};
}

/// Sets each standard's amount of its class to its brightness. A class's own level is the mean of
/// those, as far as that is surer than its prediction.
void fit_brightness(const Response& response, std::span<const int> labels, double shape,
                    Standards& standards) {
  const Index n_classes = response.counts.rows();
  Eigen::ArrayXd sums = Eigen::ArrayXd::Zero(n_classes);
  Eigen::ArrayXd sizes = sums;
  for (Index row = 0; row < std::ssize(labels); ++row) {
    const auto [seen, light] =
        live_sums(standards.counts.row(row), response.counts.row(labels[row]));
    const double dark = live_sums(standards.counts.row(row), response.offsets).second;
    const double brightness = (std::max(0.0, seen - dark) + 1) / (light + 1);
    sums[labels[row]] += standards.amounts(row, labels[row]) = brightness;
    sizes[labels[row]] += 1;
  }
  const double mean = sums.sum() / sizes.sum();
  const double prior_size = 1 / (shape * std::pow(settings.calibration.own_error, 2));
  as_eigen(standards.amounts).array().rowwise() /=
      ((sums + prior_size * mean) / (sizes + prior_size)).transpose();
}

/// How the standards scatter about their expected counts, beyond photon noise and brightness.
Scatter scatter_of(const Matrix& counts, const Matrix& expected, Index n_free) {
  Matrix residuals(counts.rows(), counts.cols());
  for (Index row = 0; row < counts.rows(); ++row) {
    const auto [seen, planned] = live_sums(counts.row(row), expected.row(row));
    for (Index i = 0; i < counts.cols(); ++i) {
      const double mean = std::max(0.0, expected(row, i)) * seen / (planned + least_count);
      if (counts(row, i) >= 0) residuals(row, i) = (counts(row, i) - mean) / std::sqrt(mean + 1);
    }
  }
  return leading_scatter(residuals, n_free, settings.replicates.n_class_directions, 1);
}

/// The spread of the standards' whole counts about those expected, beyond photon noise.
double brightness_spread(const Matrix& counts, const Matrix& expected, Index n_free) {
  double excess = 0;
  double squares = least_count;
  for (Index row = 0; row < counts.rows(); ++row) {
    const auto [seen, planned] = live_sums(counts.row(row), expected.row(row));
    excess += std::pow(seen - planned, 2) * double(counts.rows()) / double(n_free) - planned;
    squares += planned * planned;
  }
  return std::sqrt(std::clamp(excess / squares, 0.0, 4.0));
}

/// Gives each standard the likeliest amounts of the components that are not wanted.
void fit_nuisances(Index n_wanted, const Response& response, Standards& standards) {
  const Index n_others = response.counts.rows() - n_wanted;
  if (n_others == 0) return;
  const AmountsDecoder decoder({CountModel{.instrument = with_defaults({.exposure = 1}, false),
                                           .counts = response.counts,
                                           .offsets = response.offsets},
                                response.counts.rows()});
  std::vector<double> amounts(response.counts.rows());
  std::vector<double> workspace(decoder.workspace_size());
  for (Index row = 0; row < standards.counts.rows(); ++row) {
    decoder.decode_one(standards.counts.row(row), amounts, {}, workspace);
    std::copy_n(amounts.begin() + n_wanted, n_others, &standards.amounts(row, n_wanted));
  }
}

}  // namespace

ClassModel calibrated_classes(const PosteriorDecoder& decoder, const Examples& given,
                              References references) {
  ClassModel model = decoder.class_model();
  const Index n_classes = model.n_classes;
  Standards standards{photons_of(decoder, given), Matrix(given.rows.rows(), n_classes)};
  for (Index row = 0; row < given.rows.rows(); ++row) standards.amounts(row, given.labels[row]) = 1;
  CountModel planned = model;
  planned.counts = class_means({model.counts, model.labels}, n_classes);
  Response response{planned.counts, planned.offsets};
  for (int round = 0; round < n_rounds; ++round) {
    fit_brightness(response, given.labels, finite_brightness_shape(model.instrument), standards);
    response = fit_response(planned, standards, n_classes, false);
  }
  as_eigen(response.counts) = as_eigen(response.counts).cwiseMax(0);

  const Index n_free = given.rows.rows() - std::ssize(rows_of_present_classes(given.labels));
  const bool shows_scatter =
      references == References::replaceable && n_free >= settings.calibration.least_repeats;
  settle_effects(response, n_classes, !shows_scatter, model);
  for (Index row = 0; row < model.strangers.rows(); ++row) {
    as_vector(model.strangers.row(row)).array() *= as_vector(response.gains).array();
  }
  if (shows_scatter) {
    model.counts = response.counts;
    model.labels.resize(n_classes);
    std::iota(model.labels.begin(), model.labels.end(), 0);
    add_scatter(scatter_of(standards.counts, response.predict(standards.amounts), n_free),
                response.counts, model);
    return model;
  }
  for (Index row = 0; row < model.counts.rows(); ++row) {
    const int label = model.labels[row];
    auto counts = as_vector(model.counts.row(row));
    counts = (as_vector(response.counts.row(label)) +
              as_vector(response.gains).cwiseProduct(counts - as_vector(planned.counts.row(label))))
                 .cwiseMax(0);
  }
  return model;
}

Design recalibrate_classifier(const Design& planned, const Examples& standards,
                              const Context& context) {
  Design design = planned;
  const auto& decoder = decoder_as<PosteriorDecoder>(design, "a spectrum classifier");
  ClassModel model = calibrated_classes(decoder, standards);
  design.summary.spectra.folds = {};
  design.summary.spectra.held_out.assign(model.n_classes, 0);
  finish_classifier(std::move(model), context, design);
  return design;
}

Design recalibrate_unmixer(const Design& planned, const Examples& given, const Context& context) {
  Design design = planned;
  const auto& decoder = decoder_as<AmountsDecoder>(design, "a spectrum unmixer");
  AmountModel model = decoder.amount_model();
  const Index n = model.counts.rows();
  const Index n_rows = given.rows.rows();
  check_values(given.targets, {.non_negative = true}, "the table of amounts", context,
               design.output_names);
  Standards standards{photons_of(decoder, given), Matrix(n_rows, n)};
  as_eigen(standards.amounts).leftCols(model.n_wanted) = as_eigen(given.targets);
  Response response{model.counts, model.offsets};
  for (int round = 0; round < (n > model.n_wanted ? n_rounds : 1); ++round) {
    fit_nuisances(model.n_wanted, response, standards);
    response = fit_response(model, standards, model.n_wanted, true);
  }

  const Index n_free = n_rows - model.n_wanted - 1;
  const bool shows_scatter = n_free >= settings.calibration.least_repeats;
  settle_effects(response, n + 1, !shows_scatter, model);
  model.counts = response.counts;
  model.offsets = response.offsets;
  if (shows_scatter) {
    const Matrix expected = response.predict(standards.amounts);
    // As effects on the offsets, of the size that the standards' mean counts give them.
    Matrix levels(n + 1, expected.cols());
    as_eigen(levels).bottomRows(1) = as_eigen(expected).colwise().mean().cwiseMax(0);
    add_scatter(scatter_of(standards.counts, expected, n_free), levels, model);
    model.extra_deviations.clear();
    const double spread = brightness_spread(standards.counts, expected, n_free);
    if (spread > model.instrument.brightness_cv.value_or(0))
      model.instrument.brightness_cv = spread;
  }
  const auto calibrated = std::make_shared<AmountsDecoder>(model);
  design.decoder = calibrated;
  SpectrumSummary& summary = design.summary.spectra;
  require(std::ssize(summary.amounts) == n, "the design does not hold its typical amounts");
  summary.variances = calibrated->variances_at(summary.amounts);
  summary.variance = as_vector(summary.variances).sum();
  summary.held_out.clear();
  return design;
}

}  // namespace fewsense::spectra
