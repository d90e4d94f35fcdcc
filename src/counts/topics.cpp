#include <algorithm>

#include "core/eigen.hpp"
#include "core/require.hpp"
#include "counts/assay.hpp"
#include "counts/baselines.hpp"
#include "counts/mask_options.hpp"
#include "counts/mask_summary.hpp"
#include "counts/options.hpp"
#include "counts/panel.hpp"
#include "counts/soft_masks.hpp"
#include "counts/topic_decoder.hpp"
#include "counts/topic_model.hpp"
#include "counts/topic_refinement.hpp"
#include "design/task.hpp"
#include "design/usable.hpp"
#include "learning/class_moments.hpp"
#include "learning/sampling.hpp"

namespace fewsense::counts {
namespace {

AmountModel sparser(AmountModel model) {
  model.shape *= settings.sparser_amounts;
  model.rate *= settings.sparser_amounts;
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

ByteMatrix design_topic_masks(const Examples& examples, const Totals& totals,
                              const CountTopicsOptions& options, const Pools& pools,
                              const TopicModel& learned, const ColumnNoise& noise,
                              AmountModel model, const Context& context) {
  const Matrix& topics = learned.components;
  if (options.method != CountMethod::automatic && options.method != CountMethod::gradient) {
    return baseline_masks(options.method, pools, examples.rows, topics, 0.01, context);
  }
  if (options.method == CountMethod::automatic && pools.is_panel()) {
    return Kinds::of_topics(learned, totals, noise, pools).choose_panel(pools, context);
  }
  const auto device = make_backend(context);
  Backend& backend = *device;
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

  model.iterations = settings.refined_updates;
  ascend(first_schedule(settings.topics), settings.first_draws);
  masks.soften(settings.topics.softening);
  const SpreadRows spread(examples.rows, noise.spreads(), context.seed);
  const Data rows = spread.rows();
  TopicRefinement refinement(backend, rows, totals.n_entries * (rows.rows() / examples.rows.rows()),
                             loadings, n_topics, dark, sparser(model),
                             Stream(context.seed, "refinement"));
  masks.descend(refining_schedule(settings.topics, refinement.batches().count()), context,
                [&](Index step, const Array<float>& gradient) {
                  refinement.find_gradient(masks.values(), step, gradient);
                });
  return masks.rounded();
}

/// Each reading's Poisson variance in a mean row, over all its variance under the columns' spreads.
std::vector<double> reading_weights(const ByteMatrix& masks, std::vector<double> means,
                                    std::span<const double> spreads, const Context& context) {
  if (spreads.empty()) return {};
  Matrix moments(2, std::ssize(means));
  as_vector(moments.row(0)) = as_vector(means);
  as_vector(moments.row(1)) = as_vector(means).cwiseProduct(as_vector(spreads)).cwiseAbs2();
  if (!masks.empty()) moments = product(context, moments, transpose(Matrix(masks.view())));
  std::vector<double> weights(moments.cols());
  for (Index i = 0; i < moments.cols(); ++i) {
    weights[i] = 1 / (1 + moments(1, i) / (moments(0, i) + 1e-12));
  }
  return weights;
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
  require(has_masks(options) || options.dark == 0,
          "dark applies to masks; without n_masks the columns are read as they are");
  Design design =
      begin_learning("count_topics", Record::of(options), Question::topics, examples, context);
  const Totals totals = check_counts(examples, context);
  // Groups that were only inferred, such as copies of a row, are no donors or batches.
  if (rows.groups.empty()) examples.groups.clear();
  const std::optional<Pools> pools = pools_to_design(options, totals);

  TopicModel topics = learn_topics(CountTable(examples.rows), options, context);
  if (!topics.converged) {
    design.warnings.push_back(concat("the topics were still improving after ", options.max_passes,
                                     " passes; raise max_passes"));
  }
  const double mean_amount = totals.mean_of_rows() / double(options.n_topics);
  AmountModel model{.shape = float(options.amount_shape),
                    .rate = float(options.amount_shape / mean_amount),
                    .geometric = options.method != CountMethod::automatic};

  const ColumnNoise noise(examples, totals, options.efficiency_cv, context);
  const ByteMatrix masks =
      pools ? design_topic_masks(examples, totals, options, *pools, topics, noise, model, context)
            : options.masks;
  const Matrix response =
      masks.empty() ? topics.components
                    : product(context, topics.components, transpose(Matrix(masks.view())));
  if (!masks.empty()) topic_worth(response, model, options.dark, context).record(design.summary);
  if (options.method == CountMethod::automatic && !masks.empty()) model = sparser(model);
  const Data sample = sample_examples(examples, settings.described_rows, context.seed).rows;
  const Matrix readings = set_masks(design, masks, options, totals, sample, context);
  TopicChannel channel{FloatMatrix(response.view()), options.dark, model,
                       CountLimits::fit(masks.empty() ? sample : Data(readings), options.dark)};
  if (options.method == CountMethod::automatic) {
    channel.weights = reading_weights(masks, totals.column_means(), noise.spreads(), context);
  }
  design.decoder = std::make_shared<TopicDecoder>(std::move(channel));
  design.summary.decoder = "posterior mean";
  design.summary.topics = std::move(topics);
  return design;
}

}  // namespace fewsense
