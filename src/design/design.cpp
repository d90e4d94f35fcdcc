#include "fewsense/design.hpp"

#include <cmath>
#include <functional>

#include "core/parallel.hpp"
#include "core/require.hpp"
#include "design/decoder.hpp"
#include "design/stuck.hpp"

namespace fewsense {
namespace {

const Decoder& decoder_of(const Design& design) {
  require(design.decoder != nullptr, "the design is empty: fit or load one first");
  return *design.decoder;
}

/// Calls visit(row, sample as given, the same screened, whether it is familiar) for each row.
void screen_rows(const Design& design, const Data& readings, const Context& context, auto visit) {
  check_readings(design, readings);
  const Decoder& decoder = *design.decoder;
  check_values(readings, decoder.reading_rule(), "the table of readings", context);
  const Matrix unstuck = without_stuck_readings(readings, decoder.longest_runs());
  parallel_blocks(context, readings.rows(), 256, [&](Index begin, Index end) {
    Matrix given(1, readings.cols());
    std::vector<double> screened(readings.cols());
    std::vector<double> workspace(decoder.workspace_size());
    for (Index row = begin; row < end; ++row) {
      readings.read_block(row, 0, given.view());
      std::ranges::copy(unstuck.empty() ? given.row(0) : unstuck.row(row), screened.begin());
      const bool is_familiar = decoder.screen(screened, workspace);
      visit(row, given.row(0), screened, is_familiar);
    }
  });
}

}  // namespace

bool is_suspect(double given, double screened) {
  return std::isnan(screened) && !std::isnan(given);
}

bool has_suspect(std::span<const double> given, std::span<const double> screened) {
  return !std::ranges::equal(given, screened, std::not_fn(is_suspect));
}

void check_readings(const Design& design, const Data& readings) {
  require(readings.cols() == design.n_readings(), "there are ", readings.cols(),
          " readings for each sample, but the design takes ", design.n_readings());
}

void check_full_width(const Design& design, const Data& rows) {
  require(rows.cols() == design.measurements.n_columns, "the data has ", rows.cols(),
          " columns, but the design was made for ", design.measurements.n_columns);
}

Index Measurements::count() const {
  if (kind == Kind::sensors) return std::ssize(sensors);
  if (kind == Kind::masks) return masks.rows();
  return kind == Kind::projections ? projections.rows() : n_columns;
}

Index Design::n_readings() const { return decoder_of(*this).n_readings(); }

Index Design::n_outputs() const { return decoder_of(*this).n_outputs(); }

Matrix Design::measure(const Data& rows, const Context& context) const {
  check_full_width(*this, rows);
  return decoder_of(*this).measure(*this, rows, context);
}

Answers Design::decode(const Data& readings, const Context& context, bool with_deviations) const {
  check_readings(*this, readings);
  require(!with_deviations || decoder->gives_deviations(),
          "this design gives no standard deviations");
  check_values(readings, decoder->reading_rule(), "the table of readings", context);
  const Index n = readings.rows();
  Answers answers{.values = Matrix::unset(n, n_outputs()),
                  .deviations = with_deviations ? Matrix::unset(n, n_outputs()) : Matrix(),
                  .labels = std::vector<int>(question == Question::label ? n : 0),
                  .recognised = std::vector<std::uint8_t>(n, 1),
                  .familiar = std::vector<std::uint8_t>(n, 1),
                  .has_suspect = std::vector<std::uint8_t>(n)};
  const Matrix unstuck = without_stuck_readings(readings, decoder->longest_runs());
  const Data believed = unstuck.empty() ? readings : Data(unstuck);
  Matrix given(1, unstuck.cols());
  for (Index row = 0; row < unstuck.rows(); ++row) {
    readings.read_block(row, 0, given.view());
    answers.has_suspect[row] = std::uint8_t(has_suspect(given, unstuck.row(row)));
  }
  const Index block_rows = std::clamp<Index>(65'536 / (n_readings() + n_outputs()), 32, 256);
  parallel_blocks(context, n, block_rows, [&](Index begin, Index end) {
    decoder->decode_block(believed, begin, end, answers);
    if (question != Question::label) return;
    for (Index row = begin; row < end; ++row) {
      answers.labels[row] = likeliest_class(answers.values.row(row), row);
    }
  });
  return answers;
}

ByteMatrix Design::suspects(const Data& readings, const Context& context) const {
  ByteMatrix found(readings.rows(), readings.cols());
  screen_rows(*this, readings, context, [&](Index row, auto given, const auto& screened, bool) {
    std::ranges::transform(given, screened, found.row(row).begin(), is_suspect);
  });
  return found;
}

std::vector<std::uint8_t> Design::recognises(const Data& readings, const Context& context) const {
  std::vector<std::uint8_t> found(readings.rows());
  screen_rows(*this, readings, context,
              [&](Index row, auto given, const auto& screened, bool is_familiar) {
                found[row] = std::uint8_t(is_familiar && !has_suspect(given, screened));
              });
  return found;
}

Answers Design::predict(const Data& rows, const Context& context, bool with_deviations) const {
  check_full_width(*this, rows);
  // Such rows are their own readings: they are not copied, and stay sparse. Spectra, which have
  // shares, must still pass through their instrument.
  if (measurements.kind == Measurements::Kind::all_columns && measurements.shares.empty()) {
    return decode(rows, context, with_deviations);
  }
  const Matrix readings = measure(rows, context);
  return decode(readings, context, with_deviations);
}

}  // namespace fewsense
