#pragma once

#include <algorithm>
#include <functional>
#include <string_view>

#include "backend/backend.hpp"
#include "counts/pools.hpp"
#include "counts/settings.hpp"

namespace fewsense::counts {

struct MaskSchedule {
  std::string_view stage;
  Index n_steps;
  double learning_rate;
  /// The logits' factor rises from 1 to this, so that the last masks are nearly binary.
  double final_sharpness = 1;
  /// Each step sees binary masks, drawn with the cells' chances.
  bool sampled = false;
  /// Cells are closed by degrees, least useful first, until the limits hold.
  bool prunes = false;
  /// Added to the loss for each cell that is on.
  double cell_cost = 0;
};

/// The two descents of the default method.
constexpr MaskSchedule first_schedule(const Settings::Descent& descent) {
  return {"designing masks", descent.first_steps, descent.first_rate};
}
constexpr MaskSchedule refining_schedule(const Settings::Descent& descent, Index n_batches) {
  const Index n_steps = std::clamp(descent.usual_steps, descent.least_passes * n_batches,
                                   descent.most_passes * n_batches);
  return {.stage = "refining masks",
          .n_steps = std::max(settings.least_steps, n_steps),
          .learning_rate = descent.rate,
          .final_sharpness = descent.final_sharpness,
          .prunes = true};
}

/// Masks being designed, as columns x `width` on a backend. Cells past the last mask stay off.
class SoftMasks {
 public:
  /// Starts from standard normal logits.
  SoftMasks(Backend& backend, const Pools& pools, Index width, Stream stream);

  const Array<float>& values() const { return values_; }

  /// Runs Adam. `find_gradient(step, gradient)` gives the gradient of a loss at `values()`.
  void descend(const MaskSchedule& schedule, const Context& context,
               const std::function<void(Index, const Array<float>&)>& find_gradient);
  /// Draws every chance back towards one half, so that the next descent can change its mind.
  void soften(double factor);
  /// masks x columns: the cells above one half, as far as the limits allow.
  ByteMatrix rounded() const;

 private:
  /// How much each cell is worth keeping; zero for one that is closed.
  FloatMatrix priorities() const;
  void prune(double tightness);

  Backend& backend_;
  const Pools& pools_;
  Stream stream_;
  Array<float> logits_, chances_, values_, saliency_;
};

/// Climbs an information that depends on the masks only through the response, loadingsᵀ masks.
template <class Gradient>
void ascend_information(Backend& backend, SoftMasks& masks, const Array<float>& loadings,
                        Gradient gradient, const MaskSchedule& schedule, Stream stream,
                        const Context& context) {
  const Array<float> response(backend, loadings.cols(), masks.values().cols());
  const Array<float> response_gradient(backend, response.rows(), response.cols());
  masks.descend(schedule, context, [&](Index step, const Array<float>& mask_gradient) {
    backend.multiply(transpose(loadings.view()), masks.values().view(), response.view());
    gradient.estimate(response, stream.at(step), response_gradient);
    backend.multiply(loadings.view(), response_gradient.view(), mask_gradient.view(), -1);
  });
}

/// The paper gives no step size. It draws as many samples in each step as there are columns.
constexpr MaskSchedule published_schedule{
    .stage = "designing masks", .n_steps = 1000, .learning_rate = 0.1, .prunes = true};

/// Too few columns would make too few draws to see the gradient.
constexpr Index published_draws(Index n_columns) {
  return std::clamp<Index>(n_columns, 256, 32768);
}

}  // namespace fewsense::counts
