#include "sensors/screening.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "learning/sampling.hpp"
#include "sensors/gaussian.hpp"
#include "sensors/settings.hpp"

namespace fewsense::sensors {
namespace {

constexpr Index most_pool_cells = 8'000'000;

/// The devices of a pool as it grows.
class Candidates {
 public:
  explicit Candidates(const Rules& rules) : rules_(rules), held_(rules.n_devices()) {}

  const Devices& devices() const { return devices_; }
  void take(Index device) {
    if (!held_[device]) devices_.push_back(device);
    held_[device] = true;
  }
  /// The `count` new devices with the best columns, among those that could join the placement.
  void take_best(std::span<const float> by_column, const Placement& placement, Index count) {
    using Scored = std::pair<float, Index>;
    std::vector<Scored> best;
    for (const Index device : rules_.allowed) {
      float score = 0;
      for (const Index column : rules_.columns[device]) score = std::max(score, by_column[column]);
      if (rules_.budget) score /= float(std::sqrt(rules_.costs[device]) + 1e-15);
      const bool full = std::ssize(best) == count;
      if ((full && score <= best.front().first) || held_[device] || !placement.admits(device)) {
        continue;
      }
      if (full) {
        std::ranges::pop_heap(best, std::greater());
        best.pop_back();
      }
      best.emplace_back(score, device);
      std::ranges::push_heap(best, std::greater());
    }
    for (const auto& [score, device] : best) take(device);
  }

