#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fewsense/design.hpp"

namespace fewsense {

/// A figure with its 95% interval. Rows of one subject, or neighbours in a time series, are not
/// counted as independent.
struct Estimate {
  double value = 0;
  double low = 0;
  double high = 0;
};

/// How well a design answered. Its own value is the figure that `name` names:
/// - "accuracy" for labels, or "balanced_accuracy" where the classes are unbalanced, with
///   "roc_auc", "log_loss" and "calibration_error" or, for a cascade, "mean_cost". The
///   "unsure_rate" is the share with no answer, which is not a right one;
/// - "relative_error" for targets, fields and amounts, with "rmse" and, where the design gives
///   standard deviations, the "coverage" of its 95% intervals. The error is relative to that of
///   answering with the mean, each target in units of its own spread; for amounts, to the amounts;
/// - "log_likelihood" for topics: 75% of a document's words are measured and the rest predicted,
///   in nats a word.
struct Scores : Estimate {
  std::string name;
  /// The number of measurements, where a device counts once.
  Index count = 0;
  /// The number of different rows, or of simulated samples, that were scored.
  Index n_rows = 0;
  /// The readings' noise was drawn from the design's model of its instrument.
  bool simulated = false;
  std::map<std::string, Estimate> figures;
  /// The best that each of those figures could be without measuring, where that has a meaning.
  std::map<std::string, double> unmeasured;
  /// The share of each class's rows that were named rightly. Empty beyond 500 classes.
  std::map<std::string, Estimate> recall;
  /// For a baseline in an assessment: the design's main figure less this one's, on the same rows.
  std::optional<Estimate> difference;
  /// True classes x predicted classes. Empty beyond 500 classes.
  Matrix confusion;
  /// For each band of confidence that occurred: the mean confidence, the accuracy and the rows.
  Matrix calibration;
  /// 1 x outputs: the root mean squared error of each target, amount or column of a field.
  Matrix output_errors;
  /// For each target or amount, the correlation of its answers with the truth. NaN if either is
  /// constant.
  std::vector<double> output_correlations;
  /// False for a baseline that could be made only by breaking the design's limits.
  bool keeps_limits = true;
  /// Which rows `evaluate` left out, or did not count as independent.
  std::vector<std::string> remarks;

  bool higher_is_better() const;
  std::string to_json() const;
};

/// Scores a design on rows, which should have taken no part in it. Labels number the design's own
/// classes. `metric` is as in `AssessOptions`.
Scores evaluate(const Design& design, const Examples& examples, const Context& context = {},
                std::string_view metric = {});

/// Runs jobs anywhere and in any order, each through `run_job`, and returns their results in the
/// jobs' order.
using JobRunner = std::function<std::vector<std::string>(const std::vector<std::string>& jobs)>;

/// Designs on one split and scores the design, given the same examples as the caller had.
std::string run_job(std::string_view job, const Examples& examples, const Context& context = {});

struct AssessOptions {
  /// By default as many, up to five, as it takes to test about 700 rows. Each holds out a fifth
  /// of the rows or, of a time series, a tenth that follows all of its training rows.
  std::optional<int> n_splits;
  /// Measurements that the user already has. They are given our decoder and scored beside ours.
  std::optional<Measurements> existing;
  /// By default the jobs run on the context's threads. Results never depend on it.
  JobRunner runner;
  /// The main figure, if not the usual one: "accuracy", "balanced_accuracy", "roc_auc", "log_loss",
  /// "relative_error", "rmse" or "log_likelihood".
  std::string metric;
  /// The identifier that `Examples::groups` were taken from unasked, for the remarks to name.
  std::string groups_source;
};

struct Assessment {
  /// How the scores were got, as a phrase such as "242 held-out rows in 5 splits".
  std::string basis;
  /// The rows were references, so the samples were simulated from them.
  bool simulated = false;
  Scores designed;
  std::optional<Scores> random;
  std::optional<Scores> everything;
  std::optional<Scores> existing;
  /// The existing design's columns, if it is one of sensors.
  std::vector<Index> existing_sensors;
  /// Which rows were left out or kept together; that the design may be no better than a guess; why
  /// a baseline is missing, or how it differs.
  std::vector<std::string> remarks;

