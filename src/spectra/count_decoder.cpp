#include "spectra/count_decoder.hpp"

#include "core/eigen.hpp"
#include "core/require.hpp"
#include "core/workspace.hpp"
#include "spectra/effects_kernel.hpp"

namespace fewsense::spectra {
namespace {

/// Whether a reading is above `plausible`, and far above most of the others too.
bool stands_out(std::span<const double> readings, Index reading, double plausible) {
  const double count = readings[reading];
  if (!(count > plausible)) return false;
  Index lead = 0;
  for (Index other = 0; other < std::ssize(readings); ++other) {
    if (other == reading || !(readings[other] >= 0)) continue;
    lead += count > settings.samples.impossible_factor * readings[other] ? 1 : -1;
  }
  constexpr double beyond_counting = 1e18;
  return lead > 0 || count > std::max(beyond_counting, 1e6 * plausible);
}

}  // namespace

CountModel empty_model(const Instrument& instrument, const Measurements& measurements) {
  return {.instrument = instrument,
          .offsets = dark_counts(instrument, measurements),
          .exposures = reading_exposures(instrument, measurements)};
}

void add_spread(CountModel& model, double spread) {
  if (spread == 0) return;
  model.spreads.resize(model.offsets.size());
  for (double& own : model.spreads) own = std::min(1.0, std::hypot(own, spread));
}

void append_effects(CountModel& model, Index n_owners, const Matrix& more) {
  const Index n_more = more.rows() / n_owners;
  if (n_more == 0) return;
  Matrix all(n_owners * (model.n_effects + n_more), more.cols());
  auto out = all.begin();
  for (Index owner = 0; owner < n_owners; ++owner) {
    const Index n_old = model.n_effects * more.cols();
    out = std::copy_n(model.effects.begin() + owner * n_old, n_old, out);
    out = std::copy_n(&more(owner * n_more, 0), n_more * more.cols(), out);
  }
  model.effects = std::move(all);
  model.n_effects += n_more;
}

CountDecoder::CountDecoder(CountModel model, Index n_owners)
    : model_(std::move(model)), detector_(model_.instrument), reachable_(model_.counts.cols()) {
  const Index width = model_.counts.cols();
  require(!model_.counts.empty() && std::ssize(model_.offsets) == width &&
              (model_.exposures.empty() || std::ssize(model_.exposures) == width) &&
              (model_.spreads.empty() || std::ssize(model_.spreads) == width),
          "the decoder's counts, offsets, exposures and spreads do not match");
  require_between("the number of effects", double(model_.n_effects), 0, max_effects);
  require(model_.effects.rows() == n_owners * model_.n_effects &&
              (model_.n_effects == 0 || model_.effects.cols() == width),
          "the decoder's effects do not match its counts");
  constexpr double most = 1e30;
  for (const double count : model_.counts) require_between("a mean count", count, -most, most);
  for (const double count : model_.offsets) require_between("a mean count", count, -most, most);
  for (const double count : model_.effects) require_between("an effect", count, -most, most);
  for (const double time : model_.exposures) require_between("an exposure", time, 1e-100, 1e100);
  require_between("the decoder's drift_scale", model_.drift_scale, 1e-3, 1);
  for (const double spread : model_.spreads) require_between("a spread", spread, 0, 10);
  require_between("the decoder's tolerance", model_.tolerance, 0, 10);
  reach(model_.counts);
  const double whole_count = as_eigen(model_.counts).cwiseAbs().colwise().maxCoeff().sum() +
                             as_vector(model_.offsets).cwiseAbs().sum();
  plausible_ = settings.samples.impossible_factor * (whole_count + 1);
}

void CountDecoder::reach(MatrixView<const double> counts) {
  for (Index i = 0; counts.rows > 0 && i < counts.cols; ++i) {
    if (as_eigen(counts).col(i).cwiseAbs().maxCoeff() > 0) reachable_[i] = 1;
  }
}

bool CountDecoder::is_poisson() const {
  return model_.n_effects == 0 && model_.spreads.empty() &&
         (detector_.is_perfect() || model_.exposures.empty());
}

double CountDecoder::photons(std::span<const double> readings, Index reading) const {
  const double count = readings[reading];
  if (count >= 0 && count <= plausible_ && detector_.is_perfect()) return count;
  return stands_out(readings, reading, plausible_) ? NAN
                                                   : detector_.photons(count, exposure(reading));
}

bool CountDecoder::find_photons(std::span<const double> readings, std::span<double> counts) const {
  bool any_impossible = false;
  for (Index i = 0; i < std::ssize(readings); ++i) {
    const double found = photons(readings, i);
    any_impossible |= std::isnan(found) && !std::isnan(readings[i]);
    counts[i] = reachable_[i] > 0 ? found : NAN;
  }
  return any_impossible;
}

bool CountDecoder::screen(std::span<double> readings, std::span<double> workspace) const {
  for (Index i = 0; i < std::ssize(readings); ++i) workspace[i] = photons(readings, i);
  for (Index i = 0; i < std::ssize(readings); ++i) {
    if (std::isnan(workspace[i])) readings[i] = NAN;
  }
  const auto values = take(workspace, n_outputs());
  return decode_one(readings, values, {}, workspace);
}

void CountDecoder::weigh(std::span<const double> counts, std::span<double> weights, double scale,
                         double more) const {
  for (Index i = 0; i < std::ssize(weights); ++i) {
    const double own = model_.spreads.empty() ? 0 : scale * model_.spreads[i];
    weights[i] =
        counts[i] >= 0 ? detector_.weight(counts[i], exposure(i), own * own + more * more) : 0;
  }
}

Matrix CountDecoder::measure(const Design& design, const Data& rows, const Context& context) const {
  Matrix counts = light_counts(model_.instrument, design.measurements, rows, context);
  if (model_.instrument.dark == 0 && detector_.is_perfect()) return counts;
  const std::vector<double> dark = dark_counts(model_.instrument, design.measurements);
  for (Index row = 0; row < counts.rows(); ++row) {
    for (Index i = 0; i < counts.cols(); ++i) {
      counts(row, i) = counted(counts(row, i) + dark[i], i);
    }
  }
  return counts;
}

void CountDecoder::check(const Design& design) const {
  check_masks(model_.instrument, design.measurements, n_readings());
}

}  // namespace fewsense::spectra
