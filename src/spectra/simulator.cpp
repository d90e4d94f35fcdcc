#include "spectra/simulator.hpp"

#include <utility>

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "spectra/amounts.hpp"

namespace fewsense {
namespace spectra {
namespace {

template <class Kind>
const Kind& decoder_as(const Design& design, std::string_view wanted) {
  const auto* const decoder = dynamic_cast<const Kind*>(design.decoder.get());
  require(decoder != nullptr, "this needs ", wanted, ", but the design is a ", design.recipe.task);
  return *decoder;
}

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

/// The mean counts of the samples, or of the design's references if there are none.
Labelled sample_counts(const Design& design, const PosteriorDecoder& decoder,
                       const Examples& samples, const Context& context) {
  if (samples.rows.rows() == 0) return decoder.references();
  check_shapes(samples);
  require(!samples.labels.empty(), "an error rate needs a label for each spectrum");
  require_between("a label", std::ranges::max(samples.labels), 0, double(decoder.n_outputs() - 1));
  return {light_counts(decoder.model().instrument, design.measurements, samples.rows, context),
          samples.labels};
}

double error_at_scale(const PosteriorDecoder& decoder, Labelled samples, double scale,
                      Index n_trials, const Context& context) {
  CountModel model = decoder.model();
  as_eigen(model.counts) *= scale;
  as_vector(model.offsets) *= scale;
  as_eigen(samples.rows) *= scale;
  const PosteriorDecoder scaled(std::move(model), decoder.labels(), decoder.n_outputs());
  return simulate_confusion(scaled, samples, n_trials, context).error_rate();
}

}  // namespace

void Confusion::add(const Confusion& other) {
  as_eigen(named) += as_eigen(other.named);
  as_eigen(belief) += as_eigen(other.belief);
  as_vector(n_trials) += as_vector(other.n_trials);
}

double Confusion::error_rate() const {
  double sum = 0;
  double n_classes = 0;
  for (Index label = 0; label < named.rows(); ++label) {
    if (n_trials[label] == 0) continue;
    sum += 1 - named(label, label) / n_trials[label];
    ++n_classes;
  }
  return sum / n_classes;
}

Confusion simulate_confusion(const PosteriorDecoder& decoder, const Labelled& samples,
                             Index n_trials, const Context& context) {
  const Index n_classes = decoder.n_outputs();
  const auto members = rows_by_class(samples.labels);
  const double affordable = std::max(2e3, 4e3 * double(n_trials) / decoder.cost());
  const Index each = block_count(Index(std::min(double(n_trials), affordable)), n_classes);
  const Index blocks_each = std::max<Index>(1, 16 / n_classes);
  const Index n_blocks = blocks_each * std::ssize(members);
  Matrix named(n_blocks, n_classes);
  Matrix belief(n_blocks, n_classes);
  const Stream stream(context.seed, "spectral trials");
  parallel_for(context, n_blocks, [&](Index block) {
    const std::vector<Index>& rows = members[block / blocks_each];
    if (rows.empty()) return;
    std::vector<double> counts(decoder.n_readings());
    std::vector<double> probabilities(n_classes);
    std::vector<double> workspace(decoder.workspace_size());
    std::vector<double> n_named(n_classes);
    std::vector<double> believed(n_classes);
    for (Index trial = block % blocks_each; trial < each; trial += blocks_each) {
      Random random(stream.at(block / blocks_each).at(trial));
      draw_counts(samples.rows.row(rows[random.below(std::ssize(rows))]), decoder.model().offsets,
                  decoder.simulated_shape(), random, counts);
      if (!decoder.decode_one(counts, probabilities, {}, workspace)) continue;
      ++n_named[argmax(probabilities)];
      as_vector(believed) += as_vector(probabilities);
    }
    std::ranges::copy(n_named, &named(block, 0));
    std::ranges::copy(believed, &belief(block, 0));
  });
  Confusion confusion{Matrix(n_classes, n_classes), Matrix(n_classes, n_classes),
                      std::vector<double>(n_classes)};
  for (Index block = 0; block < n_blocks; ++block) {
    const Index label = block / blocks_each;
    as_vector(confusion.named.row(label)) += as_vector(named.row(block));
    as_vector(confusion.belief.row(label)) += as_vector(belief.row(block));
    confusion.n_trials[label] = members[label].empty() ? 0 : double(each);
  }
  return confusion;
}

Trials simulate_classes(const Design& design, Index n_trials, const Context& context) {
  const auto& decoder = decoder_as<PosteriorDecoder>(design, "a spectrum classifier");
  auto members = rows_by_class(decoder.labels());
  std::erase_if(members, [](const auto& rows) { return rows.empty(); });
  Trials trials{Matrix(n_trials, decoder.n_readings()), std::vector<int>(n_trials)};
  const Stream stream(context.seed, "simulated classes");
  parallel_blocks(context, n_trials, 1024, [&](Index begin, Index end) {
    for (Index trial = begin; trial < end; ++trial) {
      Random random(stream.at(trial));
      const std::vector<Index>& rows = members[trial % members.size()];
      const Index row = rows[random.below(std::ssize(rows))];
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
  const auto typical = design.details.find("amounts");
  require(typical != design.details.end() && typical->second.size() == counts.rows(),
          "the design does not hold its typical amounts");
  for (const double amount : typical->second) require_between("a typical amount", amount, 0, 1e30);
  Trials trials{.readings = Matrix(n_trials, counts.cols()),
                .targets = Matrix(n_trials, decoder.n_outputs())};
  const Stream stream(context.seed, "simulated mixtures");
  parallel_blocks(context, n_trials, 1024, [&](Index begin, Index end) {
    std::vector<double> light(counts.cols());
    for (Index trial = begin; trial < end; ++trial) {
      Random random(stream.at(trial));
      std::ranges::fill(light, 0);
      for (Index k = 0; k < counts.rows(); ++k) {
        const double amount = 2 * random.uniform() * typical->second.data()[k];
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

double expected_error(const Design& design, const Examples& samples, std::optional<double> total,
                      const Context& context) {
  using namespace spectra;
  const auto& decoder = decoder_as<PosteriorDecoder>(design, "a spectrum classifier");
  const double planned = total_of(decoder.model().instrument);
  require_between("photons or exposure", total.value_or(planned), 1e-15, 1e15);
  return error_at_scale(decoder, sample_counts(design, decoder, samples, context),
                        total.value_or(planned) / planned, 200'000, context);
}

double total_for_error(const Design& design, double error_rate, const Examples& samples,
                       const Context& context) {
  using namespace spectra;
  const auto& decoder = decoder_as<PosteriorDecoder>(design, "a spectrum classifier");
  require_between("error_rate", error_rate, 1e-4, 0.9 * (1 - 1 / double(decoder.n_outputs())));
  const Labelled counts = sample_counts(design, decoder, samples, context);
  const auto n_trials = Index(std::clamp(1500 / error_rate, 1e5, 2e6));
  const auto error_at = [&](double scale, Index n) {
    return error_at_scale(decoder, counts, scale, n, context);
  };

  // Between a thousandth of a count and a thousand million, by bisection on few trials.
  const double mean_total = as_eigen(counts.rows).sum() / double(counts.rows.rows()) + least_count;
  const double most = 1e9 / mean_total;
  double low = 1e-3 / mean_total;
  double high = 1 / mean_total;
  double error = error_at(high, n_trials / 16);
  while (error > error_rate) {
    require(high < most, "no exposure brings the error to ", error_rate,
            " with these masks; it stays at ", error);
    low = std::exchange(high, 8 * high);
    error = error_at(high, n_trials / 16);
  }
  while (high > 1.1 * low) {
    const double middle = std::sqrt(low * high);
    (error_at(middle, n_trials / 16) > error_rate ? low : high) = middle;
  }
  // Then along the power law through two neighbours, on many.
  constexpr double step = 1.2;
  const double below = std::log(error_at(high / step, n_trials) / error_rate + 1e-9);
  const double above = std::log(error_at(high * step, n_trials) / error_rate + 1e-9);
  const double position = below > above ? (below + above) / (below - above) : 0;
  return total_of(decoder.model().instrument) * high *
         std::pow(step, std::clamp(position, -2.0, 2.0));
}

}  // namespace fewsense
