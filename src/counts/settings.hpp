#pragma once

#include <algorithm>
#include <array>

#include "fewsense/matrix.hpp"

namespace fewsense::counts {

/// The range of the chance that thinning keeps a count.
struct Thinning {
  double least;
  double most;
};

/// The default method's numbers.
struct Settings {
  /// A column that is seen in fewer rows than this, and than this share of them, is rare: too
  /// little is known of it to give it a place that another could have.
  double least_rows_seen = 10;
  double least_share_seen = 0.02;
  /// A group's rows of one class show its level of a column only if they are this many.
  Index least_rows_in_group = 10;
  /// The counts added to each side of a ratio between groups, and those that give it half weight.
  double ratio_pseudocount = 1;
  double ratio_half_weight = 5;
  /// Copies with a wider spread than this would only teach that the column is absent or huge.
  double most_group_spread = 1;

  /// A panel is chosen for rows this deep, against the examples': assays are seldom deeper, and
  /// columns that serve shallow rows serve deep ones too.
  double panel_depth = 0.35;
  /// With `max_mean_count` the readings are faint already, and the assay is known to be about as
  /// deep as the examples.
  double crowded_depth = 1;
  /// The standard deviation of a row's log depth, which a panel must find from its own columns.
  double unknown_depth = 0.3;
  /// The share of `efficiency_cv` that the search allows for. The whole of it drives the search to
  /// faint columns, and did no better even under that spread.
  double searched_efficiency = 0.5;
  /// Two classes at a squared distance D are confused about as (1 + D / 8) to minus this power. A
  /// Gaussian's exponential would forget the pairs that real rows' long tails still confuse.
  double confusion_power = 3;
  /// The search weighs at least this many columns, and three spare ones for each place up to this.
  Index least_candidates = 600;
  Index most_spare_candidates = 1500;
  /// Correlations come from this many rows, whose residuals are cut off here.
  Index correlation_rows = 5000;
  double most_residual = 6;
  /// The share of a weak correlation that is believed.
  double weak_correlation_share = 0.2;
  /// What a place is worth, in the budget's mean share of one, in each of the searches under it.
  std::array<double, 11> place_prices{5, 3, 2, 1.4, 1, 0.7, 0.5, 0.35, 0.2, 0.1, 0.01};
  /// A row in which a topic stands out has about this share of it.
  double topic_prominence = 0.2;
  /// Variance beyond Poisson, over the squared mean, that topics leave in a column.
  double topic_dispersion = 0.1;

  /// Pools for classes choose among the best columns: this many for each row, or for each column
  /// that the limits allow. More would only be learned by heart.
  Index candidates_for_a_row = 5;
  double candidates_for_a_place = 1.5;
  /// Where that is few, they are chosen as a panel, whose time grows with the cube of its size.
  Index least_candidate_panel = 100;
  Index largest_candidate_panel = 1000;
  /// Under a spread of efficiencies, masks are refined on up to this many copies of each row, as
  /// far as this many non-zeros allow. One copy's efficiencies could be learned by heart.
  Index most_spread_copies = 4;
  Index spread_entries = 4'000'000;
  /// The information's gradient starts the masks, from this many draws in each step.
  Index first_draws = 512;
  /// The paper's prior means one count a row, which is too few to design for. With hundreds the
  /// model is always sure, as real rows never let it be, and its gradient vanishes.
  double most_designed_total = 30;

