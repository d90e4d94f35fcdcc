#include "design/decoder.hpp"

#include <cmath>

#include "core/order.hpp"
#include "core/require.hpp"
#include "design/measure.hpp"

namespace fewsense {

void Decoder::decode_block(const Data& readings, Index begin, Index end, Answers& answers) const {
  Matrix sample(1, readings.cols());
  std::vector<double> workspace(workspace_size());
  for (Index row = begin; row < end; ++row) {
    readings.read_block(row, 0, sample.view());
    const auto deviations =
        answers.deviations.empty() ? std::span<double>() : answers.deviations.row(row);
    answers.recognised[row] =
        std::uint8_t(decode_one(sample.row(0), answers.values.row(row), deviations, workspace));
  }
}

Matrix Decoder::measure(const Design& design, const Data& rows, const Context& context) const {
  const Measurements& measurements = design.measurements;
  if (measurements.kind == Measurements::Kind::sensors) {
    return read_columns(rows, measurements.sensors, context);
  }
  ValueRule rule = reading_rule();
  // A missing cell spoils every sum that it enters, which is no dead sensor.
  rule.may_be_missing &= measurements.kind == Measurements::Kind::all_columns;
  std::optional<Matrix> sums;
  if (measurements.kind == Measurements::Kind::masks) {
    sums = sums_if_all_obey(rows, Matrix(measurements.masks.view()), rule, context);
  } else if (measurements.kind == Measurements::Kind::projections) {
    sums = sums_if_all_obey(rows, measurements.projections, rule, context);
  }
  if (sums) return std::move(*sums);
  check_values(rows, rule, "the data", context, design.column_names);
  return read_all(rows);
}

void Decoder::check(const Design& design) const {
  require(n_readings() == design.measurements.count(), "the decoder takes ", n_readings(),
          " readings, but there are ", design.measurements.count(), " measurements");
}

int likeliest_class(std::span<const double> probabilities, Index row) {
  require(std::ranges::none_of(probabilities, [](double value) { return std::isnan(value); }),
          "the readings in row ", row, " (from 0) are too large for this design to decode");
  return int(argmax(probabilities));
}

}  // namespace fewsense
