#include "counts/class_refinement.hpp"

#include <utility>

#include "core/examples.hpp"

namespace fewsense::counts {
namespace {

constexpr double network_decay = 0.03;

Network untrained_network(Index width, Index n_classes, Stream stream) {
  return Network::random(std::array{width, std::max<Index>(48, padded(2 * n_classes)), n_classes},
                         stream);
}

}  // namespace

ClassRefinement::ClassRefinement(Backend& backend, const Examples& examples, Index n_entries,
                                 Index n_masks, Stream stream)
    : backend_(backend),
      n_masks_(n_masks),
      batches_(backend, examples.rows, n_entries, 65536, stream.at(0)),
      trainer_(
          backend,
          untrained_network(width_for(n_masks), std::ssize(class_names(examples)), stream.at(1)),
          batches_.max_rows()),
      labels_(backend, examples.labels) {
  for (auto* array : {&readings_, &features_, &standardised_, &gradient_}) {
    *array = Array<float>(backend, batches_.max_rows(), width_for(n_masks));
  }
  for (auto* array : {&means_, &scales_, &gradient_means_, &gradient_products_}) {
    *array = Array<float>(backend, 1, width_for(n_masks));
  }
}

MatrixView<const float> ClassRefinement::next_features(const Array<float>& masks, Thinning thinning,
                                                       bool update_moments) {
  batches_.advance(thinning);
  batches_.measure(masks, readings_);
  const Index n = batches_.pattern().n_samples;
  const Index width = masks.cols();
  backend_.run(
      CountFeatures{n, n_masks_, width, batches_.chances(), readings_.data(), features_.data()});
  if (update_moments) {
    backend_.run(ColumnMoments{1, width, n, features_.data(), means_.data(), scales_.data()});
  }
  backend_.run(
      Standardise{n, width, features_.data(), means_.data(), scales_.data(), standardised_.data()});
  return standardised_.top(n);
}

void ClassRefinement::find_loss_gradient(MatrixView<float> scores) {
  backend_.run(CrossEntropyGradient{scores.rows, scores.cols, batches_.source_rows(),
                                    labels_.data(), scores.data});
}

void ClassRefinement::step(const Array<float>& masks, double progress,
                           const Array<float>& mask_gradient) {
  find_loss_gradient(trainer_.forward(next_features(masks, {0.15, 0.55}, true)));
  const Index n = batches_.pattern().n_samples;
  const Index width = masks.cols();
  trainer_.descend(0.03 * (1 - 0.7 * progress), network_decay, gradient_.top(n));
  backend_.run(ColumnProducts{1, width, n, gradient_.data(), standardised_.data(),
                              gradient_means_.data(), gradient_products_.data()});
  backend_.run(StandardiseBack{n, width, standardised_.data(), scales_.data(),
                               gradient_means_.data(), gradient_products_.data(),
                               gradient_.data()});
  backend_.run(CountFeaturesBack{n, n_masks_, width, batches_.chances(), features_.data(),
                                 gradient_.data()});
  batches_.measure_back(gradient_, mask_gradient);
}

Network ClassRefinement::finish(const ByteMatrix& masks, Index n_steps, const Context& context) {
  const Array<float> fixed(backend_, widened(masks.transposed(), width_for(n_masks_)));
  bool is_first = true;
  trainer_.train({"training the decoder", n_steps, 0.005, network_decay},
                 {[&] { return next_features(fixed, {0.25, 1}, std::exchange(is_first, false)); },
                  [&](MatrixView<float> scores) { find_loss_gradient(scores); }},
                 context);

  // The standardising moves into the first layer, and the padding is dropped.
  Network network = trainer_.network();
  const FloatMatrix means = means_.download();
  const FloatMatrix scales = scales_.download();
  auto& [weights, bias] = network.layers.front();
  weights = FloatMatrix(weights.view().row_range(0, n_masks_ + 1));
  for (Index i = 0; i < weights.rows(); ++i) {
    for (Index j = 0; j < weights.cols(); ++j) {
      weights(i, j) *= scales(0, i);
      bias(0, j) -= means(0, i) * weights(i, j);
    }
  }
  return network;
}

}  // namespace fewsense::counts
