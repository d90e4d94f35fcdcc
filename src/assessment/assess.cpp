#include <algorithm>

#include "assessment/study.hpp"
#include "core/examples.hpp"
#include "core/require.hpp"
#include "design/decoder.hpp"

namespace fewsense {
namespace {

/// Says so if the scores could be those of not measuring at all.
void remark_on_guessing(const Scores& scores, const Examples& examples,
                        std::vector<std::string>& remarks) {
  if (scores.name == "relative_error" && !(scores.high < 1)) {
    remarks.emplace_back("these data do not show that the design is better than not measuring");
  }
  if (scores.name != "accuracy") return;
  const std::vector<Index> sizes = class_sizes(examples);
  const double guessed = scores.simulated
                             ? 1.0 / double(sizes.size())
                             : double(std::ranges::max(sizes)) / double(examples.rows.rows());
  const Estimate& balanced = scores.figures.at("balanced_accuracy");
  if (scores.low <= guessed &&
      balanced.low <= 1.0 / double(std::ranges::count_if(sizes, std::identity()))) {
    remarks.emplace_back("these data do not show that the design is better than guessing");
  }
}

}  // namespace

Assessment assess(const Recipe& recipe, const Examples& examples, const AssessOptions& options,
                  const Context& context) {
  const Recipe fixed = fixed_recipe(recipe);
  Study study(recipe, examples, options, context);
  const Study::Entry designed = study.plan(as_given(recipe));
  const Study::Entry existing =
      options.existing ? study.plan(existing_contender(fixed, *options.existing)) : Study::Entry();
  study.run();
  Assessment assessment{.basis = study.basis(designed),
                        .simulated = study.simulated(),
                        .designed = study.scores(designed)};
  remark_on_guessing(assessment.designed, examples, assessment.remarks);
  if (options.existing) {
    require(refusal_of(existing).empty(), "the existing design: ", refusal_of(existing));
    assessment.existing = study.scores(existing);
  }

  const bool sized = stated_count(fixed) || stated(fixed, Role::budget);
  if (!sized && assessment.designed.count == examples.rows.cols()) return assessment;
  const Study::Entry random =
      study.plan(random_contender(sized ? fixed : with_count(fixed, designed[0]->size)));
  const std::optional<Contender> all = everything_contender(fixed);
  const Study::Entry everything = all ? study.plan(*all) : Study::Entry();
  study.run();
  assessment.random = study.baseline(random, "a random design", assessment.remarks);
  if (all) {
    assessment.everything = study.baseline(everything, "measuring everything", assessment.remarks);
  }
  // They would treble the size of the design file.
  for (auto* baseline : {&assessment.random, &assessment.everything, &assessment.existing}) {
    if (*baseline) (*baseline)->confusion = (*baseline)->output_errors = {};
  }
  return assessment;
}

Assessment assess(Design& design, const Examples& examples, const AssessOptions& options,
                  const Context& context) {
  check_full_width(design, examples.rows);
  require(design.question != Question::label || class_names(examples) == design.output_names,
          "the labels' classes are not those that the design was made for");
  Context seeded = context;
  seeded.seed = design.seed;
  Assessment assessment = assess(design.recipe, examples, options, seeded);
  assessment.designed.count = design.measurements.count();
  design.notes["assessment"] = assessment.to_json();
  return assessment;
}

}  // namespace fewsense
