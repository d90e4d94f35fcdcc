#include "fewsense/design.hpp"

#include "core/parallel.hpp"
#include "core/require.hpp"
#include "design/decoder.hpp"

namespace fewsense {
namespace {

const Decoder& decoder_of(const Design& design) {
  require(design.decoder != nullptr, "the design is empty: fit or load one first");
  return *design.decoder;
}

}  // namespace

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
  require(readings.cols() == n_readings(), "there are ", readings.cols(),
          " readings for each sample, but the design takes ", n_readings());
  require(!with_deviations || decoder->gives_deviations(),
          "this design gives no standard deviations");
  check_values(readings, decoder->reading_rule(), "the table of readings", context);
  const Index n = readings.rows();
  Answers answers{.values = Matrix::unset(n, n_outputs()),
                  .deviations = with_deviations ? Matrix::unset(n, n_outputs()) : Matrix(),
                  .labels = std::vector<int>(question == Question::label ? n : 0),
                  .recognised = std::vector<std::uint8_t>(n, 1)};
  const Index block_rows = std::clamp<Index>(65'536 / (n_readings() + n_outputs()), 32, 256);
  parallel_blocks(context, n, block_rows, [&](Index begin, Index end) {
    decoder->decode_block(readings, begin, end, answers);
    if (question != Question::label) return;
    for (Index row = begin; row < end; ++row) {
      answers.labels[row] = likeliest_class(answers.values.row(row), row);
    }
  });
  return answers;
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
