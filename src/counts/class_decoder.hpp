#pragma once

#include <algorithm>
#include <limits>
#include <memory>

#include "design/decoder.hpp"
#include "learning/imputer.hpp"
#include "learning/network.hpp"

namespace fewsense::counts {

/// The paper's model: a class's signature times a gamma amount, read through independent masks.
struct ClassModel {
  /// readings x classes: the mean reading for a unit amount.
  FloatMatrix response;
  double shape = 1;
  double rate = 1;
};

/// A network on `count_features`, less the log priors.
struct ClassNetwork {
  Network network;
  /// Of log(1 + reading).
  Imputer imputer;
};

/// Scores are multiplied by factor / (1 + total reading)^exponent. Real counts come in bursts, and
/// masks that overlap count a word twice, so a model's confidence grows too fast with the total.
struct Calibration {
  double factor = 1;
  double exponent = 0;
  /// The range of the training rows' total readings. What was fitted there is not extrapolated.
  double least_total = 0;
  double most_total = std::numeric_limits<double>::max();

  double for_total(double total) const {
    return factor * std::pow(1 + std::max(total, least_total), -exponent);
  }
};

/// One of the two scorers, whose scores are log-likelihoods, and what makes them a posterior.
struct ClassScorer {
  std::optional<ClassModel> model;
  std::optional<ClassNetwork> network;
  Calibration calibration;
  std::vector<double> log_priors;
};

class ClassDecoder : public Decoder {
 public:
  explicit ClassDecoder(ClassScorer scorer);
  static std::shared_ptr<const Decoder> read(const Record& record);

  Index n_readings() const override;
  Index n_outputs() const override;
  ValueRule reading_rule() const override { return {true, true, true}; }
  Index workspace_size() const override;
  bool decode_one(std::span<const double> readings, std::span<double> values,
                  std::span<double> deviations, std::span<double> workspace) const override;
  void decode_block(const Data& readings, Index begin, Index end, Answers& answers) const override;
  Record write() const override;

  /// samples x classes, before calibration and the softmax. Also gives each sample's total, which
  /// is NaN, as are its scores, if a reading is dead.
  Matrix scores(const Data& readings, Index begin, Index end, std::vector<double>& totals) const;

 private:
  void add_count(Index reading, double count, std::span<double> scores) const;
  void add_total(double total, std::span<const double> log_decays, std::span<double> scores) const;
  double make_features(std::span<double> counts, double total, std::span<double> features) const;
  void calibrate(double total, std::span<double> scores) const;

  ClassScorer scorer_;
  Matrix log_response_;
  std::vector<double> log_decays_;
};

}  // namespace fewsense::counts
