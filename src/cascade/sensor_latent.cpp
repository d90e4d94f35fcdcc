#include "cascade/sensor_latent.hpp"

#include <algorithm>
#include <cmath>

#include "cascade/sensor_kernels.hpp"
#include "cascade/sensor_settings.hpp"
#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "core/workspace.hpp"
#include "kernels/cpu/weighted_rows.hpp"
#include "kernels/vector_math.hpp"
#include "learning/sampling.hpp"

namespace fewsense::cascade {
namespace {

constexpr double byte_scale = 255;

Index n_levels_for(Index n_sensors) {
  return std::clamp(settings.levels_of_all_sensors / n_sensors, settings.least_levels,
                    settings.most_levels);
}

/// For each class and start.
Index most_latents(Index n_sensors, Index n_classes) {
  const Index in_all = std::min(settings.most_latent_classes,
                                settings.most_latent_bytes / (n_levels_for(n_sensors) * n_sensors));
  return std::min(settings.most_in_a_mixture, in_all / (settings.n_starts * n_classes));
}

/// Cuts into equal shares, where a value that often repeats takes one level and leaves the others
/// to the rest. Returns whether any level holds several values.
bool place_cuts(std::vector<double> values, std::span<double> cuts) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  std::ranges::sort(values);
  std::vector<double> gaps;
  std::vector<double> counts = {0};
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (i > 0 && values[i] > values[i - 1]) {
      gaps.push_back(values[i - 1] / 2 + values[i] / 2);
      counts.push_back(0);
    }
    counts.back() += 1;
  }
  std::ranges::fill(cuts, std::numeric_limits<double>::max());
  if (gaps.size() <= cuts.size()) {
    std::ranges::copy(gaps, cuts.begin());
    return false;
  }
  auto share = double(values.size());
  for (int round = 0; round < 8; ++round) {
    share = as_vector(counts).cwiseMin(share).sum() / double(cuts.size() + 1);
  }
  double below = 0;
  for (std::size_t i = 0, cut = 0; i < gaps.size() && cut < cuts.size(); ++i) {
    below += std::min(counts[i], share);
    if (below + std::min(counts[i + 1], share) / 2 > double(cut + 1) * share) cuts[cut++] = gaps[i];
  }
  return true;
}

/// One class's mixtures from several starts, side by side.
class MixtureFit {
 public:
  /// Each row lists its live readings' columns of `LatentClasses::levels`.
  MixtureFit(std::vector<Nonzeros> rows, Index n_sensors, Index n_latents, Random random)
      : rows_(std::move(rows)),
        n_sensors_(n_sensors),
        n_latents_(n_latents),
        levels_(n_levels_for(n_sensors) * n_sensors,
                n_latents == 1 ? 1 : settings.n_starts * n_latents),
        whole_(levels_.rows(), 1, 0.1F),
        sizes_(levels_.cols(), 1) {
    const float one = 1;
    for (const Nonzeros& row : rows_) spread_row(row, &one, whole_);
    normalise(whole_);
    // Each latent class starts from one row.
    const std::vector<Index> order = permutation(std::ssize(rows_), random);
    for (Index k = 0; k < levels_.cols(); ++k) {
      for (const Index level : rows_[order[k % std::ssize(order)]].columns) levels_(level, k) = 3;
    }
    counts_to_probabilities();
  }

  void improve() {
    const auto temper = float(std::min(1.0, settings.independent_sensors / double(n_sensors_)));
    FloatMatrix log_levels = levels_;
    log_in_place(log_levels);
    std::vector<float> log_sizes = sizes_;
    log_in_place(log_sizes);
    as_eigen(levels_).setZero();
    std::ranges::fill(sizes_, 0.1F);
    FloatMatrix shares(levels_.cols() / n_latents_, n_latents_);
    const std::span<float> flat = shares;
    for (const Nonzeros& row : rows_) {
      std::ranges::copy(log_sizes, flat.begin());
      add_weighted_rows(row, log_levels, flat);
      as_vector(flat) *= temper;
      softmax_rows(shares.view());
      spread_row(row, flat.data(), levels_);
      as_vector(sizes_) += as_vector(flat);
    }
    counts_to_probabilities();
  }

