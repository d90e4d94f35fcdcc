#include "sensors/nonlinear.hpp"

#include <cmath>

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "learning/batches.hpp"
#include "learning/even_ranks.hpp"
#include "learning/sampling.hpp"
#include "sensors/settings.hpp"

namespace fewsense::sensors {

namespace {

void replace_with_ranks(FloatMatrix& cells, const Context& context) {
  parallel_blocks(context, cells.cols(), 16, [&](Index begin, Index end) {
    const auto block = cells.view().block(0, begin, cells.rows(), end - begin);
    Matrix part(block);
    even_ranks(part).apply(part, part);
    as_eigen(block) = as_eigen(part).cast<float>();
  });
}

}  // namespace

SearchRows::SearchRows(const Pool& pool, bool ranked)
    : cells(FloatMatrix::unset(pool.cells.rows(), pool.n_columns())), weights(cells.rows(), 1) {
  const Problem& problem = pool.problem;
  const auto variance = as_vector(pool.variance).array();
  const Eigen::ArrayXf noise = as_vector(pool.noise).cwiseSqrt().cast<float>();
  const Eigen::ArrayXf scale =
      (variance > 0).select((variance + as_vector(pool.noise).array()).rsqrt(), 0).cast<float>();
  Random random(Stream(problem.context.seed, "search rows"));
  const NormalPool normals(pool.n_columns(), random);
  for (Index i = 0; i < cells.rows(); ++i) {
    as_vector(cells.row(i)) = scale * (as_vector(pool.cells.row(i)).array().cast<float>() +
                                       noise * as_vector(normals.row(random)).array());
  }
  if (ranked) replace_with_ranks(cells, problem.context);

  if (problem.examples.labels.empty()) {
    targets = Targets::of_quantities(pool.targets);
    as_eigen(targets.values) *=
        std::sqrt(float(cells.rows()) / (as_eigen(targets.values).squaredNorm() + 1e-30F));
    return;
  }
  const std::vector<int> labels = take_labels(problem.examples.labels, pool.rows, cells.rows());
  targets = Targets::of_classes(labels, std::ranges::max(labels) + 1);
  const Eigen::RowVectorXf sizes = as_eigen(targets.values).colwise().sum();
  for (Index i = 0; i < cells.rows(); ++i)
    weights[i] = std::pow(sizes[labels[i]], float(problem.class_power - 1));
  as_vector(weights) /= as_vector(weights).mean();
}

void SearchRows::thin_to(Index most_rows, Stream stream) {
  if (cells.rows() <= most_rows) return;
  const std::vector<Index> rows =
      sample_rows(index_range(cells.rows()), targets.labels, most_rows, stream);
  for (Index i = 0; i < std::ssize(rows); ++i) weights[i] = weights[rows[i]];
  weights.resize(rows.size());
  auto kept = FloatMatrix::unset(std::ssize(rows), cells.cols());
  as_eigen(kept) = as_eigen(cells)(rows, Eigen::all);
  cells = std::move(kept);
  targets = targets.in_rows(rows);
}

bool can_search_nonlinearly(const Problem& problem) {
  return std::ssize(problem.validation.tuning_folds().back().train) >=
             settings.least_nonlinear_rows &&
         problem.rules.n_lost == 0;
}

Ranking search_nonlinearly(const Pool& pool, const Devices& start, bool ranked,
                           std::span<const Devices> found_in_folds) {
  const Index n_required = std::ssize(pool.problem.rules.required);
  SearchRows rows(pool, ranked);
  if (std::ssize(pool.columns_of(start)) > settings.tree_search.most_columns)
    return {prune_network(pool, std::move(rows), start, n_required)};
  std::vector<Devices> starts{start};
  std::ranges::copy_if(found_in_folds, std::back_inserter(starts), [&](const Devices& design) {
    return std::ranges::all_of(design,
                               [&](Index device) { return pool.first_column(device) >= 0; });
  });
  if (starts.size() == 1) starts.push_back(prune_network(pool, rows, start, n_required));
  rows.thin_to(settings.tree_search.most_rows, Stream(pool.problem.context.seed, "thinning"));
  return exchange_by_trees(pool, std::move(rows), starts, n_required);
}

}  // namespace fewsense::sensors
