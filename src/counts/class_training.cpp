#include "counts/class_training.hpp"

#include <algorithm>

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "counts/assay.hpp"
#include "counts/baselines.hpp"
#include "counts/class_refinement.hpp"
#include "counts/mask_options.hpp"
#include "counts/panel.hpp"
#include "counts/soft_masks.hpp"
#include "information/device_gradient.hpp"
#include "kernels/vector_math.hpp"
#include "learning/calibration.hpp"
#include "learning/sampling.hpp"

namespace fewsense::counts {
namespace {

/// One topic for each class.
struct Signatures {
  Signatures(std::span<const int> labels, const Totals& totals)
      : shapes(totals.of_columns),
        priors(class_log_priors(labels, shapes.rows())),
        mean_total(std::max(totals.mean_of_rows(), 1e-3)) {
    constexpr double topic_prior = 0.1;
    exp_in_place(priors);
    for (Index c = 0; c < shapes.rows(); ++c) {
      auto shape = as_vector(shapes.row(c)).array();
      shape += topic_prior;
      shape /= shape.sum();
    }
  }

  /// Shrinks each column's differences between the classes as far as its spread drowns them. The
  /// information's gradient knows only Poisson noise.
  void allow_for(std::span<const double> spreads) {
    for (Index j = 0; j < std::ssize(spreads); ++j) {
      auto column = as_eigen(shapes).col(j).array();
      const double mean = (column * as_vector(priors).array()).sum();
      column = mean + (column - mean) / std::sqrt(1 + spreads[j] * spreads[j] * mean * mean_total);
    }
  }

  /// classes x columns. Each row sums to 1.
  Matrix shapes;
  std::vector<double> priors;
  double mean_total;
};

PoissonClasses class_model(const ByteMatrix& masks, const Signatures& signatures,
                           const Context& context) {
  const Matrix response =
      masks.empty() ? signatures.shapes.transposed()
                    : product(context, Matrix(masks.view()), transpose(signatures.shapes));
  return {FloatMatrix(response.view()), 1, 1 / signatures.mean_total};
}

void ascend_class_information(Backend& backend, SoftMasks& masks, const Signatures& signatures,
                              const MaskSchedule& schedule, Index n_draws, const Context& context) {
  const double level = std::min(signatures.mean_total, settings.most_designed_total);
  ascend_information(backend, masks,
                     Array<float>(backend, FloatMatrix(signatures.shapes.transposed().view())),
                     ClassGradient(backend, signatures.priors, masks.values().cols(), 1,
                                   float(1 / level), n_draws),
                     schedule, Stream(context.seed, "class draws"), context);
}

/// masks x the examples' columns.
ByteMatrix refine_pools(const Examples& examples, Index n_classes, const Pools& pools,
                        std::span<const double> spreads, const Context& context) {
  const auto backend = make_backend(context);
  const Totals totals = count_totals(examples.rows, context, examples.labels, n_classes).value();
  ClassRefinement refinement(*backend, examples, totals.n_entries, pools.n_masks(),
                             Stream(context.seed, "refinement"));
  SoftMasks masks(*backend, pools, ClassRefinement::width_for(pools.n_masks()),
                  Stream(context.seed, "masks"));
  Signatures signatures(examples.labels, totals);
  signatures.allow_for(spreads);
  ascend_class_information(*backend, masks, signatures, first_schedule(settings.classes),
                           settings.first_draws, context);
  masks.soften(settings.classes.softening);
  MaskSchedule schedule = refining_schedule(settings.classes, refinement.n_batches());
  const bool is_pruned = pools.n_places() < pools.n_columns();
  if (is_pruned) schedule.n_steps *= settings.pruned_length;
  // Its noise guards against overfitting, but few columns, or few masks for many classes, underfit.
  schedule.sampled = !is_pruned && 2 * pools.n_masks() > n_classes;
  schedule.cell_cost = settings.cell_cost / double(examples.rows.rows());
  masks.descend(schedule, context, [&](Index step, const Array<float>& gradient) {
    refinement.step(masks.values(), double(step) / double(schedule.n_steps), gradient);
  });
  return masks.rounded();
}

/// The columns that pools may be made of.
std::vector<Index> candidates(const Kinds& kinds, const Pools& pools, Index n_rows,
                              const Context& context) {
  const auto for_places = Index(settings.candidates_for_a_place * double(pools.n_places()));
  if (!pools.has_allowance() && for_places <= settings.largest_candidate_panel &&
      2 * for_places < pools.n_columns()) {
    const Index count = std::max(for_places, settings.least_candidate_panel);
    return used_columns(kinds.choose_panel(pools.as_panel(count), context));
  }
  const Index count = std::min(settings.candidates_for_a_row * n_rows, for_places);
  return kinds.shortlist(pools, std::max(settings.least_candidates, count), context);
}

ByteMatrix default_masks(const Examples& examples, const Totals& totals, const Pools& pools,
                         const ColumnNoise& noise, const Context& context) {
  const Kinds kinds = Kinds::of_classes(examples, totals, noise, pools);
  if (pools.is_panel()) return kinds.choose_panel(pools, context);
  const Index n_rows = examples.rows.rows();
  const ColumnSubset subset(examples.rows, candidates(kinds, pools, n_rows, context));
  const std::vector<double> spreads = subset.of(noise.spreads());
  const SpreadRows spread(subset.rows, spreads, context.seed);
  const Examples narrow{
      .rows = spread.rows(),
      .labels = take_labels(examples.labels, index_range(n_rows), spread.rows().rows()),
      .output_names = class_names(examples)};
  return widened_masks(
      refine_pools(narrow, totals.of_columns.rows(), pools.among(subset.columns), spreads, context),
      subset.columns, pools.n_columns());
}

ByteMatrix published_masks(const Data& rows, const Signatures& signatures, CountMethod method,
                           const Pools& pools, const Context& context) {
  if (method != CountMethod::gradient) {
    return baseline_masks(method, pools, rows, signatures.shapes, 0.1, context);
  }
  const auto backend = make_backend(context);
  SoftMasks masks(*backend, pools, padded(pools.n_masks()), Stream(context.seed, "masks"));
  ascend_class_information(*backend, masks, signatures, published_schedule,
                           published_draws(pools.n_columns()), context);
  return masks.rounded();
}

}  // namespace

ScoredMasks train_for_classes(const Examples& examples, const Totals& totals,
                              const MaskOptions& options, const std::optional<Pools>& pools,
                              Index room, const Context& context) {
  ScoredMasks trained{options.masks};
  if (options.method == CountMethod::automatic && has_masks(options)) {
    const ColumnNoise noise(examples, totals, options.efficiency_cv, context);
    if (pools) trained.masks = default_masks(examples, totals, *pools, noise, context);
    trained.spreads = noise.spreads();
    trained.network = ClassNetwork::train(examples, trained.masks, trained.spreads, room, context);
    return trained;
  }
  const Signatures signatures(examples.labels, totals);
  if (pools) {
    trained.masks = published_masks(examples.rows, signatures, options.method, *pools, context);
  }
  trained.poisson = class_model(trained.masks, signatures, context);
  if (options.efficiency_cv > 0)
    trained.spreads.assign(examples.rows.cols(), options.efficiency_cv);
  return trained;
}

}  // namespace fewsense::counts
