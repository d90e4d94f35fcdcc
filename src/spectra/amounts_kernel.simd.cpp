#include "spectra/amounts_kernel.hpp"

#include <array>
#include <vector>

#include "kernels/cpu/simd.hpp"
#include "spectra/misfit.hpp"
#include "spectra/sweep.hpp"

namespace fewsense::spectra {
namespace {

/// The likeliest amounts for one row in each lane of V. A lane's answer ignores the other lanes.
/// The unknowns are the amounts, and then the effects, which have a prior and any sign.
template <class V>
class Unmixing {
 public:
  Unmixing(const MixtureTables& tables, V* workspace)
      : tables_(tables),
        n_amounts_(tables.response.rows),
        n_(n_amounts_ + tables.n_effects),
        n_readings_(tables.response.cols),
        counts_(workspace),
        used_(counts_ + n_readings_),
        means_(used_ + n_readings_),
        curvatures_(means_ + n_readings_),
        scratch_(curvatures_ + n_readings_),
        effects_{scratch_ + n_readings_, tables.n_effects, n_readings_},
        amounts_(effects_.data + tables.n_effects * n_readings_),
        free_(amounts_ + n_),
        table_{free_ + n_, n_ + 1, n_ + 1} {}

  /// Answers the rows from `first` on, as far as the lanes reach.
  void run(const MixtureCounts& readings, Index first, const MixtureAnswers& answers) {
    const Index n_rows = min(width, readings.counts.rows - first);
    read(readings, first, n_rows);
    V n_photons(0);
    for (Index i = 0; i < n_readings_; ++i) n_photons += counts_[i];
    maximise_likelihood(n_photons);
    const auto write = [&](V lanes, auto* column, Index stride) {
      std::array<double, width> values;
      store(values.data(), lanes);
      for (Index row = 0; row < n_rows; ++row) column[(first + row) * stride] = values[row];
    };
    const Misfit misfit = find_misfit();
    write(select(is_chance(misfit.tolerant, misfit.n_free) && n_photons > V(0), V(1), V(0)),
          answers.recognised, 1);
    for (Index k = 0; k < answers.amounts.cols; ++k) {
      write(amounts_[k], answers.amounts.data + k, answers.amounts.stride);
    }
    if (answers.deviations.data == nullptr) return;
    find_covariance();
    // Birge's ratio: counts that scatter more than the model says make the amounts less sure too.
    const V inflation = readings.weights.rows == 0
                            ? V(1)
                            : max(V(1), misfit.strict / (max(misfit.n_free, V(0)) + V(2)));
    for (Index k = 0; k < answers.amounts.cols; ++k) {
      using std::abs;
      const V spread = V(tables_.brightness_cv) * amounts_[k];
      const double extra = tables_.extra_deviations.empty() ? 0 : tables_.extra_deviations[k];
      write(sqrt(inflation * abs(table_(k, k)) + spread * spread + V(extra * extra)),
            answers.deviations.data + k, answers.deviations.stride);
    }
  }

 private:
  using Mask = decltype(V() < V());
  static constexpr Index width = std::is_same_v<V, double> ? 1 : Lanes<double>::size;

  /// Deviances with the effects' squares: as the model has them, and as the test of fit allows.
  struct Misfit {
    V strict;
    V tolerant;
    V n_free;
  };

  void read(const MixtureCounts& readings, Index first, Index n_rows) {
    const auto column_of = [&](MatrixView<const double> table, Index i) {
      std::array<double, width> column{};
      for (Index row = 0; row < n_rows; ++row) column[row] = table(first + row, i);
      return load<V>(column.data());
    };
    for (Index i = 0; i < n_readings_; ++i) {
      const V count = column_of(readings.counts, i);
      const V weight = readings.weights.rows == 0 ? V(1) : column_of(readings.weights, i);
      used_[i] = select(count >= V(0), weight, V(0));
      counts_[i] = select(count >= V(0), count, V(0));
    }
  }

  template <class Weight>
  V dot(const V* values, const Weight* weights) const {
    V sum(0);
    FEWSENSE_ROLLED
    for (Index i = 0; i < n_readings_; ++i) sum += values[i] * V(weights[i]);
    return sum;
  }

  /// Calls `use` with the counts from a unit of that unknown.
  auto with_response(Index k, auto use) const {
    return k < n_amounts_ ? use(&tables_.response(k, 0)) : use(&effects_(k - n_amounts_, 0));
  }

