#include "counts/batches.hpp"

#include <algorithm>
#include <numeric>

#include "core/order.hpp"
#include "core/parallel.hpp"
#include "counts/count_table.hpp"

namespace fewsense::counts {

Batches::Batch::Batch(Backend& backend, const Data& rows, std::span<const Index> chosen) {
  const CountTable table(rows.select_rows(chosen));
  const Index n_entries = std::ssize(table.counts);
  std::vector<std::uint16_t> samples(n_entries);
  for (Index s = 0; s < table.n_rows(); ++s) {
    std::fill(samples.begin() + table.starts[s], samples.begin() + table.starts[s + 1], s);
  }
  std::vector<std::int32_t> starts(table.n_columns + 1);
  for (const std::int32_t column : table.columns) ++starts[column];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<std::int32_t> by_column(n_entries);
  for (Index k = n_entries - 1; k >= 0; --k)
    by_column[--starts[table.columns[k]]] = std::int32_t(k);

  source_rows = {backend, std::vector<std::int32_t>(chosen.begin(), chosen.end())};
  sample_starts = {backend, std::vector<std::int32_t>(table.starts.begin(), table.starts.end())};
  entry_columns = {backend, table.columns};
  entry_samples = {backend, samples};
  column_starts = {backend, starts};
  entries_by_column = {backend, by_column};
  counts = {backend, table.counts};
  pattern = {table.n_rows(),       table.n_columns,         n_entries,
             sample_starts.data(), entry_columns.data(),    entry_samples.data(),
             column_starts.data(), entries_by_column.data()};
}

Batches::Batches(Backend& backend, const Data& rows, Index n_entries, Index batch_entries,
                 Stream stream)
    : backend_(backend), stream_(stream) {
  const Index n_rows = rows.rows();
  const Index row_entries = 1 + n_entries / n_rows;
  // Every step also touches every column, so wide data takes larger batches.
  const Index entries = std::max(batch_entries, 4 * rows.cols());
  const Index n_batches = block_count(n_rows, std::clamp<Index>(entries / row_entries, 32, 1024));
  const std::vector<Index> order = permutation(n_rows, Random(stream.at(-1)));
  Index most_entries = 0;
  for (Index b = 0, first = 0; b < n_batches; ++b) {
    const Index size = block_count(n_rows - first, n_batches - b);
    batches_.emplace_back(backend, rows, std::span(order).subspan(first, size));
    most_entries = std::max(most_entries, batches_.back().pattern.n_entries);
    first += size;
  }
  kept_ = Array<float>(backend, 1, most_entries);
}

void Batches::advance(Thinning thinning) {
  ++turn_;
  chances_ = {stream_.at(turn_), float(thinning.least), float(thinning.most)};
  backend_.run(
      ThinCounts{pattern().n_entries, chances_, pattern().entry_samples, counts(), kept_.data()});
}

void Batches::measure(const Array<float>& masks, const Array<float>& readings) {
  backend_.run(SparseProduct{pattern().n_samples, masks.cols(), pattern(), false, kept(),
                             masks.data(), readings.data()});
}

void Batches::measure_back(const Array<float>& reading_gradient,
                           const Array<float>& mask_gradient) {
  backend_.run(SparseProduct{pattern().n_columns, mask_gradient.cols(), pattern(), true, kept(),
                             reading_gradient.data(), mask_gradient.data()});
}

}  // namespace fewsense::counts
