#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "fewsense/evaluation.hpp"

namespace fewsense {

/// Which scored rows are independent of which. A row may have been scored in several splits.
class Clusters {
 public:
  /// `rows` and `splits` say where each scored row came from. `overlap` is the correlation between
  /// two splits' scores that their shared training rows cause.
  Clusters(const Examples& examples, std::span<const Index> rows, std::vector<Index> splits,
           double overlap);

  /// Decides how an interval is kept within the figure's range.
  enum class Range : std::uint8_t { any, positive, proportion };
  using Term = std::function<double(Index scored_row)>;

  /// The sum of `numerator` over that of `denominator`, which is NaN if that is 0.
  Estimate ratio(const Term& numerator, const Term& denominator, Range range) const;
  /// How far a 95% interval reaches on either side of a figure whose error is the sum of these.
  double reach(const Term& residual) const;
  Index n_different_rows() const { return n_different_rows_; }

 private:
  double variance(const Term& residual) const;

  /// Each scored row's independent unit: its subject, its stretch of time, or itself.
  std::vector<Index> units_;
  std::vector<Index> splits_;
  Index n_units_ = 0;
  Index n_splits_ = 0;
  Index n_different_rows_ = 0;
  double inflation_ = 1;
};

/// Wilson's interval for a share of `n` independent trials, at this point of the normal.
Estimate wilson_interval(double share, double n, double quantile);

/// The 97.5% point of Student's t.
double student_quantile(Index degrees_of_freedom);

}  // namespace fewsense
