#include "sensors/model_tables.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/eigen.hpp"
#include "core/examples.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "learning/sampling.hpp"

namespace fewsense::sensors {
namespace {

// Snapshots are mixtures of a few patterns, so some rows are alike. Noise has no rows alike either,
// but nor has it neighbouring columns that are, as along a structure or one of its three axes.
bool looks_like_modes(const Data& table, const Context& context) {
  constexpr Index most_rows = 200;
  constexpr Index most_columns = 20'000;
  if (table.rows() < 4 || table.rows() > most_rows || table.cols() < 4 * table.rows()) return false;
  const Index n_rows = table.rows();
  std::vector<Index> columns = index_range(std::min(most_columns, table.cols()));
  const Index stride = table.cols() / std::ssize(columns);
  for (Index& column : columns) column = column / 100 * 100 * stride + column % 100;
  Matrix cells = read_columns(table, columns, context);
  std::ranges::replace_if(cells, [](double value) { return !std::isfinite(value); }, 0.0);
  for (Index i = 0; i < n_rows; ++i) as_vector(cells.row(i)).normalize();
  // The squared cosines of each row with all the others, which for snapshots sum to 1 or more.
  const double overlap =
      as_eigen(product(context, cells, transpose(cells))).squaredNorm() / double(n_rows) - 1;
  if (overlap > 0.25 || overlap < -1e-9) return false;
  const auto all = as_eigen(cells);
  return std::ranges::any_of(std::array{1, 2, 3, 6}, [&](Index lag) {
    const Index n = cells.cols() - lag;
    return all.leftCols(n).cwiseProduct(all.rightCols(n)).sum() > 0.3 * double(n_rows);
  });
}

}  // namespace

std::vector<double> diagonal_of(const Data& table) {
  std::vector<double> diagonal(table.cols());
  for (Index j = 0; j < table.cols(); ++j) table.read_block<double>(j, j, {&diagonal[j], 1, 1});
  return diagonal;
}

bool is_symmetric(const Data& table, std::span<const double> diagonal, const Context& context) {
  const std::vector<Index> some = sample_rows(index_range(table.rows()), {}, 64, Stream(0, "rows"));
  const Matrix rows = read_all(table.select_rows(some));
  const Matrix columns = read_columns(table, some, context);
  for (Index k = 0; k < rows.rows(); ++k) {
    for (Index j = 0; j < rows.cols(); ++j) {
      const double size = std::sqrt(diagonal[some[k]] * diagonal[j]);
      if (!std::isnan(size) && !(std::abs(rows(k, j) - columns(j, k)) <= 1e-4 * size)) return false;
    }
  }
  return true;
}

}  // namespace fewsense::sensors

namespace fewsense {

TableKind guess_table_kind(const Data& table, const Context& context) {
  if (table.rows() == table.cols() && table.rows() >= 3) {
    const std::vector<double> diagonal = sensors::diagonal_of(table);
    if (std::ranges::none_of(diagonal, [](double value) { return value < 0; }) &&
        std::ranges::adjacent_find(diagonal, [](double a, double b) { return a > 0 && b > 0; }) !=
            diagonal.end() &&
        sensors::is_symmetric(table, diagonal, context)) {
      return TableKind::covariance;
    }
  }
  return sensors::looks_like_modes(table, context) ? TableKind::modes : TableKind::snapshots;
}

}  // namespace fewsense