  /// Appends the latent classes to a model's, as `label` with this share of all the rows.
  void add_to(LatentClasses& model, std::vector<std::uint8_t>& bytes, Index label, double share,
              std::span<const double> blurs) const {
    for (Index k = 0; k < levels_.cols(); ++k) {
      model.labels.push_back(label);
      model.priors.push_back(share * sizes_[k] / as_vector(sizes_).sum());
      for (Index level = 0; level < levels_.rows(); ++level) {
        double probability = levels_(level, k);
        for (const Index next : {level - n_sensors_, level + n_sensors_}) {
          if (next < 0 || next >= levels_.rows()) continue;
          probability += blurs[level % n_sensors_] * (levels_(next, k) - levels_(level, k));
        }
        bytes.push_back(std::uint8_t(std::max(1.0, byte_scale * probability + 0.5)));
      }
    }
  }

 private:
  void normalise(FloatMatrix& counts) const {
    auto by_level = as_eigen(
        MatrixView<float>(counts.data(), counts.rows() / n_sensors_, n_sensors_ * counts.cols()));
    by_level.array().rowwise() /= by_level.colwise().sum().eval().array();
  }

  void counts_to_probabilities() {
    as_eigen(levels_).colwise() += float(settings.borrowed_rows) * as_eigen(whole_).col(0);
    normalise(levels_);
  }

  std::vector<Nonzeros> rows_;
  Index n_sensors_;
  Index n_latents_;
  /// (levels · sensors) x latent classes, and the same for the class as a whole.
  FloatMatrix levels_;
  FloatMatrix whole_;
  std::vector<float> sizes_;
};

}  // namespace

bool LatentClasses::is_worth_fitting(const Matrix& readings, Index n_classes) {
  return most_latents(readings.cols(), n_classes) > 1 &&
         readings.rows() >= 2 * settings.rows_per_latent_class * n_classes;
}

LatentClasses LatentClasses::fit(const Matrix& readings, std::span<const int> labels,
                                 Index n_classes, const Context& context) {
  const Index n_sensors = readings.cols();
  LatentClasses model{.cuts = Matrix(n_sensors, n_levels_for(n_sensors) - 1)};
  std::vector<double> blurs(n_sensors);
  parallel_for(context, n_sensors, [&](Index sensor) {
    const auto column = as_eigen(readings).col(sensor);
    const bool is_coarsened = place_cuts({column.begin(), column.end()}, model.cuts.row(sensor));
    blurs[sensor] = is_coarsened ? settings.level_blur : 0;
  });
  const auto rows_of = rows_by_class(labels, n_classes);
  std::vector<std::optional<MixtureFit>> fits(n_classes);
  parallel_for(context, n_classes, [&](Index label) {
    if (rows_of[label].empty()) return;
    std::vector<Nonzeros> rows;
    for (const Index row : rows_of[label]) {
      Nonzeros& levels = rows.emplace_back();
      for (Index sensor = 0; sensor < n_sensors; ++sensor) {
        if (std::isnan(readings(row, sensor))) continue;
        levels.columns.push_back(std::int32_t(model.column_of(sensor, readings(row, sensor))));
      }
      levels.values.assign(levels.columns.size(), 1);
    }
    const Index n_latents =
        std::max<Index>(1, std::min(std::ssize(rows) / settings.rows_per_latent_class,
                                    most_latents(n_sensors, n_classes)));
    MixtureFit& fit = fits[label].emplace(std::move(rows), n_sensors, n_latents,
                                          Random(Stream(context.seed, "latent classes").at(label)));
    for (int round = 0; round < settings.n_rounds; ++round) fit.improve();
  });
  std::vector<std::uint8_t> bytes;
  for (Index label = 0; label < n_classes; ++label) {
    const double share = double(rows_of[label].size()) / double(readings.rows());
    if (fits[label]) fits[label]->add_to(model, bytes, label, share, blurs);
  }
  model.levels = ByteMatrix(std::ssize(model.labels), (model.cuts.cols() + 1) * n_sensors);
  std::ranges::copy(bytes, model.levels.begin());
  return model;
}