  V mean_count(Index reading, const V* unknowns) const {
    V mean(tables_.offsets[reading] + least_count);
    for (Index k = 0; k < n_amounts_; ++k) mean += unknowns[k] * V(tables_.response(k, reading));
    for (Index k = n_amounts_; k < n_; ++k) mean += unknowns[k] * effects_(k - n_amounts_, reading);
    return mean;
  }

  /// The effects on a sample of the present amounts.
  void fill_effects() {
    for (Index effect = 0; effect < effects_.rows; ++effect) {
      for (Index i = 0; i < n_readings_; ++i) {
        V sum(tables_.effects(n_amounts_ * effects_.rows + effect, i));
        for (Index k = 0; k < n_amounts_; ++k) {
          sum += amounts_[k] * V(tables_.effects(k * effects_.rows + effect, i));
        }
        effects_(effect, i) = sum;
      }
    }
  }

  void start(V n_photons) {
    for (Index i = 0; i < n_readings_; ++i) scratch_[i] = counts_[i] - V(tables_.offsets[i]);
    for (Index k = 0; k < n_amounts_; ++k) {
      const V estimate = dot(scratch_, &tables_.estimator(k, 0));
      const V most = n_photons * V(1 / tables_.yields[k]);
      free_[k] = select(estimate > V(0), V(1), V(0));
      // Newton's method is slow to raise a mean that starts far below its count.
      amounts_[k] = min(most, max(estimate, most * V(0.02 / double(n_amounts_))));
    }
    std::fill(amounts_ + n_amounts_, amounts_ + n_, V(0));
    std::fill(free_ + n_amounts_, free_ + n_, V(1));
    fill_effects();
    // Newton's method may start from any positive means.
    for (Index i = 0; i < n_readings_; ++i) {
      const V least = V(n_ > n_amounts_ ? 0.5 : 1e-6) * counts_[i] + V(least_count);
      means_[i] = max(mean_count(i, amounts_), least);
    }
  }

  V dot_response(const V* values, Index k) const {
    return with_response(k, [&](const auto* response) { return dot(values, response); });
  }

  void fill_information() {
    for (Index k = 0; k < n_; ++k) {
      with_response(k, [&](const auto* response) {
        for (Index i = 0; i < n_readings_; ++i) scratch_[i] = curvatures_[i] * V(response[i]);
      });
      for (Index l = 0; l <= k; ++l) table_(k, l) = dot_response(scratch_, l);
      if (k >= n_amounts_) table_(k, k) += V(1);
    }
  }

  /// The table [H; b'] of the likelihood's quadratic model, b'x - x'Hx / 2.
  void fill_quadratic_model() {
    for (Index i = 0; i < n_readings_; ++i) {
      const V inverse = V(1) / means_[i];
      const V ratio = counts_[i] * inverse;
      // Kept positive at zero counts.
      curvatures_[i] = used_[i] * max(ratio * inverse, V(1e-3) * min(inverse, V(1)));
      scratch_[i] =
          curvatures_[i] * (means_[i] - V(tables_.offsets[i])) + used_[i] * (ratio - V(1));
    }
    for (Index k = 0; k < n_; ++k) table_(n_, k) = dot_response(scratch_, k);
    table_(n_, n_) = V(0);
    fill_information();
    // A slight pull to the present amounts holds still any blend that the readings cannot see.
    for (Index k = 0; k < n_; ++k) {
      const V pull = V(1e-9) * table_(k, k);
      table_(k, k) += pull + V(1e-60);
      table_(n_, k) += pull * amounts_[k];
    }
  }

  /// The model's peak over x >= 0, by Murty's least-index pivoting from the last peak's free set.
  const V* non_negative_peak(Mask moving) {
    for (Index k = 0; k < n_; ++k) {
      if (const Mask is_free = free_[k] > V(0); any(is_free)) sweep(table_, k, is_free);
    }
    // The last row holds a free unknown's value, and a bound one's uphill slope.
    V* const peak = &table_(n_, 0);
    for (Index k = 0, n_pivots = 0; k < n_amounts_ && n_pivots < 20 * n_ * width; ++k) {
      const Mask wrong = moving && select(free_[k] > V(0), -peak[k], peak[k]) > V(0);
      if (!any(wrong)) continue;
      sweep(table_, k, wrong);
      free_[k] = select(wrong, V(1) - free_[k], free_[k]);
      ++n_pivots;
      k = -1;
    }
    for (Index k = 0; k < n_amounts_; ++k) peak[k] = free_[k] * max(peak[k], V(0));
    return peak;
  }

