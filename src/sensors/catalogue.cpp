#include "sensors/catalogue.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/require.hpp"
#include "design/measure.hpp"
#include "learning/sampling.hpp"
#include "pipeline/completion.hpp"

namespace fewsense::sensors {

Examples through_catalogue(const Examples& examples, const Matrix& catalogue,
                           std::vector<std::string>& warnings, const Context& context) {
  if (catalogue.empty()) return examples;
  require(catalogue.cols() == examples.rows.cols(), "catalogue has ", catalogue.cols(),
          " columns, but must be candidates x the data's ", examples.rows.cols());
  require(!as_eigen(catalogue).array().isInf().any(), "catalogue has an infinite weight");
  Matrix weights = catalogue;
  std::vector<Index> unknown = index_range(catalogue.rows());
  std::erase_if(unknown, [&](Index candidate) { return !any_missing(catalogue.row(candidate)); });
  require(std::ssize(unknown) < catalogue.rows(), "every candidate in catalogue has a NaN weight");
  as_eigen(weights)(unknown, Eigen::all).setZero();
  Matrix readings = candidate_readings(examples.rows, weights, context, examples.column_names);
  as_eigen(readings)(Eigen::all, unknown).setConstant(NAN);
  if (!unknown.empty()) {
    warnings.push_back(concat(unknown.size(), " of the ", catalogue.rows(),
                              " candidates have a NaN weight, and cannot be chosen; the first is ",
                              unknown[0], " (from 0)"));
  }
  Examples filtered = examples;
  filtered.rows = std::move(readings);
  filtered.column_names.clear();
  return filtered;
}

void record_catalogue(const Examples& given, const Matrix& catalogue, Design& design) {
  if (catalogue.empty()) return;
  std::vector<Index>& candidates = design.summary.sensors.candidates;
  candidates = design.measurements.sensors;
  if (candidates.empty()) candidates = index_range(catalogue.rows());
  design.measurements = {.kind = Measurements::Kind::projections,
                         .n_columns = catalogue.cols(),
                         .projections = take_rows(catalogue, candidates)};
  require(as_eigen(design.measurements.projections).allFinite(),
          "a device that was chosen has a candidate with a NaN weight; exclude it");
  design.column_names = given.column_names;
}

}  // namespace fewsense::sensors

namespace fewsense {

Matrix band_catalogue(Index n_columns, std::span<const Index> widths, Index step) {
  constexpr double most_cells = 50e6;
  require(!widths.empty(), "bands need at least one width");
  require_between("the step between bands", double(step), 1, double(max_table_columns));
  Index count = 0;
  for (const Index width : widths) {
    require_between("a band's width", double(width), 1, double(n_columns));
    count += (n_columns - width) / step + 1;
  }
  require(double(count) * double(n_columns) <= most_cells, "there would be ", count, " bands of ",
          n_columns, " columns, but the limit is ", most_cells, " weights; give a greater step");
  Matrix bands(count, n_columns);
  Index band = 0;
  for (const Index width : widths) {
    for (Index first = 0; first + width <= n_columns; first += step) {
      std::ranges::fill(bands.row(band++).subspan(first, width), 1.0);
    }
  }
  return bands;
}

}  // namespace fewsense
