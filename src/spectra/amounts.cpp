#include "spectra/amounts.hpp"

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/require.hpp"
#include "core/tiles.hpp"
#include "kernels/cpu/dispatch.hpp"
#include "spectra/sweep.hpp"

namespace fewsense::spectra {
namespace {

/// Least squares, with each reading weighted by its inverse variance at unit amounts.
Matrix linear_estimator(const CountModel& model) {
  const Matrix& response = model.counts;
  const Eigen::RowVectorXd means =
      as_eigen(response).colwise().sum() + as_vector(model.offsets).transpose();
  Matrix weighted = response;
  as_eigen(weighted).array().rowwise() /= means.array() + least_count;
  Matrix covariance(response.rows(), response.rows());
  multiply(weighted, transpose(response), covariance.view());
  invert_information(covariance.view());
  Matrix estimator(response.rows(), response.cols());
  multiply(covariance, weighted, estimator.view());
  return estimator;
}

}  // namespace

AmountsDecoder::AmountsDecoder(CountModel given, Index n_wanted)
    : CountDecoder(std::move(given)), n_wanted_(n_wanted), yields_(model().counts.rows()) {
  require_between("the number of components", double(yields_.size()), 1, max_components);
  require_between("the number of amounts", double(n_wanted), 1, double(yields_.size()));
  estimator_ = linear_estimator(model());
  as_vector(yields_) = as_eigen(model().counts).rowwise().sum().array() + least_count;
}

MixtureTables AmountsDecoder::tables() const {
  return {.response = model().counts,
          .estimator = estimator_,
          .yields = yields_,
          .offsets = model().offsets,
          .reachable = reachable(),
          .tolerance = model().tolerance,
          .brightness_cv = model().instrument.brightness_cv.value_or(0)};
}

bool AmountsDecoder::decode_one(std::span<const double> readings, std::span<double> values,
                                std::span<double> deviations, std::span<double> workspace) const {
  std::uint8_t recognised = 0;
  const MixtureAnswers answers{{values.data(), 1, n_wanted_},
                               {deviations.empty() ? nullptr : deviations.data(), 1, n_wanted_},
                               &recognised};
  dispatch([&](auto isa) {
    unmix_row(isa, tables(), {readings.data(), 1, n_readings()}, answers, workspace);
  });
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
  dispatch([&](auto isa) {
    unmix_rows(isa, tables(), tiles.read(begin, 0, end - begin, n_readings()), block);
  });
}

Record AmountsDecoder::write() const {
  Record record = Record::of(model());
  record.set("n_wanted", n_wanted_);
  return record;
}

std::shared_ptr<const Decoder> AmountsDecoder::read(const Record& record) {
  return std::make_shared<AmountsDecoder>(record.as<CountModel>(), record.get<Index>("n_wanted"));
}

}  // namespace fewsense::spectra
