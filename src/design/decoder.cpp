#include "design/decoder.hpp"

#include <cmath>
#include <numeric>

#include "core/order.hpp"
#include "core/require.hpp"
#include "design/measure.hpp"

namespace fewsense {

void Decoder::decode_block(const Data& readings, Index begin, Index end, Answers& answers) const {
  std::vector<Index> rows(end - begin);
  std::iota(rows.begin(), rows.end(), begin);
  decode_rows(readings, rows, answers);
}

void Decoder::decode_rows(const Data& readings, std::span<const Index> rows,
                          Answers& answers) const {
  if (rows.empty()) return;
  Matrix sample(1, readings.cols());
  std::vector<double> workspace(workspace_size());
  const auto n_dead = [&] {
    return std::ranges::count_if(sample, [](double x) { return std::isnan(x); });
  };
  for (const Index row : rows) {
    readings.read_block(row, 0, sample.view());
    const Index n_given_dead = n_dead();
    answers.familiar[row] = std::uint8_t(screen(sample, workspace));
    answers.has_suspect[row] |= std::uint8_t(n_dead() > n_given_dead);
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
  if (!design.summary.sensors.candidates.empty()) {
    return candidate_readings(rows, measurements.projections, context, design.column_names);
  }
  ValueRule rule = reading_rule();
  if (measurements.kind == Measurements::Kind::all_columns) {
    check_values(rows, rule, "the data", context, design.column_names);
    return read_all(rows);
  }
  const bool has_masks = measurements.kind == Measurements::Kind::masks;
  const std::vector<double>& means = design.summary.column_means;
  rule.may_be_missing = !has_masks && std::ssize(means) == rows.cols();
  rule.non_negative |= has_masks && rule.whole;
  const Matrix masks(measurements.masks.view());
  const Matrix& weights = has_masks ? masks : measurements.projections;
  std::optional<Matrix> sums = sums_if_all_obey(rows, weights, rule, context);
  if (!sums) {
    check_values(rows, rule, "the data", context, design.column_names);
    refuse("the data has a value that this design cannot measure");
  }
  if (rule.may_be_missing) fill_spoiled_sums(rows, weights, means, *sums, context);
  return std::move(*sums);
}

TableBytes Decoder::table_bytes() const { refuse("this decoder's size cannot be capped"); }

void Decoder::check(const Design& design) const {
  require(n_readings() == design.measurements.count(), "the decoder takes ", n_readings(),
          " readings, but there are ", design.measurements.count(), " measurements");
  const Summary& summary = design.summary;
  require(summary.sensors.candidates.empty() ||
              (std::ssize(summary.sensors.candidates) == design.measurements.projections.rows() &&
               design.measurements.kind == Measurements::Kind::projections),
          "the candidates do not match the projections");
}

int likeliest_class(std::span<const double> probabilities, Index row) {
  require(std::ranges::none_of(probabilities, [](double value) { return std::isnan(value); }),
          "the readings in row ", row, " (from 0) are too large for this design to decode");
  return int(argmax(probabilities));
}

}  // namespace fewsense