 private:
  const Rules& rules_;
  std::vector<bool> held_;
  Devices devices_;
};

/// The columns as they would be read, made uncorrelated in order: columns x rows.
Matrix innovations(const Pool& pool, std::span<const Index> columns) {
  const Index n = std::ssize(columns);
  Matrix covariance(n, n);
  Matrix series(n, pool.cells.rows());
  for (Index a = 0; a < n; ++a) {
    for (Index b = 0; b < n; ++b) covariance(a, b) = pool.covariance(columns[a])[columns[b]];
    covariance(a, a) += settings.screening_nugget + pool.noise[columns[a]];
    as_vector(series.row(a)) = as_eigen(pool.cells).col(columns[a]);
  }
  require(cholesky(covariance), "the columns' covariance is not finite");
  solve_lower(covariance, series);
  return series;
}

/// In one pass, every column's gain given each leading part of the series: row t is given the first
/// t. With `on_squares`, a last row has what the targets explain of each column's square, which
/// shows a column whose spread depends on the answer.
FloatMatrix screen_columns(const Pool& pool, const Matrix& series, bool on_squares) {
  const Problem& problem = pool.problem;
  const Index m = pool.targets.cols();
  const Index n_series = series.rows();
  const double n = double(pool.cells.rows());
  FloatMatrix weights(n_series + (on_squares ? 2 * m : m), pool.cells.rows());
  as_eigen(weights).topRows(n_series) = (as_eigen(series) / n).cast<float>();
  as_eigen(weights).middleRows(n_series, m) =
      (as_eigen(pool.targets).transpose() / n).cast<float>();
  if (on_squares) as_eigen(weights).bottomRows(m) = as_eigen(weights).middleRows(n_series, m);
  FloatMatrix sums = problem.data.select_rows(pool.rows).combine_rows(weights, problem.context,
                                                                      on_squares ? m : 0);
  const KnownPart& known = problem.known;
  if (!known.basis.empty()) {
    const FloatMatrix basis(take_rows(known.basis, pool.rows).view());
    const FloatMatrix overlaps =
        product(problem.context, weights.view().row_range(0, n_series + m), basis);
    multiply(problem.context, overlaps, known.loadings, sums.view().row_range(0, n_series + m), -1,
             1);
  }
  const Eigen::MatrixXf explained = (as_eigen(series) * as_eigen(pool.targets) / n).cast<float>();

  FloatMatrix gains(n_series + 1 + Index(on_squares), sums.cols());
  parallel_blocks(problem.context, sums.cols(), 1024, [&](Index begin, Index end) {
    const auto block = sums.view().block(0, begin, sums.rows(), end - begin);
    const auto row_of_gains = [&](Index t) {
      return as_vector(gains.row(t).subspan(begin, block.cols));
    };
    Eigen::ArrayXf left(block.cols);
    for (Index j = begin; j < end; ++j) {
      left[j - begin] = float(problem.data.variance()[j] * std::pow(problem.data.scale()[j], 2) +
                              std::pow(problem.noise[j], 2) + settings.screening_nugget);
    }
    for (Index k = 0; k < known.loadings.rows(); ++k) {
      left -= as_vector(known.loadings.row(k).subspan(begin, block.cols)).array().square() /
              float(problem.n_rows());
    }
    for (Index t = 0; t <= n_series; ++t) {
      for (Index k = 0; k < m; ++k) {
        auto cross = as_vector(block.row(n_series + k));
        if (t > 0) cross -= explained(t - 1, k) * as_vector(block.row(t - 1));
        row_of_gains(t) += cross.cwiseAbs2();
      }
      if (t > 0) left -= as_vector(block.row(t - 1)).array().square();
      row_of_gains(t).array() /= left.max(float(settings.screening_nugget));
    }
    for (Index k = 0; on_squares && k < m; ++k) {
      row_of_gains(n_series + 1) += as_vector(block.row(n_series + m + k)).cwiseAbs2();
    }
  });
  return gains;
}

/// Searches the pool, then adds about `count` devices that would have done well at some step.
void widen(const Pool& pool, Index count, bool on_squares, Candidates& candidates) {
  const Rules& rules = pool.problem.rules;
  ExplainedVariance objective(pool, settings.screening_nugget);
  const Devices design = rules.reads_everything()
                             ? best_in_turn(objective, pool.devices, 16)
                             : pool.search().forward(&objective, {}, rules.budget ? 0.5 : 0);
  // The steps at which gains are taken, as many as memory allows.
  const Index most_series = std::clamp<Index>(30'000'000 / pool.problem.data.cols(), 8, 128);
  Devices path;
  for (Index n_series = 0; std::ssize(path) + 1 < std::ssize(design);) {
    n_series += pool.width(design[path.size()]);
    if (n_series > most_series) break;
    path.push_back(design[path.size()]);
  }
  const FloatMatrix gains =
      screen_columns(pool, innovations(pool, pool.columns_of(path)), on_squares);

  Placement placement(rules);
  const Index share = std::max<Index>(1, count / (std::ssize(path) + 3));
  if (on_squares) candidates.take_best(gains.row(gains.rows() - 1), placement, share);
  candidates.take_best(gains.row(0), placement, 2 * share);
  Index n_given = 0;
  for (const Index device : path) {
    placement.add(device);
    candidates.take_best(gains.row(n_given += pool.width(device)), placement, share);
  }
}

/// The devices that are worth searching in these rows.
Devices screen_devices(const Problem& problem, const std::vector<Index>& rows) {
  const Rules& rules = problem.rules;
  const Index n_allowed = std::ssize(rules.allowed);
  const Index n_columns = std::ssize(rules.columns_of(rules.allowed));
  const Index width = block_count(n_columns, n_allowed);
  const Index count = rules.expected_count();
  // Each fold holds a pool of its own, so a tall table's are narrower.
  const Index pool_columns = std::min<Index>(1024, most_pool_cells / 2 / std::ssize(rows));
  const Index size = std::max(pool_columns / width, 4 * count);
  const bool fits =
      n_columns * std::ssize(rows) * (std::ssize(problem.validation.tuning_folds()) + 1) <=
          2 * most_pool_cells &&
      n_columns * (problem.targets.cols() + count) <= 200'000;
  if (fits || n_allowed <= size) return rules.allowed;

  Candidates candidates(rules);
  for (const Index device : rules.witness) candidates.take(device);
  for (const Index device : sample_rows(rules.allowed, {}, size / 4, Stream(0, "pool"))) {
    candidates.take(device);
  }
  for (const bool first : {true, false}) {
    const bool on_squares = first && problem.targets.cols() <= 32;
    widen(Pool(problem, rows, candidates.devices(), false), 3 * size / 8, on_squares, candidates);
  }
  Devices devices = candidates.devices();
  std::ranges::sort(devices);
  return devices;
}

}  // namespace

std::unique_ptr<Pool> gather_pool(const Problem& problem, std::span<const Index> all_rows) {
  const std::vector<Index> rows = pool_rows(problem, all_rows);
  return std::make_unique<Pool>(problem, rows, screen_devices(problem, rows));
}

std::vector<std::unique_ptr<Pool>> gather_pools(Problem& problem, bool with_all_rows) {
  const auto folds = problem.validation.tuning_folds();
  const std::vector<Index> all_rows = index_range(problem.n_rows());
  std::vector<std::unique_ptr<Pool>> pools(std::ssize(folds) + Index(with_all_rows));
  report_progress(problem.context, "screening columns", 0);
  std::vector<std::vector<Index>> rows(pools.size());
  std::vector<Devices> devices(pools.size());
  parallel_for(problem.context, std::ssize(pools), [&](Index i) {
    rows[i] = pool_rows(problem, i < std::ssize(folds) ? folds[i].train : all_rows);
    devices[i] = screen_devices(problem, rows[i]);
  });
  std::vector<Index> columns;
  for (const Devices& some : devices) {
    std::ranges::copy(problem.rules.columns_of(some), std::back_inserter(columns));
  }
  problem.expect_to_read(std::move(columns));
  parallel_for(problem.context, std::ssize(pools), [&](Index i) {
    pools[i] = std::make_unique<Pool>(problem, std::move(rows[i]), std::move(devices[i]));
    pools[i]->expect_covariances(8 * problem.rules.expected_count() *
                                 pools[i]->width(pools[i]->devices[0]));
  });
  return pools;
}

}  // namespace fewsense::sensors
