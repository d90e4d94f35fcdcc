#include "spectra/amounts.hpp"

#include <bitset>

#include "core/eigen.hpp"
#include "core/require.hpp"
#include "spectra/sweep.hpp"

namespace fewsense::spectra {
namespace {

/// Minimises x'Hx / 2 - b'x over x >= 0, given the table [H b], by Murty's least-index pivoting.
void solve_non_negative(MatrixView<double> table, std::span<double> solution) {
  const Index n = table.rows;
  // The last column holds a free unknown's value, and a bound one's downhill slope.
  std::bitset<max_components> free;
  for (Index pivots = 0; pivots < 20 * n; ++pivots) {
    Index k = 0;
    while (k < n && (free[k] ? table(k, n) >= 0 : table(k, n) <= 0)) ++k;
    if (k == n) break;
    sweep(table, k);
    free.flip(k);
  }
  for (Index k = 0; k < n; ++k) solution[k] = free[k] ? std::max(0.0, table(k, n)) : 0;
}

}  // namespace

AmountsDecoder::AmountsDecoder(CountModel given, Index n_wanted)
    : CountDecoder(std::move(given)), n_wanted_(n_wanted), response_(model().counts.transposed()) {
  require_between("the number of components", double(n_components()), 1, max_components);
  require_between("the number of amounts", double(n_wanted), 1, double(n_components()));
}

double AmountsDecoder::mean_count(Index reading, std::span<const double> amounts) const {
  return as_vector(response_.row(reading)).dot(as_vector(amounts)) + model().offsets[reading] +
         least_count;
}

double AmountsDecoder::log_likelihood(std::span<const double> readings,
                                      std::span<const double> amounts) const {
  double sum = 0;
  for (Index i = 0; i < n_readings(); ++i) {
    if (!counts_as_evidence(i, readings[i])) continue;
    const double mean = mean_count(i, amounts);
    sum += readings[i] - mean + (readings[i] > 0 ? readings[i] * std::log(mean / readings[i]) : 0);
  }
  return sum;
}

// The likelihood's quadratic model about `amounts`, whose curvature along each reading's mean is
// weight(count, mean).
template <class Weight>
void AmountsDecoder::fill_normal_equations(std::span<const double> readings,
                                           std::span<const double> amounts, Weight weight,
                                           MatrixView<double> table) const {
  const Index n = n_components();
  as_eigen(table).setZero();
  for (Index i = 0; i < n_readings(); ++i) {
    if (!counts_as_evidence(i, readings[i])) continue;
    const double mean = mean_count(i, amounts);
    const double curvature = weight(readings[i], mean);
    const double target = curvature * (mean - model().offsets[i]) + readings[i] / mean - 1;
    const auto response = response_.row(i);
    for (Index k = 0; k < n; ++k) {
      for (Index l = 0; l < n; ++l) table(k, l) += curvature * response[k] * response[l];
      table(k, n) += target * response[k];
    }
  }
}

void AmountsDecoder::maximise_likelihood(std::span<const double> readings,
                                         std::span<double> amounts, std::span<double> trial,
                                         MatrixView<double> table) const {
  double n_photons = 0;
  for (const double count : readings) n_photons += count > 0 ? count : 0;
  for (Index k = 0; k < n_components(); ++k) {
    const double yield = as_vector(model().counts.row(k)).sum() + least_count;
    amounts[k] = n_photons / (yield * double(n_components()));
  }
  double best = log_likelihood(readings, amounts);
  for (int step = 0; step < 100; ++step) {
    // Fisher scoring is the safer from afar. Newton's curvature is kept positive at zero counts.
    const auto curvature = [step](double count, double mean) {
      return step == 0 ? 1 / mean : std::max(count, 0.01 * mean) / (mean * mean);
    };
    fill_normal_equations(readings, amounts, curvature, table);
    add_ridge(table);
    solve_non_negative(table, trial);
    double value = log_likelihood(readings, trial);
    for (int halving = 0; halving < 30 && !(value >= best - 1e-9); ++halving) {
      as_vector(trial) = (as_vector(trial) + as_vector(amounts)) / 2;
      value = log_likelihood(readings, trial);
    }
    if (value >= best - 1e-9) std::ranges::copy(trial, amounts.begin());
    if (!(value > best + 1e-9)) return;
    best = value;
  }
}

bool AmountsDecoder::decode_one(std::span<const double> readings, std::span<double> values,
                                std::span<double> deviations, std::span<double> workspace) const {
  const Index n = n_components();
  const auto amounts = workspace.first(n);
  const MatrixView<double> table{workspace.data() + 2 * n, n, n + 1};
  maximise_likelihood(readings, amounts, workspace.subspan(n, n), table);
  std::ranges::copy(amounts.first(n_wanted_), values.begin());

  if (!deviations.empty()) {
    // Seeing no photon does not show that an amount is exactly zero.
    const double least_mean = double(n) / double(n_readings());
    const auto fisher = [&](double, double mean) { return 1 / std::max(mean, least_mean); };
    fill_normal_equations(readings, amounts, fisher, table);
    invert_information(table);
    const double spread = model().instrument.brightness_cv.value_or(0);
    for (Index k = 0; k < n_wanted_; ++k) {
      deviations[k] = std::sqrt(std::abs(table(k, k)) + std::pow(spread * amounts[k], 2));
    }
  }
  Misfit misfit(model().tolerance);
  for (Index i = 0; i < n_readings(); ++i) {
    if (counts_as_evidence(i, readings[i])) misfit.add(readings[i], mean_count(i, amounts));
  }
  return misfit.is_chance(std::ranges::count_if(amounts, [](double amount) { return amount > 0; }));
}

Record AmountsDecoder::write() const {
  Record record = Record::of(model());
  record.set("n_wanted", n_wanted_);
  return record;
}

std::shared_ptr<const Decoder> AmountsDecoder::read(const Record& record) {
  return std::make_shared<AmountsDecoder>(record.as<CountModel>(), record.get<Index>("n_wanted"));
}

}  // namespace fewsense::spectra
