#include "counts/class_training.hpp"

#include <algorithm>
#include <numeric>

#include "counts/baselines.hpp"
#include "counts/class_refinement.hpp"
#include "counts/soft_masks.hpp"
#include "information/device_gradient.hpp"
#include "kernels/vector_math.hpp"
#include "learning/calibration.hpp"

namespace fewsense::counts {
namespace {

/// One topic for each class.
struct Signatures {
  Signatures(const Examples& examples, Totals totals) : n_entries(totals.n_entries) {
    constexpr double topic_prior = 0.1;
    log_priors = class_log_priors(examples.labels, totals.of_columns.rows());
    priors = log_priors;
    exp_in_place(priors);
    mean_total = std::max(totals.mean_of_rows(), 1e-3);
    shapes = std::move(totals.of_columns);
    column_totals.resize(shapes.cols());
    for (Index c = 0; c < shapes.rows(); ++c) {
      const auto shape = shapes.row(c);
      const double sum =
          std::reduce(shape.begin(), shape.end(), topic_prior * double(shape.size()));
      for (Index j = 0; j < shapes.cols(); ++j) {
        column_totals[j] += shape[j];
        shape[j] = (shape[j] + topic_prior) / sum;
      }
    }
  }

  /// classes x columns. Each row sums to 1.
  Matrix shapes;
  std::vector<double> priors;
  std::vector<double> log_priors;
  std::vector<double> column_totals;
  double mean_total;
  Index n_entries;
};

ScoredMasks with_class_model(ByteMatrix masks, const Signatures& signatures,
                             const Context& context) {
  const Matrix response =
      masks.empty() ? signatures.shapes.transposed()
                    : product(context, Matrix(masks.view()), transpose(signatures.shapes));
  return {std::move(masks),
          PoissonClasses{FloatMatrix(response.view()), 1, 1 / signatures.mean_total}};
}

ScoredMasks with_network(ByteMatrix masks, Network network, const Signatures& signatures) {
  FloatMatrix& bias = network.layers.back().bias;
  for (Index c = 0; c < bias.cols(); ++c) bias(0, c) -= float(signatures.log_priors[c]);
  return {std::move(masks), {}, std::move(network)};
}

void ascend_class_information(Backend& backend, SoftMasks& masks, const Signatures& signatures,
                              const MaskSchedule& schedule, Index n_draws, const Context& context) {
  // The paper's prior means one count a row, which is too few to design for. With hundreds the
  // model is always sure, as real rows never let it be, and its gradient vanishes.
  const double level = std::min(signatures.mean_total, 30.0);
  ascend_information(backend, masks,
                     Array<float>(backend, FloatMatrix(signatures.shapes.transposed().view())),
                     ClassGradient(backend, signatures.priors, masks.values().cols(), 1,
                                   float(1 / level), n_draws),
                     schedule, Stream(context.seed, "class draws"), context);
}

ScoredMasks train_automatically(Backend& backend, const Examples& examples,
                                const MaskOptions& options, const Signatures& signatures,
                                const Pools& pools, const Context& context) {
  ClassRefinement refinement(backend, examples, signatures.n_entries, pools.n_masks(),
                             Stream(context.seed, "refinement"));
  const Index n_steps = std::max<Index>(1000, 8 * refinement.n_batches());
  if (!options.masks.empty()) {
    return with_network(options.masks, refinement.finish(options.masks, n_steps, context),
                        signatures);
  }
  SoftMasks masks(backend, pools, ClassRefinement::width_for(pools.n_masks()),
                  Stream(context.seed, "masks"));
  ascend_class_information(backend, masks, signatures, {"designing masks", 200, 0.15}, 512,
                           context);
  masks.soften(0.6);
  const MaskSchedule schedule{
      .stage = "refining masks",
      .n_steps = n_steps,
      .learning_rate = 0.1,
      .final_sharpness = 8,
      // Its noise guards against overfitting, but few masks for many classes underfit.
      .sampled = 2 * pools.n_masks() > std::ssize(signatures.priors),
      .prunes = true,
      // A cell must earn this many nats over all the rows, which keeps rare columns out.
      .cell_cost = 0.08 / double(examples.rows.rows())};
  masks.descend(schedule, context, [&](Index step, const Array<float>& gradient) {
    refinement.step(masks.values(), double(step) / double(n_steps), gradient);
  });
  const ByteMatrix rounded = masks.rounded();
  return with_network(rounded, refinement.finish(rounded, n_steps / 5, context), signatures);
}

}  // namespace

ScoredMasks train_for_classes(const Examples& examples, Totals totals, const MaskOptions& options,
                              const Context& context) {
  const auto backend = make_backend(context);
  const Signatures signatures(examples, std::move(totals));
  if (!options.n_masks) return with_class_model({}, signatures, context);
  const Pools pools(options.limits, *options.n_masks, signatures.column_totals);
  if (options.method == CountMethod::automatic) {
    return train_automatically(*backend, examples, options, signatures, pools, context);
  }
  if (!options.masks.empty()) return with_class_model(options.masks, signatures, context);
  if (options.method != CountMethod::gradient) {
    return with_class_model(
        baseline_masks(options.method, pools, examples.rows, signatures.shapes, 0.1, context),
        signatures, context);
  }
  SoftMasks masks(*backend, pools, padded(pools.n_masks()), Stream(context.seed, "masks"));
  ascend_class_information(*backend, masks, signatures, published_schedule,
                           published_draws(pools.n_columns()), context);
  return with_class_model(masks.rounded(), signatures, context);
}

}  // namespace fewsense::counts
