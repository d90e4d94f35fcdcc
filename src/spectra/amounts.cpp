#include "spectra/amounts.hpp"

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/require.hpp"
#include "core/tiles.hpp"
#include "core/workspace.hpp"
#include "kernels/cpu/dispatch.hpp"
#include "spectra/replicates.hpp"
#include "spectra/sweep.hpp"

namespace fewsense::spectra {
namespace {

/// Least squares, with each reading weighted by its inverse variance at unit amounts.
Matrix linear_estimator(const CountModel& model) {
  const Matrix& response = model.counts;
  const Eigen::RowVectorXd means =
      as_eigen(response).colwise().sum() + as_vector(model.offsets).transpose();
  Matrix weighted = response;
  as_eigen(weighted).array().rowwise() /= means.array().abs() + least_count;
  Matrix covariance(response.rows(), response.rows());
  multiply(weighted, transpose(response), covariance.view());
  invert_information(covariance.view());
  Matrix estimator(response.rows(), response.cols());
  multiply(covariance, weighted, estimator.view());
  return estimator;
}

}  // namespace

AmountsDecoder::AmountsDecoder(const AmountModel& given)
    : CountDecoder(given, given.counts.rows() + 1),
      n_wanted_(given.n_wanted),
      extra_deviations_(given.extra_deviations),
      yields_(given.counts.rows()) {
  require_between("the number of components", double(yields_.size()), 1, max_components);
  require_between("the number of amounts", double(n_wanted_), 1, double(yields_.size()));
  require(extra_deviations_.empty() || std::ssize(extra_deviations_) == n_wanted_,
          "the decoder's extra_deviations do not match its amounts");
  for (const double extra : extra_deviations_) require_between("a deviation", extra, 0, 1e100);
  reach(as_row(given.offsets));
  estimator_ = linear_estimator(model());
  as_vector(yields_) = as_eigen(model().counts).cwiseAbs().rowwise().sum().array() + least_count;
}

MixtureTables AmountsDecoder::tables() const {
  return {.response = model().counts,
          .estimator = estimator_,
          .effects = model().effects,
          .n_effects = model().n_effects,
          .yields = yields_,
          .offsets = model().offsets,
          .extra_deviations = extra_deviations_,
          .tolerance = model().tolerance,
          .unusual_factor = settings.samples.unusual_factor,
          .brightness_cv = model().instrument.brightness_cv.value_or(0)};
}

bool AmountsDecoder::decode_one(std::span<const double> readings, std::span<double> values,
                                std::span<double> deviations, std::span<double> workspace) const {
  const auto counts = take(workspace, 1, n_readings());
  const auto weights = take(workspace, is_poisson() ? 0 : 1, n_readings());
  find_photons(readings, counts.row(0));
  if (weights.rows > 0) weigh(counts.row(0), weights.row(0));
  std::uint8_t recognised = 0;
  const MixtureAnswers answers{{values.data(), 1, n_wanted_},
                               {deviations.empty() ? nullptr : deviations.data(), 1, n_wanted_},
                               &recognised};
  dispatch([&](auto isa) { unmix_row(isa, tables(), {counts, weights}, answers, workspace); });
  return recognised != 0;
}

void AmountsDecoder::decode_block(const Data& readings, Index begin, Index end,
                                  Answers& answers) const {
  MixtureAnswers block{.amounts = answers.values.view().row_range(begin, end),
                       .recognised = &answers.recognised[begin]};
  if (!answers.deviations.empty()) {
    block.deviations = answers.deviations.view().row_range(begin, end);
  }
  TileReader tiles(readings);
  const auto rows = tiles.read(begin, 0, end - begin, n_readings());
  Matrix counts = Matrix::unset(rows.rows, rows.cols);
  Matrix weights = Matrix::unset(is_poisson() ? 0 : rows.rows, rows.cols);
  for (Index row = 0; row < counts.rows(); ++row) {
    answers.has_suspect[begin + row] = std::uint8_t(find_photons(rows.row(row), counts.row(row)));
  }
  for (Index row = 0; row < weights.rows(); ++row) {
    weigh(counts.row(row), weights.row(row));
  }
  dispatch([&](auto isa) { unmix_rows(isa, tables(), {counts, weights}, block); });
  std::copy_n(&answers.recognised[begin], end - begin, &answers.familiar[begin]);
}

std::vector<double> AmountsDecoder::variances_at(std::span<const double> amounts) const {
  std::vector<double> readings = model().offsets;
  multiply(as_row(amounts), model().counts, {readings.data(), 1, n_readings()}, 1, 1);
  for (Index i = 0; i < n_readings(); ++i) readings[i] = counted(std::max(0.0, readings[i]), i);
  std::vector<double> values(n_wanted_);
  std::vector<double> variances(n_wanted_);
  std::vector<double> workspace(workspace_size());
  decode_one(readings, values, variances, workspace);
  as_vector(variances) = as_vector(variances).cwiseAbs2();
  return variances;
}

std::shared_ptr<const Decoder> AmountsDecoder::read(const Record& record) {
  return std::make_shared<AmountsDecoder>(record.as<AmountModel>());
}

}  // namespace fewsense::spectra
