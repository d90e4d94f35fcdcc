#include <algorithm>
#include <cmath>

#include "core/require.hpp"
#include "fewsense/spectra.hpp"
#include "learning/moments.hpp"

namespace fewsense {
namespace {

constexpr double max_bins = 1e6;

/// An axis's bins, from the lowest to the highest.
struct Bins {
  Bins(std::span<const double> axis, std::string_view name) : centres(axis.begin(), axis.end()) {
    require(axis.size() >= 2, name, " has ", axis.size(), " points, but needs at least 2");
    falls = axis.front() > axis.back();
    if (falls) std::ranges::reverse(centres);
    edges.push_back(centres[0] - (centres[1] - centres[0]) / 2);
    for (Index j = 1; j < size(); ++j) {
      require(centres[j] > centres[j - 1] && std::isfinite(centres[j] - centres[j - 1]), name,
              " must rise or fall throughout, but repeats or turns at ", centres[j]);
      edges.push_back((centres[j - 1] + centres[j]) / 2);
    }
    edges.push_back(2 * centres.back() - edges.back());
  }

  Index size() const { return std::ssize(centres); }
  Index column(Index bin) const { return falls ? size() - 1 - bin : bin; }
  double mean_width(double low, double high) const {
    const auto first = std::ranges::upper_bound(edges, low) - 1;
    const auto last = std::ranges::lower_bound(edges, high);
    return (*last - *first) / double(last - first);
  }

  std::vector<double> centres;
  std::vector<double> edges;
  bool falls = false;
};

}  // namespace

std::vector<double> common_axis(const std::vector<std::vector<double>>& axes,
                                const std::vector<std::string>& names, const AxisOptions& options) {
  require(!axes.empty() && axes.size() == names.size(), "each axis needs a name");
  std::vector<Bins> all;
  std::size_t latest = 0;
  std::size_t earliest = 0;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Bins& bins = all.emplace_back(axes[i], concat("the axis of ", names[i]));
    if (bins.edges.front() > all[latest].edges.front()) latest = i;
    if (bins.edges.back() < all[earliest].edges.back()) earliest = i;
  }
  const auto extent = [&](std::size_t i) {
    return concat(names[i], " (", all[i].centres.front(), " to ", all[i].centres.back(), ")");
  };
  double low = all[latest].edges.front();
  double high = all[earliest].edges.back();
  require(all[latest].centres.front() < all[earliest].centres.back(), "the axes of ",
          extent(earliest), " and ", extent(latest), " do not overlap");
  const double crop_low = options.low.value_or(low);
  const double crop_high = options.high.value_or(high);
  require(crop_low < crop_high && crop_low < high && crop_high > low, "the crop from ", crop_low,
          " to ", crop_high, " leaves nothing of the spectra, which share ", low, " to ", high);
  low = std::max(low, crop_low);
  high = std::min(high, crop_high);

  std::vector<double> centres;
  const auto agrees = [&](const Bins& bins) { return bins.centres == all[0].centres; };
  if (!options.bins && std::ranges::all_of(all, agrees)) {
    std::ranges::copy_if(all[0].centres, std::back_inserter(centres),
                         [&](double centre) { return low <= centre && centre <= high; });
  } else {
    double coarsest = 0;
    for (const Bins& bins : all) coarsest = std::max(coarsest, bins.mean_width(low, high));
    const Index n_bins = options.bins.value_or(std::lround((high - low) / coarsest));
    if (options.bins) require_between("bins", double(n_bins), 2, max_bins);
    for (Index j = 0; j < n_bins; ++j) {
      centres.push_back(low + (high - low) * (double(j) + 0.5) / double(n_bins));
    }
  }
  require(centres.size() >= 2, "fewer than 2 bins of ", names[earliest], " lie between ", low,
          " and ", high);
  return centres;
}

Matrix resample(const Matrix& counts, std::span<const double> from, std::span<const double> to) {
  require(counts.cols() == std::ssize(from), "the spectra have ", counts.cols(),
          " bins, but their axis has ", from.size());
  const Bins source(from, "the spectra's axis");
  const Bins target(to, "the new axis");
  Matrix moved(counts.rows(), target.size());
  for (Index row = 0; row < counts.rows(); ++row) {
    for (Index i = 0, j = 0; i < source.size() && j < target.size();) {
      const double overlap = std::min(source.edges[i + 1], target.edges[j + 1]) -
                             std::max(source.edges[i], target.edges[j]);
      if (overlap > 0) {
        const double fraction = overlap / (source.edges[i + 1] - source.edges[i]);
        moved(row, target.column(j)) += fraction * counts(row, source.column(i));
      }
      ++(source.edges[i + 1] < target.edges[j + 1] ? i : j);
    }
  }
  return moved;
}

std::vector<double> mean_spectrum(Matrix spectra) {
  require(spectra.rows() > 0, "there are no spectra to average");
  return centre_columns(spectra);
}

}  // namespace fewsense
