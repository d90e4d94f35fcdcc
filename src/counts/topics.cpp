#include <algorithm>

#include "core/eigen.hpp"
#include "core/require.hpp"
#include "counts/baselines.hpp"
#include "counts/options.hpp"
#include "counts/soft_masks.hpp"
#include "counts/topic_decoder.hpp"
#include "counts/topic_model.hpp"
#include "counts/topic_refinement.hpp"
#include "design/task.hpp"
#include "design/usable.hpp"
#include "learning/class_moments.hpp"

namespace fewsense::counts {
namespace {

// Plain means spread a row over more topics than geometric ones do, most of all when a few masks
// leave the topics in doubt. A prior with the same mean and a smaller shape makes up for that.
AmountModel sparser(AmountModel model) {
  model.shape *= 0.3F;
  model.rate *= 0.3F;
  return model;
}

/// By the Gaussian with the readings' moments. `response` is topics x masks.
Worth topic_worth(const Matrix& response, AmountModel model, double dark, const Context& context) {
  const double mean = model.shape / model.rate;
  Matrix counting(response.cols(), response.cols());
  as_eigen(counting).diagonal() = mean * as_eigen(response).colwise().sum();
  Matrix total = counting;
  multiply(context, transpose(response), response, total, mean / model.rate, 1.0);
  return gaussian_worth(total, std::move(counting), dark + 1e-9);
}

ByteMatrix design_topic_masks(Backend& backend, const Data& rows, Index n_entries,
                              const CountTopicsOptions& options, const Pools& pools,
                              const Matrix& topics, AmountModel model, const Context& context) {
  if (options.method != CountMethod::automatic && options.method != CountMethod::gradient) {
    return baseline_masks(options.method, pools, rows, topics, 0.01, context);
  }
  const Index n_topics = topics.rows();
  const std::vector<double> dark(pools.n_masks(), options.dark);
  const Array<float> loadings(backend, widened(topics.transposed(), padded(n_topics)));
  SoftMasks masks(backend, pools, padded(pools.n_masks()), Stream(context.seed, "masks"));
  const auto ascend = [&](const MaskSchedule& schedule, Index n_draws) {
    ascend_information(backend, masks, loadings,
                       FactorGradient(backend, n_topics, dark, model, n_draws), schedule,
                       Stream(context.seed, "topic draws"), context);
  };
  if (options.method == CountMethod::gradient) {
    ascend(published_schedule, published_draws(pools.n_columns()));
    return masks.rounded();
  }

  model.iterations = 20;
  ascend({"designing masks", 100, 0.1}, 512);
  masks.soften(0.5);
  TopicRefinement refinement(backend, rows, n_entries, loadings, n_topics, dark, sparser(model),
                             Stream(context.seed, "refinement"));
  masks.descend({.stage = "refining masks",
                 .n_steps = std::max<Index>(300, 2 * refinement.batches().count()),
                 .learning_rate = 0.3,
                 .final_sharpness = 6,
                 .prunes = true},
                context, [&](Index step, const Array<float>& gradient) {
                  refinement.find_gradient(masks.values(), step, gradient);
                });
  return masks.rounded();
}

}  // namespace
}  // namespace fewsense::counts

namespace fewsense {

Design design_count_topics(const Examples& rows, const CountTopicsOptions& given,
                           const Context& context) {
  using namespace counts;
  CountTopicsOptions options = given;
  Examples examples = rows;
  check_mask_options(options, examples);
  check_topic_options(options, examples.rows);
  require_between("dark", options.dark, 0, 1e9);
  require(options.n_masks || options.dark == 0,
          "dark applies to masks; without n_masks the columns are read as they are");
  Design design =
      begin_learning("count_topics", Record::of(options), Question::topics, examples, context);
  const Totals totals = check_counts(examples, context);
  const auto backend = make_backend(context);

  TopicModel topics = learn_topics(CountTable(examples.rows), options, context);
  if (!topics.converged) {
    design.warnings.push_back(concat("the topics were still improving after ", options.max_passes,
                                     " passes; raise max_passes"));
  }
  const double mean_amount = totals.mean_of_rows() / double(options.n_topics);
  AmountModel model{.shape = float(options.amount_shape),
                    .rate = float(options.amount_shape / mean_amount),
                    .geometric = options.method != CountMethod::automatic};

  ByteMatrix masks = options.masks;
  if (options.n_masks && masks.empty()) {
    const Pools pools(options.limits, *options.n_masks, totals.of_columns.row(0));
    masks = design_topic_masks(*backend, examples.rows, totals.n_entries, options, pools,
                               topics.components, model, context);
  }
  const Matrix response =
      masks.empty() ? topics.components
                    : product(context, topics.components, transpose(Matrix(masks.view())));
  if (!masks.empty()) topic_worth(response, model, options.dark, context).record(design.summary);
  if (options.method == CountMethod::automatic && !masks.empty()) model = sparser(model);
  design.decoder = std::make_shared<TopicDecoder>(
      TopicChannel{FloatMatrix(response.view()), options.dark, model});
  design.summary.topics = std::move(topics);
  set_masks(design, std::move(masks), totals.column_means());
  return design;
}

}  // namespace fewsense
