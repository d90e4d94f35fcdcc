#pragma once

#include <vector>

#include "backend/backend.hpp"
#include "counts/settings.hpp"
#include "fewsense/data.hpp"

namespace fewsense::counts {

/// The training rows on a backend, shuffled into batches that take turns. Each turn thins the
/// counts afresh, so that masks cannot learn the rows by heart.
class Batches {
 public:
  /// A batch has about `batch_entries` of the rows' `n_entries` non-zeros, within bounds on its
  /// rows.
  Batches(Backend& backend, const Data& rows, Index n_entries, Index batch_entries, Stream stream);

  Index count() const { return std::ssize(batches_); }
  Index max_rows() const { return batches_.front().pattern.n_samples; }
  Index max_entries() const { return kept_.cols(); }

  /// Takes the next batch, and thins it.
  void advance(Thinning thinning);

  const SparsePattern& pattern() const { return current().pattern; }
  /// Each sample's row in the data.
  const std::int32_t* source_rows() const { return current().source_rows.data(); }
  const float* counts() const { return current().counts.data(); }
  const ThinningChances& chances() const { return chances_; }
  const float* kept() const { return kept_.data(); }

  /// readings = kept counts x masks, for masks of columns x width.
  void measure(const Array<float>& masks, const Array<float>& readings);
  /// The gradient for those masks, from that for the readings.
  void measure_back(const Array<float>& reading_gradient, const Array<float>& mask_gradient);

 private:
  struct Batch {
    Batch(Backend& backend, const Data& rows, std::span<const Index> chosen);
    Array<std::int32_t> source_rows, sample_starts, entry_columns, column_starts, entries_by_column;
    Array<std::uint16_t> entry_samples;
    Array<float> counts;
    SparsePattern pattern{};
  };

  const Batch& current() const { return batches_[turn_ % count()]; }

  Backend& backend_;
  Stream stream_;
  std::vector<Batch> batches_;
  Array<float> kept_;
  ThinningChances chances_{};
  Index turn_ = -1;
};

}  // namespace fewsense::counts
