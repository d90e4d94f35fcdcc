#pragma once

// Designs whose measurements are single columns: pixels, probes, bands, genes or questions.
// Cells may be missing (NaN), and the rows are read in blocks, so they may be a mapped file.
//
// A sensor's gain is the share of the answer's uncertainty that it removes, given those before it.

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fewsense/design.hpp"

namespace fewsense {

/// A set of columns with a quota. A device counts once if any of its columns is among them.
struct Region {
  /// Only for messages.
  std::string name;
  std::vector<Index> columns;
  Index least = 0;
  std::optional<Index> most;
};

/// What every sensor design takes. The limits always hold; impossible ones are refused by name.
struct SensorOptions {
  /// How many sensors to choose, counting a device as one. If empty, as many as `budget` buys, or
  /// without one every column that is not excluded.
  std::optional<Index> n_sensors;
  /// Sensors that are installed already. They come first, and count towards every limit.
  std::vector<Index> include;
  std::vector<Index> exclude;
  /// One for each column, or for each of `column_groups`. A device costs the sum of its columns.
  std::vector<double> costs;
  std::optional<double> budget;
  /// Devices, each chosen whole or not at all. A column in none is a device by itself.
  std::vector<std::vector<Index>> column_groups;
  std::vector<Region> regions;
  /// columns x axes.
  Matrix coordinates;
  /// The least Euclidean distance between two columns of different devices.
  std::optional<double> min_distance;
  /// The standard deviation of noise that the sensors will add and the rows do not have: one value,
  /// or one for each column.
  std::vector<double> noise;
  /// Validate on blocks of neighbouring rows.
  bool time_ordered = false;
  /// Design for the worst loss of this many sensors, counting a device as one.
  Index survive = 0;
  /// candidates x columns. If it is given, a sensor reads one candidate's weighted sum, and all the
  /// members above speak of candidates in place of columns.
  Matrix catalogue;
  /// The most bytes that the decoder's constant tables may take in its C export. Its models are
  /// made smaller or simpler to fit. A cascade refuses it.
  std::optional<Index> max_decoder_bytes;
};

struct SensorClassifierOptions : SensorOptions {
  /// `sspoc` is Brunton, Brunton, Proctor and Kutz (2016). Without `n_sensors` it keeps the columns
  /// that pass their threshold.
  enum class Method : std::uint8_t { automatic, sspoc, random };
  enum class DecoderKind : std::uint8_t { automatic, linear };

  Method method = Method::automatic;
  /// For `sspoc`. If empty, the greater of `n_sensors` and one less than the number of classes.
  std::optional<Index> n_modes;
  /// For `sspoc`, the weight λ of the term that draws the directions to the same columns.
  double coupling = 0;
  DecoderKind decoder = DecoderKind::automatic;
  /// Treat the classes as equally likely, whatever their shares of the rows.
  bool balanced = false;
  /// How much each class counts, by name; 1 for the rest. It multiplies the class's probability.
  std::map<std::string, double> class_weight;
};

struct SensorRegressorOptions : SensorOptions {
  enum class Method : std::uint8_t { automatic, random };

  Method method = Method::automatic;
  /// How much later than the readings the answer is: a number on the scale of the times, or for
  /// dates a number of steps or a text such as "6h". Without times it counts rows.
  std::optional<std::string> horizon;
};

struct SensorReconstructorOptions : SensorOptions {
  /// `qr` is Manohar, Brunton, Kutz and Brunton (2018).
  enum class Method : std::uint8_t { automatic, qr, random };

  /// What the search makes small: the field's weighted squared error, or the determinant of the
  /// covariance of the modes' amounts.
  enum class Criterion : std::uint8_t { variance, determinant };

  SensorReconstructorOptions() { time_ordered = true; }

  Method method = Method::automatic;
  /// The modes that the field is built from. If empty, `qr` takes one for each sensor, and the
  /// other methods a hundred or more.
  std::optional<Index> n_modes;
  Criterion criterion = Criterion::variance;
  /// How much each column's squared error counts.
  std::vector<double> weights;
  /// A name for each column, or one for all. The columns of each name are scaled together to the
  /// same mean variance. If empty they share one, unless their spreads are too far apart for that.
  std::vector<std::string> units;
  /// How much later than the readings the answer is: a number on the scale of the times, or for
  /// dates a number of steps or a text such as "6h". Without times it counts rows.
  std::optional<std::string> horizon;
};

/// Needs `examples.labels`. The decoder gives calibrated probabilities.
Design design_sensor_classifier(const Examples& examples, const SensorClassifierOptions& options,
                                const Context& context = {});

/// Needs `examples.targets`, which count equally whatever their units. The decoder gives standard
/// deviations too.
Design design_sensor_regressor(const Examples& examples, const SensorRegressorOptions& options,
                               const Context& context = {});

/// The decoder gives whole rows and their standard deviations, with NaN in the columns that were
/// never valid.
Design design_sensor_reconstructor(const Examples& examples,
                                   const SensorReconstructorOptions& options,
                                   const Context& context = {});

/// A reconstructor from a model, whose field is a sum of `modes.rows` (modes x columns) with no
/// mean. `variances` are those of their amounts; if empty, any amounts are as likely as others.
Design design_sensors_from_modes(const Examples& modes, std::span<const double> variances,
                                 const SensorReconstructorOptions& options,
                                 const Context& context = {});

/// The same, where `covariance.rows` is the field's covariance: columns x columns.
Design design_sensors_from_covariance(const Examples& covariance,
                                      const SensorReconstructorOptions& options,
                                      const Context& context = {});

enum class TableKind : std::uint8_t { snapshots, modes, covariance };

/// What a table looks like. A covariance is symmetric; modes are nearly orthogonal, and smooth.
TableKind guess_table_kind(const Data& table, const Context& context = {});

/// A catalogue of sums of neighbouring columns: for each width in turn, a band that starts at every
/// `step`th column.
Matrix band_catalogue(Index n_columns, std::span<const Index> widths, Index step = 1);

}  // namespace fewsense