  std::string to_json() const;
};

/// Designs again inside each split, and scores on the rows that were held out. A cascade's
/// baselines are fixed designs.
Assessment assess(const Recipe& recipe, const Examples& examples, const AssessOptions& options = {},
                  const Context& context = {});

/// The same with the design's own recipe and seed. The result becomes its "assessment" note.
Assessment assess(Design& design, const Examples& examples, const AssessOptions& options = {},
                  const Context& context = {});

/// What `Design::recalibrate` would make of these real readings: `designed` scores each after
/// calibrating without it, and `existing` is the design as it stands.
Assessment assess_recalibration(const Design& design, const Examples& readings,
                                const Context& context = {});

/// What a curve varies.
enum class Against : std::uint8_t {
  /// The number of measurements.
  measurements,
  /// The option "photons", or else "exposure".
  photons,
  /// The number of training rows.
  rows,
  /// Gaussian noise added to the readings, as a fraction of each reading's spread.
  noise,
  /// Which reading is dead, from 1; at 0 none is. Only the first 100 are tried.
  failure,
  /// The split, from 1. This curve also fills `Curve::chosen`.
  resamples,
};

struct CurveOptions : AssessOptions {
  /// One curve is made for each. They share their designs where they can.
  std::vector<Against> against = {Against::measurements};
  /// The first curve's points. By default they surround the recipe's own value, and more are added
  /// to find where the target is met.
  std::vector<double> values;
  /// The value of the main figure that is wanted.
  std::optional<double> target;
  /// Whether to trace the published method too.
  bool published = true;
};

struct CurvePoint : Estimate {
  double x = 0;
  /// As in `Scores`.
  bool keeps_limits = true;
};

struct Curve {
  Against against = Against::measurements;
  /// As `Scores::name`.
  std::string score;
  std::string basis;
  /// "designed" and, against measurements or photons, those of "published", "random", "everything"
  /// and "existing" that apply. Points rise in x.
  std::map<std::string, std::vector<CurvePoint>> series;
  /// The best that the score could be without measuring.
  std::optional<double> unmeasured;
  std::optional<double> target;
  /// The fewest measurements or photons tried whose score meets the target.
  std::optional<double> smallest;
  /// The fewest whose whole interval does.
  std::optional<double> assured;
  /// 1 x columns: the fraction of splits whose design read each column.
  Matrix chosen;
  std::vector<std::string> remarks;

  std::string to_json() const;
};

/// Scores against the size of the design, or against what may go wrong with it. The design is made
/// again inside every split. A cascade's curves are those of its fixed design.
std::vector<Curve> curves(const Recipe& recipe, const Examples& examples,
                          const CurveOptions& options = {}, const Context& context = {});

/// Why a few measurements can be enough. It describes the rows, and is no score.
struct Explanation {
  /// The leading ones of the centred rows, falling.
  std::vector<double> singular_values;
  /// The share of the rows' variance that lies in the first mode, the first two, and so on.
  std::vector<double> explained;
  /// Up to six of those modes x columns, with NaN in columns that are never valid.
  Matrix modes;
  /// For labels: up to 2,000 samples x their readings' first one or two Fisher discriminants, in
  /// standard deviations within a class. Counts are taken as roots of their shares of the total.
  Matrix points;
  std::vector<int> labels;
  /// Classes x the same discriminants, with NaN for a class that has no sample.
  Matrix centroids;
  /// For targets: readings x targets, the correlation of each with each.
  Matrix correlations;
  /// For sensors, given 30 more rows than sensors: for each column, the sensor's column that it
  /// could best replace, and the square of their partial correlation given the other sensors.
  std::vector<Index> stands_in_for;
  std::vector<double> likeness;

  std::string to_json() const;
};

Explanation explain(const Design& design, const Examples& examples, const Context& context = {});

}  // namespace fewsense
