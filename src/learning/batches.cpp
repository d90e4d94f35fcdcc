#include "learning/batches.hpp"

#include "core/eigen.hpp"
#include "core/order.hpp"

namespace fewsense {

NoisyBatches::NoisyBatches(FloatMatrix table, std::span<const double> deviations, Stream stream,
                           Index batch_rows)
    : table_(std::move(table)),
      deviations_(deviations.begin(), deviations.end()),
      random_(stream),
      normals_(table_.cols(), random_),
      order_(index_range(table_.rows())),
      rows_(std::min(batch_rows, 2 * table_.rows())),
      batch_(std::ssize(rows_), table_.cols()) {}

const FloatMatrix& NoisyBatches::next() {
  for (Index i = 0; i < batch_.rows(); ++i) {
    std::swap(order_[position_], order_[position_ + random_.below(table_.rows() - position_)]);
    rows_[i] = std::int32_t(order_[position_]);
    position_ = (position_ + 1) % table_.rows();
    as_vector(batch_.row(i)) =
        as_vector(table_.row(rows_[i])) +
        as_vector(normals_.row(random_)).cwiseProduct(as_vector(deviations_));
  }
  return batch_;
}

}  // namespace fewsense
