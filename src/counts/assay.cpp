#include "counts/assay.hpp"

#include <algorithm>
#include <cmath>

#include "core/parallel.hpp"
#include "counts/pools.hpp"
#include "counts/settings.hpp"
#include "kernels/cpu/weighted_rows.hpp"
#include "kernels/vector_math.hpp"
#include "learning/batches.hpp"

namespace fewsense::counts {
namespace {

/// Shows each of the copies that `assayed_rows` describes to `take`.
void make_copies(const Data& rows, std::span<const double> depths, std::span<const double> spreads,
                 Stream stream, Index first, auto take) {
  // Thinning rounds its chance down to 128ths.
  constexpr double rounding = 1.0 / 256;
  Random random(stream);
  std::optional<NormalPool> normals;
  if (!spreads.empty()) normals.emplace(rows.cols(), random);
  Nonzeros cells;
  std::vector<float> factors;
  for (Index i = 0; i < std::ssize(depths); ++i) {
    rows.read_nonzeros((first + i) % rows.rows(), cells);
    factors.assign(cells.values.size(), 1);
    if (normals) {
      const auto draws = normals->row(random);
      for (std::size_t k = 0; k < factors.size(); ++k) {
        factors[k] = float(spreads[cells.columns[k]]) * draws[k];
      }
      exp_in_place(factors);
    }
    for (std::size_t k = 0; k < factors.size() && (normals || depths[i] != 1); ++k) {
      const double factor = depths[i] * factors[k] + rounding;
      const auto whole = double(Index(factor));
      double& count = cells.values[k];
      count = whole * count + random.thin(float(count), float(factor - whole));
    }
    take(i, cells);
  }
}

/// About how many of the rows hold so many non-zeros.
Index affordable(const Data& rows, Index most_entries) {
  const Index n_rows = std::min<Index>(200, rows.rows());
  Nonzeros cells;
  Index n_entries = n_rows;
  for (Index i = 0; i < n_rows; ++i) {
    rows.read_nonzeros(i * rows.rows() / n_rows, cells);
    n_entries += std::ssize(cells.values);
  }
  return most_entries * n_rows / n_entries;
}

}  // namespace

std::vector<double> varied_depths(Index count, Stream stream, double shallow_share) {
  Random random(stream);
  const auto between = [&](double least, double most) {
    return least * std::pow(most / least, random.uniform());
  };
  std::vector<double> depths(count, 1);
  for (double& depth : depths) {
    const double kind = random.uniform();
    if (kind < shallow_share) {
      depth = between(settings.shallowest, settings.least_depth);
    } else if (kind < 1 - settings.unchanged_share) {
      depth = between(settings.least_depth, settings.most_depth);
    }
  }
  return depths;
}

CountTable assayed_rows(const Data& rows, std::span<const double> depths,
                        std::span<const double> spreads, Stream stream) {
  CountTable table;
  table.n_columns = rows.cols();
  make_copies(rows, depths, spreads, stream, 0,
              [&](Index, const Nonzeros& cells) { table.append(cells); });
  return table;
}

SpreadRows::SpreadRows(const Data& rows, std::span<const double> spreads, std::uint64_t seed)
    : rows_(rows) {
  if (spreads.empty()) return;
  const Index n_copies = std::clamp<Index>(affordable(rows, settings.spread_entries) / rows.rows(),
                                           1, settings.most_spread_copies);
  copies_ = assayed_rows(rows, std::vector<double>(n_copies * rows.rows(), 1), spreads,
                         Stream(seed, "spreads"));
}

Assay::Assay(const Data& rows, const ByteMatrix& masks, std::span<const double> spreads)
    : used_(rows, used_columns(masks)),
      weights_(used_.rows.cols(), masks.rows()),
      spreads_(used_.of(spreads)) {
  for (Index j = 0; j < weights_.rows(); ++j) {
    for (Index i = 0; i < masks.rows(); ++i) weights_(j, i) = masks(i, used_.columns[j]);
  }
}

FloatMatrix Assay::read(std::span<const double> depths, Stream stream,
                        const Context& context) const {
  constexpr Index block = 4096;
  FloatMatrix readings(std::ssize(depths), weights_.cols());
  parallel_blocks(context, readings.rows(), block, [&](Index begin, Index end) {
    make_copies(used_.rows, depths.subspan(begin, end - begin), spreads_, stream.at(begin), begin,
                [&](Index i, const Nonzeros& cells) {
                  add_weighted_rows(cells, weights_, readings.row(begin + i));
                });
  });
  return readings;
}

Index Assay::affordable_copies() const {
  return affordable(used_.rows, settings.most_copied_entries);
}

}  // namespace fewsense::counts
