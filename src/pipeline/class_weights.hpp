#pragma once

#include "design/options.hpp"
#include "fewsense/design.hpp"

namespace fewsense {

void visit_class_weights(auto& options, auto&& visit) {
  visit("balanced", options.balanced,
        Option{Role::class_weights,
               "Treat the classes as equally likely, whatever their shares of the rows."});
  visit("class_weight", options.class_weight,
        Option{Role::class_weights,
               "How much each class counts, by name; 1 by default. A class's probability is "
               "multiplied by its weight.",
               Form::per_class});
}

/// Changes a classifier's log priors as those options of its recipe ask.
void weigh_classes(const Design& design, std::vector<double>& log_priors);

/// The same for a finished design, whose decoder is a `Pipeline`.
Design with_class_weights(Design design);

}  // namespace fewsense
