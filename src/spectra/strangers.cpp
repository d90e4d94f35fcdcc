#include "spectra/strangers.hpp"

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "learning/sampling.hpp"
#include "spectra/settings.hpp"

namespace fewsense::spectra {
namespace {

/// In bins, either way.
Index draw_move(Index n_bins, Random& random) {
  const auto& recipe = settings.strangers;
  const double reach =
      recipe.least_move * std::pow(recipe.most_move / recipe.least_move, random.uniform());
  const Index move = std::max<Index>(1, std::lround(reach * double(n_bins))) % n_bins;
  return random.below(2) == 0 ? move : (n_bins - move) % n_bins;
}

/// Related substances have many of the same lines, at other strengths, and some elsewhere.
void fill_relative(std::span<const double> own, std::span<const double> other, Random& random,
                   std::span<double> out) {
  const auto& recipe = settings.strangers;
  const Index n_bins = std::ssize(own);
  const Index width = std::max<Index>(1, n_bins / recipe.n_regions);
  const Index start = random.below(n_bins);
  for (Index first = 0; first < n_bins; first += width) {
    const auto source = random.uniform() < recipe.borrowed_share ? other : own;
    const Index move = random.uniform() < recipe.moved_share ? draw_move(n_bins, random) : 0;
    const double strength = std::exp(recipe.strength_variation * random.normal());
    for (Index j = start + first; j < start + std::min(first + width, n_bins); ++j) {
      out[(j + move) % n_bins] += strength * source[j % n_bins];
    }
  }
  as_vector(out) *= as_vector(own).sum() / (as_vector(out).sum() + 1e-300);
}

void fill_stranger(const Matrix& references, Index turn, Blends blends, Random random,
                   std::span<double> out) {
  const auto& recipe = settings.strangers;
  const Index n = references.rows();
  const auto own = references.row(turn % n);
  const auto other = references.row((turn + 1 + random.below(std::max<Index>(1, n - 1))) % n);
  const double kind = random.uniform();
  if (kind < recipe.blended_share && blends == Blends::included) {
    const double share = 0.3 + 0.4 * random.uniform();
    as_vector(out) = share * as_vector(own) + (1 - share) * as_vector(other);
  } else if (kind < recipe.blended_share + recipe.related_share) {
    fill_relative(own, other, random, out);
  } else {
    std::ranges::rotate_copy(own, own.begin() + draw_move(references.cols(), random), out.begin());
  }
}

Matrix root_shapes(Matrix spectra) {
  for (Index row = 0; row < spectra.rows(); ++row) {
    auto spectrum = as_vector(spectra.row(row)).array();
    spectrum = (spectrum.max(0.0) / (spectrum.max(0.0).sum() + 1e-300)).sqrt();
  }
  return spectra;
}

}  // namespace

Matrix make_strangers(const Matrix& references, Index count, Stream stream, Blends blends) {
  Matrix candidates(count + count / 2, references.cols());
  for (Index turn = 0; turn < candidates.rows(); ++turn) {
    // Few of a large library's references get a turn, so those are spread over it.
    const Index step = std::max<Index>(1, references.rows() / count);
    fill_stranger(references, turn * step, blends, Random(stream.at(turn)), candidates.row(turn));
  }
  Matrix overlaps(candidates.rows(), references.rows());
  multiply(root_shapes(candidates), transpose(root_shapes(references)), overlaps.view());
  std::vector<double> distances(candidates.rows());
  as_vector(distances) = 1 - as_eigen(overlaps).rowwise().maxCoeff().array();
  std::vector<double> ranked = distances;
  const auto median = ranked.begin() + std::ssize(ranked) / 2;
  std::ranges::nth_element(ranked, median);
  const double least = std::max(1e-6, settings.strangers.least_distance * *median);
  std::vector<Index> kept;
  for (Index row = 0; row < candidates.rows() && std::ssize(kept) < count; ++row) {
    if (distances[row] >= least && as_vector(candidates.row(row)).sum() > 0) kept.push_back(row);
  }
  return take_rows(candidates, kept);
}

}  // namespace fewsense::spectra
