#include "spectra/simulator.hpp"

#include <utility>

#include "core/eigen.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "spectra/amounts.hpp"
#include "spectra/posterior.hpp"

namespace fewsense {
namespace spectra {

void draw_counts(std::span<const double> light, std::span<const double> dark, double shape,
                 Random& random, std::span<double> counts) {
  const double brightness = draw_brightness(shape, random);
  const Index n = std::ssize(counts);
  as_vector(counts) = brightness * as_vector(light) + as_vector(dark);
  if (as_vector(counts).sum() > 0.5 * double(n)) {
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

Trials simulate_classes(const Design& design, Index n_trials, const Context& context) {
  const auto& decoder = decoder_as<PosteriorDecoder>(design, "a spectrum classifier");
  const ClassSampler sampler(decoder.labels());
  Trials trials{Matrix(n_trials, decoder.n_readings()), std::vector<int>(n_trials)};
  const Stream stream(context.seed, "simulated classes");
  parallel_blocks(context, n_trials, 1024, [&](Index begin, Index end) {
    for (Index trial = begin; trial < end; ++trial) {
      Random random(stream.at(trial));
      const Index row = sampler.row(trial, random);
      trials.labels[trial] = decoder.labels()[row];
      draw_counts(decoder.model().counts.row(row), decoder.model().offsets,
                  decoder.simulated_shape(), random, trials.readings.row(trial));
    }
  });
  return trials;
}

Trials simulate_mixtures(const Design& design, Index n_trials, const Context& context) {
  const auto& decoder = decoder_as<AmountsDecoder>(design, "a spectrum unmixer");
  const Matrix& counts = decoder.model().counts;
  const std::vector<double>& typical = design.summary.spectra.amounts;
  require(std::ssize(typical) == counts.rows(), "the design does not hold its typical amounts");
  for (const double amount : typical) require_between("a typical amount", amount, 0, 1e30);
  Trials trials{.readings = Matrix(n_trials, counts.cols()),
                .targets = Matrix(n_trials, decoder.n_outputs())};
  const Stream stream(context.seed, "simulated mixtures");
  parallel_blocks(context, n_trials, 1024, [&](Index begin, Index end) {
    std::vector<double> light(counts.cols());
    for (Index trial = begin; trial < end; ++trial) {
      Random random(stream.at(trial));
      std::ranges::fill(light, 0);
      for (Index k = 0; k < counts.rows(); ++k) {
        const double amount = 2 * random.uniform() * typical[k];
        as_vector(light) += amount * as_vector(counts.row(k));
        if (k < decoder.n_outputs()) trials.targets(trial, k) = amount;
      }
      draw_counts(light, decoder.model().offsets, decoder.simulated_shape(), random,
                  trials.readings.row(trial));
    }
  });
  return trials;
}

}  // namespace spectra

Matrix simulate_readings(const Design& design, const Data& rows, const Context& context) {
  const auto& decoder = spectra::decoder_as<spectra::CountDecoder>(design, "a spectral design");
  Matrix counts =
      spectra::light_counts(decoder.model().instrument, design.measurements, rows, context);
  const auto dark = spectra::dark_counts(decoder.model().instrument, design.measurements);
  const Stream stream(context.seed, "simulated readings");
  parallel_blocks(context, counts.rows(), 1024, [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) {
      Random random(stream.at(row));
      spectra::draw_counts(counts.row(row), dark, decoder.simulated_shape(), random,
                           counts.row(row));
    }
  });
  return counts;
}

}  // namespace fewsense
