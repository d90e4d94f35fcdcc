#include "sensors/readings.hpp"

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "learning/sampling.hpp"
#include "sensors/settings.hpp"

namespace fewsense::sensors {

Readings Readings::transformed(bool ranked) const {
  Readings readings = *this;
  if (ranked)
    readings.ranks = NormalScores::fit(as_read(index_range(values.rows()), Stream(0, "ranks")));
  return readings;
}

std::vector<Index> Readings::prefer_whole(std::span<const Index> rows) const {
  std::vector<Index> whole(rows.begin(), rows.end());
  if (!gappy.empty()) std::erase_if(whole, [&](Index row) { return bool(gappy[row]); });
  if (4 * whole.size() < rows.size()) whole.assign(rows.begin(), rows.end());
  return whole;
}

Matrix Readings::as_read(std::span<const Index> rows, Stream stream) const {
  Matrix taken = take_rows(values, rows);
  if (copies > 1) taken = noisy_copies(taken, noise, copies, stream);
  if (ranks) ranks->apply(taken, taken);
  return taken;
}

Matrix Readings::model_inputs(std::span<const Index> rows, Stream stream) const {
  Matrix all = as_read(rows, stream);
  if (in_use.empty()) return all;
  Matrix some = Matrix::unset(all.rows(), std::ssize(in_use));
  as_eigen(some) = as_eigen(all)(Eigen::all, in_use);
  return some;
}

std::vector<Index> skewed_columns(MatrixView<const double> cells) {
  Eigen::ArrayXd mean = Eigen::ArrayXd::Zero(cells.cols);
  Eigen::ArrayXd second = mean;
  Eigen::ArrayXd third = mean;
  Eigen::ArrayXd fourth = mean;
  const auto n = double(cells.rows);
  for (Index i = 0; i < cells.rows; ++i) mean += as_vector(cells.row(i)).array() / n;
  for (Index i = 0; i < cells.rows; ++i) {
    const auto cell = as_vector(cells.row(i)).array() - mean;
    second += cell.square();
    third += cell.cube();
    fourth += cell.square().square();
  }
  std::vector<Index> columns;
  for (Index j = 0; j < cells.cols; ++j) {
    const double variance = second[j] / n;
    if (std::abs(third[j] / n) > settings.least_skewness * variance * std::sqrt(variance) ||
        fourth[j] / n > settings.least_kurtosis * variance * variance) {
      columns.push_back(j);
    }
  }
  return columns;
}

std::vector<Readings> transformed(std::span<const Readings> readings, bool ranked) {
  std::vector<Readings> result;
  result.reserve(readings.size());
  for (const Readings& own : readings) result.push_back(own.transformed(ranked));
  return result;
}

}  // namespace fewsense::sensors
