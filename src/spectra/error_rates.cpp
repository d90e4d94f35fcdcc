#include <utility>

#include "core/eigen.hpp"
#include "core/require.hpp"
#include "spectra/rehearsal.hpp"
#include "spectra/simulator.hpp"

namespace fewsense {
namespace spectra {
namespace {

/// A classifier's simulated error at any exposure.
class ErrorCurve {
 public:
  ErrorCurve(const Design& design, const Examples& samples, const Context& context)
      : context_(context), n_classes_(design.n_outputs()) {
    if (samples.rows.rows() == 0) {
      rehearsals_ = rehearsals_of(design);
      return;
    }
    const auto& decoder = decoder_as<PosteriorDecoder>(design, "a spectrum classifier");
    check_shapes(samples);
    require(!samples.labels.empty(), "an error rate needs a label for each spectrum");
    require_between("a label", std::ranges::max(samples.labels), 0, double(n_classes_ - 1));
    Matrix counts =
        light_counts(decoder.model().instrument, design.measurements, samples.rows, context);
    rehearsals_.push_back({decoder.model(), decoder.labels(), {std::move(counts), samples.labels}});
  }

  /// The photons or exposure of the design itself, and a sample's mean count there.
  double planned_total() const { return total_of(rehearsals_[0].model.instrument); }
  double planned_count() const {
    return as_eigen(rehearsals_[0].samples.rows).rowwise().sum().mean() + least_count;
  }

  /// At `scale` times the planned total.
  double error(double scale, Index n_trials) const {
    std::vector<Rehearsal> scaled = rehearsals_;
    for (auto& [model, labels, samples] : scaled) {
      as_eigen(model.counts) *= scale;
      as_vector(model.offsets) *= scale;
      as_eigen(samples.rows) *= scale;
    }
    return simulate_confusion(scaled, n_classes_, n_trials, context_).error_rate();
  }

 private:
  const Context& context_;
  Index n_classes_;
  std::vector<Rehearsal> rehearsals_;
};

}  // namespace
}  // namespace spectra

double expected_error(const Design& design, const Examples& samples, std::optional<double> total,
                      const Context& context) {
  const spectra::ErrorCurve curve(design, samples, context);
  const double planned = curve.planned_total();
  require_between("photons or exposure", total.value_or(planned), 1e-15, 1e15);
  return curve.error(total.value_or(planned) / planned, 200'000);
}

double total_for_error(const Design& design, double error_rate, const Examples& samples,
                       const Context& context) {
  const spectra::ErrorCurve curve(design, samples, context);
  require_between("error_rate", error_rate, 1e-4, 0.9 * (1 - 1 / double(design.n_outputs())));
  const auto n_trials = Index(std::clamp(1500 / error_rate, 1e5, 2e6));

  // Between a thousandth of a count and a thousand million, by bisection on few trials.
  double high = 1 / curve.planned_count();
  double low = 1e-3 * high;
  const double most = 1e9 * high;
  double error = curve.error(high, n_trials / 16);
  while (error > error_rate) {
    require(high < most, "no exposure brings the error to ", error_rate,
            " with these masks; it stays at ", error);
    low = std::exchange(high, 8 * high);
    error = curve.error(high, n_trials / 16);
  }
  while (high > 1.1 * low) {
    const double middle = std::sqrt(low * high);
    (curve.error(middle, n_trials / 16) > error_rate ? low : high) = middle;
  }
  // Then along the power law through two neighbours, on many.
  constexpr double step = 1.2;
  const double below = std::log(curve.error(high / step, n_trials) / error_rate + 1e-9);
  const double above = std::log(curve.error(high * step, n_trials) / error_rate + 1e-9);
  const double position = below > above ? (below + above) / (below - above) : 0;
  return curve.planned_total() * high * std::pow(step, std::clamp(position, -2.0, 2.0));
}

}  // namespace fewsense