  // Newton's method. A step that lowers no mean of a positive count by more than this fraction
  // raises the likelihood, because d - log(1 + d) <= d² there, so no logarithm is needed.
  void maximise_likelihood(V n_photons) {
    constexpr double safe_fall = 0.68;
    // The effects follow the amounts for this many steps, and then hold still so that they settle.
    constexpr int n_following_steps = 4;
    start(n_photons);
    // Twice the gain of the last step, in nats. The next would gain about its square.
    const V enough = V(1e-5) * min(n_photons, V(1));
    Mask moving = V(0) < V(1);
    for (int step = 0; step < 100 && any(moving); ++step) {
      if (step > 0 && step <= n_following_steps) fill_effects();
      fill_quadratic_model();
      const V* const peak = non_negative_peak(moving);
      V fall(safe_fall);
      V gain(0);
      for (Index i = 0; i < n_readings_; ++i) {
        const V change = scratch_[i] = mean_count(i, peak) - means_[i];
        fall = max(fall, select(counts_[i] > V(0), -change / means_[i], V(0)));
        gain += curvatures_[i] * change * change;
      }
      const V length = V(safe_fall) / fall;
      for (Index k = 0; k < n_; ++k) {
        amounts_[k] = select(moving, amounts_[k] + length * (peak[k] - amounts_[k]), amounts_[k]);
      }
      for (Index i = 0; i < n_readings_; ++i) {
        means_[i] =
            select(moving, max(means_[i] + length * scratch_[i], V(least_count)), means_[i]);
      }
      moving = moving && gain > enough;
    }
  }

  Misfit find_misfit() const {
    Misfit misfit{V(0), V(0), V(0)};
    for (Index k = n_amounts_; k < n_; ++k) misfit.strict += amounts_[k] * amounts_[k];
    misfit.tolerant = misfit.strict / V(tables_.unusual_factor * tables_.unusual_factor);
    for (Index i = 0; i < n_readings_; ++i) {
      const V deviance = misfit_of(counts_[i], means_[i], 0);
      const V allowed = V(1) / (V(1) + V(tables_.tolerance * tables_.tolerance) * means_[i]);
      misfit.strict += used_[i] * deviance;
      misfit.tolerant += min(used_[i], allowed) * deviance;
      misfit.n_free += select(used_[i] > V(0), V(1), V(0));
    }
    for (Index k = 0; k < n_amounts_; ++k) misfit.n_free -= select(amounts_[k] > V(0), V(1), V(0));
    return misfit;
  }

  void find_covariance() {
    // Seeing no photon does not show that an amount is exactly zero.
    const V least_mean(double(n_amounts_) / double(n_readings_));
    for (Index i = 0; i < n_readings_; ++i) curvatures_[i] = used_[i] / max(means_[i], least_mean);
    fill_information();
    invert_information(table_.block(0, 0, n_, n_));
  }

  const MixtureTables& tables_;
  Index n_amounts_;
  Index n_;
  Index n_readings_;
  V* counts_;
  /// Each reading's weight; 0 if it is no evidence.
  V* used_;
  V* means_;
  V* curvatures_;
  V* scratch_;
  /// effects x readings.
  MatrixView<V> effects_;
  /// All the unknowns.
  V* amounts_;
  /// 1 for an amount that is not held at zero, else 0.
  V* free_;
  MatrixView<V> table_;
};

}  // namespace

template <class Isa>
void unmix_row(Isa, const MixtureTables& tables, const MixtureCounts& readings,
               const MixtureAnswers& answers, std::span<double> workspace) {
  Unmixing(tables, workspace.data()).run(readings, 0, answers);
}

template <class Isa>
void unmix_rows(Isa, const MixtureTables& tables, const MixtureCounts& readings,
                const MixtureAnswers& answers) {
  std::vector<Lanes<double>> workspace(tables.workspace_size());
  Unmixing unmixing(tables, workspace.data());
  for (Index first = 0; first < readings.counts.rows; first += Lanes<double>::size) {
    unmixing.run(readings, first, answers);
  }
}

template void unmix_row(ThisIsa, const MixtureTables&, const MixtureCounts&, const MixtureAnswers&,
                        std::span<double>);
template void unmix_rows(ThisIsa, const MixtureTables&, const MixtureCounts&,
                         const MixtureAnswers&);

}  // namespace fewsense::spectra
