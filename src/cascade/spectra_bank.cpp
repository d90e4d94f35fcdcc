#include "cascade/spectra_bank.hpp"

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "kernels/vector_math.hpp"
#include "spectra/bands.hpp"
#include "spectra/evidence.hpp"

namespace fewsense::spectra {
namespace {

using BandMask = std::vector<std::uint8_t>;

/// A belief that a trial run met, and the mask that it chose.
struct Occasion {
  std::vector<double> class_weights;
  std::vector<double> amounts;
  Index mask = 0;
};

struct TrialRuns {
  /// One step of each run, drawn at random; none for a run that took no step.
  std::vector<std::optional<Occasion>> occasions;
  std::vector<double> times_chosen;
  std::vector<double> costs;
  std::vector<int> labels;
};

BandMask where_positive(const Matrix& band_light, const Eigen::VectorXd& contrast) {
  BandMask mask(band_light.rows());
  for (Index band = 0; band < band_light.rows(); ++band) {
    mask[band] = std::uint8_t(as_vector(band_light.row(band)).dot(contrast) > 0);
  }
  return mask;
}

/// bands x classes: the sums of their references' light in the given amounts.
Matrix class_light(const Matrix& band_light, std::span<const double> amounts,
                   const AdaptivePlan& plan) {
  Matrix weights(band_light.cols(), std::ssize(plan.emphasis));
  for (Index k = 0; k < weights.rows(); ++k) weights(k, plan.labels[k]) = amounts[k];
  Matrix light(band_light.rows(), weights.cols());
  multiply(band_light, weights, light.view());
  return light;
}

/// For each class, the bands where it outshines the mean of all, by a little and by much.
std::vector<BandMask> first_masks(const Matrix& band_light, const AdaptivePlan& plan) {
  std::vector<double> shares = log_class_shares(plan.labels, std::ssize(plan.emphasis));
  exp_in_place(shares);
  const Matrix light = class_light(band_light, shares, plan);
  const Index n = light.cols();
  std::vector<BandMask> masks{BandMask(light.rows(), 1)};
  for (Index k = 0; k < n; ++k) {
    for (const double factor : {1.0, std::min(2.0, (double(n) + 1) / 2)}) {
      Eigen::VectorXd contrast = Eigen::VectorXd::Constant(n, -factor / double(n));
      contrast[k] += 1;
      masks.push_back(where_positive(light, contrast));
    }
  }
  return masks;
}

/// The rate of information is convex in a mask, so opening the bands of positive slope raises it.
BandMask improve_mask(BandMask mask, const Occasion& occasion, const Matrix& band_light,
                      const Eigen::VectorXd& reference_totals, const AdaptivePlan& plan) {
  const Instrument& instrument = plan.instrument;
  const Matrix light = class_light(band_light, occasion.amounts, plan);
  const auto weights = as_vector(occasion.class_weights).array();
  Eigen::ArrayXd totals = Eigen::ArrayXd::Zero(light.cols());
  for (Index k = 0; k < band_light.cols(); ++k) {
    totals[plan.labels[k]] += occasion.amounts[k] * reference_totals[k];
  }
  const double least_rate = instrument.dark + 1e-9 * reference_totals.mean();
  for (int round = 0; round < 6; ++round) {
    Eigen::ArrayXd open = Eigen::ArrayXd::Zero(light.cols());
    for (Index band = 0; band < light.rows(); ++band) {
      if (mask[band] == 1) open += as_vector(light.row(band)).array();
    }
    Eigen::ArrayXd slopes = Eigen::ArrayXd::Zero(light.cols());
    for (Index detector = 0; detector < n_detectors(instrument); ++detector) {
      if (detector == 1) open = (totals - open).max(0.0);
      const Eigen::ArrayXd rates = least_rate + open + instrument.leakage * (totals - open);
      slopes += (detector == 0 ? 1 : -1) * weights * (rates / (weights * rates).sum()).log();
    }
    BandMask improved = where_positive(light, slopes);
    if (improved == mask) break;
    mask = std::move(improved);
  }
  return mask;
}

Measurements bank_of(const Bands& bands, const std::vector<BandMask>& masks) {
  ByteMatrix open(std::ssize(masks), bands.light.rows());
  for (Index row = 0; row < open.rows(); ++row) std::ranges::copy(masks[row], &open(row, 0));
  return {.kind = Measurements::Kind::masks,
          .n_columns = std::ssize(bands.band_of_bin),
          .masks = spread_over_bins(bands, open),
          .shares = std::vector<double>(masks.size(), 1)};
}

TrialRuns try_plan(const AdaptivePlan& plan, Index n_runs, Stream stream, const Context& context) {
  const SpectrumStepper stepper(plan);
  TrialRuns trials{std::vector<std::optional<Occasion>>(n_runs),
                   std::vector<double>(stepper.n_masks()), std::vector<double>(n_runs),
                   std::vector<int>(n_runs)};
  std::vector<std::vector<Index>> chosen(n_runs);
  const Labelled known = take_rows({plan.rates, plan.labels}, index_range(stepper.n_known()));
  watch_runs(stepper, known, n_runs, stream, context,
             [&](Index run, int label, std::span<double> state, const std::optional<Step>& step,
                 double cost) {
               trials.costs[run] = cost;
               trials.labels[run] = label;
               if (!step) return;
               chosen[run].push_back(step->mask);
               const Index n_steps = std::ssize(chosen[run]);
               if (Random(stream.at(-run - 2).at(n_steps)).below(n_steps) > 0) return;
               const auto [weights, amounts] = stepper.weighing(state);
               trials.occasions[run] = {
                   {weights.begin(), weights.end()}, {amounts.begin(), amounts.end()}, step->mask};
             });
  for (const std::vector<Index>& masks : chosen) {
    for (const Index mask : masks) trials.times_chosen[mask] += 1;
  }
  return trials;
}

/// Each class's mean cost over that of all, within a factor of two.
std::vector<double> slowness(const TrialRuns& trials, Index n_classes) {
  const double typical_cost = as_vector(trials.costs).mean();
  std::vector<double> costs(n_classes, typical_cost);
  std::vector<double> n_runs(n_classes, 1);
  for (std::size_t run = 0; run < trials.costs.size(); ++run) {
    costs[trials.labels[run]] += trials.costs[run];
    n_runs[trials.labels[run]] += 1;
  }
  as_vector(costs) =
      (as_vector(costs).array() / as_vector(n_runs).array() / typical_cost).max(0.5).min(2.0);
  return costs;
}

/// Drops the least chosen masks, a third at a time, so that those like them can take their turns.
std::vector<BandMask> most_chosen(const std::vector<BandMask>& masks, const TrialRuns& trials,
                                  Index max_masks) {
  std::vector<BandMask> kept;
  for (const Index mask :
       top_indices(trials.times_chosen, std::max(max_masks, 2 * std::ssize(masks) / 3))) {
    kept.push_back(masks[mask]);
  }
  return kept;
}

}  // namespace

Bank design_bank(const Matrix& light, std::optional<Index> max_masks, AdaptivePlan& plan,
                 const Context& context) {
  const auto& cascade = settings.cascade;
  const int n_rounds = cascade.n_rounds;
  const Index n_classes = std::ssize(plan.emphasis);
  const Index size = std::clamp(cascade.masks_per_class * (n_classes - 1), cascade.least_masks,
                                cascade.most_masks);
  const Bands bands = merge_into_bands(light, plan.instrument, cascade.n_bands);
  const Eigen::VectorXd totals = as_eigen(light).rowwise().sum();
  const Stream stream(context.seed, "bank of masks");
  // These stay if there is room, so that any two classes that differ have a mask between them.
  std::vector<BandMask> masks = first_masks(bands.light, plan);
  const Index n_lasting = std::ssize(masks);
  Bank bank;
  for (int round = 0;; ++round) {
    report_progress(context, "designing the bank of masks", double(round) / (round + n_rounds));
    bank.masks = bank_of(bands, masks);
    plan.rates = counts_through(plan.instrument, bank.masks, light);
    if (round > n_rounds && std::ssize(masks) <= max_masks.value_or(std::ssize(masks))) return bank;
    const TrialRuns trials = try_plan(plan, 2 * size, stream.at(round), context);
    bank.greatest_cost = std::ranges::max(trials.costs);
    if (round == 1 && bank.greatest_cost > 0) plan.emphasis = slowness(trials, n_classes);
    if (round > n_rounds) {
      masks = most_chosen(masks, trials, *max_masks);
      continue;
    }

    std::vector<BandMask> improved(round < n_rounds ? size : 0);
    parallel_for(context, std::ssize(improved), [&](Index run) {
      const auto& occasion = trials.occasions[run];
      improved[run] =
          occasion ? improve_mask(masks[occasion->mask], *occasion, bands.light, totals, plan)
                   : masks[0];
    });
    std::vector<BandMask> kept(masks.begin(), masks.begin() + n_lasting);
    const auto keep = [&kept](const BandMask& mask) {
      if (std::ranges::find(kept, mask) == kept.end()) kept.push_back(mask);
    };
    for (const Index mask : top_indices(trials.times_chosen, size)) {
      if (trials.times_chosen[mask] > 0) keep(masks[mask]);
    }
    std::ranges::for_each(improved, keep);
    masks = std::move(kept);
  }
}

}  // namespace fewsense::spectra
