#pragma once

#include <vector>

#include "sensors/search.hpp"

namespace fewsense::sensors {

/// What readings leave unknown of some modes' amounts, which are standard normal beforehand. With
/// P their covariance given the readings, it is trace(M P) for a metric M, or else det P.
class ModePosterior final : public ReversibleObjective {
 public:
  /// `responses` is columns x modes, in units of each column's noise. The metric is modes x modes,
  /// or empty for the determinant. Both must outlive this.
  ModePosterior(const Matrix& responses, const Matrix& metric, const Rules& rules,
                const Context& context);

  void add(Index device) override;
  void remove(Index device) override;
  std::vector<double> gains(std::span<const Index> devices) override;
  double value() override;

 private:
  void count_in(Index column, double sign);
  void refresh();
  double exact_gain(Index device) const;

  const Matrix& responses_;
  const Matrix& metric_;
  const Rules& rules_;
  const Context& context_;
  Matrix precision_;
  Matrix covariance_;
  /// For each column's response a: aᵀ P a, and aᵀ P M P a. Empty until they are next needed.
  std::vector<double> leverages_;
  std::vector<double> reaches_;
  /// The most that the leverages have summed to since they were worked out, which sets their
  /// rounding error.
  double peak_ = 0;
  /// Each response along the latest change, and the column if that was its removal. An exchange
  /// most often puts the same one back.
  std::vector<double> along_;
  Index removed_ = -1;
};

/// The number of columns that a search will choose, or a guess.
Index expected_readings(const Rules& rules);

/// The design that a search with exchanges finds for that posterior.
Devices search_modes(const Matrix& responses, const Matrix& metric, const Rules& rules,
                     const Context& context);

}  // namespace fewsense::sensors
