#include "evaluation/words.hpp"

#include <cmath>
#include <limits>
#include <numeric>

#include "core/parallel.hpp"
#include "core/require.hpp"

namespace fewsense {

Data WordCounts::view() const {
  return Data::sparse(values.data(), std::span(columns), std::span(row_starts), n_columns);
}

SplitWords split_words(const Data& counts, Stream stream) {
  constexpr float measured_share = 0.75;
  SplitWords words{{.n_columns = counts.cols()}, {.n_columns = counts.cols()}};
  Nonzeros cells;
  for (Index row = 0; row < counts.rows(); ++row) {
    counts.read_nonzeros(row, cells);
    Random random(stream.at(row));
    for (std::size_t k = 0; k < cells.values.size(); ++k) {
      const auto add = [&](WordCounts& side, double count) {
        if (count <= 0) return;
        side.values.push_back(count);
        side.columns.push_back(cells.columns[k]);
      };
      const double measured = random.thin(float(cells.values[k]), measured_share);
      add(words.measured, measured);
      add(words.held_out, cells.values[k] - measured);
    }
    for (WordCounts* side : {&words.measured, &words.held_out}) {
      side->row_starts.push_back(std::ssize(side->values));
    }
  }
  return words;
}

Matrix word_log_likelihoods(const Matrix& amounts, const Matrix& components, const Data& held_out,
                            const Context& context) {
  require(amounts.cols() == components.rows(), "there are amounts of ", amounts.cols(),
          " topics, but ", components.rows(), " topics");
  require(held_out.rows() == amounts.rows() && held_out.cols() == components.cols(),
          "the held-out counts are ", held_out.rows(), " x ", held_out.cols(), ", but there are ",
          amounts.rows(), " documents and ", components.cols(), " words");
  const Matrix by_word = components.transposed();
  std::vector<double> masses(components.rows());
  for (Index topic = 0; topic < components.rows(); ++topic) {
    masses[topic] = std::reduce(components.row(topic).begin(), components.row(topic).end());
  }
  Matrix sums(held_out.rows(), 2);
  parallel_blocks(context, held_out.rows(), 128, [&](Index begin, Index end) {
    Nonzeros cells;
    for (Index row = begin; row < end; ++row) {
      const auto rate = [mixture = amounts.row(row)](std::span<const double> by_topic) {
        return std::transform_reduce(mixture.begin(), mixture.end(), by_topic.begin(), 0.0);
      };
      const double total = rate(masses);
      held_out.read_nonzeros(row, cells);
      for (std::size_t k = 0; k < cells.values.size(); ++k) {
        const double chance =
            total > 0 ? rate(by_word.row(cells.columns[k])) / total : 1.0 / double(by_word.rows());
        sums(row, 0) +=
            cells.values[k] * std::log(std::max(chance, std::numeric_limits<double>::min()));
        sums(row, 1) += cells.values[k];
      }
    }
  });
  return sums;
}

}  // namespace fewsense
