#include "spectra/search.hpp"

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "spectra/descent.hpp"
#include "spectra/instrument.hpp"

namespace fewsense::spectra {
namespace {

/// Redraws one or two masks and descends, `n_kicks` times, keeping each result that is better.
void kick(Descent& descent, MaskSet& masks, Index n_kicks, Random& random, const Context& context) {
  const Index n_masks = masks.open.rows();
  MaskSet trial;
  for (Index count = 0; count < n_kicks; ++count) {
    check_cancelled(context);
    trial = masks;
    descent.redraw(trial, random.below(n_masks), random);
    if (random.below(3) == 0) descent.redraw(trial, random.below(n_masks), random);
    descent.descend(trial, settings.search.tolerance, masks.loss);
    if (trial.loss < masks.loss) std::swap(masks, trial);
  }
}

void keep_best(std::vector<MaskSet>& candidates, std::size_t count) {
  std::ranges::stable_sort(candidates, {}, &MaskSet::loss);
  candidates.resize(count);
}

/// Many starts, of which the better half goes on to twice the kicks, and again.
std::vector<MaskSet> race_starts(const Descent& prototype, Index n_masks, Index n_bands,
                                 double loss_cost, bool relaxes, const Context& context) {
  const auto& search = settings.search;
  const auto first_kicks = Index(std::min(
      (relaxes ? search.relaxed_kicks_per_mask : search.kicks_per_mask) * double(n_masks + 1),
      search.effort / loss_cost));
  const Stream stream(context.seed, "spectral masks");
  std::vector<MaskSet> candidates(first_kicks > 0 && !relaxes ? search.n_starts
                                                              : search.n_starts / 2);
  for (int stage = 0; stage < search.n_stages; ++stage) {
    report_progress(context, "designing masks", double(stage) / search.n_stages);
    parallel_for(context, std::ssize(candidates), [&](Index index) {
      Descent descent = prototype;
      Random random(stream.at(stage).at(index));
      MaskSet& masks = candidates[index];
      if (stage == 0) {
        const std::vector<double> equal(n_masks, 1 / double(n_masks));
        masks = descent.from_masks(ByteMatrix(n_masks, n_bands), equal);
        for (Index mask = 0; mask < n_masks; ++mask) descent.redraw(masks, mask, random);
        masks.weights = equal;
        descent.descend(masks, settings.search.tolerance);
      }
      if (relaxes) {
        MaskSet relaxed = masks;
        descent.relax(relaxed);
        descent.descend(relaxed, settings.search.tolerance);
        if (relaxed.loss < masks.loss) masks = std::move(relaxed);
      }
      kick(descent, masks, first_kicks << stage, random, context);
    });
    keep_best(candidates, std::max<std::size_t>(2, candidates.size() / 2));
  }
  return candidates;
}

/// The same masks over bands of one bin.
ByteMatrix split_bands(const Bands& coarse, const Bands& fine, const ByteMatrix& masks) {
  ByteMatrix split(masks.rows(), fine.light.rows());
  for (std::size_t bin = 0; bin < fine.band_of_bin.size(); ++bin) {
    if (fine.band_of_bin[bin] < 0) continue;
    for (Index mask = 0; mask < masks.rows(); ++mask) {
      split(mask, fine.band_of_bin[bin]) = masks(mask, coarse.band_of_bin[bin]);
    }
  }
  return split;
}

}  // namespace

ExcessNoise discount(const MaskProblem& problem, const Instrument& instrument, double exposure,
                     double edge_variance, std::span<double> counts) {
  const double dead_time = instrument.dead_time.value_or(0);
  if (dead_time == 0 && problem.dispersion == 0 && problem.edge_variances.empty()) return {};
  const double mean =
      std::max(0.0, as_vector(counts).dot(as_vector(problem.typical))) + least_count;
  const ExcessNoise noise{mean, dead_time * mean / exposure, edge_variance / mean,
                          problem.dispersion * exposure};
  as_vector(counts) *= noise.efficiency();
  return noise;
}

Measurements search_masks(const MaskProblem& problem, const Instrument& instrument, Index n_masks,
                          const Context& context) {
  const Index n_bins = problem.light.cols();
  const Bands coarse = merge_into_bands(problem.light, instrument, settings.search.n_bands);
  const double cost_of_reading = problem.loss_cost + double(coarse.light.size());
  std::vector<MaskSet> finalists = race_starts(
      Descent(problem, instrument, coarse, n_masks), n_masks, coarse.light.rows(),
      cost_of_reading * double(n_masks * n_detectors(instrument)),
      !problem.edge_variances.empty() || std::ssize(problem.spectra) < problem.light.rows(),
      context);

  const Bands fine = merge_into_bands(problem.light, instrument, n_bins);
  const Descent prototype(problem, instrument, fine, n_masks);
  parallel_for(context, std::ssize(finalists), [&](Index index) {
    Descent descent = prototype;
    MaskSet& masks = finalists[index];
    masks = descent.from_masks(split_bands(coarse, fine, masks.open), masks.weights);
    descent.descend(masks, 1e-10);
    descent.replace_idle_masks(masks);
  });
  keep_best(finalists, 1);

  const MaskSet& best = finalists[0];
  Measurements measurements{.kind = Measurements::Kind::masks, .n_columns = n_bins};
  ByteMatrix sorted(n_masks, fine.light.rows());
  for (const Index mask : top_indices(best.weights, n_masks)) {
    std::ranges::copy(best.open.row(mask), &sorted(std::ssize(measurements.shares), 0));
    measurements.shares.push_back(std::min(1.0, prototype.share(best.weights[mask])));
  }
  measurements.masks = spread_over_bins(fine, sorted);
  return measurements;
}

}  // namespace fewsense::spectra
