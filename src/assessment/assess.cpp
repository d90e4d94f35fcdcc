#include <algorithm>

#include "assessment/cross_validation.hpp"
#include "core/examples.hpp"
#include "core/require.hpp"
#include "design/decoder.hpp"

namespace fewsense {
namespace {

using Entry = CrossValidation::Entry;

/// Says so if the scores could be those of not measuring at all, or hide a class that is missed.
void remark_on_guessing(const Scores& scores, std::vector<std::string>& remarks) {
  const auto beats_guess = [&](const std::string& name) {
    return scores.figures.contains(name) &&
           scores.figures.at(name).low > scores.unmeasured.at(name);
  };
  if (scores.figures.contains("relative_error") &&
      !(scores.figures.at("relative_error").high < scores.unmeasured.at("relative_error"))) {
    remarks.push_back(concat(
        "these data do not show that the design is better than ",
        scores.unmeasured.at("relative_error") < 1 ? "the calendar alone" : "not measuring"));
  }
  if (!scores.figures.contains("accuracy") || beats_guess("accuracy") ||
      beats_guess("balanced_accuracy"))
    return;
  const bool unbalanced =
      scores.unmeasured.at("accuracy") > 1.4 * scores.unmeasured.at("balanced_accuracy");
  remarks.emplace_back(unbalanced && beats_guess("roc_auc")
                           ? "the design seldom names a rare class, though its probabilities do "
                             "rank the rows; weigh the classes equally to find more"
                           : "these data do not show that the design is better than guessing");
}

/// `final_design` is what the recipe made of all the rows, where that is known.
Assessment assess_recipe(const Recipe& recipe, const Measurements* final_design,
                         const Examples& examples, const AssessOptions& options,
                         const Context& context) {
  const Recipe fixed = fixed_recipe(recipe);
  // Those columns were chosen with every row in view, so no row could score them fairly.
  const bool exists_already =
      options.existing && final_design != nullptr && fixed.task == recipe.task &&
      !final_design->sensors.empty() &&
      std::ranges::is_permutation(final_design->sensors, options.existing->sensors);
  CrossValidation validation(recipe, examples, options, context);
  const Entry designed = validation.plan(as_given(recipe));
  const Entry existing = options.existing && !exists_already
                             ? validation.plan(existing_baseline(fixed, *options.existing))
                             : designed;
  validation.run();
  Assessment assessment{.basis = validation.basis(designed),
                        .simulated = validation.simulated(),
                        .designed = validation.scores(designed),
                        .remarks = validation.remarks()};
  remark_on_guessing(assessment.designed, assessment.remarks);
  const auto count_of = [&](const Entry& entry) {
    const JobResult& first = *entry[0];
    return first.reads_columns && !first.columns.empty() ? device_count(fixed, first.columns)
                                                         : first.count;
  };
  assessment.designed.count = count_of(designed);
  const auto compared = [&](const Entry& own) {
    const Entry entry = CrossValidation::matched(own, designed);
    Scores scores = validation.scores(entry);
    scores.difference = validation.scorer(designed).less(validation.scorer(entry), scores.name);
    scores.count = count_of(own);
    scores.keeps_limits = std::ranges::none_of(own, &JobResult::attempt);
    // They would treble the size of the design file.
    scores.confusion = {};
    if (scores.output_correlations.empty()) scores.output_errors = {};
    scores.recall.clear();
    return scores;
  };
  if (options.existing) {
    require(refusal_of(existing).empty(), "the existing design: ", refusal_of(existing));
    assessment.existing = compared(existing);
    assessment.existing_sensors = options.existing->sensors;
    CrossValidation::was_made(existing, "the existing design", assessment.remarks);
    if (exists_already)
      assessment.remarks.emplace_back("the existing design has the same sensors as this one");
  }

  const bool sized = stated_count(fixed) || stated(fixed, Role::budget);
  if (!sized && designed[0]->count == examples.rows.cols()) return assessment;
  const Entry random =
      validation.plan(random_baseline(sized ? fixed : with_count(fixed, designed[0]->size)));
  const std::optional<Configuration> all = everything_baseline(fixed);
  const Entry everything = all ? validation.plan(*all) : Entry();
  validation.run();
  if (CrossValidation::was_made(random, "a random design", assessment.remarks))
    assessment.random = compared(random);
  if (all && CrossValidation::was_made(everything, "measuring everything", assessment.remarks)) {
    assessment.everything = compared(everything);
  }
  return assessment;
}

}  // namespace

Assessment assess(const Recipe& recipe, const Examples& examples, const AssessOptions& options,
                  const Context& context) {
  return assess_recipe(recipe, nullptr, examples, options, context);
}

Assessment assess(Design& design, const Examples& examples, const AssessOptions& options,
                  const Context& context) {
  check_full_width(design, examples.rows);
  require(design.question != Question::label || class_names(examples) == design.output_names,
          "the labels' classes are not those that the design was made for");
  Context seeded = context;
  seeded.seed = design.seed;
  Assessment assessment =
      assess_recipe(design.recipe, &design.measurements, examples, options, seeded);
  const Measurements& own = design.measurements;
  if (own.kind != Measurements::Kind::all_columns) {
    assessment.designed.count =
        own.sensors.empty() ? own.count() : device_count(fixed_recipe(design.recipe), own.sensors);
  }
  design.notes["assessment"] = assessment.to_json();
  return assessment;
}

}  // namespace fewsense
