#pragma once

#include <string>
#include <vector>

#include "evaluation/dependence.hpp"
#include "fewsense/design.hpp"

namespace fewsense {

/// The examples as scoring takes them: those that have an answer, with their groups settled.
struct ScoredRows {
  /// `to_design` if designs will be made from them too, and not only scored.
  ScoredRows(const Recipe& recipe, const Examples& given, bool to_design, const Context& context);

  /// What was left out, and what was found that the caller did not say.
  std::vector<std::string> remarks;
  Examples examples;
  Dependence dependence = Dependence::none;
};

}  // namespace fewsense
