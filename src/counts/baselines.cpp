#include "counts/baselines.hpp"

#include "core/order.hpp"
#include "core/parallel.hpp"
#include "counts/topic_model.hpp"

namespace fewsense::counts {
namespace {

FloatMatrix top_twentieth(const Matrix& components) {
  FloatMatrix priority(components.cols(), components.rows());
  for (Index i = 0; i < components.rows(); ++i) {
    for (const Index j : top_indices(components.row(i), block_count(components.cols(), 20))) {
      priority(j, i) = float(components(i, j));
    }
  }
  return priority;
}

}  // namespace

ByteMatrix baseline_masks(CountMethod method, const Pools& pools, const Data& rows,
                          const Matrix& factors, double density, const Context& context) {
  const TopicModelOptions options{.n_topics = pools.n_masks()};
  if (method == CountMethod::lda) {
    return pools.finish(top_twentieth(learn_topics(CountTable(rows), options, context).components));
  }
  if (method == CountMethod::nmf) {
    // With counts this large the priors vanish, which leaves NMF under the KL divergence.
    CountTable scaled(factors);
    for (float& value : scaled.counts) value *= 1e9F;
    return pools.finish(top_twentieth(learn_topics(scaled, options, context).components));
  }
  FloatMatrix priority(pools.n_columns(), pools.n_masks());
  Random random(Stream(context.seed, "random masks"));
  for (Index j = 0; j < pools.n_columns(); ++j) {
    if (method == CountMethod::orthogonal) {
      const Index mask = random.below(pools.n_masks());
      priority(j, mask) = random.uniform<float>();
      continue;
    }
    for (float& cell : priority.row(j))
      cell = random.uniform() < density ? random.uniform<float>() : 0;
  }
  return pools.finish(priority);
}

}  // namespace fewsense::counts
