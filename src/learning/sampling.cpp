#include "learning/sampling.hpp"

#include <algorithm>
#include <map>

#include "core/eigen.hpp"
#include "core/examples.hpp"
#include "core/order.hpp"
#include "learning/batches.hpp"

namespace fewsense {

std::vector<Index> sample_rows(std::span<const Index> rows, std::span<const int> labels,
                               Index limit, Stream stream, Index least_in_class) {
  if (std::ssize(rows) <= limit) return {rows.begin(), rows.end()};
  std::map<int, Index> taken;
  std::vector<Index> sample;
  for (const Index position : permutation(std::ssize(rows), Random(stream))) {
    const Index row = rows[position];
    const bool scarce = !labels.empty() && taken[labels[row]]++ < least_in_class;
    if (scarce || std::ssize(sample) < limit) sample.push_back(row);
  }
  std::ranges::sort(sample);
  return sample;
}

Examples sample_examples(const Examples& examples, Index limit, std::uint64_t seed) {
  if (examples.rows.rows() <= limit) return examples;
  constexpr Index enough_for_a_class = 50;
  return select_rows(examples, sample_rows(index_range(examples.rows.rows()), examples.labels,
                                           limit, Stream(seed, "sample"), enough_for_a_class));
}

Matrix take_rows(const Matrix& matrix, std::span<const Index> rows) {
  return read_all(Data(matrix).select_rows(rows));
}

std::vector<int> take_labels(std::span<const int> labels, std::span<const Index> rows,
                             Index length) {
  std::vector<int> taken(length);
  for (Index i = 0; i < length; ++i) taken[i] = labels[rows[i % std::ssize(rows)]];
  return taken;
}

std::vector<std::vector<Index>> rows_by_class(std::span<const int> labels, Index n_classes) {
  std::vector<std::vector<Index>> rows(n_classes);
  for (Index row = 0; row < std::ssize(labels); ++row) rows[labels[row]].push_back(row);
  return rows;
}

Matrix noisy_copies(const Matrix& rows, std::span<const double> deviations, Index copies,
                    Stream stream) {
  Random random(stream);
  const NormalPool normals(rows.cols(), random);
  Matrix noisy(copies * rows.rows(), rows.cols());
  for (Index copy = 0; copy < copies; ++copy) {
    Random starts(stream.at(copy / 2));
    for (Index i = 0; i < rows.rows(); ++i) {
      const auto draws = as_vector(normals.row(starts)).cast<double>();
      as_vector(noisy.row(copy * rows.rows() + i)) =
          as_vector(rows.row(i)) +
          (copy % 2 == 0 ? 1.0 : -1.0) * draws.cwiseProduct(as_vector(deviations));
    }
  }
  return noisy;
}

}  // namespace fewsense