  /// How masks are started and then refined.
  struct Descent {
    Index first_steps;
    double first_rate;
    /// The factor on the logits between the two, so that refining can change its mind.
    double softening;
    /// Refining takes `usual_steps`, but passes over the rows a number of times in this range.
    Index usual_steps;
    Index least_passes;
    Index most_passes;
    double rate;
    double final_sharpness;
    /// A batch's non-zeros, which stay in cache.
    Index batch_entries;
    /// It keeps the masks from learning the rows by heart. Topics predict the counts that it
    /// removes.
    Thinning thinning;
  };
  Descent classes{200, 0.15, 0.6, 1000, 8, 50, 0.1, 8, 65'536, {0.15, 0.55}};
  Descent topics{100, 0.1, 0.5, 300, 2, 300, 0.3, 6, 32'768, {0.5, 0.75}};
  /// Where the rows are few, masks for classes take them in this many batches of at least this
  /// many: more and noisier steps find better masks in the same time.
  Index least_batches = 20;
  Index least_batch_rows = 64;
  /// Fewer steps cannot drive every cell to 0 or 1.
  Index least_steps = 300;
  /// Pools that are pruned descend for this many times as long, to recover from each round.
  Index pruned_length = 2;
  /// A cell must earn this many nats over all the rows, which keeps rare columns out.
  double cell_cost = 0.08;
  /// The network that guides the masks is narrow, as it is thrown away. Its rate falls by this
  /// share.
  Index guide_units = 48;
  double guide_rate = 0.03;
  double guide_slowing = 0.7;
  /// The gradient runs back through this many updates of the topics' amounts.
  int refined_updates = 20;
  /// Plain means spread a row over more topics than geometric ones do, most of all when a few masks
  /// leave the topics in doubt. A prior with the same mean and this share of the shape makes up.
  float sparser_amounts = 0.3F;

  /// Decoders learn from copies of the rows. This share keep their depth, so that a total can still
  /// tell classes apart, and the others' is spread evenly on a log scale between these.
  double unchanged_share = 0.4;
  double least_depth = 0.1;
  double most_depth = 6;
  /// Calibration and the guards also see this share of shallower copies, down to the least that
  /// thinning can make.
  double shallow_share = 0.06;
  double shallowest = 0.008;
  Index guard_copies = 8000;
  /// Rows are scaled into the range between these quantiles of the copies' totals. Too few copies
  /// lie below to have taught much, and rows above are no easier for their depth.
  double least_total_quantile = 0.01;
  double most_total_quantile = 0.82;
  /// A network has at least this many units, or two for each class up to this many for each input.
  Index decoder_units = 64;
  Index most_units_for_an_input = 8;
  double decoder_rate = 0.02;
  /// A network's weight decay is this times the inputs over the rows, within these bounds.
  double decay_factor = 25;
  double least_decay = 0.03;
  double most_decay = 0.7;
  /// The decoder sees each row about this often, in batches of this many, and each copy this often.
  Index decoder_passes = 50;
  Index decoder_batch = 128;
  Index uses_of_a_copy = 4;
  Index most_decoder_steps = 3000;
  /// These bound the copies' memory, and the time that it takes to make them.
  Index most_copied_readings = 30'000'000;
  Index most_copied_entries = 20'000'000;

  /// Two numbers are calibrated: this many held-out rows fix them, and more would not move them.
  Index enough_held_out = 400;
  Index most_held_out = 4000;
  /// Each is read this many times, which evens out the luck of the depths and efficiencies.
  Index held_out_copies = 2;
  /// Scores are divided by (1 + total) to one of these powers.
  std::array<double, 8> exponents{-0.5, -0.25, 0, 0.1, 0.25, 0.5, 0.75, 1};
  /// The depths whose accuracy is reported. Greater ones cannot be made from the examples.
  std::array<double, 4> reported_depths{1, 0.5, 0.2, 0.1};
  /// What the summary says of each mask comes from this many rows.
  Index described_rows = 20'000;
  /// Small steps share threads poorly, so designs of fewer non-zeros than this run side by side.
  /// Larger ones would double the memory.
  Index large_entries = 4'000'000;
};

constexpr Settings settings;

constexpr double weight_decay(Index n_inputs, Index n_rows) {
  return std::clamp(settings.decay_factor * double(n_inputs) / double(n_rows), settings.least_decay,
                    settings.most_decay);
}

constexpr Index hidden_units(Index least, Index n_inputs, Index n_classes) {
  return std::max(least, std::min(2 * n_classes, settings.most_units_for_an_input * n_inputs));
}

}  // namespace fewsense::counts
