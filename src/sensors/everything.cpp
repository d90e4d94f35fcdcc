#include "sensors/everything.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "learning/modes.hpp"
#include "sensors/gaussian.hpp"
#include "sensors/reduced_decoder.hpp"
#include "sensors/screening.hpp"

namespace fewsense::sensors {
namespace {

/// The best columns of the pool, one after another, under no limits.
std::vector<Index> telling_columns(const Pool& pool, Index count) {
  ExplainedVariance objective(pool, 0.05);
  std::vector<Index> columns =
      pool.study.rules.columns_of(best_in_turn(objective, pool.devices, count));
  columns.resize(std::min(count, std::ssize(columns)));
  return columns;
}

/// The modes stronger than any that white noise, as great as all after them, would have by chance
/// (Marchenko and Pastur 1967). The first is always counted.
Index n_above_noise(const CentredData& data, const Modes& modes) {
  const auto variances =
      (as_vector(data.variance()).array() * as_vector(data.scale()).array().square()).eval();
  const auto n_columns = double((variances > 0).count());
  const double edge = 1.1 * std::pow(1 + std::sqrt(n_columns / double(data.rows())), 2);
  double left = variances.sum();
  Index count = 0;
  for (const double singular_value : modes.singular_values) {
    const double variance = singular_value * singular_value / double(data.rows());
    left -= variance;
    if (count > 0 && variance * (n_columns - double(count)) < edge * left) break;
    ++count;
  }
  return count;
}

}  // namespace

bool needs_reduction(const Study& study) {
  return study.rules.reads_everything() && study.rules.columns_of(study.rules.allowed).size() > 256;
}

Reduction::Reduction(const Study& study, Index n_modes, Index n_single_columns) : study_(study) {
  CentredData data = study.data;
  std::vector<double> scale(data.cols());
  for (const Index j : study.rules.columns_of(study.rules.allowed)) scale[j] = data.scale()[j];
  data.set_scale(scale);
  n_modes = std::min({n_modes, 1 + data.rows() / 8, 8 + 10'000'000 / data.cols()});
  const Modes modes = leading_modes(data, n_modes, study.context, 1);
  // A field's modes of mere noise would claim to explain the cells that they were fitted to.
  const Index n_kept = n_single_columns == 0 ? n_above_noise(data, modes) : modes.directions.rows();
  directions_ = FloatMatrix(modes.directions.view().row_range(0, n_kept));
  if (directions_.empty()) directions_ = FloatMatrix(1, data.cols());
  const FloatMatrix scores = data.combine_columns(directions_, study.context);

  const auto add_readings = [&] {
    const Index size = scores.cols() + std::ssize(single_columns_);
    Readings& readings = readings_.emplace_back(Readings{.values = Matrix(data.rows(), size),
                                                         .noise = std::vector<double>(size),
                                                         .mean = std::vector<double>(size),
                                                         .scale = std::vector(size, 1.0),
                                                         .copies = study.noise_copies});
    as_eigen(readings.values).leftCols(scores.cols()) = as_eigen(scores).cast<double>();
    as_eigen(readings.values).rightCols(size - scores.cols()) =
        as_eigen(data.read_columns(single_columns_, study.context));
    for (Index m = 0; m < size; ++m) {
      readings.noise[m] = m >= scores.cols() ? study.noise[single_columns_[m - scores.cols()]]
                                             : as_vector(directions_.row(m))
                                                   .cast<double>()
                                                   .cwiseProduct(as_vector(study.noise))
                                                   .norm();
    }
  };
  if (n_single_columns == 0) {
    add_readings();
    return;
  }
  for (const auto& pool : gather_pools(study)) {
    single_columns_ = telling_columns(*pool, std::min(n_single_columns, 1 + data.rows() / 16));
    add_readings();
  }
}

std::span<const Readings> Reduction::in_folds() const {
  return std::span(readings_).first(std::max<std::size_t>(1, readings_.size() - 1));
}

std::shared_ptr<const Decoder> Reduction::around(std::shared_ptr<const InputDecoder> inner,
                                                 bool is_field) const {
  const std::vector<Index> columns = study_.rules.columns_of(study_.rules.allowed);
  auto decoder = std::make_shared<ReducedDecoder>();
  const Index n_modes = directions_.rows();
  decoder->reduction = FloatMatrix(std::ssize(columns), inner->n_readings());
  auto reduction = as_eigen(decoder->reduction);
  reduction.leftCols(n_modes) = as_eigen(directions_)(Eigen::all, columns).transpose();
  for (Index m = 0; m < std::ssize(single_columns_); ++m) {
    reduction(std::ranges::find(columns, single_columns_[m]) - columns.begin(), n_modes + m) = 1;
  }
  const Matrix& sums = readings_.back().values;
  decoder->mode_variances.resize(n_modes);
  auto variances = as_vector(decoder->mode_variances);
  variances = as_eigen(sums).leftCols(n_modes).colwise().squaredNorm() / double(sums.rows());
  const CentredData& data = study_.data;
  for (Index k = 0; k < reduction.rows(); ++k) {
    const Index j = columns[k];
    const double explained =
        reduction.row(k).head(n_modes).cast<double>().cwiseAbs2().dot(variances);
    const double left = data.variance()[j] * data.scale()[j] * data.scale()[j] - explained;
    decoder->mean.push_back(data.mean()[j]);
    decoder->scale.push_back(data.scale()[j]);
    decoder->residual_variances.push_back(std::max(0.0, left) + study_.noise[j] * study_.noise[j]);
  }
  if (is_field) decoder->read_outputs = columns;
  decoder->inner = std::move(inner);
  return decoder;
}

void record_everything(const Study& study, Design& design) {
  study.record({study.rules.allowed}, design);
  if (design.measurements.sensors != index_range(study.data.cols())) return;
  design.measurements = {.n_columns = study.data.cols()};
  design.summary.sensors.devices.clear();
}

}  // namespace fewsense::sensors
