#include <functional>
#include <utility>

#include "core/eigen.hpp"
#include "core/require.hpp"
#include "spectra/simulator.hpp"
#include "spectra/validation.hpp"

namespace fewsense {
namespace spectra {
namespace {

/// A classifier's simulated errors at any exposure, with its guard against strangers set anew.
class ErrorCurve {
 public:
  ErrorCurve(const Design& design, const Examples& samples, const Context& context)
      : context_(context),
        model_(decoder_as<PosteriorDecoder>(design, "a spectrum classifier").class_model()),
        cases_(test_cases(model_, design.summary.spectra.folds)) {
    if (samples.rows.rows() == 0) return;
    check_shapes(samples);
    require(!samples.labels.empty(), "an error rate needs a label for each spectrum");
    require_between("a label", std::ranges::max(samples.labels), 0, double(model_.n_classes - 1));
    const Drift drift(model_.instrument, design.measurements.n_columns, model_.drift_scale);
    const Matrix spectra = scaled_rows(model_.instrument, design, samples.rows);
    Matrix counts =
        counts_through(model_.instrument, design.measurements,
                       with_background(model_.instrument, drift.with_baseline(spectra)));
    fresh_.push_back(fresh_samples(model_, {std::move(counts), samples.labels},
                                   drift.spreads(model_.instrument, design.measurements, spectra)));
  }

  /// The photons or exposure of the design itself, and a sample's mean count there.
  double planned_total() const { return total_of(model_.instrument); }
  double planned_count() const {
    return as_eigen(model_.counts).rowwise().sum().mean() + least_count;
  }

  /// At `scale` times the planned total.
  double error(double scale, Index n_trials) const {
    if (fresh_.empty()) return simulate(cases_, scale, n_trials).error_rate;
    return simulate(fresh_, scale, n_trials, least_support(scale, n_trials)).error_rate;
  }
  double stranger_rate(double scale, Index n_trials) const {
    require(!model_.strangers.empty(),
            "this design has no guard against strangers; design it without closed_set");
    TestCase own = own_references(model_);
    lengthen(own, scale);
    own.model.least_support = least_support(scale, n_trials);
    return simulate_strangers(std::move(own.model), n_trials, context_);
  }

 private:
  Confusion simulate(std::vector<TestCase> cases, double scale, Index n_trials,
                     std::optional<double> least_support = {}) const {
    for (TestCase& test : cases) lengthen(test, scale);
    return simulate_confusion(cases, n_trials, context_, least_support);
  }
  double least_support(double scale, Index n_trials) const {
    if (scale == 1 || model_.strangers.empty()) return model_.least_support;
    return simulate(cases_, scale, n_trials).least_support;
  }

  const Context& context_;
  ClassModel model_;
  std::vector<TestCase> cases_;
  std::vector<TestCase> fresh_;
};

/// The scale at which a falling `rate_at(scale, n_trials)` reaches `wanted`, from `start` up.
double scale_for(double wanted, double start, Index n_trials, std::string_view what,
                 const std::function<double(double, Index)>& rate_at) {
  // Between a thousandth of the start and a thousand million times it, by bisection on few trials.
  double high = start;
  double low = 1e-3 * high;
  double rate = rate_at(high, n_trials / 16);
  while (rate > wanted) {
    require(high < 1e9 * start, "no exposure brings ", what, " to ", wanted,
            " with these masks; it stays at ", rate);
    low = std::exchange(high, 8 * high);
    rate = rate_at(high, n_trials / 16);
  }
  while (high > 1.1 * low) {
    const double middle = std::sqrt(low * high);
    (rate_at(middle, n_trials / 16) > wanted ? low : high) = middle;
  }
  // Then along the power law through two neighbours, on many.
  constexpr double step = 1.2;
  const double below = std::log(rate_at(high / step, n_trials) / wanted + 1e-9);
  const double above = std::log(rate_at(high * step, n_trials) / wanted + 1e-9);
  const double position = below > above ? (below + above) / (below - above) : 0;
  return high * std::pow(step, std::clamp(position, -2.0, 2.0));
}

}  // namespace
}  // namespace spectra

double expected_error(const Design& design, const Examples& samples, std::optional<double> total,
                      const Context& context) {
  const spectra::ErrorCurve curve(design, samples, context);
  const double planned = curve.planned_total();
  require_between("photons or exposure", total.value_or(planned), 1e-15, 1e15);
  return curve.error(total.value_or(planned) / planned, 2 * spectra::settings.simulation.n_trials);
}

double total_for_error(const Design& design, double error_rate, const Examples& samples,
                       const Context& context) {
  const spectra::ErrorCurve curve(design, samples, context);
  require_between("error_rate", error_rate, 1e-4, 0.9 * (1 - 1 / double(design.n_outputs())));
  return curve.planned_total() *
         spectra::scale_for(error_rate, 1 / curve.planned_count(),
                            Index(std::clamp(1500 / error_rate, 1e5, 2e6)), "the error",
                            [&](double scale, Index n) { return curve.error(scale, n); });
}

double total_for_strangers(const Design& design, double stranger_rate, const Context& context) {
  const spectra::ErrorCurve curve(design, {}, context);
  require_between("the share of strangers", stranger_rate, 0.01, 0.8);
  // With a count or two, many samples go unnamed only because they give none.
  return curve.planned_total() *
         spectra::scale_for(stranger_rate, 8 / curve.planned_count(), 32'000,
                            "the share of strangers that are named",
                            [&](double scale, Index n) { return curve.stranger_rate(scale, n); });
}

}  // namespace fewsense
