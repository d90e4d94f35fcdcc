#include "sensors/mixture.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "kernels/cpu/dispatch.hpp"
#include "kernels/vector_math.hpp"
#include "learning/class_moments.hpp"
#include "learning/moments.hpp"
#include "learning/sampling.hpp"
#include "sensors/mixture_kernel.hpp"

namespace fewsense::sensors {
namespace {

constexpr Index most_scored_rows = 5120;
constexpr Index most_clusters_in_class = 3;
constexpr double degrees_of_freedom = 8;
// The model is wrong in detail, so its densities are tempered, and no row may cost more than
// -log(least_chance).
constexpr double tempering = 0.6;
constexpr double least_chance = 0.05;

Index rows_for_a_cluster(Index n_sensors) { return 20 + 5 * n_sensors; }

/// Lloyd's iterations from evenly spaced rows. Returns each cluster's rows.
std::vector<std::vector<Index>> split_into_clusters(const Matrix& cells,
                                                    const std::vector<Index>& rows,
                                                    std::span<const Index> columns, Index count) {
  if (count <= 1) return {rows};
  const Eigen::MatrixXd points = as_eigen(cells)(rows, columns).transpose();
  Eigen::MatrixXd centres(points.rows(), count);
  for (Index c = 0; c < count; ++c) centres.col(c) = points.col(c * points.cols() / count);
  std::vector<std::vector<Index>> members;
  for (int iteration = 0; iteration < 10; ++iteration) {
    members.assign(count, {});
    Eigen::MatrixXd sums = Eigen::MatrixXd::Zero(points.rows(), count);
    for (Index i = 0; i < points.cols(); ++i) {
      Index nearest = 0;
      (centres.colwise() - points.col(i)).colwise().squaredNorm().minCoeff(&nearest);
      members[nearest].push_back(rows[i]);
      sums.col(nearest) += points.col(i);
    }
    for (Index c = 0; c < count; ++c) {
      if (!members[c].empty()) centres.col(c) = sums.col(c) / double(members[c].size());
    }
  }
  std::erase_if(members, [](const auto& cluster) { return cluster.empty(); });
  return members;
}

}  // namespace

/// A cluster's model of the candidates given the chosen columns.
struct MixtureInformation::Conditional {
  /// Maps the given cells and a 1 to their whitened values, then to the candidates' expectations.
  FloatMatrix map;
  std::vector<double> variances;
  double log_scale = 0;
};

bool MixtureInformation::is_supported(const Pool& pool, const ClassMeans& classes,
                                      Index n_sensors) {
  return pool.cells.rows() >= 300 && n_sensors <= 64 && classes.means.rows() <= 64 &&
         pool.cells.rows() >= classes.means.rows() * rows_for_a_cluster(n_sensors);
}

MixtureInformation::MixtureInformation(const Pool& pool, const ClassMeans& classes,
                                       const Devices& short_list, const Devices& start,
                                       double nugget)
    : pool_(pool), columns_(pool.columns_of(short_list)), places_(pool.n_columns(), -1) {
  Matrix cells(pool.cells.rows(), std::ssize(columns_));
  as_eigen(cells) = as_eigen(pool.cells)(Eigen::all, columns_);
  std::vector<double> noise;
  for (const Index column : columns_) {
    places_[column] = std::ssize(noise);
    noise.push_back(pool.noise[column]);
  }
  std::vector<Index> start_places = pool.columns_of(start);
  for (Index& column : start_places) column = places_[column];
  fit_clusters(cells, classes, start_places, noise, nugget);

  const Stream stream(pool.problem.context.seed, "mixture");
  const std::vector<Index> rows =
      sample_rows(index_range(cells.rows()), classes.labels, most_scored_rows, stream.at(0));
  as_vector(noise) = as_vector(noise).cwiseSqrt();
  const Matrix scored = noisy_copies(take_rows(cells, rows), noise, 1, stream.at(1));
  const Index padded = mixture_block * block_count(scored.rows(), mixture_block);
  cells_ = FloatMatrix(cells.cols(), padded);
  as_eigen(cells_).leftCols(scored.rows()) = as_eigen(scored).transpose().cast<float>();
  labels_ = take_labels(classes.labels, rows, padded);
  row_weights_.resize(padded);
  std::vector<double> sizes(classes.weights.size());
  for (Index i = 0; i < scored.rows(); ++i) ++sizes[labels_[i]];
  for (Index i = 0; i < scored.rows(); ++i) {
    row_weights_[i] = float(classes.weights[labels_[i]] / sizes[labels_[i]]);
  }
  for (const double weight : classes.weights) {
    entropy_ -= weight * std::log((weight + least_chance) / (1 + least_chance));
  }
}

void MixtureInformation::fit_clusters(const Matrix& cells, const ClassMeans& classes,
                                      std::span<const Index> start, std::span<const double> noise,
                                      double nugget) {
  const Index n = cells.cols();
  const auto by_class = rows_by_class(classes.labels, std::ssize(classes.weights));
  std::vector<Matrix> scatters;
  std::vector<double> sizes;
  for (int label = 0; label < std::ssize(by_class); ++label) {
    const Index class_size = std::ssize(by_class[label]);
    const Index count =
        std::min(most_clusters_in_class, class_size / (2 * rows_for_a_cluster(std::ssize(start))));
    for (const auto& rows : split_into_clusters(cells, by_class[label], start, count)) {
      Matrix members = take_rows(cells, rows);
      sizes.push_back(double(rows.size()));
      const double weight = classes.weights[label] * sizes.back() / double(class_size);
      clusters_.push_back({label, std::log(weight), centre_columns(members)});
      lower_gram(transpose(members), scatters.emplace_back(n, n));
    }
  }
  // Each cluster borrows as many rows' worth of the pooled covariance as there are sensors.
  const Matrix pooled = shrink_to_pooled(scatters, sizes, double(start.size()) + 2);
  for (std::size_t c = 0; c < clusters_.size(); ++c) {
    auto covariance = as_eigen(clusters_[c].covariance = std::move(scatters[c]));
    covariance.triangularView<Eigen::StrictlyUpper>() = covariance.transpose();
    covariance.diagonal().array() +=
        nugget * as_eigen(pooled).diagonal().array() + as_vector(noise).array() + 1e-6;
  }
}

MixtureInformation::Conditional MixtureInformation::condition(
    const Cluster& cluster, std::span<const Index> given, std::span<const Index> candidates) const {
  const Index s = std::ssize(given);
  const Index n = std::ssize(candidates);
  const auto covariance = as_eigen(cluster.covariance);
  Matrix lower(s, s);
  Matrix whiten(s, s + 1);
  Matrix slopes(s, n);
  Matrix map(s + n, s + 1);
  as_eigen(lower) = covariance(given, given);
  as_eigen(whiten).setIdentity();
  as_eigen(whiten).col(s) = -as_vector(cluster.mean)(given);
  as_eigen(slopes) = covariance(given, candidates);
  require(cholesky(lower), "a class's covariance is not finite");
  solve_lower(lower, whiten);
  solve_lower(lower, slopes);
  as_eigen(map).topRows(s) = as_eigen(whiten);
  multiply(transpose(slopes), whiten, map.view().row_range(s, s + n));
  as_eigen(map).col(s).tail(n) += as_vector(cluster.mean)(candidates);

  Conditional result{
      FloatMatrix(map.view()), std::vector<double>(n),
      cluster.log_weight - tempering * as_eigen(lower).diagonal().array().log().sum()};
  for (Index j = 0; j < n; ++j) {
    const double explained = as_eigen(slopes).col(j).squaredNorm();
    result.variances[j] = std::max(1e-6, covariance(candidates[j], candidates[j]) - explained);
  }
  return result;
}

std::vector<double> MixtureInformation::values_with(std::span<const Index> given,
                                                    std::span<const Index> candidates) const {
  const Index s = std::ssize(given);
  const Index n = std::ssize(candidates);
  const Index n_clusters = std::ssize(clusters_);
  const float power = float(tempering * (degrees_of_freedom + double(s) + 1) / 2);
  std::vector<Conditional> models;
  std::vector<ClusterTerm> terms;
  for (const Cluster& cluster : clusters_) {
    models.push_back(condition(cluster, given, candidates));
    for (const double variance : models.back().variances) {
      terms.push_back(
          {.curvature = float(1 / (degrees_of_freedom * variance)),
           .log_scale = float(models.back().log_scale - tempering * std::log(variance) / 2),
           .power = power});
    }
  }
  Matrix block_values(cells_.cols() / mixture_block, n);
  parallel_blocks(pool_.problem.context, cells_.cols(), mixture_block, [&](Index begin, Index end) {
    FloatMatrix inputs(s + 1, mixture_block, 1);
    as_eigen(inputs).topRows(s) = as_eigen(cells_)(given, Eigen::seq(begin, end - 1));
    FloatMatrix outputs(std::max(s, n), mixture_block);
    FloatMatrix spreads(n_clusters, mixture_block, 1);
    for (Index c = 0; c < n_clusters; ++c) {
      multiply(models[c].map.view().row_range(0, s), inputs, outputs.view().row_range(0, s));
      for (Index t = 0; t < s; ++t) {
        as_vector(spreads.row(c)) +=
            float(1 / degrees_of_freedom) * as_vector(outputs.row(t)).cwiseAbs2();
      }
    }
    // Densities are taken relative to the row's greatest without the candidate, to stay in range.
    FloatMatrix logs = spreads;
    log_in_place(std::span(logs.data(), logs.size()));
    std::vector<float> offset(mixture_block, 1e30F);
    for (Index c = 0; c < n_clusters; ++c) {
      as_vector(offset).array() = as_vector(offset).array().min(
          power * as_vector(logs.row(c)).array() - float(models[c].log_scale));
    }
    FloatMatrix total(n, mixture_block);
    FloatMatrix own_total(n, mixture_block);
    std::vector<float> own(mixture_block);
    for (Index c = 0; c < n_clusters; ++c) {
      multiply(models[c].map.view().row_range(s, s + n), inputs, outputs.view().row_range(0, n));
      for (Index i = begin; i < end; ++i) own[i - begin] = float(labels_[i] == clusters_[c].label);
      dispatch([&](auto isa) {
        for (Index j = 0; j < n; ++j) {
          ClusterTerm term = terms[c * n + j];
          term.cells = &cells_(candidates[j], begin);
          term.expected = outputs.row(j).data();
          term.spread = spreads.row(c).data();
          term.offset = offset.data();
          term.own = own.data();
          add_cluster_density(isa, term, total.row(j).data(), own_total.row(j).data());
        }
      });
    }
    auto chances = as_eigen(own_total).array();
    chances =
        (chances / as_eigen(total).array() + float(least_chance)) * float(1 / (1 + least_chance));
    log_in_place(std::span(own_total.data(), own_total.size()));
    as_vector(block_values.row(begin / mixture_block)) =
        (as_eigen(own_total) * as_vector(row_weights_).segment(begin, mixture_block))
            .cast<double>();
  });
  std::vector<double> values(n);
  as_vector(values) = as_eigen(block_values).colwise().sum() / entropy_;
  return values;
}

void MixtureInformation::add(Index device) {
  chosen_.push_back(places_[pool_.first_column(device)]);
}

void MixtureInformation::remove(Index device) {
  std::erase(chosen_, places_[pool_.first_column(device)]);
}

double MixtureInformation::value() {
  if (chosen_.empty()) return -1;
  return values_with(std::span(chosen_).first(chosen_.size() - 1), std::span(chosen_).last(1))[0];
}

std::vector<double> MixtureInformation::gains(std::span<const Index> devices) {
  const std::vector<Index> columns = pool_.columns_of(devices);
  std::vector<Index> candidates(columns.size());
  std::ranges::transform(columns, candidates.begin(), [&](Index j) { return places_[j]; });
  std::vector<double> gains = values_with(chosen_, candidates);
  as_vector(gains).array() -= value();
  for (std::size_t j = 0; j < columns.size(); ++j) {
    const auto repeats = [&](Index chosen) {
      const Index other = columns_[chosen];
      return pool_.repeats(other, columns[j], pool_.covariance(other)[columns[j]]);
    };
    if (pool_.variance[columns[j]] == 0 || std::ranges::any_of(chosen_, repeats)) gains[j] = -2;
  }
  return gains;
}

}  // namespace fewsense::sensors
