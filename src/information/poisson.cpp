// The public `information`: checks its input, and moves between columns and factor space.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/examples.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "information/device_gradient.hpp"
#include "information/response_gradient.hpp"
#include "information/weights.hpp"

namespace fewsense {
namespace {

// Beyond this, differences of log-likelihoods lose their precision.
constexpr double max_poisson_rate = 1e12;

void check_rates(std::string_view name, std::span<const double> values) {
  for (const double value : values) {
    require(value >= 0 && std::isfinite(value), name, " holds ", value,
            ", but must be finite and not negative");
  }
}

/// Checks what all sources share, and returns the response.
Matrix checked_response(const Matrix& phi, std::string_view name, const Matrix& factors,
                        Index n_samples, const Context& context) {
  check_device(context);
  require(!phi.empty() && !factors.empty(), "phi and ", name, " must not be empty");
  require(phi.cols() == factors.cols(), "phi has ", phi.cols(), " columns, but the source has ",
          factors.cols());
  require_between("n_samples", double(n_samples), 1, 1e12);
  check_rates("phi", phi);
  check_rates(name, factors);
  Matrix response = product(context, factors, transpose(phi));
  require_between("the greatest count rate", std::ranges::max(response), 0, max_poisson_rate);
  return response;
}

std::vector<double> dark_for_each_mask(std::span<const double> dark, Index n_masks) {
  for (const double rate : dark) require_between("dark", rate, 0, max_poisson_rate);
  if (std::ssize(dark) == n_masks) return {dark.begin(), dark.end()};
  require(dark.size() <= 1, "dark has ", dark.size(), " rates, but there are ", n_masks, " masks");
  std::vector<double> rates(n_masks, dark.empty() ? 0 : dark[0]);
  return rates;
}

void check_gamma(double shape, double rate) {
  require_between("shape", shape, 1e-3, 1e9);
  require_between("rate", rate, 1e-9, 1e9);
}

Information in_columns(ResponseGradient gradient, const Matrix& factors, const Context& context) {
  return {gradient.value, gradient.standard_error,
          product(context, transpose(gradient.d_response), factors), std::move(gradient.d_dark)};
}

}  // namespace

Information information(const Matrix& phi, const Atoms& source, Target target,
                        std::span<const double> dark, Index n_samples, const Context& context) {
  const Index n_atoms = source.rates.rows();
  require(source.labels.empty() || std::ssize(source.labels) == n_atoms, "there are ",
          source.labels.size(), " labels for ", n_atoms, " atoms");
  const std::vector<double> given_weights = prior_weights(source.weights, n_atoms);
  const bool by_label = target == Target::label && !source.labels.empty();
  std::vector<Index> order = index_range(n_atoms);
  if (by_label) std::ranges::stable_sort(order, {}, [&](Index k) { return source.labels[k]; });
  std::vector<double> weights;
  std::vector<int> labels;
  for (const Index k : order) {
    weights.push_back(given_weights[k]);
    labels.push_back(by_label ? source.labels[k] : int(k));
  }
  const Matrix atoms = read_all(Data(source.rates).select_rows(order));
  const Matrix response = checked_response(phi, "rates", atoms, n_samples, context);
  return in_columns(atoms_gradient({response, weights, dark_for_each_mask(dark, phi.rows())},
                                   labels, n_samples, Stream(context.seed, "information"), context),
                    atoms, context);
}

Information information(const Matrix& phi, const GammaScaledClasses& source, Target target,
                        std::span<const double> dark, Index n_samples, const Context& context) {
  check_gamma(source.shape, source.rate);
  const Matrix response =
      checked_response(phi, "signatures", source.signatures, n_samples, context);
  return in_columns(
      gamma_classes_gradient({response, prior_weights(source.weights, response.rows()),
                              dark_for_each_mask(dark, phi.rows())},
                             {source.shape, source.rate}, target, n_samples,
                             Stream(context.seed, "information"), context),
      source.signatures, context);
}

Information information(const Matrix& phi, const GammaFactors& source, Target target,
                        std::span<const double> dark, Index n_samples, const Context& context) {
  require(target == Target::signal,
          "GammaFactors has no classes, so the target must be the signal");
  check_gamma(source.shape, source.rate);
  require_between("iterations", source.iterations, 1, 100'000);
  const Matrix factors = source.loadings.transposed();
  const Matrix exact = checked_response(phi, "loadings", factors, n_samples, context);
  const Index n_factors = exact.rows();
  const Index n_masks = exact.cols();
  FloatMatrix padded_response(padded(n_factors), padded(n_masks));
  std::ranges::copy(widened(exact, padded(n_masks)), padded_response.begin());

  const auto backend = make_backend(context);
  const Array<float> response(*backend, padded_response);
  const Array<float> gradient(*backend, response.rows(), response.cols());
  const Index n_rounds = block_count(n_samples, 8192);
  FactorGradient estimator(*backend, n_factors, dark_for_each_mask(dark, n_masks),
                           {float(source.shape), float(source.rate), source.iterations},
                           block_count(n_samples, n_rounds));
  Matrix d_response(n_factors, n_masks);
  std::vector<double> d_dark(n_masks);
  for (Index round = 0; round < n_rounds; ++round) {
    report_progress(context, "estimating the gradient", double(round) / double(n_rounds));
    estimator.estimate(response, Stream(context.seed, "information").at(round), gradient);
    const FloatMatrix for_response = gradient.download();
    const FloatMatrix for_dark = estimator.dark_gradient();
    for (Index i = 0; i < n_masks; ++i) {
      d_dark[i] += for_dark(0, i) / double(n_rounds);
      for (Index t = 0; t < n_factors; ++t)
        d_response(t, i) += for_response(t, i) / double(n_rounds);
    }
  }
  return {.d_phi = product(context, transpose(d_response), factors), .d_dark = std::move(d_dark)};
}

}  // namespace fewsense
