// Coordinate ascent for Poisson factor analysis. Documents and words take turns, and the update of
// either is the same sum over a sparse row, so neither needs a lock or a sum across threads.

#include "counts/topic_model.hpp"

#include <algorithm>
#include <numeric>

#include "backend/backend.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "kernels/cpu/dispatch.hpp"
#include "kernels/cpu/sparse_pull.hpp"
#include "kernels/vector_math.hpp"

namespace fewsense::counts {
namespace {

constexpr Index max_topics = 4096;
constexpr double max_topic_cells = 2e9;

/// The documents or the words, and each one's weight on every topic.
struct Side {
  Side(Backend& backend, const CountTable& rows, Index width, double prior_count)
      : table(rows), weights(backend, rows.n_rows(), width), prior(float(prior_count)) {
    // Blocks of like cost: a common word's row is thousands of times as long as a rare one's.
    constexpr Index block_cost = 8192;
    for (Index row = 0, cost = 0; row < rows.n_rows(); ++row) {
      cost += 4 + std::ssize(rows.columns_of(row));
      if (cost < block_cost && row + 1 < rows.n_rows()) continue;
      block_starts.push_back(row + 1);
      cost = 0;
    }
  }

  const CountTable& table;
  Array<float> weights;
  float prior;
  std::vector<Index> block_starts = {0};
};

struct Sweep {
  /// The counts that each topic explains.
  std::vector<double> topic_counts;
  /// Σ count x log(rate / the row's total weight), before the update.
  double log_likelihood = 0;
};

Sweep update_side(const Side& side, const Side& other, std::span<const float> scales,
                  bool geometric, const Context& context) {
  const Index width = side.weights.cols();
  std::vector<Sweep> parts(side.block_starts.size() - 1);
  parallel_for(context, std::ssize(parts), [&](Index block) {
    const auto& starts = side.table.starts;
    const Index begin = side.block_starts[block];
    const Index end = side.block_starts[block + 1];
    const float* const counts = side.table.counts.data() + starts[begin];
    std::vector<float> rates(starts[end] - starts[begin]);
    std::vector<float> pull(width);
    std::vector<float> explained(width);
    dispatch([&](auto isa) {
      for (Index row = begin; row < end; ++row) {
        float* const weights = side.weights.view().row(row).data();
        const Index offset = starts[row] - starts[begin];
        sparse_pull_kernel(isa, side.table.columns_of(row), counts + offset, other.weights.view(),
                           weights, pull.data(), rates.data() + offset);
        const float inverse_total = 1 / std::reduce(weights, weights + width);
        for (Index k = offset; k < starts[row + 1] - starts[begin]; ++k) rates[k] *= inverse_total;
        for (Index t = 0; t < width; ++t) explained[t] += weights[t] * pull[t];
        next_weights_kernel(isa, width, pull.data(), scales.data(), side.prior, geometric, weights);
      }
    });
    log_in_place(rates);
    parts[block] = {{explained.begin(), explained.end()},
                    std::transform_reduce(rates.begin(), rates.end(), counts, 0.0)};
  });
  Sweep sum{std::vector<double>(width)};
  for (const Sweep& part : parts) {
    sum.log_likelihood += part.log_likelihood;
    for (Index t = 0; t < width; ++t) sum.topic_counts[t] += part.topic_counts[t];
  }
  return sum;
}

}  // namespace

void check_topic_options(const TopicModelOptions& options, const Data& rows) {
  require_between("n_topics", double(options.n_topics), 1, max_topics);
  require_between("n_topics times the rows and columns together",
                  double(options.n_topics * (rows.rows() + rows.cols())), 1, max_topic_cells);
  require_between("topic_prior", options.topic_prior, 1e-3, 1e3);
  require_between("amount_shape", options.amount_shape, 1e-3, 1e3);
  require_between("max_passes", double(options.max_passes), 1, 1e6);
  require_between("tolerance", options.tolerance, 0, 1);
}

TopicModel learn_topics(const CountTable& table, const TopicModelOptions& options,
                        const Context& context) {
  const Index n_topics = options.n_topics;
  const Index width = padded(n_topics);
  const auto backend = make_cpu_backend(context);
  const CountTable by_word = table.transposed();
  const Side documents(*backend, table, width, options.amount_shape);
  const Side words(*backend, by_word, width, options.topic_prior);
  const double total = std::reduce(table.counts.begin(), table.counts.end(), 0.0);

  Random random(Stream(context.seed, "topics"));
  std::vector<float> document_scales(width);
  std::fill_n(document_scales.begin(), n_topics, 1.0F);
  for (Index d = 0; d < table.n_rows(); ++d) {
    std::ranges::copy(document_scales, documents.weights.view().row(d).begin());
  }
  for (Index j = 0; j < table.n_columns; ++j) {
    for (Index t = 0; t < n_topics; ++t) {
      words.weights.view()(j, t) = (0.5F + random.uniform<float>()) / float(table.n_columns);
    }
  }

  TopicModel model;
  std::vector<float> word_scales(width);
  std::vector<double> topic_counts;
  auto& history = model.log_likelihoods;
  const auto run_until_settled = [&](Index last_pass, bool geometric_amounts,
                                     bool geometric_topics) {
    const Index first_pass = std::ssize(history);
    for (Index n = first_pass; n < last_pass; ++n) {
      report_progress(context, "learning topics", double(n) / double(options.max_passes));
      Sweep sweep = update_side(documents, words, document_scales, geometric_amounts, context);
      topic_counts = std::move(sweep.topic_counts);
      history.push_back(sweep.log_likelihood / total);
      for (Index t = 0; t < n_topics; ++t) {
        word_scales[t] =
            float(1 / (topic_counts[t] + options.topic_prior * double(table.n_columns)));
      }
      update_side(words, documents, word_scales, geometric_topics, context);
      // The first passes gain little too, while the topics are still alike, but ever more.
      const auto change = [&](Index pass) { return std::abs(history[pass] - history[pass - 1]); };
      if (n >= first_pass + 10 && change(n) < options.tolerance &&
          change(n) <= change(n - 1) + 1e-7) {
        return true;
      }
    }
    return false;
  };
  // Geometric means all but switch off a small weight, so from a random start they freeze the
  // topics in a poor optimum. Plain means find the topics first.
  run_until_settled(options.max_passes * 2 / 3, false, false);
  model.converged = run_until_settled(options.max_passes, true, options.variational_topics);
  if (options.variational_topics) update_side(words, documents, word_scales, false, context);

  model.components = Matrix(n_topics, table.n_columns);
  for (const Index t : top_indices(std::span(topic_counts).first(n_topics), n_topics)) {
    const auto component = model.components.row(std::ssize(model.shares));
    for (Index j = 0; j < table.n_columns; ++j) component[j] = words.weights.view()(j, t);
    const double sum = std::reduce(component.begin(), component.end());
    for (double& value : component) value /= sum;
    model.shares.push_back(topic_counts[t] / total);
    model.n_unused += Index(topic_counts[t] < 1);
  }
  return model;
}

}  // namespace fewsense::counts

namespace fewsense {

TopicModel fit_topics(const Data& counts, const TopicModelOptions& options,
                      const Context& context) {
  counts::check_counts({.rows = counts}, context);
  counts::check_topic_options(options, counts);
  return counts::learn_topics(counts::CountTable(counts), options, context);
}

}  // namespace fewsense