Index LatentClasses::column_of(Index sensor, double reading) const {
  Index level = 0;
  for (const double cut : cuts.row(sensor)) level += Index(reading > cut);
  return level * cuts.rows() + sensor;
}

void LatentClasses::check(Index n_sensors, Index n_classes) const {
  const auto is_share = [](double prior) { return 1e-100 < prior && prior <= 1; };
  require(cuts.rows() == n_sensors && !levels.empty() &&
              levels.cols() == (cuts.cols() + 1) * n_sensors &&
              std::ssize(labels) == levels.rows() && priors.size() == labels.size() &&
              std::ranges::is_sorted(labels) && labels.front() >= 0 && labels.back() < n_classes &&
              std::ranges::all_of(priors, is_share) && std::ranges::min(levels) > 0,
          "the cascade's latent classes are damaged");
}

Index LatentPosterior::size(const LatentClasses& model, Index n_classes) {
  return n_classes + 4 * model.levels.rows() + model.levels.cols();
}

LatentPosterior::LatentPosterior(const LatentClasses& model, Index n_classes,
                                 std::span<double> memory)
    : model_(model),
      probabilities_(take(memory, n_classes)),
      weights_(take(memory, model.levels.rows())),
      likely_(take(memory, model.levels.rows(), 3)),
      terms_(take(memory, model.cuts.cols() + 1, model.cuts.rows())) {}

void LatentPosterior::start() {
  std::ranges::copy(model_.priors, weights_.begin());
  normalise();
}

void LatentPosterior::observe(Index sensor, double reading) {
  const Index column = model_.column_of(sensor, reading);
  for (Index k = 0; k < std::ssize(weights_); ++k) weights_[k] *= model_.levels(k, column);
  normalise();
}

void LatentPosterior::normalise() {
  as_vector(weights_) *= 1 / as_vector(weights_).sum();
  std::ranges::fill(probabilities_, 0);
  for (auto first = model_.labels.begin(); first != model_.labels.end();) {
    const auto end = std::upper_bound(first, model_.labels.end(), *first);
    probabilities_[*first] =
        as_vector(weights_.subspan(first - model_.labels.begin(), end - first)).sum();
    first = end;
  }
}

std::span<double> LatentPosterior::information(std::span<const double> probabilities) {
  Index n_likely = 0;
  for (Index k = 0; k < std::ssize(weights_);) {
    const Index label = model_.labels[k];
    const double least = settings.least_latent_probability * probabilities_[label];
    const Index first = n_likely;
    double total = 0;
    for (; k < std::ssize(weights_) && model_.labels[k] == label; ++k) {
      likely_(n_likely, 0) = double(k);
      likely_(n_likely, 1) = weights_[k];
      likely_(n_likely, 2) = 0;
      const bool counts = weights_[k] * probabilities[label] > least;
      total += counts ? weights_[k] : 0;
      n_likely += Index(counts);
    }
    for (Index i = first; i < n_likely; ++i) likely_(i, 1) /= total * byte_scale;
    if (n_likely > first) likely_(n_likely - 1, 2) = probabilities[label];
  }
  const auto nats = terms_.row(0);
  as_vector(nats).setZero();
  if (n_likely == 0) return nats;
  const LikelyLatents latents{model_.levels, likely_.row_range(0, n_likely)};
  dispatch([&](auto isa) { information_terms(isa, latents, terms_.data); });
  for (Index level = 1; level < terms_.rows; ++level)
    as_vector(nats) += as_vector(terms_.row(level));
  as_vector(nats) = as_vector(nats).cwiseMax(0.0);
  return nats;
}

}  // namespace fewsense::cascade
