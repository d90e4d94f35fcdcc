#include "spectra/count_decoder.hpp"

#include "core/eigen.hpp"
#include "core/require.hpp"

namespace fewsense::spectra {

CountDecoder::CountDecoder(CountModel model) : model_(std::move(model)) {
  require(!model_.counts.empty() && std::ssize(model_.offsets) == model_.counts.cols(),
          "the decoder's counts and offsets do not match");
  constexpr double most_counts = 1e30;
  for (const double count : model_.counts) require_between("a mean count", count, 0, most_counts);
  for (const double count : model_.offsets) require_between("a mean count", count, 0, most_counts);
  require_between("the decoder's tolerance", model_.tolerance, 0, 10);
  for (Index i = 0; i < model_.counts.cols(); ++i) {
    reachable_.push_back(double(as_eigen(model_.counts).col(i).maxCoeff() > 0));
  }
}

Matrix CountDecoder::measure(const Design& design, const Data& rows, const Context& context) const {
  Matrix counts = light_counts(model_.instrument, design.measurements, rows, context);
  if (model_.instrument.dark == 0) return counts;
  const std::vector<double> dark = dark_counts(model_.instrument, design.measurements);
  as_eigen(counts).rowwise() += as_vector(dark).transpose();
  return counts;
}

void CountDecoder::check(const Design& design) const {
  check_masks(model_.instrument, design.measurements, n_readings());
}

}  // namespace fewsense::spectra
