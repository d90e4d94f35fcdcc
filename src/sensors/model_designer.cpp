#include "sensors/model_designer.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/examples.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "core/require.hpp"
#include "design/task.hpp"
#include "learning/moments.hpp"
#include "learning/sampling.hpp"
#include "sensors/catalogue.hpp"
#include "sensors/field_scales.hpp"
#include "sensors/mode_posterior.hpp"
#include "sensors/options.hpp"
#include "sensors/volume.hpp"

namespace fewsense::sensors {

ModelDesigner::ModelDesigner(const SensorReconstructorOptions& options, const Examples& table,
                             std::vector<double> valid, const Context& context)
    : options_(options),
      context_(context),
      table_(table),
      valid_(std::move(valid)),
      design_(begin_design("sensor_reconstructor", Record::of(options), Question::field, table,
                           context)),
      rules_(options, options.catalogue.empty() ? table.column_names : std::vector<std::string>(),
             missing_candidates(), context),
      noise_(rules_.columns_of(index_range(rules_.n_devices())).size()) {
  require(!rules_.reads_everything(), "a design from a model needs n_sensors or a budget");
  require(!options.horizon, "a design from a model has no times, and so no horizon");
  const std::size_t n_given = options.noise.size();
  require(n_given <= 1 || n_given == noise_.size(), "noise has ", n_given,
          " values, but needs one, or one for each of the ", noise_.size(), " columns");
  for (std::size_t j = 0; j < noise_.size() && n_given > 0; ++j) {
    require_between("noise", options.noise[j % n_given], 0, 1e30);
    noise_[j] = std::pow(options.noise[j % n_given], 2);
  }
}

Index ModelDesigner::expected_readings() const { return sensors::expected_readings(rules_); }

double ModelDesigner::mean_noise() const { return as_vector(noise_).mean(); }

std::vector<double> ModelDesigner::scales(std::span<const double> variances, bool may_guess) {
  SensorReconstructorOptions options = options_;
  if (!may_guess && options.units.empty()) options.units = {""};
  return field_scales(variances, options, design_.warnings);
}

Design ModelDesigner::finish(const FieldModel& model, const std::vector<double>& scales) {
  Matrix responses = as_read(model.factor).transposed();
  std::vector<double> signal = model.variances;
  std::vector<double> floors(noise_.size());
  if (options_.catalogue.empty()) {
    for (std::size_t j = 0; j < floors.size(); ++j)
      floors[j] = least_noise_share / (scales[j] > 0 ? scales[j] * scales[j] : 1);
  } else {
    signal.resize(noise_.size());
    as_vector(signal) = as_eigen(responses).rowwise().squaredNorm();
    std::ranges::fill(floors, least_noise_share * as_vector(signal).mean());
  }
  const bool has_noise = mean_noise() > 0;
  for (Index j = 0; j < responses.rows(); ++j) {
    // Known noise is not drowned by the floor, which only keeps the sums finite.
    noise_[j] = std::max(noise_[j], (has_noise ? 1e-2 : 1) * floors[j]);
    const double left_out = std::max(0.0, signal[j] - as_vector(responses.row(j)).squaredNorm());
    as_vector(responses.row(j)) /= std::sqrt(noise_[j] + left_out);
  }
  const std::vector<double> weighted =
      weighted_scales(scales, options_.weights, table_.column_names);
  Matrix counted = model.factor;
  as_eigen(counted).array().rowwise() *= as_vector(weighted).transpose().array();
  const Matrix metric = product(context_, counted, transpose(counted));
  require(as_eigen(metric).trace() > 0, "the model does not vary, so sensors would learn nothing");

  record(choose(responses, metric), responses, metric);
  const Values& values = set_decoder(model, has_noise);
  Summary& summary = design_.summary;
  summary.column_means = values.baseline;
  summary.column_weights = error_weights(scales, options_.weights);
  summary.sensors.modes = describe_modes(model.shapes, has_noise);
  if (model.has_scale) {
    double error = 0;
    for (Index j = 0; j < values.n_outputs(); ++j)
      error += valid_[j] > 0 ? std::pow(weighted[j] * values.deviations[j], 2) : 0;
    summary.sensors.modes->relative_error =
        std::sqrt(error / as_vector(model.variances).dot(as_vector(weighted).cwiseAbs2()));
  }
  record_catalogue(table_, options_.catalogue, design_);
  check_decoder_size(options_.max_decoder_bytes, design_);
  return std::move(design_);
}

std::vector<double> ModelDesigner::missing_candidates() {
  Matrix row(1, std::ssize(valid_));
  for (Index j = 0; j < row.cols(); ++j) row(0, j) = valid_[j] > 0 ? 0 : NAN;
  const Matrix read = read_all(
      through_catalogue({.rows = row}, options_.catalogue, design_.warnings, context_).rows);
  std::vector<double> missing(read.cols());
  as_vector(missing) = as_vector(read.row(0)).array().isNaN().cast<double>();
  return missing;
}

Matrix ModelDesigner::as_read(const Matrix& rows) const {
  if (options_.catalogue.empty()) return rows;
  Matrix read = product(context_, rows, transpose(options_.catalogue));
  std::ranges::replace_if(read, [](double value) { return std::isnan(value); }, 0.0);
  return read;
}

Matrix ModelDesigner::as_sensed(const Matrix& rows) const {
  const std::vector<Index>& sensors = design_.measurements.sensors;
  if (options_.catalogue.empty()) return read_columns(rows, sensors, context_);
  const Matrix weights = take_rows(options_.catalogue, sensors);
  return product(context_, rows, transpose(weights));
}

Devices ModelDesigner::choose(const Matrix& responses, const Matrix& metric) {
  using Options = SensorReconstructorOptions;
  const Search search{rules_, rules_.allowed, context_};
  if (options_.method == Options::Method::random) {
    Devices order =
        permutation(std::ssize(rules_.allowed), Random(Stream(context_.seed, "chance")));
    for (Index& device : order) device = rules_.allowed[device];
    return search.forward(nullptr, order);
  }
  if (options_.method == Options::Method::qr) {
    design_.summary.search = "QR pivots";
    Matrix modes = responses.transposed();
    modes = Matrix(modes.view().row_range(0, std::min(modes.rows(), expected_readings())));
    orthonormalise_rows(modes);
    Volume volume(modes, rules_, context_);
    return search.forward(&volume);
  }
  const bool by_determinant = options_.criterion == Options::Criterion::determinant;
  design_.summary.search = by_determinant ? "determinant" : "explained variance";
  return search_modes(responses, by_determinant ? Matrix() : metric, rules_, context_);
}

void ModelDesigner::record(const Devices& devices, const Matrix& responses, const Matrix& metric) {
  ModePosterior posterior(responses, metric, rules_, context_);
  const Ranking ranking = rank_devices(posterior, devices, std::ssize(rules_.required));
  record_ranking(rules_, ranking, design_);
  const double whole = posterior.value();
  for (const Index device : ranking.devices) {
    posterior.remove(device);
    const std::size_t width = rules_.columns[device].size();
    design_.summary.losses.insert(design_.summary.losses.end(), width,
                                  std::max(0.0, whole - posterior.value()) / double(width));
    posterior.add(device);
  }
}

// With K = L Lᵀ the readings' covariance and C theirs with the field, its posterior mean is
// (L⁻¹ y)ᵀ L⁻¹ C, and each variance falls by the squares of its column of L⁻¹ C.
const Values& ModelDesigner::set_decoder(const FieldModel& model, bool has_noise) {
  const std::vector<Index>& sensors = design_.measurements.sensors;
  const Index n = std::ssize(sensors);
  const Index n_columns = std::ssize(valid_);
  Matrix weights(n, n_columns);
  for (Index k = 0; k < n && options_.catalogue.empty(); ++k) weights(k, sensors[k]) = 1;
  if (!options_.catalogue.empty()) weights = take_rows(options_.catalogue, sensors);
  Values values{model.covariances(weights), valid_, valid_};
  Matrix lower = as_sensed(values.patterns);
  as_eigen(lower).diagonal() += as_vector(noise_)(sensors);
  require(cholesky(lower), "the covariance is not positive semi-definite");
  solve_lower(lower, values.patterns);
  for (Index j = 0; j < n_columns; ++j) {
    const double left = model.variances[j] - as_eigen(values.patterns).col(j).squaredNorm();
    values.baseline[j] = valid_[j] > 0 ? 0 : NAN;
    values.deviations[j] =
        values.baseline[j] + std::sqrt(std::max(left, 1e-14 * model.variances[j]));
  }
  Matrix whitening(n, n);
  as_eigen(whitening).setIdentity();
  solve_lower(transpose(lower), whitening);
  Imputer imputer{std::vector<double>(n), inverse_of_factored(lower)};
  // Readings can be called unfamiliar only if the model says how large they and their noise are.
  if (model.has_scale && has_noise) imputer.familiar_ratio = 2;
  const auto decoder = std::make_shared<Pipeline>(
      Stages{.transforms = {{Standardiser{std::vector<double>(n), std::vector<double>(n, 1)}}},
             .imputer = std::move(imputer),
             .models = {{Linear::without_bias(std::move(whitening))}},
             .values = std::move(values)});
  design_.decoder = decoder;
  design_.summary.decoder = "the model's posterior";
  return *decoder->stages().values;
}

ModeSummary ModelDesigner::describe_modes(const Matrix& shapes, bool has_noise) const {
  Matrix sensed = as_sensed(shapes);
  ModeSummary summary{.assurance = product(context_, sensed, transpose(sensed))};
  const Eigen::VectorXd squares = as_eigen(summary.assurance).diagonal().array() + 1e-150;
  as_eigen(summary.assurance).array() =
      as_eigen(summary.assurance).array().square() / (squares * squares.transpose()).array();
  for (Index k = 0; k < sensed.cols() && has_noise; ++k) {
    as_eigen(sensed).col(k) /= std::sqrt(noise_[design_.measurements.sensors[k]]);
  }
  const std::vector<double> values = symmetric_eigen(lower_gram(context_, sensed)).values;
  const bool is_singular = sensed.cols() < sensed.rows() || !(values.back() > 0);
  summary.log_determinant = is_singular ? -INFINITY : as_vector(values).array().log().sum();
  summary.condition_number = is_singular ? INFINITY : std::sqrt(values[0] / values.back());
  return summary;
}

}  // namespace fewsense::sensors
