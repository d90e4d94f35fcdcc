#include "spectra/plain_masks.hpp"

#include "core/eigen.hpp"
#include "core/require.hpp"
#include "spectra/instrument.hpp"

namespace fewsense::spectra {
namespace {

constexpr Index max_designed_masks = 1000;

Measurements given_masks(const SpectrumOptions& options, Index n_bins) {
  const Matrix& masks = options.masks;
  require(masks.cols() == n_bins, "masks has ", masks.cols(), " bins, but the spectra have ",
          n_bins);
  for (const double cell : masks) {
    require(cell == 0 || cell == 1, "masks holds ", cell, ", but may hold only 0 and 1");
  }
  for (const Index bin : options.instrument.exclude) {
    require(as_eigen(masks).col(bin).sum() == 0, "masks opens bin ", bin, ", which is in exclude");
  }
  Measurements measurements = with_equal_shares(ByteMatrix(masks.view()));
  if (options.shares.empty()) return measurements;
  require(std::ssize(options.shares) == masks.rows(), "there are ", options.shares.size(),
          " shares for ", masks.rows(), " masks");
  for (const double share : options.shares) require_between("a share", share, 1e-15, 1e15);
  as_vector(measurements.shares) = as_vector(options.shares) / as_vector(options.shares).sum();
  return measurements;
}

Measurements random_masks(const SpectrumOptions& options, Index n_bins, const Context& context) {
  ByteMatrix masks(*options.n_masks, n_bins);
  Random random(Stream(context.seed, "random spectral masks"));
  for (std::uint8_t& cell : masks) cell = std::uint8_t(random.uniform() < 0.1);
  for (const Index bin : options.instrument.exclude) as_eigen(masks).col(bin).setZero();
  return with_equal_shares(std::move(masks));
}

void check_least_exposure(const Instrument& instrument, double least_share) {
  const double shortest = least_share * total_of(instrument);
  require(shortest * (1 + 1e-12) >= instrument.min_exposure, "min_exposure is ",
          instrument.min_exposure, ", but the shortest mask can have only ", shortest,
          "; use fewer masks or more ", instrument.photons ? "photons" : "exposure");
}

}  // namespace

Measurements with_equal_shares(ByteMatrix masks) {
  const Index n_masks = masks.rows();
  return {.kind = Measurements::Kind::masks,
          .n_columns = masks.cols(),
          .masks = std::move(masks),
          .shares = std::vector<double>(n_masks, 1 / double(n_masks))};
}

std::optional<Measurements> plain_masks(const SpectrumOptions& options, Index n_bins,
                                        const Context& context) {
  check_instrument(options.instrument, n_bins);
  if (!options.masks.empty()) {
    Measurements given = given_masks(options, n_bins);
    check_least_exposure(options.instrument, std::ranges::min(given.shares));
    return given;
  }
  require(options.shares.empty(), "shares is given without masks");
  if (!options.n_masks) return Measurements{.n_columns = n_bins, .shares = {1}};
  require_between("n_masks", double(*options.n_masks), 1, max_designed_masks);
  require(*options.n_masks <= n_bins, "n_masks is ", *options.n_masks,
          ", but the spectra have only ", n_bins, " bins");
  check_least_exposure(options.instrument, 1 / double(*options.n_masks));
  if (options.method == SpectrumMethod::random) return random_masks(options, n_bins, context);
  return {};
}

}  // namespace fewsense::spectra
