#include "cascade/spectra_bank.hpp"

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "spectra/bands.hpp"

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
  /// 1 for each run that ended sure, else 0.
  std::vector<double> sure;
};

BandMask where_positive(const Matrix& band_light, const Eigen::VectorXd& contrast) {
  BandMask mask(band_light.rows());
  for (Index band = 0; band < band_light.rows(); ++band) {
    mask[band] = std::uint8_t(as_vector(band_light.row(band)).dot(contrast) > 0);
  }
  return mask;
}

/// For each reference, the bands where it outshines the mean of all, by a little and by much.
std::vector<BandMask> first_masks(const Matrix& band_light) {
  const Index n = band_light.cols();
  std::vector<BandMask> masks{BandMask(band_light.rows(), 1)};
  for (Index k = 0; k < n; ++k) {
    for (const double factor : {1.0, std::min(2.0, (double(n) + 1) / 2)}) {
      Eigen::VectorXd contrast = Eigen::VectorXd::Constant(n, -factor / double(n));
      contrast[k] += 1;
      masks.push_back(where_positive(band_light, contrast));
    }
  }
  return masks;
}

/// The rate of information is convex in a mask, so opening the bands of positive slope raises it.
BandMask improve_mask(BandMask mask, const Occasion& occasion, const Matrix& band_light,
                      const Eigen::VectorXd& totals, const AdaptivePlan& plan) {
  const Instrument& instrument = plan.instrument;
  const Index n = band_light.cols();
  const auto weights = as_vector(occasion.class_weights);
  for (int round = 0; round < 6; ++round) {
    Eigen::VectorXd open = Eigen::VectorXd::Zero(n);
    for (Index band = 0; band < band_light.rows(); ++band) {
      if (mask[band] == 1) open += as_vector(band_light.row(band));
    }
    Eigen::VectorXd slopes = Eigen::VectorXd::Zero(n);
    for (Index detector = 0; detector < n_detectors(instrument); ++detector) {
      if (detector == 1) open = (totals - open).cwiseMax(0);
      Eigen::VectorXd rates =
          Eigen::VectorXd::Constant(weights.size(), instrument.dark + 1e-9 * totals.mean());
      for (Index k = 0; k < n; ++k) {
        rates[plan.labels[k]] +=
            occasion.amounts[k] * (open[k] + instrument.leakage * (totals[k] - open[k]));
      }
      const double mixed = weights.dot(rates);
      for (Index k = 0; k < n; ++k) {
        const int label = plan.labels[k];
        slopes[k] += (detector == 0 ? 1 : -1) * weights[label] * occasion.amounts[k] *
                     std::log(rates[label] / mixed);
      }
    }
    BandMask improved = where_positive(band_light, slopes);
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
                   std::vector<int>(n_runs), std::vector<double>(n_runs)};
  std::vector<std::vector<Index>> chosen(n_runs);
  const Labelled known = take_rows({plan.rates, plan.labels}, index_range(plan.rates.rows() - 1));
  watch_runs(stepper, known, n_runs, stream, context,
             [&](Index run, int label, std::span<double> state, const std::optional<Step>& step,
                 double cost) {
               trials.costs[run] = cost;
               trials.labels[run] = label;
               trials.sure[run] = double(stepper.doubt(state) <= plan.doubt);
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

/// The greatest weight for the stranger, from the plan's own up, at which known samples cost little
/// more. It is low where a reference, such as a blank, is much like the stranger.
double affordable_stranger_weight(AdaptivePlan plan, Stream stream, const Context& context) {
  constexpr Index n_runs = 800;
  const double least = plan.stranger_weight;
  const TrialRuns base = try_plan(plan, n_runs, stream, context);
  plan.max_cost = std::min(plan.max_cost, 2 * std::ranges::max(base.costs));
  for (plan.stranger_weight = 0.3; plan.stranger_weight > least; plan.stranger_weight /= 8) {
    const TrialRuns trials = try_plan(plan, n_runs, stream, context);
    if (as_vector(trials.costs).sum() <= 1.15 * as_vector(base.costs).sum() &&
        as_vector(trials.sure).sum() >= 0.99 * as_vector(base.sure).sum()) {
      return plan.stranger_weight;
    }
  }
  return least;
}

}  // namespace

Bank design_bank(const Matrix& light, AdaptivePlan& plan, const Context& context) {
  constexpr int n_rounds = 4;
  const Index n_classes = std::ssize(plan.emphasis);
  const Index size = std::clamp<Index>(25 * (n_classes - 1), 64, 400);
  const Bands bands = merge_into_bands(light, plan.instrument, 512);
  const Eigen::VectorXd totals = as_eigen(light).rowwise().sum();
  const Stream stream(context.seed, "bank of masks");
  // These stay, so that any two references that differ have a mask between them.
  std::vector<BandMask> masks = first_masks(bands.light);
  const Index n_lasting = std::ssize(masks);
  Bank bank;
  for (int round = 0;; ++round) {
    report_progress(context, "designing the bank of masks", double(round) / (n_rounds + 1));
    bank.masks = bank_of(bands, masks);
    plan.rates = counts_through(plan.instrument, bank.masks, light);
    if (round > n_rounds) return bank;
    if (round == 1) {
      plan.stranger_weight = affordable_stranger_weight(plan, stream.at(-1), context);
    }
    const TrialRuns trials = try_plan(plan, 2 * size, stream.at(round), context);
    bank.greatest_cost = std::ranges::max(trials.costs);
    if (round == 1 && bank.greatest_cost > 0) plan.emphasis = slowness(trials, n_classes);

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
