#include "spectra/count_decoder.hpp"

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"

namespace fewsense::spectra {

void Misfit::add(double count, double mean) {
  const double deviance = 2 * (mean - count + (count > 0 ? count * std::log(count / mean) : 0));
  deviance_ += deviance / (1 + tolerance_ * tolerance_ * mean);
  ++n_counts_;
}

bool Misfit::is_chance(Index n_fitted) const {
  // The chi-squared quantile of Wilson and Hilferty. A small count's mean deviance reaches 1.16.
  const double freedom = 1.16 * double(std::max<Index>(1, n_counts_ - n_fitted));
  const double variance = 2 / (9 * freedom);
  const double root = 1 - variance + 4.75 * std::sqrt(variance);
  return deviance_ <= freedom * root * root * root;
}

CountDecoder::CountDecoder(CountModel model) : model_(std::move(model)) {
  require(!model_.counts.empty() && std::ssize(model_.offsets) == model_.counts.cols(),
          "the decoder's counts and offsets do not match");
  constexpr double most_counts = 1e30;
  for (const double count : model_.counts) require_between("a mean count", count, 0, most_counts);
  for (const double count : model_.offsets) require_between("a mean count", count, 0, most_counts);
  require_between("the decoder's tolerance", model_.tolerance, 0, 10);
  for (Index i = 0; i < model_.counts.cols(); ++i) {
    reachable_.push_back(std::uint8_t(as_eigen(model_.counts).col(i).maxCoeff() > 0));
  }
}

Matrix CountDecoder::light_counts(const Design& design, const Data& rows,
                                  const Context& context) const {
  require(rows.cols() == design.measurements.n_columns, "the spectra have ", rows.cols(),
          " bins, but the design was made for ", design.measurements.n_columns);
  const Instrument& instrument = model_.instrument;
  const std::vector<Index> numbers = index_range(rows.rows());
  Matrix counts(rows.rows(), n_readings());
  parallel_blocks(context, rows.rows(), 32, [&](Index begin, Index end) {
    const Data block = rows.select_rows(std::span(numbers).subspan(begin, end - begin));
    const Matrix light = with_background(instrument, scaled_spectra(instrument, block, begin));
    std::ranges::copy(counts_through(instrument, design.measurements, light), &counts(begin, 0));
  });
  return counts;
}

Matrix CountDecoder::measure(const Design& design, const Data& rows, const Context& context) const {
  Matrix counts = light_counts(design, rows, context);
  const std::vector<double> dark = dark_counts(model_.instrument, design.measurements);
  as_eigen(counts).rowwise() += as_vector(dark).transpose();
  return counts;
}

void CountDecoder::check(const Design& design) const {
  const Measurements& measurements = design.measurements;
  const bool masked = measurements.kind == Measurements::Kind::masks;
  require((masked || measurements.kind == Measurements::Kind::all_columns) &&
              !measurements.shares.empty(),
          "a spectral design needs masks and their shares");
  for (const double share : measurements.shares) require_between("a share", share, 0, 1);
  require(n_readings() == measurements.count() * (masked ? n_detectors(model_.instrument) : 1),
          "the decoder's readings do not match the masks");
  check_instrument(model_.instrument, measurements.n_columns);
}

}  // namespace fewsense::spectra
