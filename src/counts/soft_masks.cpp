#include "counts/soft_masks.hpp"

#include <algorithm>

#include "core/parallel.hpp"

namespace fewsense::counts {
namespace {

constexpr Index noise_offsets = 65536;
constexpr Index pruning_rounds = 16;

// Pruning spans this part of a descent, which leaves time to learn first and to recover after.
Index pruning_round(Index step, Index n_steps) {
  const double done = (double(step) / double(n_steps) - 0.1) / 0.6;
  return Index(std::clamp(done, 0.0, 1.0) * pruning_rounds);
}

// Each step reads this table from a random offset, which is far cheaper than a draw for each cell.
std::vector<float> uniform_table(Index size, Stream stream) {
  std::vector<float> table(size + noise_offsets);
  Random random(stream);
  for (float& value : table) value = random.uniform<float>();
  return table;
}

}  // namespace

SoftMasks::SoftMasks(Backend& backend, const Pools& pools, Index width, Stream stream)
    : backend_(backend),
      pools_(pools),
      stream_(stream),
      chances_(backend, pools.n_columns(), width),
      values_(backend, pools.n_columns(), width),
      saliency_(backend, pools.capped() ? pools.n_columns() : 0, width) {
  FloatMatrix logits(pools.n_columns(), width, closed_logit);
  Random random(stream.at(-1));
  for (Index j = 0; j < logits.rows(); ++j) {
    for (Index i = 0; i < pools.n_masks() && pools.usable(j); ++i) {
      logits(j, i) = random.normal<float>();
    }
  }
  logits_ = Array<float>(backend, logits);
}

void SoftMasks::descend(const MaskSchedule& schedule, const Context& context,
                        const std::function<void(Index, const Array<float>&)>& find_gradient) {
  const Index rows = logits_.rows();
  const Index cols = logits_.cols();
  const Array<float> gradient(backend_, rows, cols);
  const Array<float> first(backend_, rows, cols);
  const Array<float> second(backend_, rows, cols);
  const Array<float> noise(backend_, schedule.sampled ? uniform_table(rows * cols, stream_.at(-2))
                                                      : std::vector<float>());
  const bool prunes = schedule.prunes && pools_.capped();
  // Step 0 has no gradient yet, and only sets the first values.
  for (Index step = 0; step <= schedule.n_steps; ++step) {
    const double done = double(step) / double(schedule.n_steps);
    if (step > 0) find_gradient(step - 1, gradient);
    if (prunes) {
      backend_.run(TrackSaliency{rows, cols, gradient.data(), chances_.data(), saliency_.data()});
      const Index round = pruning_round(step, schedule.n_steps);
      if (round > pruning_round(step - 1, schedule.n_steps)) prune(double(round) / pruning_rounds);
    }
    const Index offset = Random(stream_.at(step)).below(noise_offsets);
    backend_.run(
        MaskStep{rows, cols, AdamRule(schedule.learning_rate, std::max<Index>(1, step)),
                 float(schedule.cell_cost), float(1 + (schedule.final_sharpness - 1) * done * done),
                 schedule.sampled ? noise.data() + offset : nullptr, gradient.data(), first.data(),
                 second.data(), logits_.data(), chances_.data(), values_.data()});
    report_progress(context, schedule.stage, done);
  }
}

void SoftMasks::soften(double factor) {
  FloatMatrix logits = logits_.download();
  for (float& logit : logits) {
    if (logit > closed_logit / 2) logit = float(factor) * std::clamp(logit, -4.0F, 4.0F);
  }
  logits_.upload(logits.data());
}

FloatMatrix SoftMasks::priorities() const {
  FloatMatrix priority = chances_.download();
  if (!pools_.capped()) return priority;
  const FloatMatrix saliency = saliency_.download();
  for (Index i = 0; i < priority.size(); ++i) {
    float& cell = priority.data()[i];
    if (cell > 0) cell = std::sqrt(saliency.data()[i]) + 1e-12F * cell;
  }
  return priority;
}

void SoftMasks::prune(double tightness) {
  const ByteMatrix kept = pools_.keep(priorities(), tightness);
  FloatMatrix logits = logits_.download();
  for (Index j = 0; j < kept.rows(); ++j) {
    for (Index i = 0; i < kept.cols(); ++i) {
      if (kept(j, i) == 0) logits(j, i) = closed_logit;
    }
  }
  logits_.upload(logits.data());
}

ByteMatrix SoftMasks::rounded() const {
  FloatMatrix priority = priorities();
  const FloatMatrix logits = logits_.download();
  for (Index i = 0; i < priority.size(); ++i) {
    if (logits.data()[i] <= 0) priority.data()[i] = 0;
  }
  return pools_.finish(priority);
}

}  // namespace fewsense::counts
