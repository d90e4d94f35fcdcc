#pragma once

#include <limits>

#include "kernels/adam.hpp"
#include "kernels/random.hpp"
#include "spectra/bands.hpp"
#include "spectra/search.hpp"

namespace fewsense::spectra {

struct MaskSet {
  /// masks x bands.
  ByteMatrix open;
  /// masks x components: the light in each mask's open bands.
  Matrix passed;
  /// How the exposure left after each mask's least is divided. They sum to 1.
  std::vector<double> weights;
  double loss = std::numeric_limits<double>::infinity();
};

/// Lowers the loss of binary masks. One thread uses it at a time.
class Descent {
 public:
  Descent(const MaskProblem& problem, const Instrument& instrument, const Bands& bands,
          Index n_masks);

  MaskSet from_masks(ByteMatrix open, std::vector<double> weights) const;
  /// Replaces a mask by the bands where a few components, drawn at random, outshine the rest.
  void redraw(MaskSet& masks, Index mask, Random& random) const;
  /// Alternately flips bands and moves shares until a round gains less than `tolerance`, or until
  /// the loss is clearly not going to fall below `rival`.
  void descend(MaskSet& masks, double tolerance,
               double rival = std::numeric_limits<double>::infinity());
  /// Lets the masks open by degrees, and then hardens them. Where effects must cancel, the good
  /// masks lie in valleys too narrow for whole flips to follow.
  void relax(MaskSet& masks);
  /// Gives a mask that has next to no exposure half that of the longest, as its copy. That costs
  /// nothing, and spares the mirror array an exposure shorter than it can make.
  void replace_idle_masks(MaskSet& masks);
  double share(double weight) const { return least_share_ + spare_share_ * weight; }

 private:
  struct Flip {
    float gain;
    std::int32_t mask;
    std::int32_t band;
  };

  void find_passed(MaskSet& masks, Index mask) const;
  double evaluate(const ByteMatrix& masks, const Matrix& passed, std::span<const double> weights,
                  bool with_gradient);
  double evaluate(const Matrix& passed, std::span<const double> weights, bool with_gradient);
  void undo_discounts(const MaskSet& masks);
  double fill_slopes(const MaskSet& masks);
  double fill_worth(const MaskSet& masks);
  void step_grey(Matrix& grey, MaskSet& masks, const AdamRule& adam, FloatMatrix& moments);
  void list_flips(const MaskSet& masks);
  void flip_bands(MaskSet& masks);
  void move_shares(MaskSet& masks);

  const Instrument& instrument_;
  const Matrix& light_;
  const MaskProblem& problem_;
  Loss loss_;
  Index n_masks_;
  double least_share_;
  double spare_share_;
  /// Each component's light in all bins, the excluded too.
  std::vector<double> totals_;
  /// The same, whatever its sign.
  std::vector<double> magnitudes_;
  /// components x bands: each band's light, scaled to sum to 1.
  FloatMatrix make_up_;
  /// The factors of that scaling.
  std::vector<double> per_light_;
  /// The problem's, before each band. Empty if it has none.
  std::vector<double> edge_variances_;

  double flip_fraction_ = 1;
  double share_step_ = 0.5;
  std::vector<Flip> flips_;
  Matrix counts_;
  Matrix gradient_;
  std::vector<ExcessNoise> noise_;
  /// The variance of the light that each mask's edges misplace, and the loss's slope in that.
  std::vector<double> edge_sums_;
  std::vector<double> edge_slopes_;
  FloatMatrix passed_gradient_;
  FloatMatrix slopes_;
  ByteMatrix trial_open_;
  Matrix trial_passed_;
  std::vector<double> trial_weights_;
  std::vector<double> worth_;
};

}  // namespace fewsense::spectra
