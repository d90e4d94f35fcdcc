#include "spectra/replicates.hpp"

#include "core/eigen.hpp"
#include "learning/sampling.hpp"
#include "spectra/settings.hpp"

namespace fewsense::spectra {
namespace {

struct Cluster {
  Cluster(const Matrix& spectra, std::vector<Index> members)
      : rows(std::move(members)), mean(Eigen::VectorXd::Zero(spectra.cols())) {
    for (const Index row : rows) mean += as_vector(spectra.row(row)) / double(rows.size());
    double greatest = -1;
    for (const Index row : rows) {
      const double distance = (as_vector(spectra.row(row)) - mean).squaredNorm();
      scatter += distance;
      if (distance > greatest) std::tie(greatest, farthest) = std::pair(distance, row);
    }
  }

  std::vector<Index> rows;
  Eigen::VectorXd mean;
  double scatter = 0;
  Index farthest = 0;
};

/// Cuts the most scattered cluster at its mean, across the direction of its farthest member.
bool split_widest(const Matrix& spectra, std::vector<Cluster>& clusters) {
  Cluster& widest = *std::ranges::max_element(clusters, {}, &Cluster::scatter);
  const Eigen::VectorXd direction = as_vector(spectra.row(widest.farthest)) - widest.mean;
  std::vector<Index> near;
  std::vector<Index> far;
  for (const Index row : widest.rows) {
    ((as_vector(spectra.row(row)) - widest.mean).dot(direction) > 0 ? far : near).push_back(row);
  }
  if (near.empty() || far.empty()) return false;
  widest = Cluster(spectra, near);
  clusters.emplace_back(spectra, far);
  return true;
}

}  // namespace

std::vector<std::vector<Index>> rows_of_present_classes(const std::vector<int>& labels) {
  auto members = rows_by_class(labels, std::ranges::max(labels) + 1);
  std::erase_if(members, [](const auto& rows) { return rows.empty(); });
  return members;
}

Labelled take_rows(const Labelled& all, std::span<const Index> rows) {
  return {fewsense::take_rows(all.rows, rows), take_labels(all.labels, rows, std::ssize(rows))};
}

void append_rows(Matrix& table, MatrixView<const double> more) {
  if (more.rows == 0 || more.cols == 0) return;
  Matrix all = Matrix::unset(table.rows() + more.rows, more.cols);
  std::ranges::copy(table, all.begin());
  as_eigen(all).bottomRows(more.rows) = as_eigen(more);
  table = std::move(all);
}

Matrix class_means(const Labelled& all, Index n_classes) {
  const Labelled present = summarise_replicates(all, 1);
  Matrix means(n_classes, all.rows.cols());
  for (Index k = 0; k < present.rows.rows(); ++k) {
    std::ranges::copy(present.rows.row(k), &means(present.labels[k], 0));
  }
  return means;
}

Labelled summarise_replicates(const Labelled& spectra, Index most) {
  std::vector<double> cells;
  std::vector<int> labels;
  for (const std::vector<Index>& rows : rows_of_present_classes(spectra.labels)) {
    std::vector<Cluster> clusters{{spectra.rows, rows}};
    while (std::ssize(clusters) < most && split_widest(spectra.rows, clusters)) {
    }
    for (const Cluster& cluster : clusters) {
      cells.insert(cells.end(), cluster.mean.begin(), cluster.mean.end());
      labels.push_back(spectra.labels[rows[0]]);
    }
  }
  return {Matrix(MatrixView<double>{cells.data(), std::ssize(labels), spectra.rows.cols()}),
          labels};
}

Labelled cluster_replicates(const Labelled& counts) {
  return summarise_replicates(counts, settings.replicates.most_clusters);
}

}  // namespace fewsense::spectra
