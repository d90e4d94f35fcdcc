#include "cascade/spectra_stepper.hpp"

#include <utility>

#include "cascade/spectra_information.hpp"
#include "cascade/spectra_update.hpp"
#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "core/workspace.hpp"
#include "kernels/cpu/dispatch.hpp"
#include "kernels/special.hpp"
#include "kernels/vector_math.hpp"
#include "spectra/migration.hpp"
#include "spectra/posterior.hpp"

namespace fewsense::spectra {

SpectrumStepper::SpectrumStepper(AdaptivePlan plan)
    : plan_(std::move(plan)),
      detector_(plan_.instrument),
      prior_(gamma_brightness_prior(plan_.instrument)),
      brightness_(brightness_range(plan_.instrument)),
      log_shares_(log_class_shares(plan_.labels, std::ssize(plan_.emphasis))) {
  require(!plan_.rates.empty() && std::ssize(plan_.labels) == n_references() &&
              std::ranges::is_sorted(plan_.labels) && plan_.labels.front() < stranger() &&
              plan_.labels.back() == stranger(),
          "the cascade's labels do not match its rates");
  for (const double rate : plan_.rates) require_between("a count rate", rate, 0, 1e30);
  for (const double factor : plan_.emphasis) require_between("an emphasis", factor, 1e-3, 1e3);
  for (const double value :
       {plan_.min_exposure, plan_.switch_cost, plan_.max_cost, plan_.doubt, plan_.least_pace}) {
    require_between("a limit of the cascade", value, 0, 1e100);
  }
  require_between("the strangers' weight", plan_.stranger_weight, 1e-20, 1e6);
  require_between("the cascade's spread", plan_.spread, 0, 10);
  for (Index label = 0; label <= stranger() + 1; ++label) {
    class_starts_.push_back(std::ranges::lower_bound(plan_.labels, label) - plan_.labels.begin());
  }
  as_vector(log_shares_).tail(n_references() - n_known()).array() +=
      std::log(plan_.stranger_weight);
  has_dark_reference_ = as_eigen(plan_.rates).topRows(n_known()).rowwise().sum().minCoeff() == 0;
  rates_by_reading_ = plan_.rates.transposed();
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

void migrate_cascade(Record& file) {
  migrate_instrument(file);
  file.at("options").set("closed_set", true);
  file.at("decoder").set("closed_set", true);
  file.at("decoder").set("spread", 0.0);
}

bool SpectrumStepper::drop_impossible(std::span<double> rates) const {
  bool any_impossible = false;
  for (double& rate : rates) {
    if (!(rate < 0 || rate > settings.samples.impossible_factor * unit_)) continue;
    rate = NAN;
    any_impossible = true;
  }
  return any_impossible;
}

bool SpectrumStepper::seems_known(std::span<const double> state) const {
  const double most_odds = plan_.closed_set ? HUGE_VAL : prior_stranger_odds();
  return stranger_odds(state) < most_odds && !lacks_light(state);
}

bool SpectrumStepper::screen(std::span<double> rates, std::span<double> workspace) const {
  drop_impossible(rates);
  run(rates, nullptr, workspace);
  return seems_known(workspace);
}

void SpectrumStepper::decode_block(const Data& rates, Index begin, Index end,
                                   Answers& answers) const {
  Matrix sample(1, n_readings());
  std::vector<double> workspace(workspace_size());
  for (Index row = begin; row < end; ++row) {
    rates.read_block(row, 0, sample.view());
    answers.has_suspect[row] = std::uint8_t(drop_impossible(sample));
    answers.recognised[row] =
        std::uint8_t(decode_one(sample, answers.values.row(row), {}, workspace));
    answers.familiar[row] = std::uint8_t(seems_known(workspace));
  }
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
          .lacks_light = take(state, 1)[0],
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
  belief.lacks_light = double(!has_dark_reference_);
  belief.shown_mask = -1;
  belief.n_steps = 0;
  summarise(belief);
}

// Fills the probabilities and the weighing from the terms.
void SpectrumStepper::summarise(const Belief& belief) const {
  const auto [class_weights, amounts] = belief.weighing;
  std::ranges::copy(belief.log_weights, belief.weights.begin());
  softmax_rows(MatrixView<double>{belief.weights.data(), 1, n_terms()});
  const MatrixView<double> weights{belief.weights.data(), std::ssize(prior_), n_references()};
  const auto of_class = [&](Index label, std::span<double> all) {
    return as_vector(all.first(class_starts_[label + 1]).subspan(class_starts_[label]));
  };
  for (Index label = 0; label <= stranger(); ++label) {
    class_weights[label] = 1e-300;
    for (Index part = 0; part < weights.rows; ++part) {
      class_weights[label] += of_class(label, weights.row(part)).sum();
    }
  }
  std::ranges::fill(amounts, 0);
  for (Index first = 0; first < n_terms(); first += n_references()) {
    const auto part = [&](std::span<double> all) {
      return as_vector(all.subspan(first, n_references())).array();
    };
    as_vector(amounts).array() += part(belief.weights) * part(belief.shapes) / part(belief.rates);
  }
  const double brightness = as_vector(amounts).sum();
  for (Index label = 0; label <= stranger(); ++label) {
    of_class(label, amounts) *= 1 / class_weights[label];
  }
  const auto known = as_vector(class_weights.first(n_outputs()));
  as_vector(belief.probabilities) = known / known.sum();
  belief.stranger_odds = class_weights.back() / known.sum();
  const double refusing = plan_.closed_set ? settings.cascade.closed_set_refusing_evidence
                                           : settings.cascade.refusing_evidence;
  if (belief.stranger_odds >= refusing * prior_stranger_odds() ||
      !(brightness >= brightness_.least && brightness <= brightness_.most)) {
    belief.stranger_odds = std::numeric_limits<double>::infinity();
    flatten(belief.probabilities);
  }
  emphasise(class_weights);
}

// Turns the classes' probabilities into their weights in the choice of a mask.
void SpectrumStepper::emphasise(std::span<double> class_weights) const {
  auto weights = as_vector(class_weights);
  weights.array() *= as_vector(plan_.emphasis).array();
  const Index leader = argmax(class_weights);
  const double lead = std::exchange(class_weights[leader], 0);
  class_weights[leader] =
      std::min(lead, weights.sum() * (1 / settings.cascade.least_doubt_weighed - 1) + 1e-300);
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
      belief.n_steps >= settings.cascade.max_steps)
    return {};
  const Choice choice = most_informative(belief);
  const double pace = choice.information / (1 - std::ranges::max(belief.weighing.class_weights));
  // Slower than the second bound, it is rounding error: the classes left are alike.
  if (!(pace > std::max(plan_.least_pace, 3e-6 * unit_) && std::isfinite(pace))) return {};

  const double switch_cost = plan_.switch_cost;
  const double exposure =
      std::max({plan_.min_exposure, settings.cascade.nats_in_step / pace,
                std::sqrt(switch_cost / (settings.cascade.waste_per_nat * pace))});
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

void SpectrumStepper::handicap_strangers(const Belief& belief, double count) const {
  const auto& cascade = settings.cascade;
  for (Index first = 0; first < n_terms(); first += n_references()) {
    const auto of_strangers = [&](std::span<double> all) {
      return as_vector(all.subspan(first + n_known(), n_references() - n_known())).array();
    };
    of_strangers(belief.log_weights) -= count * std::pow(cascade.reference_error, 2) / 2;
    auto shapes = of_strangers(belief.shapes);
    if (shapes.maxCoeff() <= cascade.stranger_shape) continue;
    of_strangers(belief.rates) *= (cascade.stranger_shape / shapes).min(1.0);
    shapes = shapes.min(cascade.stranger_shape);
  }
}

void SpectrumStepper::update_exactly(const Belief& belief, Index reading, double exposure,
                                     double count) const {
  const double dark = plan_.instrument.dark * exposure;
  for (Index term = 0; term < n_terms(); ++term) {
    const double light = exposure * rates_by_reading_(reading, term % n_references()) + least_count;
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

bool SpectrumStepper::believes(const Step& step, Index, double reading) const {
  return detector_.photons(reading, step.exposure) <=
         settings.samples.impossible_factor * (step.exposure * unit_ + 1);
}

void SpectrumStepper::update(std::span<double> state, const Step& step,
                             std::span<const double> readings) const {
  const Belief belief = belief_in(state);
  for (Index detector = 0; detector < std::ssize(readings); ++detector) {
    if (!believes(step, detector, readings[detector])) continue;
    const double count = detector_.photons(readings[detector], step.exposure);
    if (count > 0) belief.lacks_light = 0;
    const Index reading = detector * n_masks() + step.mask;
    const double weight = detector_.weight(count, step.exposure, plan_.spread * plan_.spread);
    handicap_strangers(belief, weight * count);
    if (plan_.spread == 0) {
      update_exactly(belief, reading, step.exposure, count);
      continue;
    }
    const double exposure = weight * step.exposure;
    for (Index first = 0; first < n_terms(); first += n_references()) {
      const Hypotheses part{n_references(), &belief.log_weights[first], &belief.shapes[first],
                            &belief.rates[first]};
      dispatch([&](auto isa) {
        update_by_laplace(isa, part, &rates_by_reading_(reading, 0), exposure,
                          exposure * plan_.instrument.dark, weight * count);
      });
    }
  }
  belief.shown_mask = double(step.mask);
  belief.n_steps += 1;
  summarise(belief);
}

bool SpectrumStepper::has_answer(std::span<const double> state) const {
  if (doubt(state) <= plan_.doubt) return true;
  return plan_.always_answers && (plan_.closed_set ? !lacks_light(state) : seems_known(state));
}

double SpectrumStepper::doubt(std::span<const double> state) const {
  if (lacks_light(state)) return 1;
  return 1 - std::ranges::max(state.first(n_outputs())) / (1 + stranger_odds(state));
}

double SpectrumStepper::planned_doubt(std::span<double> state) const {
  const Belief belief = belief_in(state);
  const Index leader = argmax(belief.probabilities);
  double others = 0;
  double all = 1e-300;
  for (Index k = 0; k < n_known(); ++k) {
    all += belief.weights[k];
    if (plan_.labels[k] != leader) others += belief.weights[k];
  }
  return others / all;
}

void SpectrumStepper::read_step(std::span<const double> sample, const Step& step, Random* noise,
                                std::span<double> readings) const {
  for (Index detector = 0; detector < step.n_readings; ++detector) {
    const double rate = sample[detector * n_masks() + step.mask] + plan_.instrument.dark;
    const double mean = detector_.counted(step.exposure * rate, step.exposure);
    readings[detector] = noise != nullptr && mean >= 0 ? noise->poisson(mean) : mean;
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
