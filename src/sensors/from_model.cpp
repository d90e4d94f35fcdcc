// Turns mode shapes or a covariance into a Gaussian model of the field.

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/examples.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "kernels/random.hpp"
#include "sensors/model_designer.hpp"
#include "sensors/model_tables.hpp"

namespace fewsense::sensors {
namespace {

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
