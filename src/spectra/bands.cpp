#include "spectra/bands.hpp"

#include "core/eigen.hpp"
#include "core/require.hpp"

namespace fewsense::spectra {
namespace {

/// Band `b` becomes band `merged[b]`, or none if that is -1.
void regroup(Bands& bands, const std::vector<Index>& merged) {
  Matrix light(std::ranges::max(merged) + 1, bands.light.cols());
  for (Index band = 0; band < bands.light.rows(); ++band) {
    if (merged[band] >= 0) as_vector(light.row(merged[band])) += as_vector(bands.light.row(band));
  }
  bands.light = std::move(light);
  for (Index& band : bands.band_of_bin) band = band < 0 ? -1 : merged[band];
}

/// Ward's cost of merging each band with the next, in Hellinger distance.
std::vector<double> merging_costs(const Matrix& light) {
  const Eigen::VectorXd sums = as_eigen(light).cwiseAbs().rowwise().sum().cwiseMax(1e-300);
  Matrix roots(light.rows(), light.cols());
  as_eigen(roots) = (as_eigen(light).array().abs().colwise() / sums.array()).sqrt();
  std::vector<double> costs(light.rows() - 1);
  for (Index band = 0; band + 1 < light.rows(); ++band) {
    costs[band] = (as_vector(roots.row(band)) - as_vector(roots.row(band + 1))).squaredNorm() /
                  (1 / sums[band] + 1 / sums[band + 1]);
  }
  return costs;
}

}  // namespace

Bands merge_into_bands(const Matrix& light, const Instrument& instrument, Index most) {
  Bands bands{light.transposed(), std::vector<Index>(light.cols())};
  std::vector<Index> merged(light.cols());
  for (const Index bin : instrument.exclude) merged[bin] = -1;
  Index n_bands = 0;
  for (Index bin = 0; bin < light.cols(); ++bin) {
    bands.band_of_bin[bin] = bin;
    const bool is_lit = as_vector(bands.light.row(bin)).any();
    merged[bin] = merged[bin] == 0 && is_lit ? n_bands++ : -1;
  }
  require(n_bands > 0, "the spectra have no light in any bin that may be measured");
  regroup(bands, merged);

  // Each round merges at most the cheapest third of the pairs.
  while (bands.light.rows() > most) {
    const std::vector<double> costs = merging_costs(bands.light);
    std::vector<double> ranked = costs;
    const auto cut = ranked.begin() + std::min(std::ssize(costs) / 3, std::ssize(costs) - most);
    std::ranges::nth_element(ranked, cut);
    merged.clear();
    for (Index band = 0, next = 0; band < bands.light.rows(); ++band, ++next) {
      merged.push_back(next);
      if (band < std::ssize(costs) && costs[band] <= *cut) {
        merged.push_back(next);
        ++band;
      }
    }
    regroup(bands, merged);
  }
  return bands;
}

ByteMatrix spread_over_bins(const Bands& bands, const ByteMatrix& masks) {
  ByteMatrix spread(masks.rows(), std::ssize(bands.band_of_bin));
  for (Index mask = 0; mask < spread.rows(); ++mask) {
    for (Index bin = 0; bin < spread.cols(); ++bin) {
      const Index band = bands.band_of_bin[bin];
      spread(mask, bin) = band < 0 ? 0 : masks(mask, band);
    }
  }
  return spread;
}

}  // namespace fewsense::spectra
