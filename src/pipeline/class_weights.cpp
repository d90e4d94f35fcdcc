#include "pipeline/class_weights.hpp"

#include <algorithm>
#include <cmath>

#include "core/require.hpp"
#include "pipeline/pipeline.hpp"

namespace fewsense {

void weigh_classes(const Design& design, std::vector<double>& log_priors) {
  const Record options = Record::parse(design.recipe.options);
  const bool balanced = options.has("balanced") && options.get<bool>("balanced");
  std::map<std::string, double> weights;
  if (options.has("class_weight")) weights = options.get<decltype(weights)>("class_weight");
  std::vector<double> factors(log_priors.size(), 1);
  for (const auto& [name, weight] : weights) {
    const auto place = std::ranges::find(design.output_names, name);
    require(place != design.output_names.end(), "class_weight names '", name,
            "', which is not a class");
    require_between(concat("the class_weight of '", name, "'"), weight, 1e-6, 1e6);
    factors[place - design.output_names.begin()] = weight;
  }
  // A class that had no rows has a log prior below this, and stays impossible.
  constexpr double impossible = -20;
  const double least = std::ranges::min(factors);
  for (std::size_t c = 0; c < log_priors.size(); ++c) {
    if (log_priors[c] <= impossible) continue;
    log_priors[c] = (balanced ? 0 : log_priors[c]) + std::log(factors[c] / least);
  }
}

Design with_class_weights(Design design) {
  Stages stages = dynamic_cast<const Pipeline&>(*design.decoder).stages();
  weigh_classes(design, stages.probabilities.value().log_priors);
  design.decoder = std::make_shared<Pipeline>(std::move(stages));
  return design;
}

}  // namespace fewsense
