#pragma once

#include <array>
#include <string_view>

#include "design/options.hpp"
#include "fewsense/counts.hpp"
#include "pipeline/class_weights.hpp"
#include "pipeline/decoder_size.hpp"

namespace fewsense {

constexpr std::array<std::string_view, 6> names_of(CountMethod) {
  return {"auto", "gradient", "random", "orthogonal", "nmf", "lda"};
}

void visit_mask_options(MaskOptions& options, auto&& visit) {
  visit("n_masks", options.n_masks, Option{Role::size, "The number of masks."});
  visit("method", options.method,
        Option{Role::method, "Our best, or the recipe and baselines of Wang et al. (2013)."});
  visit("include", options.limits.include,
        Option{Role::limit, "Columns that must be in at least one mask.", Form::columns});
  visit("exclude", options.limits.exclude,
        Option{Role::unavailable, "Columns that must be in no mask.", Form::columns});
  visit("max_masks_per_column", options.limits.max_masks_per_column,
        Option{Role::limit, "The most masks that one column may be in; 1 gives disjoint groups."});
  visit("max_columns_per_mask", options.limits.max_columns_per_mask,
        Option{Role::limit, "The most columns that one mask may hold; 1 gives a panel."});
  visit("max_columns", options.limits.max_columns,
        Option{Role::limit, "The most columns that all the masks together may use."});
  visit("max_mean_count", options.limits.max_mean_count,
        Option{Role::limit, "The most that all the readings may sum to in a mean example."});
  visit("costs", options.limits.costs,
        Option{Role::limit, "The cost of each column, which is paid once if any mask holds it.",
               Form::per_column});
  visit("budget", options.limits.budget,
        Option{Role::budget,
               "The most that the columns may cost in all. Without a number of masks, it buys as "
               "many single columns as it can."});
  visit(
      "efficiency_cv", options.efficiency_cv,
      Option{Role::instrument,
             "The standard deviation of the log of each column's efficiency on the assay, against "
             "the examples. About 0.5 suits genes that move to another platform."});
  visit("masks", options.masks,
        Option{Role::given, "Masks that you already have, for which only the decoder is fitted.",
               Form::masks});
}

void visit_fields(CountClassifierOptions& options, auto&& visit) {
  visit_mask_options(options, visit);
  visit_class_weights(options, visit);
  visit("max_decoder_bytes", options.max_decoder_bytes, max_decoder_bytes_option);
}

void visit_fields(CountTopicsOptions& options, auto&& visit) {
  visit_mask_options(options, visit);
  visit("n_topics", options.n_topics,
        Option{Role::outputs, "The number of topics.", Form::plain, "topics"});
  visit("topic_prior", options.topic_prior,
        Option{Role::model, "The Dirichlet prior of each topic over the columns."});
  visit("amount_shape", options.amount_shape,
        Option{Role::model,
               "The shape of each amount's gamma prior, whose rate matches the rows' mean total."});
  visit(
      "variational_topics", options.variational_topics,
      Option{Role::model,
             "Learn the topics by the paper's mean-field updates, not by their posterior means."});
  visit("max_passes", options.max_passes,
        Option{Role::model, "The most passes over the rows in learning the topics."});
  visit("tolerance", options.tolerance,
        Option{Role::model,
               "Learning stops when a pass changes the log-likelihood per count by less."});
  visit("dark", options.dark,
        Option{Role::mask_instrument, "The mean count that the instrument adds to each reading."});
}

}  // namespace fewsense
