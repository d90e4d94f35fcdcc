#include "spectra/count_decoder.hpp"

#include "core/eigen.hpp"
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

Matrix CountDecoder::measure(const Design& design, const Data& rows, const Context& context) const {
  Matrix counts = light_counts(model_.instrument, design.measurements, rows, context);
  const std::vector<double> dark = dark_counts(model_.instrument, design.measurements);
  as_eigen(counts).rowwise() += as_vector(dark).transpose();
  return counts;
}

void CountDecoder::check(const Design& design) const {
  check_masks(model_.instrument, design.measurements, n_readings());
}

}  // namespace fewsense::spectra
