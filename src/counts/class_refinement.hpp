#pragma once

#include "counts/batches.hpp"
#include "learning/network.hpp"

namespace fewsense::counts {

/// A network that reads masks, trained on thinned rows, and the gradient of its loss for the masks.
class ClassRefinement {
 public:
  /// The width that masks must have: the features add the total to the readings.
  static Index width_for(Index n_masks) { return padded(n_masks + 1); }

  ClassRefinement(Backend& backend, const Examples& examples, Index n_entries, Index n_masks,
                  Stream stream);

  Index n_batches() const { return batches_.count(); }
  /// One step for the network, which also gives the gradient for the masks.
  void step(const Array<float>& masks, double progress, const Array<float>& mask_gradient);

 private:
  Backend& backend_;
  Index n_masks_;
  double decay_;
  Batches batches_;
  NetworkTrainer trainer_;
  Array<std::int32_t> labels_;
  Array<float> readings_, features_, standardised_, gradient_;
  Array<float> means_, scales_, gradient_means_, gradient_products_;
};

}  // namespace fewsense::counts
