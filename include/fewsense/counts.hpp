#pragma once

// Masks for counts: each reading is the sum of a set of columns, such as words or pooled genes.

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "fewsense/design.hpp"

namespace fewsense {

enum class CountMethod : std::uint8_t {
  /// A short run of `gradient`, then refinement on the rows through the decoder's own loss. For a
  /// panel, forward selection.
  automatic,
  /// The recipe of Wang et al. (2013): 1,000 steps up the information's gradient.
  gradient,
  /// Each cell is on with a chance of 10% for classes and 1% for topics.
  random,
  /// Each column is in one random mask.
  orthogonal,
  /// The top 5% of columns of each factor of the class signatures or topics.
  nmf,
  /// The top 5% of columns of each of `n_masks` topics of the rows.
  lda,
};

/// Limits that the masks of every method obey. Impossible ones are refused.
struct PoolLimits {
  /// Columns that must be in at least one mask.
  std::vector<Index> include;
  /// Columns that must be in none.
  std::vector<Index> exclude;
  /// 1 gives disjoint groups.
  std::optional<Index> max_masks_per_column;
  /// 1 gives a panel of single columns, such as genes.
  std::optional<Index> max_columns_per_mask;
  /// Over all the masks together.
  std::optional<Index> max_columns;
  /// The most that all the readings may sum to in a mean example.
  std::optional<double> max_mean_count;
  /// One for each column, or one for all. A column is paid for once, however many masks hold it.
  std::vector<double> costs;
  std::optional<double> budget;
};

struct MaskOptions {
  /// If empty, every column is read by itself, or as many as `budget` buys. A design has fewer
  /// masks, and warns, if the columns and limits allow no more that differ.
  std::optional<Index> n_masks = 10;
  CountMethod method = CountMethod::automatic;
  PoolLimits limits;
  /// Masks that you already have, as masks x columns. Only the decoder is then fitted.
  ByteMatrix masks;
  /// The standard deviation of the log of each column's efficiency on the assay, against the
  /// examples.
  double efficiency_cv = 0;
};

struct CountClassifierOptions : MaskOptions {
  /// Treat the classes as equally likely, whatever their shares of the rows.
  bool balanced = false;
  /// How much each class counts, by name; 1 for the rest. It multiplies the class's probability.
  std::map<std::string, double> class_weight;
  /// The most bytes that the decoder's constant tables may take in its C export. Its models are
  /// made smaller or simpler to fit.
  std::optional<Index> max_decoder_bytes;
};

/// Poisson factor analysis: counts ~ Poisson(amounts x topics), by variational Bayes.
struct TopicModelOptions {
  Index n_topics = 100;
  /// Each topic is Dirichlet(topic_prior) over the columns.
  double topic_prior = 0.1;
  /// Each amount is gamma with this shape, and the rate that matches the rows' mean total.
  double amount_shape = 0.1;
  /// Weigh the topics, like the amounts, by their geometric means, as the paper's mean-field
  /// updates do. Their plain means predict held-out words better.
  bool variational_topics = false;
  Index max_passes = 300;
  /// Stop when a pass changes the log-likelihood per count by less than this many nats.
  double tolerance = 2e-4;
};

struct CountTopicsOptions : MaskOptions, TopicModelOptions {
  /// The mean count that the instrument adds to each reading.
  double dark = 0;
};

TopicModel fit_topics(const Data& counts, const TopicModelOptions& options = {},
                      const Context& context = {});

/// Masks that tell the labels of `examples` apart, with calibrated probabilities. In both designs,
/// a mask's gain is about how many nats it adds to those before it.
Design design_count_classifier(const Examples& examples, const CountClassifierOptions& options = {},
                               const Context& context = {});

/// Topics, which are in `Summary::topics`, and masks from which their amounts are decoded.
Design design_count_topics(const Examples& examples, const CountTopicsOptions& options = {},
                           const Context& context = {});

}  // namespace fewsense
