#include "spectra/gradient_method.hpp"

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/parallel.hpp"
#include "information/response_gradient.hpp"
#include "kernels/adam.hpp"
#include "kernels/vector_math.hpp"
#include "spectra/instrument.hpp"
#include "spectra/plain_masks.hpp"

namespace fewsense::spectra {
namespace {

/// classes x readings, through masks that are open by degrees.
Matrix grey_response(const Matrix& light, const Matrix& grey, const Instrument& instrument) {
  const Index n_masks = grey.rows();
  Matrix open(light.rows(), n_masks);
  multiply(light, transpose(grey), open.view());
  Matrix response(light.rows(), n_masks * n_detectors(instrument));
  for (Index c = 0; c < light.rows(); ++c) {
    const double all = as_vector(light.row(c)).sum();
    for (Index i = 0; i < response.cols(); ++i) {
      const double facing = i < n_masks ? open(c, i) : all - open(c, i - n_masks);
      response(c, i) =
          total_of(instrument) / double(n_masks) * (facing + instrument.leakage * (all - facing));
    }
  }
  return response;
}

}  // namespace

Measurements ascend_information(const Matrix& light, const SpectrumOptions& options,
                                const Context& context) {
  constexpr Index n_steps = 1000;
  constexpr double learning_rate = 0.1;
  const Instrument& instrument = options.instrument;
  const Index n_masks = *options.n_masks;
  const Index n_bins = light.cols();
  Measurements measurements = with_equal_shares(ByteMatrix(n_masks, n_bins));
  const std::vector<double> dark = dark_counts(instrument, measurements);
  const std::vector<double> weights(light.rows(), 1 / double(light.rows()));
  const double shape = finite_brightness_shape(instrument);
  const Stream stream(context.seed, "spectral recipe");

  Matrix logits(n_masks, n_bins);
  Random random(stream.at(0));
  for (double& logit : logits) logit = random.normal();
  // So far shut that they have no gradient to climb.
  for (const Index bin : instrument.exclude) as_eigen(logits).col(bin).setConstant(-500);
  Matrix grey(n_masks, n_bins);
  Matrix slopes(n_masks, n_bins);
  FloatMatrix first_moments(n_masks, n_bins);
  FloatMatrix second_moments(n_masks, n_bins);
  for (Index step = 1; step <= n_steps; ++step) {
    report_progress(context, "designing masks", double(step) / n_steps);
    as_eigen(grey) = -as_eigen(logits);
    exp_in_place(std::span(grey.begin(), grey.end()));
    as_eigen(grey) = (1 + as_eigen(grey).array()).inverse();
    const Matrix response = grey_response(light, grey, instrument);
    Matrix d_response = gamma_classes_gradient({response, weights, dark}, {shape, shape},
                                               Target::label, n_bins, stream.at(step), context)
                            .d_response;
    if (instrument.two_detectors) {
      as_eigen(d_response).leftCols(n_masks) -= as_eigen(d_response).rightCols(n_masks);
    }
    multiply(transpose(d_response.view().block(0, 0, light.rows(), n_masks)), light, slopes.view(),
             total_of(instrument) / double(n_masks) * (1 - instrument.leakage));
    const AdamRule adam(learning_rate, step);
    for (Index k = 0; k < logits.size(); ++k) {
      const double slope = slopes.data()[k] * grey.data()[k] * (1 - grey.data()[k]);
      logits.data()[k] +=
          adam.move(float(slope), first_moments.data()[k], second_moments.data()[k]);
    }
  }
  as_eigen(measurements.masks) = (as_eigen(logits).array() > 0).cast<std::uint8_t>();
  return measurements;
}

}  // namespace fewsense::spectra
