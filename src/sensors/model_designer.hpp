// Sensors from a model of the field, with no snapshots. The search sees its leading modes, and the
// decoder is the Gaussian posterior given the readings.
#pragma once

#include <functional>

#include "pipeline/pipeline.hpp"
#include "sensors/search.hpp"

namespace fewsense::sensors {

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
                std::vector<double> valid, const Context& context);

  Index expected_readings() const;
  /// The mean variance of the known noise.
  double mean_noise() const;
  std::vector<double> scales(std::span<const double> variances, bool may_guess);
  void warn(std::string text) { design_.warnings.push_back(std::move(text)); }
  Design finish(const FieldModel& model, const std::vector<double>& scales);

 private:
  /// 1 for each column or candidate that the model cannot tell the reading of.
  std::vector<double> missing_candidates();
  /// What each candidate reads in some rows.
  Matrix as_read(const Matrix& rows) const;
  Matrix as_sensed(const Matrix& rows) const;
  Devices choose(const Matrix& responses, const Matrix& metric);
  /// Whatever the criterion, gains and losses are shares of the field's variance.
  void record(const Devices& devices, const Matrix& responses, const Matrix& metric);
  const Values& set_decoder(const FieldModel& model, bool has_noise);
  ModeSummary describe_modes(const Matrix& shapes, bool has_noise) const;

  const SensorReconstructorOptions& options_;
  const Context& context_;
  const Examples& table_;
  std::vector<double> valid_;
  Design design_;
  Rules rules_;
  /// The variance of each column's or candidate's noise.
  std::vector<double> noise_;
};

}  // namespace fewsense::sensors
