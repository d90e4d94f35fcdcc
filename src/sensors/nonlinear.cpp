#include "sensors/nonlinear.hpp"

#include <array>
#include <cmath>

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "learning/batches.hpp"
#include "learning/sampling.hpp"
#include "sensors/settings.hpp"

namespace fewsense::sensors {

SearchRows::SearchRows(const Pool& pool, Index most_rows) {
  const Problem& problem = pool.problem;
  const Stream stream(problem.context.seed, "search rows");
  const bool by_class = !problem.examples.labels.empty();
  const std::vector<int> labels =
      by_class ? take_labels(problem.examples.labels, pool.rows, pool.cells.rows())
               : std::vector<int>();
  const std::vector<Index> rows =
      sample_rows(index_range(pool.cells.rows()), labels, most_rows, stream.at(0));

  const Eigen::ArrayXf noise = as_vector(pool.noise).cwiseSqrt().cast<float>();
  const Eigen::ArrayXf scale =
      (as_vector(pool.variance).array() + as_vector(pool.noise).array() + 1e-30)
          .rsqrt()
          .cast<float>() *
      (as_vector(pool.variance).array() > 0).cast<float>();
  Random random(stream.at(1));
  const NormalPool normals(pool.n_columns(), random);
  cells = FloatMatrix::unset(std::ssize(rows), pool.n_columns());
  for (Index i = 0; i < cells.rows(); ++i) {
    as_vector(cells.row(i)) = scale * (as_vector(pool.cells.row(rows[i])).array().cast<float>() +
                                       noise * as_vector(normals.row(random)).array());
  }

  weights.assign(rows.size(), 1);
  if (!by_class) {
    targets = Targets::of_quantities(take_rows(pool.targets, rows));
    as_eigen(targets.values) *=
        std::sqrt(float(cells.rows()) / (as_eigen(targets.values).squaredNorm() + 1e-30F));
    return;
  }
  targets = Targets::of_classes(labels, std::ranges::max(labels) + 1).in_rows(rows);
  const Eigen::RowVectorXf sizes = as_eigen(targets.values).colwise().sum();
  for (Index i = 0; i < cells.rows(); ++i)
    weights[i] = std::pow(sizes[targets.labels[i]], float(problem.class_power - 1));
  as_vector(weights) /= as_vector(weights).mean();
}

bool can_search_nonlinearly(const Problem& problem) {
  return std::ssize(problem.validation.tuning_folds().back().train) >=
             settings.least_nonlinear_rows &&
         problem.rules.n_lost == 0;
}

Ranking search_nonlinearly(const Pool& pool, const Devices& start) {
  const Index n_required = std::ssize(pool.problem.rules.required);
  const std::array starts{start, prune_network(pool, start, n_required)};
  if (std::ssize(pool.columns_of(start)) > settings.tree_search.most_columns) return {starts[1]};
  return exchange_by_trees(pool, starts, n_required);
}

}  // namespace fewsense::sensors
