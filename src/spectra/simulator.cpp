#include "spectra/simulator.hpp"

#include <utility>

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "spectra/amounts.hpp"
#include "spectra/drift.hpp"
#include "spectra/posterior.hpp"

namespace fewsense {
namespace spectra {
namespace {

void draw_poisson(std::span<double> counts, Random& random) {
  if (as_vector(counts).sum() > 0.5 * double(counts.size())) {
    for (double& count : counts) count = random.poisson(count);
    return;
  }
  // Most bins of a spectrometer stay empty, so it is quicker to draw the gaps between photons.
  double gap = -std::log(random.uniform());
  for (double& count : counts) {
    gap -= std::exchange(count, 0);
    while (gap < 0) {
      ++count;
      gap -= std::log(random.uniform());
    }
  }
}

}  // namespace

void draw_counts(const CountModel& model, std::span<const double> offsets,
                 const Variation& variation, Random& random, std::span<double> counts) {
  const double brightness = draw_brightness(variation.brightness_shape, random);
  for (Index effect = 0; effect < variation.effects.rows; ++effect) {
    as_vector(counts) += random.normal() * as_vector(variation.effects.row(effect));
  }
  const Detector detector(model.instrument);
  for (Index i = 0; i < std::ssize(counts); ++i) {
    double& mean = counts[i] = std::max(0.0, brightness * counts[i] + offsets[i]);
    // Beside the Poisson noise of a mean this small, the spread is nothing.
    const double spread = variation.spreads.empty() ? 0 : variation.spreads[i];
    if (spread * spread * mean > 1e-3) {
      // Log-normal, since a normal factor that is cut off at 0 would add light on average.
      const double log_variance = std::log1p(spread * spread);
      mean *= std::exp(std::sqrt(log_variance) * random.normal() - log_variance / 2);
    }
    if (!detector.is_perfect() && !model.exposures.empty()) {
      mean = detector.counted(mean, model.exposures[i]);
    }
  }
  draw_poisson(counts, random);
}

MixtureSampler::MixtureSampler(const CountModel& model, double brightness_shape)
    : model_(model),
      brightness_shape_(brightness_shape),
      effects_(model.n_effects, model.counts.cols()) {}

void MixtureSampler::draw(std::span<const double> amounts, Random& random,
                          std::span<double> counts) {
  const Index n = model_.counts.rows();
  if (model_.n_effects > 0) as_eigen(effects_) = as_eigen(model_.effects_of(n));
  for (Index k = 0; k < n; ++k) {
    as_vector(counts) += amounts[k] * as_vector(model_.counts.row(k));
    if (model_.n_effects > 0) as_eigen(effects_) += amounts[k] * as_eigen(model_.effects_of(k));
  }
  draw_counts(model_, model_.offsets, {effects_, model_.spreads, brightness_shape_}, random,
              counts);
}

Matrix scaled_rows(const Instrument& instrument, const Design& design, const Data& rows,
                   Index first_row_number) {
  require(rows.cols() == design.measurements.n_columns, "the spectra have ", rows.cols(),
          " bins, but the design was made for ", design.measurements.n_columns);
  return scaled_spectra(instrument, rows, first_row_number);
}

Trials simulate_classes(const Design& design, Index n_trials, const Context& context) {
  const auto& decoder = decoder_as<PosteriorDecoder>(design, "a spectrum classifier");
  const ClassModel model = decoder.class_model();
  const ClassSampler sampler(model.labels);
  Trials trials{Matrix(n_trials, decoder.n_readings()), std::vector<int>(n_trials)};
  const Stream stream(context.seed, "simulated classes");
  parallel_blocks(context, n_trials, 1024, [&](Index begin, Index end) {
    for (Index trial = begin; trial < end; ++trial) {
      Random random(stream.at(trial));
      const Index row = sampler.row(trial, random);
      const int label = trials.labels[trial] = model.labels[row];
      std::ranges::copy(model.counts.row(row), &trials.readings(trial, 0));
      draw_counts(model, model.offsets,
                  {model.effects_of(label), model.spreads, decoder.simulated_shape()}, random,
                  trials.readings.row(trial));
    }
  });
  return trials;
}

Trials simulate_mixtures(const Design& design, Index n_trials, const Context& context) {
  const auto& decoder = decoder_as<AmountsDecoder>(design, "a spectrum unmixer");
  const std::vector<double>& typical = design.summary.spectra.amounts;
  require(std::ssize(typical) == decoder.model().counts.rows(),
          "the design does not hold its typical amounts");
  for (const double amount : typical) require_between("a typical amount", amount, 0, 1e30);
  Trials trials{.readings = Matrix(n_trials, decoder.n_readings()),
                .targets = Matrix(n_trials, decoder.n_outputs())};
  const Stream stream(context.seed, "simulated mixtures");
  parallel_blocks(context, n_trials, 1024, [&](Index begin, Index end) {
    MixtureSampler sampler(decoder.model(), decoder.simulated_shape());
    std::vector<double> amounts(typical.size());
    for (Index trial = begin; trial < end; ++trial) {
      Random random(stream.at(trial));
      for (std::size_t k = 0; k < amounts.size(); ++k) {
        amounts[k] = 2 * random.uniform() * typical[k];
      }
      std::copy_n(amounts.begin(), decoder.n_outputs(), &trials.targets(trial, 0));
      sampler.draw(amounts, random, trials.readings.row(trial));
    }
  });
  return trials;
}

}  // namespace spectra

Matrix simulate_readings(const Design& design, const Data& rows, const Context& context) {
  using namespace spectra;
  const auto& decoder = decoder_as<CountDecoder>(design, "a spectral design");
  const CountModel& model = decoder.model();
  const Measurements& masks = design.measurements;
  Matrix counts = light_counts(model.instrument, masks, rows, context);
  const std::vector<double> dark = dark_counts(model.instrument, masks);
  const Drift drift(model.instrument, masks.n_columns, model.drift_scale);
  const std::vector<Index> numbers = index_range(rows.rows());
  const Stream stream(context.seed, "simulated readings");
  parallel_blocks(context, counts.rows(), 256, [&](Index begin, Index end) {
    Matrix effects;
    std::vector<double> spreads;
    if (drift.n_effects() > 0) {
      const Data block = rows.select_rows(std::span(numbers).subspan(begin, end - begin));
      const Matrix spectra = scaled_rows(model.instrument, design, block, begin);
      effects = drift.count_changes(model.instrument, masks, spectra);
      // A few of them show what the edges misplace.
      const Matrix few(spectra.view().row_range(0, std::min<Index>(16, end - begin)));
      spreads = drift.spreads(model.instrument, masks, few);
      const Matrix light = with_background(model.instrument, drift.with_baseline(spectra));
      std::ranges::copy(counts_through(model.instrument, masks, light), &counts(begin, 0));
    }
    for (Index row = begin; row < end; ++row) {
      Random random(stream.at(row));
      const Index first = (row - begin) * drift.n_effects();
      draw_counts(model, dark,
                  {effects.view().row_range(first, first + drift.n_effects()), spreads,
                   decoder.simulated_shape()},
                  random, counts.row(row));
    }
  });
  return counts;
}

}  // namespace fewsense
