#include "cascade/spectra_stepper.hpp"

#include <utility>

#include "cascade/spectra_information.hpp"
#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "core/workspace.hpp"
#include "kernels/cpu/dispatch.hpp"
#include "kernels/special.hpp"
#include "kernels/vector_math.hpp"
#include "spectra/evidence.hpp"

namespace fewsense::spectra {
namespace {

constexpr double max_steps = 2000;
/// Counts must favour the stranger by this factor. By Ville's inequality, those of a known class do
/// so in at most one run of as many.
constexpr double stranger_evidence = 1e6;
/// The stranger's rates are a guess, so its brightness never gets a sharper gamma than this.
constexpr double stranger_shape = 30;
/// It forgoes what it would gain from references that are wrong by this fraction, as real ones are.
constexpr double reference_error = 0.1;
/// The least weight of the other classes when a mask is chosen. Information alone seeks what would
/// overturn the leader; this keeps some interest in what would confirm it.
constexpr double least_doubt_weighed = 0.1;
/// A step aims to move the odds by this many nats. Shorter ones would save under a tenth.
constexpr double nats_in_step = 0.1;
/// A step that moves the odds by x nats wastes about this times x of its exposure.
constexpr double waste_per_nat = 0.5;

}  // namespace

SpectrumStepper::SpectrumStepper(AdaptivePlan plan)
    : plan_(std::move(plan)),
      prior_(brightness_prior(plan_.instrument)),
      brightness_(brightness_range(plan_.instrument)),
      log_shares_(log_class_shares(plan_.labels, std::ssize(plan_.emphasis))) {
  require(!plan_.rates.empty() && std::ssize(plan_.labels) == n_references() &&
              std::ranges::is_sorted(plan_.labels) && n_references() > 1 &&
              std::ranges::count(plan_.labels, stranger()) == 1,
          "the cascade's labels do not match its rates");
  for (const double rate : plan_.rates) require_between("a count rate", rate, 0, 1e30);
  for (const double factor : plan_.emphasis) require_between("an emphasis", factor, 1e-3, 1e3);
  for (const double value :
       {plan_.min_exposure, plan_.switch_cost, plan_.max_cost, plan_.doubt, plan_.least_pace}) {
    require_between("a limit of the cascade", value, 0, 1e100);
  }
  require_between("the stranger's weight", plan_.stranger_weight, 1e-20, 1e3);
  log_shares_.back() = std::log(plan_.stranger_weight);
  if (prior_.empty()) {
    const double shape = finite_brightness_shape(plan_.instrument);
    prior_.push_back({0, {shape, shape}});
  }
  unit_ = std::ranges::max(plan_.rates) + plan_.instrument.dark + 1e-100;
  for (Index first = 0; first < n_masks(); first += masks_at_once) {
    const Index size = std::min(masks_at_once, n_masks() - first);
    for (Index detector = 0; detector < max_step_readings(); ++detector) {
      const auto rates = as_eigen(plan_.rates).middleCols(detector * n_masks() + first, size);
      FloatMatrix& block = relative_rates_.emplace_back(n_references(), masks_at_once);
      as_eigen(block).leftCols(size) = (rates / unit_).cwiseMax(1e-20).cast<float>();
    }
  }
}

std::shared_ptr<const Decoder> SpectrumStepper::read(const Record& record) {
  return std::make_shared<SpectrumStepper>(record.as<AdaptivePlan>());
}

Matrix SpectrumStepper::measure(const Design& design, const Data& rows,
                                const Context& context) const {
  return light_counts(plan_.instrument, design.measurements, rows, context);
}

void SpectrumStepper::check(const Design& design) const {
  require(design.measurements.kind == Measurements::Kind::masks, "the cascade has no masks");
  check_masks(plan_.instrument, design.measurements, n_readings());
}

SpectrumStepper::Belief SpectrumStepper::belief_in(std::span<double> state) const {
  return {.probabilities = take(state, n_outputs()),
          .stranger_odds = take(state, 1)[0],
          .weighing = {take(state, n_outputs() + 1), take(state, n_references())},
          .log_weights = take(state, n_terms()),
          .weights = take(state, n_terms()),
          .shapes = take(state, n_terms()),
          .rates = take(state, n_terms()),
          .shown_mask = take(state, 1)[0],
          .n_steps = take(state, 1)[0]};
}

SpectrumStepper::Weighing SpectrumStepper::weighing(std::span<double> state) const {
  return belief_in(state).weighing;
}

void SpectrumStepper::start(std::span<double> state) const {
  const Belief belief = belief_in(state);
  for (Index term = 0; term < n_terms(); ++term) {
    const auto& [log_weight, gamma] = prior_[term / n_references()];
    belief.log_weights[term] = log_weight + log_shares_[term % n_references()];
    belief.shapes[term] = gamma.shape();
    belief.rates[term] = gamma.rate();
  }
  belief.shown_mask = -1;
  belief.n_steps = 0;
  summarise(belief);
}

// Fills the probabilities and the weighing from the terms.
void SpectrumStepper::summarise(const Belief& belief) const {
  const auto [class_weights, amounts] = belief.weighing;
  std::ranges::copy(belief.log_weights, belief.weights.begin());
  softmax_rows(MatrixView<double>{belief.weights.data(), 1, n_terms()});
  std::ranges::fill(class_weights, 1e-300);
  std::ranges::fill(amounts, 0);
  for (Index first = 0; first < n_terms(); first += n_references()) {
    for (Index k = 0; k < n_references(); ++k) {
      const Index term = first + k;
      class_weights[plan_.labels[k]] += belief.weights[term];
      amounts[k] += belief.weights[term] * belief.shapes[term] / belief.rates[term];
    }
  }
  for (Index k = 0; k < n_references(); ++k) amounts[k] /= class_weights[plan_.labels[k]];
  const auto known = as_vector(class_weights.first(n_outputs()));
  as_vector(belief.probabilities) = known / known.sum();
  belief.stranger_odds = class_weights.back() / known.sum();
  if (fits_nothing(belief)) {
    belief.stranger_odds = std::numeric_limits<double>::infinity();
    // All but equal, so that a run that must answer still names the nearest reference.
    for (double& chance : belief.probabilities)
      chance = std::lerp(1 / double(n_outputs()), chance, 1e-9);
  }
  emphasise(class_weights);
}

bool SpectrumStepper::fits_nothing(const Belief& belief) const {
  const double prior_odds = plan_.stranger_weight / double(n_outputs());
  const double brightness =
      as_vector(belief.weights)
          .dot(as_vector(belief.shapes).cwiseQuotient(as_vector(belief.rates)));
  return belief.stranger_odds >= stranger_evidence * prior_odds ||
         !(brightness >= brightness_.least && brightness <= brightness_.most);
}

// Turns the classes' probabilities into their weights in the choice of a mask.
void SpectrumStepper::emphasise(std::span<double> class_weights) const {
  auto weights = as_vector(class_weights);
  weights.array() *= as_vector(plan_.emphasis).array();
  const Index leader = argmax(class_weights);
  const double lead = std::exchange(class_weights[leader], 0);
  class_weights[leader] = std::min(lead, weights.sum() * (1 / least_doubt_weighed - 1) + 1e-300);
  weights /= weights.sum();
}

SpectrumStepper::Choice SpectrumStepper::most_informative(const Belief& belief) const {
  const auto shown = Index(belief.shown_mask);
  Choice choice;
  Contenders contenders{.labels = plan_.labels,
                        .amounts = belief.weighing.amounts,
                        .class_weights = belief.weighing.class_weights,
                        .negligible = 0.01 / double(n_outputs()),
                        .dark = float(plan_.instrument.dark / unit_ + 1e-12)};
  for (Index first = 0, block = 0; first < n_masks(); first += masks_at_once) {
    std::array<float, masks_at_once> buffer{};
    for (Index detector = 0; detector < max_step_readings(); ++detector) {
      contenders.rates = relative_rates_[block++];
      dispatch([&](auto isa) { add_information_rates(isa, contenders, buffer.data()); });
    }
    const auto information = std::span(buffer).first(std::min(masks_at_once, n_masks() - first));
    const float greatest = as_vector(information).maxCoeff();
    if (unit_ * greatest > choice.information) {
      choice.mask = first + (std::ranges::find(information, greatest) - information.begin());
      choice.information = unit_ * greatest;
    }
    if (first <= shown && shown < first + std::ssize(information)) {
      choice.shown_information = unit_ * information[shown - first];
    }
  }
  return choice;
}

std::optional<Step> SpectrumStepper::choose(std::span<double> state, double cost_so_far) const {
  const Belief belief = belief_in(state);
  if (doubt(state) <= plan_.doubt || std::isinf(belief.stranger_odds) ||
      belief.n_steps >= max_steps)
    return {};
  const Choice choice = most_informative(belief);
  const double pace = choice.information / (1 - std::ranges::max(belief.weighing.class_weights));
  // Slower than the second bound, it is rounding error: the classes left are alike.
  if (!(pace > std::max(plan_.least_pace, 3e-6 * unit_) && std::isfinite(pace))) return {};

  const double switch_cost = plan_.switch_cost;
  const double exposure = std::max(
      {plan_.min_exposure, nats_in_step / pace, std::sqrt(switch_cost / (waste_per_nat * pace))});
  const double left = plan_.max_cost - cost_so_far;
  const bool can_switch = left - switch_cost >= std::max(plan_.min_exposure, 1e-3 * exposure);
  const bool stays = belief.shown_mask >= 0 &&
                     (!can_switch || choice.shown_information * (exposure + switch_cost) >=
                                         choice.information * exposure);
  const double overhead = stays ? 0 : switch_cost;
  // Rounding must not carry the sum of the costs past the cap.
  const double affordable =
      left - overhead - (overhead + cost_so_far > 0 ? 1e-15 * plan_.max_cost : 0);
  if (affordable < std::max(plan_.min_exposure, 1e-3 * exposure)) return {};
  const double shown_for = std::min(exposure, affordable);
  return Step{.mask = stays ? Index(belief.shown_mask) : choice.mask,
              .exposure = shown_for,
              .n_readings = max_step_readings(),
              .cost = shown_for + overhead};
}

void SpectrumStepper::handicap_stranger(const Belief& belief, double count) const {
  for (Index term = n_references() - 1; term < n_terms(); term += n_references()) {
    const double loosening = std::min(1.0, stranger_shape / belief.shapes[term]);
    belief.shapes[term] *= loosening;
    belief.rates[term] *= loosening;
    belief.log_weights[term] -= count * reference_error * reference_error / 2;
  }
}

void SpectrumStepper::update(std::span<double> state, const Step& step,
                             std::span<const double> readings) const {
  const Belief belief = belief_in(state);
  const double dark = plan_.instrument.dark * step.exposure;
  for (Index detector = 0; detector < std::ssize(readings); ++detector) {
    const double count = std::min(readings[detector], 1e18);
    if (std::isnan(count)) continue;
    handicap_stranger(belief, count);
    for (Index term = 0; term < n_terms(); ++term) {
      const double light =
          step.exposure * plan_.rates(term % n_references(), detector * n_masks() + step.mask) +
          least_count;
      double& shape = belief.shapes[term];
      double& rate = belief.rates[term];
      if (count > 0 && dark > 0) {
        const auto [log_evidence, mean] =
            GammaAmount(shape, rate).posterior({&count, 1}, {&light, 1}, {&dark, 1});
        belief.log_weights[term] += log_evidence;
        shape += count * std::pow(mean * light / (mean * light + dark), 2);
        rate = shape / mean;
        continue;
      }
      belief.log_weights[term] -= shape * std::log1p(light / rate);
      rate += light;
      if (count == 0) continue;
      belief.log_weights[term] +=
          count * std::log(light / rate) + log_gamma(shape + count) - log_gamma(shape);
      shape += count;
    }
  }
  belief.shown_mask = double(step.mask);
  belief.n_steps += 1;
  summarise(belief);
}

bool SpectrumStepper::has_answer(std::span<const double> state) const {
  return plan_.always_answers || doubt(state) <= plan_.doubt;
}

double SpectrumStepper::doubt(std::span<const double> state) const {
  return 1 - std::ranges::max(state.first(n_outputs())) / (1 + stranger_odds(state));
}

double SpectrumStepper::planned_doubt(std::span<double> state) const {
  const Belief belief = belief_in(state);
  const Index leader = argmax(belief.probabilities);
  double others = 0;
  double all = 1e-300;
  for (Index k = 0; k + 1 < n_references(); ++k) {
    all += belief.weights[k];
    if (plan_.labels[k] != leader) others += belief.weights[k];
  }
  return others / all;
}

void SpectrumStepper::read_step(std::span<const double> sample, const Step& step, Random* noise,
                                std::span<double> readings) const {
  for (Index detector = 0; detector < step.n_readings; ++detector) {
    const double mean =
        step.exposure * (sample[detector * n_masks() + step.mask] + plan_.instrument.dark);
    readings[detector] = noise == nullptr || std::isnan(mean) ? mean : noise->poisson(mean);
  }
}

void SpectrumStepper::vary_sample(std::span<double> sample, Random& noise) const {
  as_vector(sample) *= draw_brightness(brightness_shape(plan_.instrument), noise);
}

void watch_runs(const SpectrumStepper& stepper, const Labelled& samples, Index n_runs,
                Stream stream, const Context& context, const RunWatcher& watch) {
  const ClassSampler sampler(samples.labels);
  parallel_blocks(context, n_runs, runs_in_block, [&](Index begin, Index end) {
    std::vector<double> sample(stepper.n_readings());
    std::vector<double> workspace(stepper.workspace_size());
    for (Index run = begin; run < end; ++run) {
      Random random(stream.at(run));
      const Index row = sampler.row(run, random);
      std::ranges::copy(samples.rows.row(row), sample.begin());
      stepper.vary_sample(sample, random);
      stepper.run(sample, &random, workspace,
                  [&](const std::optional<Step>& step, const auto& so_far) {
                    watch(run, samples.labels[row], workspace, step, so_far.cost);
                  });
    }
  });
}

}  // namespace fewsense::spectra
