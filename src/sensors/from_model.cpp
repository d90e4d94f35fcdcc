// Sensors from a model of the field, with no snapshots. The search sees its leading modes, and the
// decoder is the Gaussian posterior given the readings.

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/eigen.hpp"
#include "core/examples.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "design/task.hpp"
#include "learning/moments.hpp"
#include "learning/sampling.hpp"
#include "pipeline/pipeline.hpp"
#include "sensors/catalogue.hpp"
#include "sensors/field_scales.hpp"
#include "sensors/mode_posterior.hpp"
#include "sensors/model_tables.hpp"
#include "sensors/options.hpp"
#include "sensors/volume.hpp"

namespace fewsense::sensors {
namespace {

/// Every reading has at least this share of its unit's variance as noise.
constexpr double least_noise_share = 1e-8;

/// A zero-mean Gaussian field.
struct FieldModel {
  /// modes x columns. Their amounts are standard normal.
  Matrix factor;
  /// By column, and 0 where it is not valid. It exceeds the factor's if modes were left out.
  std::vector<double> variances;
  /// Some weighted sums' covariances with every column: sums x columns.
  std::function<Matrix(const Matrix& weights)> covariances;
  /// The modes that the summary speaks of.
  Matrix shapes;
  /// Whether the field's size is known.
  bool has_scale = true;
};

/// The limits and the instrument that a model is read through.
class ModelDesigner {
 public:
  /// `valid` is 1 for each column that the model knows.
  ModelDesigner(const SensorReconstructorOptions& options, const Examples& table,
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

  Index expected_readings() const { return sensors::expected_readings(rules_); }
  /// The mean variance of the known noise.
  double mean_noise() const { return as_vector(noise_).mean(); }
  std::vector<double> scales(std::span<const double> variances, bool may_guess) {
    SensorReconstructorOptions options = options_;
    if (!may_guess && options.units.empty()) options.units = {""};
    return field_scales(variances, options, design_.warnings);
  }

  Design finish(const FieldModel& model, const std::vector<double>& scales) {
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
    require(as_eigen(metric).trace() > 0,
            "the model does not vary, so sensors would learn nothing");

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

  void warn(std::string text) { design_.warnings.push_back(std::move(text)); }

 private:
  /// 1 for each column or candidate that the model cannot tell the reading of.
  std::vector<double> missing_candidates() {
    Matrix row(1, std::ssize(valid_));
    for (Index j = 0; j < row.cols(); ++j) row(0, j) = valid_[j] > 0 ? 0 : NAN;
    const Matrix read = read_all(
        through_catalogue({.rows = row}, options_.catalogue, design_.warnings, context_).rows);
    std::vector<double> missing(read.cols());
    as_vector(missing) = as_vector(read.row(0)).array().isNaN().cast<double>();
    return missing;
  }

  /// What each candidate reads in some rows.
  Matrix as_read(const Matrix& rows) const {
    if (options_.catalogue.empty()) return rows;
    Matrix read = product(context_, rows, transpose(options_.catalogue));
    std::ranges::replace_if(read, [](double value) { return std::isnan(value); }, 0.0);
    return read;
  }

  Matrix as_sensed(const Matrix& rows) const {
    const std::vector<Index>& sensors = design_.measurements.sensors;
    if (options_.catalogue.empty()) return read_columns(rows, sensors, context_);
    const Matrix weights = take_rows(options_.catalogue, sensors);
    return product(context_, rows, transpose(weights));
  }

  Devices choose(const Matrix& responses, const Matrix& metric) {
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

  /// Whatever the criterion, gains and losses are shares of the field's variance.
  void record(const Devices& devices, const Matrix& responses, const Matrix& metric) {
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
  const Values& set_decoder(const FieldModel& model, bool has_noise) {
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

  ModeSummary describe_modes(const Matrix& shapes, bool has_noise) const {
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

  const SensorReconstructorOptions& options_;
  const Context& context_;
  const Examples& table_;
  std::vector<double> valid_;
  Design design_;
  Rules rules_;
  /// The variance of each column's or candidate's noise.
  std::vector<double> noise_;
};

/// Orthonormal rows that span the same fields.
Matrix orthonormal_span(Matrix modes, const Context& context) {
  for (Index m = 0; m < modes.rows(); ++m) as_vector(modes.row(m)).normalize();
  Eigenpairs axes = symmetric_eigen(lower_gram(context, modes));
  const Index rank = std::max<Index>(
      1, std::ranges::count_if(axes.values, [&](double v) { return v > 1e-13 * axes.values[0]; }));
  for (Index m = 0; m < rank; ++m)
    as_vector(axes.vectors.row(m)) /= std::sqrt(axes.values[m] + 1e-300);
  return product(context, axes.vectors.view().row_range(0, rank), modes);
}

/// Some weighted sums of a table's rows, in which NaN counts as 0.
Matrix combined_rows(const Data& table, const Matrix& weights, const Context& context) {
  Matrix sums(weights.rows(), table.cols());
  parallel_blocks(context, table.cols(), 128, [&](Index begin, Index end) {
    Matrix strip = Matrix::unset(table.rows(), end - begin);
    table.read_block(0, begin, strip.view());
    std::ranges::replace_if(strip, [](double value) { return std::isnan(value); }, 0.0);
    multiply(weights, strip, sums.view().block(0, begin, weights.rows(), end - begin));
  });
  return sums;
}

/// The leading eigenpairs of a covariance with scaled columns: by subspace iteration, unless few
/// would be left out.
Eigenpairs leading_eigenpairs(const Data& covariance, const std::vector<double>& scales,
                              Index count, const Context& context) {
  const Index n = covariance.cols();
  const auto image_of = [&](Matrix rows) {
    as_eigen(rows).array().rowwise() *= as_vector(scales).transpose().array();
    rows = combined_rows(covariance, rows, context);
    as_eigen(rows).array().rowwise() *= as_vector(scales).transpose().array();
    return rows;
  };
  Matrix basis(2 * count >= n ? n : count + count / 4 + 8, n);
  if (basis.rows() >= n) {
    basis = Matrix(n, n);
    as_eigen(basis).setIdentity();
  } else {
    Random random(Stream(0, "modes"));
    for (double& value : basis) value = random.uniform() - 0.5;
    for (int round = 0; round < 2; ++round) {
      basis = image_of(std::move(basis));
      orthonormalise_rows(basis);
    }
  }
  Eigenpairs pairs = symmetric_eigen(product(context, image_of(basis), transpose(basis)));
  require(pairs.values.back() >= -1e-4 * pairs.values[0],
          "the covariance is not positive semi-definite: its eigenvalues run from ",
          pairs.values.back(), " to ", pairs.values[0], " times a mean variance");
  const auto is_real = [&](double value) { return value > 1e-12 * pairs.values[0]; };
  pairs.values.resize(std::clamp<Index>(std::ranges::count_if(pairs.values, is_real), 1, count));
  pairs.vectors =
      product(context, pairs.vectors.view().row_range(0, std::ssize(pairs.values)), basis);
  return pairs;
}

/// Its diagonal. Refuses a table that is not square, or whose sampled rows are not its columns.
std::vector<double> checked_variances(const Examples& table, const Context& context) {
  const Data& covariance = table.rows;
  const Index n = covariance.cols();
  require(covariance.rows() == n, "the covariance is ", covariance.rows(), " x ", n,
          ", but must be square");
  check_values(covariance, {.may_be_missing = true}, "the covariance", context, table.column_names);
  std::vector<double> variances = diagonal_of(covariance);
  for (Index j = 0; j < n; ++j) {
    require(!(variances[j] < 0), "the covariance has a variance of ", variances[j], " for ",
            column_text(table.column_names, j));
  }
  require(is_symmetric(covariance, variances, context),
          "the covariance is not symmetric, or has a gap outside whole rows and columns of NaN");
  return variances;
}

}  // namespace
}  // namespace fewsense::sensors

namespace fewsense {

Design design_sensors_from_modes(const Examples& table, std::span<const double> variances,
                                 const SensorReconstructorOptions& options,
                                 const Context& context) {
  using namespace sensors;
  check_shapes(table);
  check_values(table.rows, {.may_be_missing = true}, "the table of modes", context,
               table.column_names);
  const Index n_given = table.rows.rows();
  require(variances.empty() || std::ssize(variances) == n_given, "there are ", variances.size(),
          " variances for ", n_given, " modes; the modes must be modes x columns");
  require(!variances.empty() || n_given <= table.rows.cols(), "there are ", n_given, " modes of ",
          table.rows.cols(), " columns; the modes must be modes x columns, so transpose them");
  for (const double variance : variances) require_between("a mode's variance", variance, 0, 1e200);
  const Index n_modes = options.n_modes.value_or(n_given);
  require_between("n_modes", double(n_modes), 1, double(std::min(n_given, most_model_modes)));
  FieldModel model{.shapes = read_all(table.rows.select_rows(index_range(n_modes))),
                   .has_scale = !variances.empty()};
  std::vector<double> valid(table.rows.cols(), 1);
  for (Index j = 0; j < table.rows.cols(); ++j) {
    if (!as_eigen(model.shapes).col(j).hasNaN()) continue;
    as_eigen(model.shapes).col(j).setZero();
    valid[j] = 0;
  }
  ModelDesigner designer(options, table, std::move(valid), context);

  model.factor = model.shapes;
  if (model.has_scale) {
    as_eigen(model.factor).array().colwise() *= as_vector(variances.first(n_modes)).array().sqrt();
  } else if (designer.expected_readings() >= n_modes) {
    // Any amounts are as likely as any others, so the noise must not shrink them.
    model.factor = orthonormal_span(model.shapes, context);
    const double mean_square = as_eigen(model.factor).squaredNorm() / double(table.rows.cols());
    const double wanted = designer.mean_noise() > 0
                              ? designer.mean_noise() / least_noise_share
                              : as_eigen(model.shapes).squaredNorm() / double(table.rows.cols());
    as_eigen(model.factor) *= std::sqrt(wanted / (mean_square + 1e-300));
  } else {
    designer.warn(
        concat("about ", designer.expected_readings(), " readings cannot tell ", n_modes,
               " modes apart, so each was taken to have a variance of 1; give variances"));
  }
  model.variances.resize(table.rows.cols());
  as_vector(model.variances) = as_eigen(model.factor).colwise().squaredNorm();
  model.covariances = [&](const Matrix& weights) {
    return product(context, product(context, weights, transpose(model.factor)), model.factor);
  };
  return designer.finish(model, designer.scales(model.variances, false));
}

Design design_sensors_from_covariance(const Examples& table,
                                      const SensorReconstructorOptions& options,
                                      const Context& context) {
  using namespace sensors;
  check_shapes(table);
  FieldModel model{.variances = checked_variances(table, context)};
  const Index n = table.rows.cols();
  std::vector<double> valid(n);
  for (Index j = 0; j < n; ++j) {
    valid[j] = double(!std::isnan(model.variances[j]));
    model.variances[j] = std::fmax(0.0, model.variances[j]);
  }
  ModelDesigner designer(options, table, std::move(valid), context);
  const std::vector<double> scales = designer.scales(model.variances, true);
  // What the modes leave out is taken for noise, so they must go well beyond what sensors can see.
  const Index usual = std::max<Index>(n <= 256 ? n : 128, 4 * designer.expected_readings());
  const Index count = options.n_modes.value_or(std::min({n, usual, most_model_modes}));
  require_between("n_modes", double(count), 1, double(std::min(n, most_model_modes)));
  Eigenpairs pairs = leading_eigenpairs(table.rows, scales, count, context);
  const Index n_described = options.n_modes.value_or(designer.expected_readings());
  model.shapes =
      Matrix(pairs.vectors.view().row_range(0, std::min(pairs.vectors.rows(), n_described)));
  model.factor = std::move(pairs.vectors);
  as_eigen(model.factor).array().colwise() *= as_vector(pairs.values).array().max(0.0).sqrt();
  for (Index j = 0; j < n; ++j) as_eigen(model.factor).col(j) *= scales[j] > 0 ? 1 / scales[j] : 0;
  model.covariances = [&](const Matrix& weights) {
    return combined_rows(table.rows, weights, context);
  };
  return designer.finish(model, scales);
}

}  // namespace fewsense
