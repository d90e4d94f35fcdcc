#include "counts/class_refinement.hpp"

#include "core/examples.hpp"

namespace fewsense::counts {
namespace {

Network untrained_network(Index n_masks, Index n_classes, Stream stream) {
  const Index n_units = padded(hidden_units(settings.guide_units, n_masks + 1, n_classes));
  return Network::random(std::array{ClassRefinement::width_for(n_masks), n_units, n_classes},
                         stream);
}

Index batch_entries(Index n_entries, Index n_rows) {
  return std::min(settings.classes.batch_entries,
                  std::max(n_entries / settings.least_batches,
                           settings.least_batch_rows * (1 + n_entries / n_rows)));
}

}  // namespace

ClassRefinement::ClassRefinement(Backend& backend, const Examples& examples, Index n_entries,
                                 Index n_masks, Stream stream)
    : backend_(backend),
      n_masks_(n_masks),
      decay_(weight_decay(n_masks + 1, examples.rows.rows())),
      batches_(backend, examples.rows, n_entries, batch_entries(n_entries, examples.rows.rows()),
               stream.at(0)),
      trainer_(backend, untrained_network(n_masks, std::ssize(class_names(examples)), stream.at(1)),
               batches_.max_rows()),
      labels_(backend, examples.labels) {
  for (auto* array : {&readings_, &features_, &standardised_, &gradient_}) {
    *array = Array<float>(backend, batches_.max_rows(), width_for(n_masks));
  }
  for (auto* array : {&means_, &scales_, &gradient_means_, &gradient_products_}) {
    *array = Array<float>(backend, 1, width_for(n_masks));
  }
}

void ClassRefinement::step(const Array<float>& masks, double progress,
                           const Array<float>& mask_gradient) {
  batches_.advance(settings.classes.thinning);
  batches_.measure(masks, readings_);
  const Index n = batches_.pattern().n_samples;
  const Index width = masks.cols();
  const ThinningChances& chances = batches_.chances();
  backend_.run(CountFeatures{n, n_masks_, width, chances, readings_.data(), features_.data()});
  backend_.run(ColumnMoments{1, width, n, features_.data(), means_.data(), scales_.data()});
  backend_.run(
      Standardise{n, width, features_.data(), means_.data(), scales_.data(), standardised_.data()});
  const MatrixView<float> scores = trainer_.forward(standardised_.top(n));
  backend_.run(
      CrossEntropyGradient{n, scores.cols, batches_.source_rows(), labels_.data(), scores.data});

  trainer_.descend(settings.guide_rate * (1 - settings.guide_slowing * progress), decay_,
                   gradient_.top(n));
  backend_.run(ColumnProducts{1, width, n, gradient_.data(), standardised_.data(),
                              gradient_means_.data(), gradient_products_.data()});
  backend_.run(StandardiseBack{n, width, standardised_.data(), scales_.data(),
                               gradient_means_.data(), gradient_products_.data(),
                               gradient_.data()});
  backend_.run(CountFeaturesBack{n, n_masks_, width, chances, features_.data(), gradient_.data()});
  batches_.measure_back(gradient_, mask_gradient);
}

}  // namespace fewsense::counts
