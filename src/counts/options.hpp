#pragma once

#include <array>
#include <string_view>

#include "fewsense/counts.hpp"

namespace fewsense {

constexpr std::array<std::string_view, 6> names_of(CountMethod) {
  return {"auto", "gradient", "random", "orthogonal", "nmf", "lda"};
}

void visit_mask_options(MaskOptions& options, auto&& visit) {
  visit("n_masks", options.n_masks);
  visit("method", options.method);
  visit("include", options.limits.include);
  visit("exclude", options.limits.exclude);
  visit("max_masks_per_column", options.limits.max_masks_per_column);
  visit("max_columns_per_mask", options.limits.max_columns_per_mask);
  visit("max_columns", options.limits.max_columns);
  visit("masks", options.masks);
}

void visit_fields(CountClassifierOptions& options, auto&& visit) {
  visit_mask_options(options, visit);
}

void visit_fields(CountTopicsOptions& options, auto&& visit) {
  visit_mask_options(options, visit);
  visit("n_topics", options.n_topics);
  visit("topic_prior", options.topic_prior);
  visit("amount_shape", options.amount_shape);
  visit("variational_topics", options.variational_topics);
  visit("max_passes", options.max_passes);
  visit("tolerance", options.tolerance);
  visit("dark", options.dark);
}

}  // namespace fewsense
